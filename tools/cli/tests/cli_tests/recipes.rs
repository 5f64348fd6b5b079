//! The manual's recipes, run as printed. The website's needs Python, and is tested in examples/.

use std::collections::BTreeSet;
use std::fs;

use mirror_local::queue::{Message, Queue};

use crate::support::*;
use crate::vendor::{Vendor, now};

/// The shell blocks under a heading. A block that is added or removed fails the test.
fn recipe<const N: usize>(page: &str, heading: &str) -> [String; N] {
    let page = fs::read_to_string(checkout().join(page)).unwrap();
    let section = page
        .split("\n## ")
        .find(|section| section.starts_with(heading))
        .unwrap();
    let blocks = section
        .split("```sh\n")
        .skip(1)
        .map(|block| block.split("```").next().unwrap().to_owned());
    Vec::from_iter(blocks).try_into().unwrap()
}

fn imported() -> (Sandbox, Vendor) {
    let mut sandbox = Sandbox::new();
    // At the fast pace, a sweep could find a review before the test has sent its webhook.
    sandbox.env.insert("MIRROR_PACE", "thrifty".into());
    let vendor = Vendor::start(&mut sandbox, "reviews");
    vendor.add_review(1, "From before the import.");
    sandbox.run("sync --wait");
    (sandbox, vendor)
}

#[test]
fn alerts_go_out_once_for_low_reviews_even_when_the_webhook_was_lost() {
    let [serve, test] = recipe("docs/destinations.md", "Get an email");
    let (sandbox, vendor) = imported();
    let server = sandbox.spawn(&serve).caught_up();
    let (_, low) = vendor.add_review(2, "Crème tournée.");
    let (_, high) = vendor.add_review(3, "Fair.");
    vendor.add_review(1, "Its webhook is lost.");
    sandbox.deliver(&server, &[low, high]);
    sandbox.run("sync review --wait");
    eventually("two alerts", || (sandbox.outbox().len() >= 2).then_some(()));
    sandbox.run("replay --since 1h");
    sandbox.script(&test);
    assert!(server.stop("TERM").success());

    let outbox = sandbox.outbox();
    assert_eq!(outbox.len(), 3, "{outbox:#?}");
    let mail = |text: &str| outbox.iter().find(|mail| mail.contains(text)).unwrap();
    let location = &sandbox.rows("get location 7001")[0]["state"]["name"];
    for part in [
        "To: owner@example.com",
        location.as_str().unwrap(),
        "★★☆☆☆",
        "Link: https://",
    ] {
        assert_has(mail("Crème tournée."), part);
    }
    assert_has(mail("Its webhook is lost."), "1-star");
    assert_has(mail("This is a test"), "To: owner@example.com");
}

#[test]
fn the_spreadsheet_holds_the_weeks_unanswered_low_reviews() {
    let [list, export] = recipe("docs/reading.md", "Make a spreadsheet");
    let (sandbox, vendor) = imported();
    vendor.add_review(2, "=Très déçu");
    vendor.add_review(4, "Too good to be listed.");
    sandbox.run("sync --wait");
    sandbox.script(&list);
    sandbox.script(&export);

    let sheet = sandbox.read("unanswered.csv");
    assert!(
        sheet.starts_with("\u{FEFF}date,location_name,rating,author_name,content,permalink\r\n")
    );
    assert!(!sheet.contains("Too good"));
    let row = sheet
        .lines()
        .find(|line| line.contains(",'=Très déçu,"))
        .unwrap();
    assert_has(
        row,
        sandbox.rows("get location 7001")[0]["state"]["name"]
            .as_str()
            .unwrap(),
    );
    assert_eq!(fs::read_dir(sandbox.path("sheets")).unwrap().count(), 11);
    let reviews = csv::Reader::from_path(sandbox.path("sheets/review.csv")).unwrap();
    assert_eq!(
        reviews.into_records().count(),
        sandbox.rows("list review --include-deleted").len()
    );
}

#[test]
fn a_missing_review_is_traced_to_its_lost_webhook() {
    let [deliveries, recover, explain, follow] = recipe("docs/operating.md", "Find out why");
    let (mut sandbox, vendor) = imported();
    let server = sandbox.serve().caught_up();
    let (announced, webhook) = vendor.add_review(5, "Announced.");
    let (lost, _) = vendor.add_review(4, "Lost.");
    sandbox.deliver(&server, &[webhook, "{".into()]);

    let arrived = sandbox.script(&deliveries);
    assert_eq!(arrived.matches("interaction.review").count(), 1);
    assert_has(&arrived, "not JSON");
    let recovered = sandbox.script(&recover);
    assert!(
        recovered.contains(&lost) && !recovered.contains(&announced),
        "{recovered}"
    );

    sandbox.env.insert("REVIEW_ID", lost);
    let timeline = sandbox.script(&explain);
    assert!(
        timeline.contains("its webhook had not come") && !timeline.contains("delivery"),
        "{timeline}"
    );
    sandbox.env.insert("REVIEW_ID", announced);
    let timeline = sandbox.script(&explain);
    let steps = ["arrived and was applied", "created (webhook)", "last read"]
        .map(|step| timeline.find(step));
    assert!(
        steps[0] < steps[1] && steps.iter().all(Option::is_some),
        "{timeline}"
    );

    let follower = sandbox.spawn(&follow);
    let (next, webhook) = vendor.add_review(5, "Next.");
    sandbox.post(&server, &[webhook]);
    eventually("the next review", || follower.stdout().find(&next));
}

