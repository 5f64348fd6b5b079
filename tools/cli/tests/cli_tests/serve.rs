//! `serve` and `send`.

use std::collections::BTreeSet;
use std::fs;

use mirror_signature::{HEADER, Secret};

use crate::support::*;

impl Sandbox {
    /// A sandbox in which `serve` has applied these webhooks, and then been stopped.
    pub(crate) fn stopped_after(webhooks: &[String]) -> Self {
        let sandbox = Self::new();
        let server = sandbox.serve();
        sandbox.deliver(&server, webhooks);
        assert!(server.stop("TERM").success());
        sandbox
    }
}

#[test]
fn every_sample_event_is_applied_and_relayed() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let samples = checkout().join("events/webhooks");
    let report = sandbox.script(&format!(
        "listings-mirror send '{}'/*.json --url {}",
        samples.display(),
        server.url()
    ));
    assert_has(&report, "200 handshake answered correctly");

    let deliveries = sandbox.await_rows("deliveries --outcome applied", 26);
    for delivery in &deliveries {
        let file = samples.join(format!("{}.json", delivery["event"].as_str().unwrap()));
        assert_eq!(delivery["body"], fs::read_to_string(file).unwrap());
    }
    let logs = json_lines(&server.stdout());
    assert!(logs.iter().any(|line| line["url"] == server.url()));
    assert!(!server.stdout().contains("Sam Sample") && !server.stdout().contains(SECRET));
    assert!(server.stop("TERM").success());

    let bus = json_lines(&sandbox.read("mirror/bus.jsonl"));
    let relayed = bus
        .iter()
        .filter(|event| event["source"] == "listings-mirror.vendor");
    let relayed: BTreeSet<_> = relayed
        .map(|event| event["detail-type"].as_str().unwrap())
        .collect();
    assert_eq!(relayed, mirror_model::event_names().collect());
    assert_eq!(sandbox.published().len(), sandbox.rows("changes").len());
}

#[test]
fn an_acknowledged_delivery_survives_kill_9() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    // The first is certain to be still in the queue; the others are wherever the kill finds them.
    let fault = sandbox.break_writes_of(&review_id(1));
    let reviews: Vec<_> = (1..=25).map(|number| review(number, 4, "Fine.")).collect();
    sandbox.post(&server, &reviews);
    drop(server);
    drop(fault);
    assert!(sandbox.rows("deliveries").len() < 25);

    let server = sandbox.serve();
    sandbox.await_rows("deliveries", 25);
    assert!(server.stop("INT").success());
    assert_eq!(sandbox.rows("list review").len(), 25);
    assert_eq!(sandbox.rows("changes").len(), 25);
    let published: BTreeSet<_> = sandbox
        .published()
        .iter()
        .map(|event| event["detail"]["id"].to_string())
        .collect();
    assert_eq!(published.len(), 25);
}

#[test]
fn a_restart_repeats_nothing_and_still_drops_a_duplicate() {
    let sandbox = Sandbox::stopped_after(&[review(1, 4, "One.")]);

    let server = sandbox.serve();
    sandbox.post(&server, &[review(1, 4, "One."), review(2, 4, "Two.")]);
    assert!(server.stop("TERM").success());
    assert_eq!(sandbox.rows("deliveries").len(), 2);
    assert_eq!(sandbox.published().len(), 2);
}

#[tokio::test]
async fn the_door_refuses_bad_requests_and_stays_open() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let post = async |path: &str, secret: &str, body: Vec<u8>| {
        let signature = Secret::new(secret).unwrap().sign(&body);
        let request = client.post(server.url() + path).header(HEADER, signature);
        request.body(body).send().await.unwrap().status()
    };
    let good = || review(1, 5, "Good.").into_bytes();

    assert_eq!(client.get(server.url()).send().await.unwrap().status(), 405);
    assert_eq!(
        client
            .post(server.url())
            .body(good())
            .send()
            .await
            .unwrap()
            .status(),
        401
    );
    assert_eq!(post("/", "another-secret", good()).await, 401);
    assert_eq!(post("/elsewhere", SECRET, good()).await, 404);
    assert_eq!(post("/", SECRET, vec![b' '; 256 * 1024 + 1]).await, 413);
    assert_eq!(post("/", SECRET, vec![b' '; 3 << 20]).await, 413);
    assert_eq!(post("/", SECRET, vec![0xFF, 0]).await, 200);
    assert_eq!(
        post("/", SECRET, br#"{"event":"menu.updated"}"#.into()).await,
        200
    );
    assert_eq!(post("/default/?q=a", SECRET, good()).await, 200);

    let deliveries = sandbox.await_rows("deliveries", 3);
    let outcomes: Vec<_> = deliveries.iter().map(|row| &row["outcome"]).collect();
    assert_eq!(outcomes, ["quarantined", "ignored", "applied"]);
    assert_eq!(deliveries[0]["body"], "/wA=");
    assert_has(
        &sandbox.refused("listings-mirror status --data-dir mirror"),
        "quarantined in the last day",
    );
}

