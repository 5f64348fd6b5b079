//! Destinations and the feed's cursors, from the command line through `serve` to a receiver.

use std::io::{BufRead, BufReader, Write};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use mirror_signature::{HEADER, Secret};
use serde_json::{Value, json};
use standardwebhooks::Webhook;

use crate::receiver::Receiver;
use crate::support::{SECRET, Sandbox, assert_has, eventually, json_lines, review, review_id};
use crate::vendor::Vendor;

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn changes_outlast_a_failing_receiver_and_a_killed_server() {
    let (sandbox, receiver) = (Sandbox::new(), Receiver::start());
    let server = sandbox.serve();
    let add = format!(
        "destination add App --url {} --where 'rating>1' --format json",
        receiver.url
    );
    let added = parsed(&sandbox.run(&add));
    let secret = added["secret"].as_str().unwrap();
    assert_eq!(
        added,
        json!({ "name": "app", "type": "changes", "secret": secret })
    );

    receiver.status.store(503, Ordering::Relaxed);
    sandbox.deliver(
        &server,
        &[review(1, 4, "Fine"), review(2, 1, "Filtered out")],
    );
    let row = eventually("a failure", || {
        sandbox
            .rows("destination list")
            .pop()
            .filter(|row| row["state"] == "failing")
    });
    assert_eq!(
        (&row["waiting"], &row["last_error"]),
        (&json!(1), &json!("HTTP 503"))
    );
    let attempt = &sandbox.rows("destination attempts app")[0];
    assert_eq!(
        (&attempt["status"], &attempt["answer"]),
        (&json!(503), &json!("from the receiver"))
    );
    let shown = [
        server.stdout(),
        row.to_string(),
        sandbox.refused("listings-mirror destination test app --data-dir mirror"),
    ];
    assert!(
        shown
            .iter()
            .all(|text| !text.contains("t0ken") && !text.contains(secret))
    );

    drop(server);
    receiver.status.store(200, Ordering::Relaxed);
    let _server = sandbox.serve();
    let (headers, body) = &receiver.await_taken(1)[0];
    Webhook::new(secret)
        .unwrap()
        .verify(body.as_bytes(), headers)
        .unwrap();
    assert_eq!(
        headers["webhook-id"],
        attempt["message_id"].as_str().unwrap()
    );
    assert_eq!(parsed(body)["data"], sandbox.rows("changes")[0]);
}

#[test]
fn an_unchanged_receiver_gets_the_webhook_that_was_lost() {
    let (mut sandbox, receiver) = (Sandbox::new(), Receiver::start());
    let vendor = Vendor::start(&mut sandbox, "reviews");
    sandbox.run("sync --wait");
    sandbox.script(&format!(
        "echo '{}' | listings-mirror destination add old --type vendor --url - --data-dir mirror",
        receiver.url
    ));
    let server = sandbox.serve().caught_up();
    let (_, arrives) = vendor.add_review(4, "This one arrives");
    sandbox.deliver(&server, &[&arrives]);
    let (_, lost) = vendor.add_review(2, "This one is lost");
    sandbox.run("sync review --wait");

    let taken = receiver.await_taken(2);
    assert_eq!(taken[0].1.as_bytes(), arrives);
    assert_eq!(taken[1].0["x-mirror-origin"], "recovered");
    let (rebuilt, lost) = (parsed(&taken[1].1), parsed(str::from_utf8(&lost).unwrap()));
    for member in [
        "/event",
        "/account_id",
        "/location_id",
        "/data/interaction/content",
    ] {
        assert_eq!(rebuilt.pointer(member), lost.pointer(member), "{member}");
    }
    for (headers, body) in &taken {
        assert_eq!(
            headers[HEADER],
            Secret::new(SECRET).unwrap().sign(body.as_bytes())
        );
    }

    let id = &sandbox.rows("deliveries")[0]["id"];
    sandbox.run(&format!("replay {id}"));
    assert_eq!(receiver.await_taken(3)[2].1.as_bytes(), arrives);
}

/// A mail server that answers 550 to any message with the word "casino" in it.
fn choosy_mail_server() -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("smtp://{}", listener.local_addr().unwrap());
    let taken = Arc::<Mutex<Vec<String>>>::default();
    let kept = taken.clone();
    let talk = move |mut socket: std::net::TcpStream| -> std::io::Result<()> {
        let mut lines = BufReader::new(socket.try_clone()?)
            .lines()
            .map_while(Result::ok);
        socket.write_all(b"220 ready\r\n")?;
        while let Some(command) = lines.next() {
            let mut answer = "250 ok\r\n";
            if command == "DATA" {
                socket.write_all(b"354 go on\r\n")?;
                let message: String = lines.by_ref().take_while(|line| line != ".").collect();
                match message.contains("casino") {
                    true => answer = "550 looks like spam\r\n",
                    false => kept.lock().unwrap().push(message),
                }
            }
            socket.write_all(answer.as_bytes())?;
        }
        Ok(())
    };
    std::thread::spawn(move || {
        listener
            .incoming()
            .flatten()
            .for_each(|socket| drop(talk(socket)))
    });
    (url, taken)
}

