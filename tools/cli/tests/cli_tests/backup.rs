//! `backup` and `restore` of a directory.

use std::fs;

use serde_json::Value;

use crate::receiver::Receiver;
use crate::support::*;

/// The review text that a subscriber ends up with, if it keeps each record's highest version.
fn held_by(subscriber: &Receiver, number: u32) -> Option<Value> {
    let taken = subscriber.taken.lock().unwrap().clone();
    let changes = taken
        .iter()
        .map(|(_, body)| serde_json::from_str::<Value>(body).unwrap()["data"].take());
    let of_review = changes.filter(|change| change["id"] == review_id(number));
    // Of two with one version, it keeps the first.
    let latest = of_review
        .rev()
        .max_by_key(|change| change["version"].as_u64())?;
    Some(latest["after"]["content"].clone())
}

#[track_caller]
fn await_held(subscriber: &Receiver, number: u32, text: &str) {
    eventually(text, || {
        held_by(subscriber, number).filter(|held| held == text)
    });
}

pub(crate) fn await_nothing_unsent(sandbox: &Sandbox) {
    let is_done = || {
        sandbox
            .rows("destination list")
            .iter()
            .all(|row| row["waiting"] == 0)
    };
    eventually("the destinations", || is_done().then_some(()));
}

#[test]
fn a_live_backup_has_the_webhooks_that_were_applied_and_those_still_queued() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    sandbox.deliver(&server, &[review(1, 5, "Applied.")]);
    sandbox.run("key create website");
    let compacting = fs::File::create(sandbox.path("mirror/compact.lock")).unwrap();
    compacting.lock().unwrap();
    sandbox.post(&server, &[review(2, 5, "Queued.")]);
    sandbox.run("backup nightly.zip");
    sandbox.run("backup nightly.zip");
    drop(server);

    sandbox.script("rm -r mirror");
    let restored = sandbox.run("restore nightly.zip");
    assert_has(&restored, "may have been revoked since the backup: website");
    assert!(sandbox.rows("key list").is_empty());
    let _server = sandbox.serve();
    sandbox.await_rows("list review", 2);

    sandbox.script("listings-mirror restore nightly.zip --keep-keys --data-dir other");
    assert_has(
        &sandbox.script("listings-mirror key list --data-dir other"),
        "website",
    );
}

#[test]
fn after_a_restore_subscribers_end_up_right_and_no_alert_repeats() {
    let (sandbox, app, slack) = (Sandbox::new(), Receiver::start(), Receiver::start());
    let server = sandbox.serve();
    sandbox.run(&format!("destination add app --url {}", app.url));
    sandbox.run(&format!(
        "destination add chat --type slack --url {}",
        slack.url
    ));
    sandbox.run("key create kept");
    sandbox.run("key create leaked");
    sandbox.deliver(
        &server,
        &[review(1, 1, "Alerted before."), review(2, 5, "Backed up.")],
    );
    slack.await_taken(1);
    await_nothing_unsent(&sandbox);
    sandbox.run("backup b.zip");

    sandbox.run("key revoke leaked");
    sandbox.deliver(
        &server,
        &[
            review(2, 4, "Edited since."),
            review(3, 1, "Alerted after."),
        ],
    );
    sandbox.deliver(&server, &[review(3, 1, "Edited.")]);
    await_held(&app, 3, "Edited.");
    slack.await_taken(2);
    await_nothing_unsent(&sandbox);
    let cursor = sandbox.rows("changes --with-cursor")[0]["cursor"].take();
    assert_has(
        &sandbox.refused("listings-mirror restore b.zip --data-dir mirror"),
        "is in use",
    );
    assert!(server.stop("TERM").success());

    sandbox.run("restore b.zip");
    let keys = sandbox.rows("key list");
    assert_eq!(
        Vec::from_iter(keys.iter().map(|key| &key["name"])),
        ["kept"]
    );
    let stale = format!("listings-mirror changes --after {cursor} --data-dir mirror");
    assert_has(&sandbox.refused(&stale), "restored");

    let server = sandbox.serve();
    assert_eq!(sandbox.rows("list review").len(), 3);
    let is_republished = |body: &String| body.contains("Edited since.") && body.contains("polled");
    eventually("the record again", || {
        app.bodies().into_iter().find(is_republished)
    });
    await_held(&app, 2, "Edited since.");
    sandbox.deliver(
        &server,
        &[review(3, 1, "Found again."), review(4, 1, "Brand new.")],
    );
    await_held(&app, 3, "Found again.");
    assert_has(&slack.await_taken(3)[2].1, "Brand new.");
    await_nothing_unsent(&sandbox);
    assert_eq!(slack.await_taken(3).len(), 3);
}

#[test]
fn a_damaged_backup_is_refused_and_changes_nothing() {
    let sandbox = Sandbox::stopped_after(&[review(1, 5, "Kept.")]);
    sandbox.run("backup good.zip");
    let good = fs::read(sandbox.path("good.zip")).unwrap();
    let mut flipped = good.clone();
    flipped[good.len() / 2] ^= 1;
    for bytes in [&flipped[..], &good[..good.len() / 2], b"", b"not a backup"] {
        fs::write(sandbox.path("bad.zip"), bytes).unwrap();
        let refusal = sandbox.refused("listings-mirror restore bad.zip --data-dir mirror");
        assert_has(&refusal, "bad.zip is damaged");
    }
    assert_eq!(sandbox.rows("list review")[0]["version"], 1);
    for (command, fix) in [
        ("restore", "name the backup"),
        ("restore absent.zip", "there is no file"),
        ("backup bad.zip", "is not a backup, so it was left alone"),
        ("backup mirror", "is a directory"),
        ("backup absent/b.zip", "could not write the backup"),
    ] {
        assert_has(
            &sandbox.refused(&format!("listings-mirror {command} --data-dir mirror")),
            fix,
        );
    }

    sandbox.script(": > mirror/tables.sqlite");
    sandbox.run("restore good.zip");
    assert_eq!(sandbox.rows("list review")[0]["state"]["content"], "Kept.");
}

/// It has one review that was applied, one that was queued, and a destination.
#[test]
fn the_frozen_backup_is_restored() {
    let sandbox = Sandbox::new();
    let frozen = checkout().join("tests/frozen/format-1/service/backup.zip");
    sandbox.run(&format!("restore '{}'", frozen.display()));
    assert_eq!(sandbox.rows("destination list")[0]["state"], "paused");
    let _server = sandbox.serve();
    let reviews = sandbox.await_rows("list review", 2);
    let texts = [0, 1].map(|index| &reviews[index]["state"]["content"]);
    assert_eq!(texts, ["Queued.", "Applied."]);
}