#[test]
fn without_a_secret_the_door_answers_503() {
    let sandbox = Sandbox::new();
    let server =
        sandbox.spawn("env LISTINGSAPI_WEBHOOK_SECRET=' ' listings-mirror serve --data-dir mirror");
    let report = sandbox.refused(&format!(
        "echo '{{}}' | listings-mirror send - --url {}",
        server.url()
    ));
    assert_has(&report, "503");
    assert_has(&report, "set LISTINGSAPI_WEBHOOK_SECRET");
}

#[test]
fn a_second_server_on_one_directory_is_refused() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    assert_has(
        &sandbox.refused("listings-mirror serve --data-dir mirror"),
        "another `serve`",
    );
    sandbox.deliver(&server, &[review(1, 5, "Still here.")]);
}

#[test]
fn one_bad_file_does_not_cost_the_others() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    fs::write(sandbox.path("large"), vec![b' '; 300_000]).unwrap();
    fs::write(sandbox.path("good"), review(1, 5, "Good.")).unwrap();
    let report = sandbox.refused(&format!(
        "listings-mirror send missing mirror large good --url {}",
        server.url()
    ));
    for part in [
        "missing: cannot be read",
        "is a directory",
        "256 KiB",
        "good: 200",
        "3 of 4 files",
    ] {
        assert_has(&report, part);
    }
    sandbox.await_rows("list review", 1);
}

#[test]
fn a_file_that_is_not_plain_utf8_is_named_so_and_not_sent() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let text = review(1, 5, "Crème.");
    let utf16 = |order: fn(u16) -> [u8; 2]| Vec::from_iter(text.encode_utf16().flat_map(order));
    for (bytes, cause) in [
        (format!("\u{feff}{text}").into_bytes(), "byte order mark)"),
        (
            [vec![0xFF, 0xFE], utf16(u16::to_le_bytes)].concat(),
            "line 1 is in another encoding",
        ),
        (utf16(u16::to_be_bytes), "line 1 is in another encoding"),
        (b"{\0}\0".to_vec(), "it holds a NUL character"),
        (
            text.chars().map(|letter| letter as u8).collect(),
            "line 1 is in another encoding",
        ),
    ] {
        fs::write(sandbox.path("saved"), bytes).unwrap();
        let report = sandbox.refused(&format!(
            "listings-mirror send saved --url {}",
            server.url()
        ));
        assert_has(&report, "not plain UTF-8");
        assert_has(&report, cause);
        assert_has(&report, "save it as UTF-8");
    }
    sandbox.deliver(&server, &[&text]);
    assert_eq!(sandbox.rows("deliveries")[0]["body"], text);
}

#[test]
fn a_200_that_does_not_answer_the_handshake_is_a_failure() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime
        .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let address = listener.local_addr().unwrap();
    runtime.spawn(axum::serve(listener, axum::Router::new().fallback(async || "ok")).into_future());
    let file = checkout().join("events/webhooks/endpoint.verification.json");
    let report = Sandbox::new().refused(&format!(
        "listings-mirror send '{}' --url http://{address}",
        file.display()
    ));
    assert_has(&report, "not with the handshake's answer");
}

#[test]
fn commands_find_the_account_that_was_served() {
    let sandbox = Sandbox::new();
    let server =
        sandbox.spawn("env MIRROR_ACCOUNT=' Acme' listings-mirror serve --data-dir mirror");
    sandbox.post(&server, &[review(1, 5, "Good.")]);
    assert_eq!(sandbox.await_rows("list review", 1)[0]["account"], "acme");
}