#[test]
fn a_refused_alert_holds_up_neither_the_bus_nor_the_next_alert() {
    let (mut sandbox, (url, mailed)) = (Sandbox::new(), choosy_mail_server());
    sandbox
        .env
        .insert("MIRROR_ALERT_EMAIL", "owner@example.com".into());
    sandbox.env.insert("MIRROR_SMTP_URL", url);
    let server = sandbox.serve();
    sandbox.deliver(&server, &[review(1, 1, "casino"), review(2, 1, "Cold")]);

    let mail = eventually("the second alert", || {
        mailed.lock().unwrap().first().cloned()
    });
    assert_has(&mail, "Cold");
    eventually("the bus", || (sandbox.published().len() == 2).then_some(()));
    sandbox.await_problem("destination skip alert-email");
    assert_eq!(sandbox.rows("destination list")[0]["waiting"], 0);
    sandbox.run("destination skip alert-email");
    sandbox.run("status");
}

#[test]
fn a_reader_goes_on_from_its_cursor_whether_or_not_serve_runs() {
    let mut sandbox = Sandbox::new();
    let vendor = Vendor::start(&mut sandbox, "reviews");
    sandbox.run("sync --wait");
    let total = sandbox.rows("changes").len();
    let first = sandbox.rows("changes --with-cursor --limit 3");
    let after = |row: &Value| sandbox.rows(&format!("changes --after {}", row["cursor"]));
    let rest = after(&first[2]);
    assert_eq!(first.len() + rest.len(), total);

    let follower = sandbox.spawn(&format!(
        "listings-mirror changes --follow --after {} --format jsonl --data-dir mirror",
        rest.last().unwrap()["cursor"]
    ));
    let (id, _) = vendor.add_review(5, "Found by sync");
    sandbox.run("sync review --wait");
    let found = eventually("the change", || json_lines(&follower.stdout()).pop());
    assert_eq!(found["id"], id);

    // `serve` now takes the same entries from the stream, and numbers none again.
    sandbox.env.remove("LISTINGSAPI_KEY");
    let server = sandbox.serve();
    sandbox.deliver(&server, &[review(900_001, 4, "Live")]);
    let live = sandbox.await_rows(&format!("changes --after {}", found["cursor"]), 1);
    assert_eq!(live[0]["id"], review_id(900_001));

    let foreign = "listings-mirror changes --after 0-1-ff-000000000001 --data-dir mirror";
    assert_has(&sandbox.refused(foreign), "another mirror");
}

#[test]
fn mistakes_are_refused_and_add_nothing() {
    let sandbox = Sandbox::new();
    drop(sandbox.serve());
    let url = "--url https://receiver.example/t0ken";
    let cases = [
        ("add app".to_owned(), "--url"),
        (
            "add app --url http://receiver.example/t0ken".into(),
            "--allow-http",
        ),
        ("add https://receiver.example/t0ken".into(), "--url"),
        (format!("add app {url} --type slak"), "did you mean slack?"),
        (
            format!("add app {url} --kind revew"),
            "did you mean review?",
        ),
        (
            format!("add app {url} --location ''"),
            "--location: it is empty",
        ),
        (format!("add app {url} --header t0ken"), "Name: value"),
        (
            format!("add app {url} --type slack --digest 08:00"),
            "--time-zone",
        ),
        (format!("add app {url} --since 90d"), "30 days"),
        ("pause app".into(), "no destination named app"),
        ("edit app".into(), "say what to change"),
    ];
    for (words, advice) in cases {
        let printed = sandbox.refused(&format!(
            "listings-mirror destination {words} --data-dir mirror"
        ));
        assert_has(&printed, advice);
        assert!(!printed.contains("t0ken"), "{printed}");
    }
    assert_eq!(sandbox.rows("destination list"), [Value::Null; 0]);

    sandbox.run(&format!(
        "destination add app {url} --kind Reviews, --location 7001"
    ));
    sandbox.run("destination edit app --clear location --origin recovered");
    let filter = &sandbox.rows("destination list")[0]["filter"];
    let expected = json!({ "kinds": ["review"], "events": [], "locations": [], "origins": ["recovered"], "where": [] });
    assert_eq!(*filter, expected);
}

#[test]
fn republish_restores_the_vendors_events_too() {
    let sandbox = Sandbox::stopped_after(&[review(1, 4, "Fine")]);
    let events = || {
        let events = json_lines(&sandbox.read("mirror/bus.jsonl")).into_iter();
        Vec::from_iter(events.map(|event| (event["source"].clone(), event["detail"].clone())))
    };
    let first_time = events();
    assert_eq!(first_time[1].0, "listings-mirror.vendor");

    sandbox.run("changes --republish --since 1h");
    assert_eq!(events()[2..], first_time);
}
