//! A directory, its earlier backup and its SQL copy, as the release of format 2 left them.
//!
//! After the backup, review 2 was erased, location 7002 and the account `cafe` were purged, `cafe`
//! was added for another client, and a destination and a key were removed.

use std::fs::File;

use crate::erasure::NAME;
use crate::support::*;

const NOWHERE: [&str; 0] = [];

pub(crate) fn unpacked(fixture: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let files = File::open(
        checkout()
            .join("tests/frozen")
            .join(fixture)
            .join("files.zip"),
    )
    .unwrap();
    zip::ZipArchive::new(files)
        .unwrap()
        .extract(sandbox.path(""))
        .unwrap();
    sandbox
}

fn column(sandbox: &Sandbox, words: &str, name: &str) -> Vec<String> {
    let rows = sandbox.rows(&format!("{words} --columns {name}"));
    rows.iter()
        .map(|row| row[name].as_str().unwrap_or_default().to_owned())
        .collect()
}

#[track_caller]
pub(crate) fn assert_removals_stand(sandbox: &Sandbox) {
    assert_eq!(
        column(sandbox, "list review --sort id", "content"),
        ["Kept.", "", "Erased later."]
    );
    assert_eq!(
        column(sandbox, "destination list", "name").last().unwrap(),
        "kept"
    );
    assert_eq!(column(sandbox, "key list", "name"), ["kept"]);
    assert_eq!(sandbox.files_holding("mirror", &[NAME]), NOWHERE);
}

#[test]
fn its_backup_is_restored_over_it_and_nothing_removed_returns() {
    let sandbox = unpacked("format-2/directory");
    assert_has(
        &sandbox.run("restore backup.zip"),
        "all that is newer stays",
    );
    assert_removals_stand(&sandbox);
    assert_eq!(
        column(&sandbox, "list review --account cafe", "content"),
        ["The next client."]
    );
}

#[test]
fn it_goes_on_with_its_backup_and_its_sql_copy() {
    let sandbox = unpacked("format-2/directory");
    let server = sandbox.serve();
    sandbox.post(&server, &[review(5, 5, "New.")]);
    sandbox.await_rows("list review", 4);
    sandbox.run("export --all-accounts --to sqlite:copy.sqlite");
    let copy = rusqlite::Connection::open(sandbox.path("copy.sqlite")).unwrap();
    assert_eq!(
        copy.query_row("SELECT count(*) FROM review", [], |row| row.get(0)),
        Ok(5)
    );

    sandbox.script("listings-mirror secret set --data-dir other");
    assert_has(
        &sandbox.refused("listings-mirror backup backup.zip --data-dir other"),
        "another mirror",
    );
    sandbox.run("backup backup.zip");
}

#[test]
fn an_erasure_reaches_its_mail_which_does_not_say_what_it_is_about() {
    let sandbox = unpacked("format-2/directory");
    assert_has(&sandbox.outbox().concat(), "Yqjxz Vwfkp");
    sandbox.run(&format!("erase review {} --yes", review_id(4)));
    assert_eq!(
        sandbox.files_holding("mirror", &["Yqjxz Vwfkp", "Erased later."]),
        NOWHERE
    );
    assert_has(&sandbox.outbox().concat(), "Kept.");
}

#[test]
fn what_it_left_of_its_erasures_and_purges_is_cleared() {
    let sandbox = unpacked("format-2/directory");
    assert_eq!(sandbox.files_holding("mirror", &[NAME]), ["bus.jsonl"]);
    let server = sandbox.serve();
    eventually("the list", || {
        sandbox
            .script("cat mirror/removed/default.* || true")
            .find("lineage")
    });
    drop(server);

    let _server = sandbox.serve_a_minute_later();
    eventually("the bus", || {
        sandbox
            .files_holding("mirror", &[NAME])
            .is_empty()
            .then_some(())
    });
    assert_has(&sandbox.read("mirror/bus.jsonl"), "The next client.");
}

#[test]
fn with_its_tables_lost_after_the_upgrade_the_former_client_does_not_return() {
    let sandbox = unpacked("format-2/directory");
    let server = sandbox.serve();
    eventually("the lists", || {
        (sandbox
            .script("cat mirror/removed/* || true")
            .matches("lineage")
            .count()
            == 2)
            .then_some(())
    });
    drop(server);
    sandbox.script("rm mirror/tables.sqlite*");

    assert_has(
        &sandbox.run("restore backup.zip"),
        "Left out the backup's account cafe",
    );
    assert_eq!(sandbox.files_holding("mirror", &[NAME]), NOWHERE);
}
