//! What is erased or purged is in no file of the mirror's, and is never sent again.

use std::fs;
use std::sync::atomic::Ordering;

use serde_json::{Value, json};
use vendor_simulator::Action;

use crate::accounts::{add_without_key, send};
use crate::backup::await_nothing_unsent;
use crate::receiver::Receiver;
use crate::support::*;

pub(crate) const NAME: &str = "Zxqvj Wkpfy";
const NOWHERE: [&str; 0] = [];

pub(crate) fn review_by(author: &str, number: u32, rating: u8) -> String {
    review(number, rating, "Cold soup.").replace("Sam Sample", author)
}

fn erase(sandbox: &Sandbox, number: u32) -> Value {
    sandbox
        .rows(&format!("erase review {} --yes", review_id(number)))
        .remove(0)
}

impl Sandbox {
    /// The worker waits that long for whatever was being written at the time of a request.
    pub(crate) fn serve_a_minute_later(&self) -> Running {
        // The command `faketime` would outlive the server, so only its library is used.
        let library = self.script("faketime -m -f +0 printenv LD_PRELOAD");
        self.spawn(&format!(
            "env LD_PRELOAD='{}' FAKETIME=+1m DONT_FAKE_MONOTONIC=1 listings-mirror serve --data-dir mirror",
            library.trim()
        ))
    }
}

#[test]
fn an_erasure_reaches_every_file_of_a_running_mirror() {
    let (sandbox, app) = (Sandbox::new(), Receiver::start());
    let serve = "listings-mirror serve --data-dir mirror --alert-email owner@example.com";
    drop(sandbox.serve());
    let server = sandbox.spawn(serve);
    sandbox.run(&format!(
        "destination add app --url {} --header 'X-Echo: 1'",
        app.url
    ));
    sandbox.deliver(
        &server,
        &[review_by(NAME, 1, 1), review_by("Kept Person", 2, 1)],
    );
    eventually("both alerts", || {
        (sandbox.outbox().len() == 2).then_some(())
    });
    await_nothing_unsent(&sandbox);
    assert_has(&sandbox.run("destination attempts app --format json"), NAME);
    sandbox.script("mkdir mirror/before-restore-1700000000000; cp mirror/tables.sqlite* mirror/before-restore-1700000000000; cp mirror/bus.jsonl mirror/bus.jsonl.1");
    let dead_letter = "INSERT INTO messages (group_id, body, attributes, sent_at, failures) VALUES ('x', ?1, '{}', ?2, 5)";
    let values = (review_by(NAME, 1, 2), crate::vendor::now());
    sandbox
        .database("queue.default")
        .execute(dead_letter, values)
        .unwrap();
    let holding = sandbox.files_holding("mirror", &[NAME]).join(" ");
    for place in [
        "before-restore-1",
        "bus.jsonl ",
        "bus.jsonl.1",
        "outbox",
        "queue.default",
        " tables.sqlite",
    ] {
        assert_has(&holding, place);
    }
    let lines = sandbox.read("mirror/bus.jsonl").lines().count();

    erase(&sandbox, 1);

    assert_eq!(sandbox.files_holding("mirror", &[NAME]), NOWHERE);
    assert_has(&sandbox.outbox().concat(), "Kept Person");
    assert_has(&sandbox.read("mirror/bus.jsonl"), "Kept Person");
    assert_eq!(json_lines(&sandbox.read("mirror/bus.jsonl.1")).len(), lines);
    sandbox.run("replay --dead-letters");
    assert_eq!(
        sandbox.rows(&format!("get review {}", review_id(1)))[0]["state"]["rating"],
        2
    );
    assert_eq!(sandbox.files_holding("mirror", &[NAME]), NOWHERE);
}

#[test]
fn what_waited_for_the_bus_while_nothing_served_is_published_without_the_name() {
    let sandbox = Sandbox::new();
    drop(sandbox.serve());
    let dead_letter = "INSERT INTO messages (group_id, body, attributes, sent_at, failures) VALUES ('x', ?1, '{}', ?2, 5)";
    let values = (review_by(NAME, 1, 2), crate::vendor::now());
    sandbox
        .database("queue.default")
        .execute(dead_letter, values)
        .unwrap();
    sandbox.run("replay --dead-letters");

    erase(&sandbox, 1);
    assert_eq!(sandbox.files_holding("mirror", &[NAME]), NOWHERE);

    let _server = sandbox.serve();
    eventually("both changes", || {
        (sandbox.published().len() == 2).then_some(())
    });
    assert_eq!(sandbox.files_holding("mirror", &[NAME]), NOWHERE);
}

