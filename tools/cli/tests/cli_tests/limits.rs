//! Slow and oversized requests, and other commands, cost no webhook.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use crate::support::*;

/// Opens connections that send nothing, and waits until the server has closed them all.
fn assert_closes_silent_connections(url: &str, count: usize, meanwhile: impl FnOnce()) {
    let silent = Vec::from_iter((0..count).map(|_| connect(url, b"")));
    meanwhile();
    for mut stream in silent {
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    }
}

#[test]
fn silent_connections_are_closed_and_webhooks_answered_with_few_descriptors() {
    let sandbox = Sandbox::new();
    // More connections than descriptors, and few enough for this process's own limit.
    let server =
        sandbox.spawn("sh -c 'ulimit -n 480; exec listings-mirror serve --data-dir mirror'");
    assert_closes_silent_connections(&server.url(), 500, || {
        sandbox.deliver(&server, &[review(1, 5, "Got through.")]);
    });
}

#[test]
fn a_connection_in_a_proxy_s_pool_outlasts_a_silent_one() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let mut pooled = connect(&server.url(), b"GET /healthz HTTP/1.1\r\n\r\n");
    pooled.peek(&mut [0]).unwrap();
    assert_closes_silent_connections(&server.url(), 1, || {});
    pooled
        .write_all(b"GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n")
        .unwrap();
    assert_eq!(
        io::read_to_string(pooled)
            .unwrap()
            .matches("200 OK")
            .count(),
        2
    );
}

#[test]
fn a_request_that_waits_for_changes_outlasts_the_limits_of_the_web_listener() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve_with_web();
    let api = sandbox.api(&server, "follower");
    let cursor = api.get("/v1/changes")["next"].as_str().unwrap().to_owned();
    let url = server.announced("HTTP API at ");
    let request = format!(
        "GET /v1/changes?after={cursor}&wait=60 HTTP/1.0\r\nAuthorization: Bearer {}\r\n\r\n",
        api.key
    );
    let waiting = connect(&url, request.as_bytes());
    assert_closes_silent_connections(&url, 270, || {
        assert_eq!(api.get("/v1/status")["healthy"], true);
    });
    sandbox.post(&server, &[review(1, 5, "Worth the wait.")]);
    assert_has(&io::read_to_string(waiting).unwrap(), "Worth the wait.");
}

#[test]
#[cfg(target_os = "linux")]
fn bodies_that_never_end_are_refused_at_the_limit_and_not_held() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    sandbox.deliver(&server, &[review(1, 5, "Before.")]);
    let (url, at_rest) = (server.url(), server.peak_memory_kib());
    let heads = [
        "Content-Length: 1000000\r\n\r\n",
        "Transfer-Encoding: chunked\r\n\r\nF4240\r\n",
    ];
    let requests = heads.map(|head| format!("POST / HTTP/1.1\r\n{head}{}", " ".repeat(600_000)));
    let stalled = Vec::from_iter((0..200).map(|n| connect(&url, requests[n % 2].as_bytes())));
    for mut stream in stalled {
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 413");
    }
    sandbox.deliver(&server, &[review(2, 5, "After.")]);
    // Holding 256 KiB of each would take 50 MiB.
    let grown = server.peak_memory_kib() - at_rest;
    assert!(grown < 37 * 1024, "{grown} KiB");
}

#[test]
fn while_the_tables_are_compacted_webhooks_are_queued_and_none_is_given_up_on() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let compacting = std::fs::File::create(sandbox.path("mirror/compact.lock")).unwrap();
    compacting.lock().unwrap();
    let fault = sandbox.break_writes_of(&review_id(1));
    sandbox.post(&server, &[review(1, 5, "Meanwhile.")]);
    assert_eq!(sandbox.rows("status")[0]["intake"]["waiting"], 1);
    drop((fault, compacting));
    sandbox.await_rows("deliveries", 1);
    assert!(!server.stdout().contains("goes back to the queue"));
}

