//! A mirror changes no rows that another has written, unless it is told to replace them.

use std::fs;

use mirror_sql::{SqlError, remove_account};
use mirror_testbed::frozen;
use serde_json::Value;

use super::database::Database;
use super::memory::Memory;
use crate::support::*;

/// A directory that has received these reviews, and is not served.
fn mirror_with(numbers: &[u32]) -> Sandbox {
    let sandbox = Sandbox::new();
    let server = sandbox.serve();
    for &number in numbers {
        sandbox.deliver(&server, &[review(number, 4, "Fine.")]);
    }
    sandbox
}

fn export(database: &Database, flags: &str) -> String {
    let url = database.url();
    format!("listings-mirror export --to '{url}' {flags} --data-dir mirror 2>&1")
}

#[test]
fn another_mirror_is_refused_until_it_is_told_to_replace() {
    let (first, second, empty) = (mirror_with(&[1, 2]), mirror_with(&[2, 3]), mirror_with(&[]));
    for database in Database::both() {
        first.script(&export(&database, ""));
        for (other, flags) in [
            (&empty, ""),
            (&second, ""),
            (&second, "--follow"),
            (&second, "--all-accounts"),
            (&second, "--all-accounts --follow"),
        ] {
            let printed = other.refused(&export(&database, flags));
            assert_has(&printed, "another mirror");
            assert_has(&printed, "--replace");
        }
        database.assert_holds(&first.rows("export"));

        assert_has(&second.script(&export(&database, "--replace")), "1 removed");
        database.assert_holds(&second.rows("export"));
        assert_has(&second.script(&export(&database, "--replace")), "0 rows");
        assert_has(&first.refused(&export(&database, "")), "another mirror");
        first.script(&export(&database, "--replace --all-accounts"));
        database.assert_holds(&first.rows("export"));
    }
}

#[test]
fn a_follower_that_replaced_once_stops_when_it_is_replaced() {
    let (first, second, database) = (mirror_with(&[1]), mirror_with(&[2]), Database::sqlite());
    second.script(&export(&database, ""));
    let follow = export(&database, "--follow --replace");
    std::thread::scope(|scope| {
        let follower = scope.spawn(|| first.refused(&follow));
        eventually("the first mirror's row", || {
            let rows = database.rows("SELECT id FROM review");
            (rows.len() == 1 && rows[0]["id"] == review_id(1)).then_some(())
        });
        second.script(&export(&database, "--replace"));
        assert_has(&follower.join().unwrap(), "another mirror");
    });
    database.assert_holds(&second.rows("export"));
}

#[test]
fn a_copy_with_no_id_goes_to_the_mirror_that_has_its_records() {
    let (own, stranger, empty) = (mirror_with(&[1, 2]), mirror_with(&[3]), mirror_with(&[]));
    for database in Database::both() {
        own.script(&export(&database, ""));
        let id = database.value("mirror_id FROM mirror_cursor");
        assert!(id.is_string(), "{id}");
        for (forget, remark) in [
            ("ALTER TABLE mirror_cursor DROP COLUMN mirror_id", "0 rows"),
            ("DELETE FROM mirror_cursor", "Copying every record"),
        ] {
            database.run(forget);
            for other in [&stranger, &empty] {
                assert_has(&other.refused(&export(&database, "")), "another mirror");
            }
            assert_has(&own.script(&export(&database, "")), remark);
            assert_eq!(database.value("mirror_id FROM mirror_cursor"), id);
            database.assert_holds(&own.rows("export"));
        }
        database.run("UPDATE mirror_cursor SET mirror_id = NULL; DELETE FROM review");
        stranger.script(&export(&database, ""));
        database.assert_holds(&stranger.rows("export"));
    }
}