#[test]
fn an_outage_is_caught_up_with() {
    let [dead_letters, replay, sync, republish] = recipe("docs/operating.md", "Catch up");
    let (sandbox, vendor) = imported();
    let (dead, webhook) = vendor.add_review(4, "A dead letter.");
    let queue = Queue::open(&sandbox.path("mirror/queue.default.sqlite")).unwrap();
    let message = Message {
        group_id: dead.clone(),
        body: String::from_utf8(webhook).unwrap(),
        attributes: [("received_at_ms".into(), now().to_string())].into(),
    };
    queue.send(&message, &dead, 0).unwrap();
    for _ in 0..5 {
        queue
            .settle(&queue.receive(10, i64::MAX).unwrap(), |_| true, 0)
            .unwrap();
    }
    let server = sandbox.serve();
    sandbox.deliver(&server, &[r#"{"event":"menu.updated"}"#]);
    let (missed, _) = vendor.add_review(4, "Sent during the outage.");

    assert_has(
        &sandbox.refused("listings-mirror status --data-dir mirror"),
        "replay --dead-letters",
    );
    assert_has(&sandbox.script(&dead_letters), "Would apply 1 dead letter");
    assert_eq!(
        sandbox.rows("deliveries --kind review")[0]["records"][0]["id"],
        dead
    );
    sandbox.run("status");
    assert_eq!(sandbox.script(&replay).matches("menu.updated").count(), 2);
    sandbox.script(&sync);
    assert!(server.stop("TERM").success());

    let on_the_bus = || {
        sandbox
            .published()
            .iter()
            .filter(|event| event["detail"]["id"] == missed)
            .count()
    };
    assert_eq!(on_the_bus(), 1);
    sandbox.script(&republish);
    assert_eq!(on_the_bus(), 2);
}

/// The stored bytes of the reviews and of the log's entries.
fn packed_items(sandbox: &Sandbox) -> BTreeSet<Vec<u8>> {
    let tables = sandbox.database("tables");
    let query = r#"SELECT packed FROM "log::items"
        UNION SELECT packed FROM "records::items" JOIN "records::keys" USING (id)
        WHERE pk = 'default#review'"#;
    let mut query = tables.prepare(query).unwrap();
    let items = query.query_map([], |row| row.get(0)).unwrap();
    items.map(Result::unwrap).collect()
}

#[test]
fn an_erased_review_stays_erased() {
    const TEXT: &str = "My name is in this text.";
    let [erase] = recipe("docs/operating.md", "Erase a reviewer");
    let (mut sandbox, vendor) = imported();
    let server = sandbox.serve().caught_up();
    let (id, webhook) = vendor.add_review(3, TEXT);
    sandbox.deliver(&server, &[webhook.clone(), review(1, 5, "By Sam.").into()]);
    sandbox.run(&format!("sync review {id} --wait"));
    let traces = |sandbox: &Sandbox| {
        ["export", "deliveries", "changes"].map(|words| {
            sandbox
                .run(&format!("{words} --format jsonl"))
                .contains(TEXT)
        })
    };
    assert_eq!(traces(&sandbox), [true; 3]);
    eventually("the bus", || {
        sandbox
            .published()
            .iter()
            .any(|event| event["detail"]["id"] == id)
            .then_some(())
    });

    // The tables hold the text compressed, so it is the items' stored bytes that must go.
    let items_before = packed_items(&sandbox);

    sandbox.env.insert("REVIEW_ID", id.clone());
    let report = sandbox.script(&erase);
    assert_has(&report, &review_id(1));
    assert_has(&report, "backups that were made before now");
    let mut erased = Vec::from_iter(items_before.difference(&packed_items(&sandbox)).cloned());
    assert!(!erased.is_empty());
    erased.push(TEXT.into());
    for file in [
        "bus.jsonl",
        "tables.sqlite",
        "tables.sqlite-wal",
        "queue.default.sqlite",
        "queue.default.sqlite-wal",
    ] {
        let bytes = fs::read(sandbox.path("mirror").join(file)).unwrap();
        for trace in &erased {
            assert!(!bytes.windows(trace.len()).any(|it| it == trace), "{file}");
        }
    }

    sandbox.deliver(&server, &[[webhook, b"\n".into()].concat()]);
    sandbox.run("replay --since 1h");
    sandbox.run(&format!("sync review {id} --wait"));
    assert_eq!(traces(&sandbox), [false; 3]);
    assert_eq!(
        sandbox.rows(&format!("get review {id}"))[0]["state"]["rating"],
        3
    );
}
