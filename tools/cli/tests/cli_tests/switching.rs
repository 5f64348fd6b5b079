//! Moving a receiver behind the mirror, and developing one against it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::Ordering;

use mirror_signature::{HEADER, Secret};
use serde_json::Value;

use crate::receiver::Receiver;
use crate::support::*;
use crate::vendor::Vendor;

fn submission(status: &str) -> String {
    let sample = checkout().join("events/webhooks/listing.submission.json");
    let mut event: Value = serde_json::from_slice(&std::fs::read(sample).unwrap()).unwrap();
    event["status"] = status.into();
    event.to_string()
}

/// Answers each request with 200, and returns their heads.
fn heads_of(listener: TcpListener, count: usize) -> Vec<String> {
    let mut socket = BufReader::new(listener.accept().unwrap().0);
    let read_head = |_| {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert!(socket.read_line(&mut head).unwrap() > 0, "{head}");
        }
        let length = head
            .lines()
            .find_map(|it| it.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |it| it.parse().unwrap())];
        socket.read_exact(&mut body).unwrap();
        let answer = match length {
            Some(_) => "HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n",
            None => "HTTP/1.1 200 OK\r\n\r\n",
        };
        socket.get_mut().write_all(answer.as_bytes()).unwrap();
        head
    };
    (0..count).map(read_head).collect()
}

#[test]
fn the_signature_is_spelt_as_the_vendor_spells_it_through_a_proxy_too() {
    let (mut sandbox, listener) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let proxy = format!("http://{}", listener.local_addr().unwrap());
    let heads = std::thread::spawn(|| heads_of(listener, 2));
    drop(sandbox.serve());
    sandbox.env.insert("HTTP_PROXY", proxy);
    sandbox.run(
        "destination add old --type vendor --allow-http --url http://me:p%40ss@receiver.invalid/in",
    );
    sandbox.run("destination test old");

    let heads = heads.join().unwrap();
    assert_has(&heads[0], "CONNECT receiver.invalid:80 ");
    assert_has(&heads[1], "POST /in ");
    assert_has(&heads[1], "\r\nX-ListingsAPI-Signature: sha256=");
    assert_has(&heads[1], "\r\nauthorization: Basic bWU6cEBzcw==\r\n");
}

#[test]
fn a_receiver_with_its_own_secret_that_answers_302_gets_each_webhook_once() {
    let (sandbox, receiver) = (Sandbox::new(), Receiver::start());
    receiver.status.store(302, Ordering::Relaxed);
    let server = sandbox.serve();
    let add = format!(
        "listings-mirror destination add old --type vendor --url {} --data-dir mirror --secret",
        receiver.url
    );
    assert_has(&sandbox.refused(&format!("{add} its-own")), "`--secret -`");
    sandbox.script(&format!("printf 'its-own\\r\\n' | {add} -"));
    let test = "listings-mirror destination test old --data-dir mirror";
    assert_has(&sandbox.refused(test), "--accept 302");

    sandbox.run("destination edit old --accept 302");
    sandbox.script(test);
    sandbox.deliver(&server, &[review(1, 4, "Fine")]);
    let attempts = sandbox.await_rows("destination attempts old", 1);
    assert_eq!(attempts[0]["status"], 302);
    assert_eq!(attempts[0]["error"], Value::Null);

    receiver.status.store(200, Ordering::Relaxed);
    sandbox.deliver(&server, &[review(2, 4, "Good")]);
    let (headers, body) = &receiver.await_taken(1)[0];
    assert_has(body, "Good");
    let signature = Secret::new("its-own").unwrap().sign(body.as_bytes());
    assert_eq!(headers[HEADER], signature);
    assert!(
        !sandbox
            .run("destination list --format json")
            .contains("its-own")
    );
}

#[test]
fn a_submission_that_returns_to_an_earlier_status_is_no_duplicate() {
    let (sandbox, receiver) = (Sandbox::new(), Receiver::start());
    let server = sandbox.serve();
    let bodies = ["success", "incomplete", "success"].map(submission);
    sandbox.deliver(&server, &bodies);
    assert_eq!(
        sandbox.rows("list listing")[0]["state"]["status"],
        "success"
    );

    // It is added late, and still gets them.
    sandbox.run(&format!(
        "destination add old --type vendor --url {}",
        receiver.url
    ));
    let taken = receiver.await_taken(3);
    assert_eq!([&taken[0].1, &taken[1].1], [&bodies[0], &bodies[1]]);
    assert_eq!(taken[2].0["x-mirror-origin"], "correction");
    assert_ne!(taken[2].1, bodies[2]);
    assert_eq!(taken[2].1.trim_end(), bodies[2]);
}