#[test]
fn any_later_event_that_names_the_review_is_redacted_and_no_other_is() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let numbered = review_by(NAME, 2, 3).replace(&review_id(2), "41");
    sandbox.deliver(&server, &[review_by(NAME, 1, 3), numbered]);
    let id = review_id(1);
    let bystanders = [
        json!({ "event": "note.added", "data": { "text": format!("Kept, see {id}"), "count": 41 } }).to_string(),
        json!({ "event": "note.added", "location_id": 41, "data": { "id": "4100", "text": "Kept too" } }).to_string(),
    ];
    sandbox.deliver(&server, &bystanders);
    sandbox.run(&format!("erase review {id} --same-name --yes"));

    let flagged = |id: Value| {
        json!({ "event": "interaction.flagged", "data": { "review_id": id, "by": NAME } })
            .to_string()
    };
    let whole = review_by(NAME, 1, 2);
    let cut_short = whole[..whole.len() - 1].to_owned();
    sandbox.deliver(
        &server,
        &[flagged(json!(id)), flagged(json!(41)), cut_short],
    );

    let logged = sandbox.run("deliveries --format jsonl");
    assert!(!logged.contains(NAME), "{logged}");
    assert_eq!(logged.matches("Kept").count(), 2, "{logged}");
    assert!(server.stop("TERM").success());
    assert!(!sandbox.read("mirror/bus.jsonl").contains(NAME));
}

#[test]
fn subscribers_are_told_whatever_their_filters_but_only_of_their_own_locations() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    let filters = [
        "--where 'rating<=2'",
        "--where 'content~soup'",
        "--origin webhook,recovered",
        "--event interaction",
        "--location 7003",
    ];
    let receivers = filters.map(|_| Receiver::start());
    for (index, filter) in filters.iter().enumerate() {
        sandbox.run(&format!(
            "destination add d{index} --url {} {filter}",
            receivers[index].url
        ));
    }
    sandbox.deliver(
        &server,
        &[
            review_by(NAME, 1, 1),
            review_by("Other", 2, 1).replace("7001", "7002"),
        ],
    );
    receivers[0].await_taken(2);

    erase(&sandbox, 1);
    sandbox.run("purge location 7002 --yes");

    for receiver in &receivers[..4] {
        receiver.await_body(&["erasure", "review.updated", &review_id(1)]);
        receiver.await_body(&["erasure", "review.deleted", &review_id(2)]);
    }
    await_nothing_unsent(&sandbox);
    assert_eq!(receivers[4].bodies(), NOWHERE);
}

#[test]
fn no_late_webhook_brings_a_purged_location_back() {
    let (sandbox, old) = (Sandbox::new(), Receiver::start());
    let server = sandbox.serve();
    sandbox.deliver(&server, &[review_by(NAME, 1, 3)]);
    sandbox.run("purge location 7001 --yes");
    sandbox.run(&format!(
        "destination add old --type vendor --url {}",
        old.url
    ));

    let unknown = json!({ "event": "note.added", "location_id": "7001", "data": NAME }).to_string();
    let elsewhere = review(3, 5, "Elsewhere.").replace("7001", "7002");
    sandbox.deliver(
        &server,
        &[
            review_by(NAME, 1, 4),
            review_by(NAME, 2, 4),
            unknown,
            elsewhere.clone(),
        ],
    );

    assert_eq!(sandbox.rows("export").len(), 1);
    assert!(!sandbox.run("deliveries --format jsonl").contains(NAME));
    old.await_body(&["Elsewhere."]);
    assert_eq!(old.bodies(), [elsewhere]);
}

#[test]
fn a_purged_account_leaves_no_file_and_its_subscribers_are_told() {
    let (sandbox, app) = (Sandbox::new(), Receiver::start());
    sandbox.script(&add_without_key("cafe"));
    let server = sandbox.serve();
    sandbox.run(&format!(
        "destination add app --url {} --where 'rating<=2' --account cafe",
        app.url
    ));
    sandbox.script(&send(&server, "cafe", "cafe", &review_by(NAME, 1, 1)));
    sandbox.deliver(&server, &[review_by("Kept Person", 1, 1)]);
    app.await_body(&[NAME]);
    fs::create_dir(sandbox.path("sql")).unwrap();
    sandbox.run("export --all-accounts --to sqlite:sql/all.sqlite");
    sandbox.run("export --account cafe --to sqlite:sql/cafe.sqlite");
    assert_eq!(sandbox.files_holding("sql", &[NAME]).len(), 2);

    app.status.store(500, Ordering::Relaxed);
    let purge = "listings-mirror account remove cafe --purge --yes --data-dir mirror";
    assert_has(&sandbox.refused(purge), "destination remove app");
    app.status.store(200, Ordering::Relaxed);
    sandbox.script(purge);

    app.await_body(&["erasure", "review.deleted", &review_id(1)]);
    assert_eq!(
        sandbox.published().last().unwrap()["detail-type"],
        "review.deleted"
    );
    assert_eq!(sandbox.files_holding("mirror", &[NAME]), NOWHERE);
    assert_has(&sandbox.read("mirror/bus.jsonl"), "Kept Person");
    sandbox.run("export --all-accounts --to sqlite:sql/all.sqlite");
    sandbox.run("export --account cafe --to sqlite:sql/cafe.sqlite");
    assert_eq!(sandbox.files_holding("sql", &[NAME]), NOWHERE);
    assert_eq!(
        sandbox.files_holding("sql", &["Kept Person"]),
        ["all.sqlite"]
    );
}