#[test]
fn a_restored_mirror_goes_on_with_its_copy() {
    let (sandbox, database) = (mirror_with(&[1]), Database::sqlite());
    sandbox.run("backup old.backup");
    sandbox.deliver(&sandbox.serve(), &[review(2, 4, "Later.")]);
    sandbox.script(&export(&database, ""));
    sandbox.script("rm -r mirror");
    sandbox.run("restore old.backup");
    assert_has(&sandbox.script(&export(&database, "")), "before a restore");
    database.assert_holds(&sandbox.rows("export"));
}

#[test]
fn a_destination_is_refused_until_it_is_told_to_replace() {
    let (first, second, database) = (mirror_with(&[1]), mirror_with(&[2]), Database::postgres());
    first.script(&export(&database, ""));
    let _server = second.serve();
    let await_row = |is_wanted: fn(&Value) -> bool| {
        eventually("the destination", || {
            second.rows("destination list").pop().filter(is_wanted)
        })
    };
    let is_done = |row: &Value| row["state"] == "active" && row["waiting"] == 0;
    let is_failing = |row: &Value| row["state"] == "failing";
    let add = format!(
        "destination add db --type postgres --url '{}'",
        database.url()
    );
    second.run(&add);
    let advice = "destination edit db --replace";
    assert_has(
        await_row(is_failing)["last_error"].as_str().unwrap(),
        advice,
    );
    let tested = second.refused("listings-mirror destination test db --data-dir mirror");
    assert_has(&tested, advice);
    database.assert_holds(&first.rows("export"));

    second.run(advice);
    await_row(is_done);
    database.assert_holds(&second.rows("export"));

    // That was for once, and a fresh copy is no leave to replace.
    first.script(&export(&database, "--replace"));
    second.run("destination resend db --since 1m");
    await_row(is_failing);
    database.assert_holds(&first.rows("export"));

    second.run("destination remove db");
    second.run(&format!("{add} --replace"));
    await_row(is_done);
    database.assert_holds(&second.rows("export"));
}

#[tokio::test]
async fn a_purged_account_is_removed_only_from_its_own_copy() {
    for database in Database::both() {
        let (mut cafe, next_cafe) = (Memory::new("cafe").await, Memory::new("cafe").await);
        cafe.receive([review(2, 5, "Unforgettable.")]).await;
        cafe.export(&database).await;
        let neighbour = Memory::with_reviews([1]).await;
        neighbour.export(&database).await;
        let remove = async |life: &Memory| {
            let (account, id) = ("cafe".parse().unwrap(), life.id().await);
            let address = database.address();
            remove_account(&address, &account, &id).await.unwrap()
        };
        assert_eq!(remove(&next_cafe).await, 0);
        assert_eq!(database.value("COUNT(*) FROM mirror_cursor"), 2);
        assert_eq!([remove(&cafe).await, remove(&cafe).await], [1, 0]);
        assert!(!database.files_hold("Unforgettable"));

        for forget in [
            "UPDATE mirror_cursor SET mirror_id = NULL",
            "DELETE FROM mirror_cursor WHERE account = 'cafe'",
        ] {
            cafe.export(&database).await;
            database.run(forget);
            assert_eq!(remove(&cafe).await, 1);
        }
        assert_eq!(database.value("MIN(account) FROM mirror_cursor"), "default");
        database.assert_holds(&neighbour.records());
    }
}

#[tokio::test]
async fn the_id_that_a_copy_was_stored_with_is_still_read() {
    let (database, memory) = (Database::sqlite(), Memory::with_reviews([1]).await);
    database.run(&fs::read_to_string(frozen::path("format-3/sql/sqlite.sql")).unwrap());
    let step = memory.open(&database).await.unwrap().step().await;
    assert!(matches!(step, Err(SqlError::AnotherMirror(_))), "{step:?}");

    let id = String::from("5f0c1d7e9a3b48c2b6e4d8f01a2c3e57").into();
    let removed = remove_account(&database.address(), &"default".parse().unwrap(), &id).await;
    assert_eq!(removed.unwrap(), 0);
    assert_eq!(
        database.columns().get("mirror_erasures_to_vacuum.noted"),
        None
    );
    memory.export(&database).await;
    database.assert_holds(&memory.records());
}