#[test]
fn erase_does_not_rewrite_the_queue_and_leaves_no_text_in_it() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    sandbox.deliver(&server, &[review(1, 5, "Forget-me-now.")]);
    // Rewriting a file holds its write lock throughout, and raises this number.
    let queue = sandbox.database("queue.default");
    let rewrites = || -> u32 {
        queue
            .query_row("PRAGMA schema_version", [], |row| row.get(0))
            .unwrap()
    };
    let before = rewrites();
    eventually("the queue to empty", || {
        (sandbox.rows("status")[0]["intake"]["waiting"] == 0).then_some(())
    });
    sandbox.run(&format!("erase review {} --yes", review_id(1)));
    assert_eq!(rewrites(), before);
    sandbox.script("! grep -l Forget-me-now mirror/queue.*");
}

/// Asks the API, and leaves the answer unread.
fn ask_without_reading(url: &str, key: &str, path: &str) -> TcpStream {
    let request = format!("GET {path} HTTP/1.0\r\nAuthorization: Bearer {key}\r\n\r\n");
    connect(url, request.as_bytes())
}

#[test]
#[cfg(target_os = "linux")]
fn a_burst_of_large_answers_takes_little_memory_and_holds_up_no_other_key() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve_with_web();
    let url = server.announced("HTTP API at ");
    let text = "x".repeat(4000);
    let reviews = Vec::from_iter((0..100).map(|number| review(number, 5, &text)));
    sandbox.deliver(&server, &reviews);
    let (loud, quiet) = (sandbox.api(&server, "loud"), sandbox.api(&server, "quiet"));
    let visitor = crate::web::Visitor::with_key(&url, &loud.key);
    let before = server.peak_memory_kib();

    let burst = Vec::from_iter((0..150).map(|number| match number % 3 {
        0 => ask_without_reading(&url, &loud.key, "/v1/records/review?limit=1000"),
        1 => ask_without_reading(&url, &loud.key, "/v1/changes?limit=1000"),
        _ => visitor.send("GET /reviews.csv", ""),
    }));
    quiet.get("/v1/records/review?limit=1000");
    std::thread::scope(|threads| {
        for stream in burst {
            threads.spawn(|| {
                let answer = io::read_to_string(stream).unwrap();
                assert_has(&answer[..20], "200 OK");
                assert!(answer.len() > 400_000);
            });
        }
    });
    let grown = server.peak_memory_kib() - before;
    assert!(grown < 80 * 1024, "{grown} KiB");
}

#[test]
fn one_key_s_waiting_requests_leave_turns_and_connections_for_others() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve_with_web();
    let (loud, quiet) = (sandbox.api(&server, "loud"), sandbox.api(&server, "quiet"));
    let url = server.announced("HTTP API at ");
    let wait = || ask_without_reading(&url, &loud.key, "/v1/changes?wait=60");
    let mut waiting = Vec::from_iter((0..150).map(|_| wait()));
    loud.get("/v1/status");
    eventually("a refusal that is not for the rate", || {
        let refusals = loud.flood("/v1/status", 1);
        let detail = refusals[0].body["detail"].as_str().unwrap_or_default();
        waiting.extend([wait(), wait()]);
        detail.contains("too many requests open").then_some(())
    });
    quiet.get("/v1/status");
    sandbox.post(&server, &[review(1, 5, "For all who wait.")]);
    let first = io::read_to_string(waiting.remove(0)).unwrap();
    assert_has(&first, "For all who wait.");
}

#[test]
fn a_page_of_attention_ends_early_when_its_reviews_are_long() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve_with_web();
    let api = sandbox.api(&server, "app");
    let text = "x".repeat(8000);
    let reviews = Vec::from_iter((0..301).map(|number| recent_review(number, 1, &text)));
    sandbox.deliver(&server, &reviews);
    let path = "/v1/attention?limit=1000";
    eventually("every item", || {
        (api.every_page(path).len() == 301).then_some(())
    });
    assert!(api.get(path)["next"].is_string());
}