#[test]
fn the_other_reviews_under_the_name_are_listed_and_offered() {
    let mut sandbox = Sandbox::new();
    let vendor = crate::vendor::Vendor::start(&mut sandbox, "reviews");
    let perform = |action| {
        vendor
            .simulator()
            .perform_unannounced(crate::vendor::now(), action)
            .unwrap()
    };
    // The simulator invents its reviewers from a short list of names.
    for location in [7001, 7002].repeat(30) {
        perform(Action::AddReview {
            location,
            rating: 4,
            content: "Fine.".into(),
        });
    }
    sandbox.run("sync --wait");
    let reviews = sandbox.rows("list review");
    let name_of = |review: &Value| {
        review["state"]["author_name"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    };
    let mut pairs = reviews
        .iter()
        .flat_map(|one| reviews.iter().map(move |other| [one, other]));
    let is_match = |[one, other]: &[&Value; 2]| {
        !name_of(one).is_empty()
            && name_of(one) == name_of(other)
            && one["location_id"] == "7001"
            && other["location_id"] == "7002"
    };
    let pair = pairs.find(is_match).unwrap();
    let (name, [id, deleted]) = (
        name_of(pair[0]),
        pair.map(|review| review["id"].as_str().unwrap()),
    );
    perform(Action::DeleteReview {
        review: deleted.into(),
    });
    sandbox.run(&format!("sync review {deleted} --wait"));

    let printed = sandbox.run(&format!("erase review {id} --yes"));
    assert_has(&printed, &format!("{deleted} at 7002, deleted, by {name}"));
    let offered = printed.split('`').nth(1).unwrap();
    sandbox.script(&format!("{offered} --yes"));

    let named = |reviews: &[Value]| reviews.iter().filter(|it| !name_of(it).is_empty()).count();
    let (left, under_name) = (
        sandbox.rows("list review --include-deleted"),
        reviews.iter().filter(|it| name_of(it) == name),
    );
    assert!(left.iter().all(|review| name_of(review) != name));
    assert_eq!(named(&left), named(&reviews) - under_name.count());
}

#[cfg(target_os = "linux")]
#[test]
fn no_erasure_or_backup_costs_a_webhook_on_a_disk_that_is_nearly_full() {
    let sandbox = Sandbox::stopped_after(&[review_by(NAME, 1, 3)]);
    let ballast = "CREATE TABLE ballast AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 108) SELECT zeroblob(1 << 20) FROM n";
    sandbox.database("tables").execute_batch(ballast).unwrap();
    fs::write(sandbox.path("webhook.json"), review(2, 5, "Not lost.")).unwrap();
    let script = format!(
        "mkdir disk; mount -t tmpfs -o size=179m small disk; cp -r mirror disk; cd disk
        listings-mirror serve --data-dir mirror >/dev/null 2>../said & trap \"kill $!\" EXIT
        for _ in $(seq 600); do grep -q Receiving ../said && break; sleep 0.2; done
        listings-mirror erase review {} --yes --data-dir mirror
        listings-mirror backup b.zip --data-dir mirror 2>&1 || true
        listings-mirror send ../webhook.json --url $(grep -o 'http://.*' ../said)
        listings-mirror status --data-dir mirror || true
        cp -r mirror ../after",
        review_id(1)
    );
    fs::write(sandbox.path("script"), script).unwrap();

    let printed = sandbox.script("unshare --map-root-user --mount sh -e script");
    for part in [
        "Erased the author",
        "too full for webhooks",
        "webhook.json: 200",
        "has not finished",
        "free some space",
    ] {
        assert_has(&printed, part);
    }
    assert!(!printed.contains("the disk is full"), "{printed}");
    assert_eq!(sandbox.files_holding("after", &[NAME]), NOWHERE);
}

#[test]
fn serve_finishes_an_erasure_that_was_cut_short() {
    let sandbox = Sandbox::stopped_after(&[review_by(NAME, 1, 3)]);
    let fault = sandbox.break_inserts("tables", "\"log::keys\" WHEN NEW.pk = 'S:default#delivery'");
    sandbox.refused(&format!(
        "listings-mirror erase review {} --yes --data-dir mirror",
        review_id(1)
    ));
    drop(fault);
    assert_has(&sandbox.run("deliveries --format jsonl"), NAME);

    let _server = sandbox.serve_a_minute_later();
    eventually("the erasure", || {
        sandbox
            .files_holding("mirror", &[NAME])
            .is_empty()
            .then_some(())
    });
}