#[test]
fn test_events_asks_first_and_names_what_is_refused() {
    let (sandbox, receiver) = (Sandbox::new(), Receiver::start());
    drop(sandbox.serve());
    sandbox.run(&format!(
        "destination add old --type vendor --url {}",
        receiver.url
    ));
    let test = "listings-mirror destination test old --events --data-dir mirror";
    assert_has(&sandbox.refused(test), "--yes");
    assert_eq!(receiver.bodies().len(), 0);

    let rows = sandbox.rows("destination test old --events --yes");
    assert_eq!((rows.len(), receiver.bodies().len()), (25, 25));
    let assumed = |index| {
        receiver.await_taken(index)[..]
            .iter()
            .any(|(headers, _)| headers.contains_key("x-mirror-assumed"))
    };
    assert!(assumed(25));

    receiver.taken.lock().unwrap().clear();
    sandbox.run("destination edit old --omit-unknown");
    sandbox.run("destination test old --events --yes");
    assert!(!assumed(25));

    receiver.status.store(400, Ordering::Relaxed);
    let refusal = sandbox.refused(&format!("{test} --yes"));
    let (_, names) = refusal.split_once("old did not take ").unwrap();
    assert_has(names, "interaction.review");
    assert!(!names.contains("local_post.created"), "{names}");
}

#[test]
fn listen_forwards_what_came_and_what_was_lost_and_stores_nothing() {
    let (mut sandbox, receiver) = (Sandbox::new(), Receiver::start());
    let vendor = Vendor::start(&mut sandbox, "reviews");
    sandbox.run("sync --wait");
    let server = sandbox.serve().caught_up();
    let (_, earlier) = vendor.add_review(4, "Before it listens");
    sandbox.deliver(&server, &[&earlier]);
    let listener = sandbox.spawn(&format!(
        "listings-mirror listen --forward {} --since 1h --kind review --data-dir mirror",
        receiver.url
    ));
    assert_eq!(receiver.await_taken(1)[0].1.as_bytes(), earlier);
    sandbox.deliver(&server, &[submission("success")]);
    vendor.add_review(2, "This one is lost");
    sandbox.run("sync review --wait");

    receiver.await_body(&["This one is lost"]);
    eventually("its line", || {
        let line = "interaction.review  recovered  HTTP 200";
        listener.stdout().contains(line).then_some(())
    });
    assert_eq!(receiver.bodies().len(), 2);
    assert_eq!(sandbox.rows("destination list").len(), 0);
    assert_eq!(sandbox.files_holding("mirror", &["t0ken"]), [""; 0]);
}

#[test]
fn account_add_keeps_the_present_receiver_and_stops_if_it_refuses() {
    let (mut sandbox, receiver) = (Sandbox::new(), Receiver::start());
    let server = sandbox.serve();
    let url = server.url();
    let add = |label: &str| {
        format!(
            "LISTINGSAPI_WEBHOOK_SECRET={label}-secret listings-mirror account add {label} --receiver {} --data-dir mirror",
            receiver.url
        )
    };
    let printed = sandbox.script(&add("cafe"));
    assert_has(&printed, "takes a test message");
    assert_has(&printed, "replaces its present receiver");

    receiver.status.store(401, Ordering::Relaxed);
    let refusal = sandbox.refused(&add("deli"));
    assert_has(&refusal, "do not switch yet");
    assert!(!refusal.contains("replaces its present receiver"));

    receiver.status.store(200, Ordering::Relaxed);
    (sandbox.env).insert("LISTINGSAPI_WEBHOOK_SECRET", "cafe-secret".into());
    std::fs::write(sandbox.path("review.json"), review(1, 4, "Fine")).unwrap();
    let url = url.trim_end_matches('/');
    sandbox.script(&format!(
        "listings-mirror send review.json --url {url}/cafe"
    ));
    receiver.await_body(&["Fine"]);
}
