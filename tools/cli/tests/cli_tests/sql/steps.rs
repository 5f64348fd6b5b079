//! What an export makes of each state that a mirror and a database can be in.

use mirror_model::{DAY, Kind, Record, RecordKey, Time};
use mirror_sql::{CopyReason, SqlError};
use serde_json::{Value, json};

use super::database::Database;
use super::memory::{Memory, review_key};
use crate::support::*;

#[tokio::test]
async fn edits_erasures_and_purges_arrive_and_an_older_version_does_not() {
    for database in Database::both() {
        let mut memory = Memory::with_reviews(1..=3).await;
        let elsewhere = review(4, 2, "A stranger's.").replace("7001", "7002");
        let archived = json!({ "event": "profile.deleted", "location_id": "7003", "data": {} });
        memory
            .receive([review(5, 1, "Call me Unforgettable."), elsewhere])
            .await;
        let first = memory.export(&database).await;
        assert_eq!(
            (first.began_copy, first.written),
            (Some(CopyReason::NoCursor), 5)
        );

        memory
            .receive([review(1, 1, "Worse."), archived.to_string()])
            .await;
        memory
            .mirror
            .erase_reviews(vec![review_key(5)])
            .await
            .unwrap();
        let strangers = ["7002".parse().unwrap()];
        memory.mirror.purge_locations(&strangers).await.unwrap();
        memory.publish().await;
        let second = memory.export(&database).await;
        assert_eq!(
            (second.began_copy, second.written, second.removed),
            (None, 3, 1)
        );
        database.assert_holds(&memory.records());
        assert_eq!(database.value("id FROM location WHERE deleted"), "7003");
        if let Some(file) = database.file() {
            let bytes = std::fs::read(file).unwrap();
            assert!(!String::from_utf8_lossy(&bytes).contains("Unforgettable"));
        }

        // The feed may list an entry again, such as the purged review's first change.
        for entry in memory.store.stream(0, usize::MAX) {
            memory.feed.append(&[entry]).await.unwrap();
        }
        database.run("UPDATE review SET version = 99 WHERE content = 'Worse.'");
        memory.receive([review(1, 2, "Older than 99.")]).await;
        assert_eq!(memory.export(&database).await.written, 0);
        assert_eq!(database.value("COUNT(*) FROM review"), 4);
    }
}

#[tokio::test]
async fn a_copy_that_is_dropped_after_every_step_while_records_change_ends_equal() {
    for database in Database::both() {
        let mut memory = Memory::with_reviews(1..=2100).await;
        let mut written = 0;
        for round in 1.. {
            let step = memory.open(&database).await.unwrap().step().await.unwrap();
            written += step.written;
            if step.reached.is_some() {
                break;
            }
            let (behind, ahead) = (
                review(round, 1, "Behind."),
                review(2090 + round, 2, "Ahead."),
            );
            memory.receive([behind, ahead]).await;
        }
        assert!((2100..2120).contains(&written), "{written}");
        memory.export(&database).await;
        database.assert_holds(&memory.records());
    }
}

#[tokio::test]
async fn a_step_that_fails_half_way_leaves_its_rows_and_its_cursor_unwritten() {
    for database in Database::both() {
        let mut memory = Memory::with_reviews([1]).await;
        memory.export(&database).await;
        let cursor = database.value("cursor FROM mirror_cursor");
        database.run("CREATE UNIQUE INDEX users_own ON review (content)");
        let location = json!({ "event": "profile.created", "location_id": "7003", "data": {} });
        memory
            .receive([location.to_string(), review(2, 4, "Fine.")])
            .await;

        let error = memory
            .open(&database)
            .await
            .unwrap()
            .step()
            .await
            .unwrap_err();
        assert!(
            !error.is_transient() && !error.to_string().contains("Fine"),
            "{error}"
        );
        assert_eq!(database.value("cursor FROM mirror_cursor"), cursor);
        assert_eq!(database.value("COUNT(*) FROM location"), 0);

        database.run("DROP INDEX users_own");
        memory.export(&database).await;
        database.assert_holds(&memory.records());
    }
}

#[tokio::test]
async fn exports_that_race_share_the_work() {
    let (database, memory) = (Database::postgres(), Memory::with_reviews(1..=1100).await);
    let export = || memory.export(&database);
    let (one, two, three) = tokio::join!(export(), export(), export());
    assert_eq!(one.written + two.written + three.written, 1100);
    database.assert_holds(&memory.records());
}

#[tokio::test]
async fn a_cursor_that_cannot_be_honoured_causes_a_fresh_copy_of_that_account_alone() {
    for database in Database::both() {
        let mut neighbour = Memory::new("neighbour").await;
        neighbour.receive([review(2, 5, "Theirs.")]).await;
        neighbour.export(&database).await;
        let mut memory = Memory::with_reviews(1..=1500).await;
        memory.export(&database).await;

        memory.receive([review(3, 1, "Missed.")]).await;
        memory.feed.repair(Time::MAX).await.unwrap();
        memory.wait(DAY * 36).await;
        memory.store.expire();
        let reason = memory.export(&database).await.began_copy;
        assert_eq!(reason, Some(CopyReason::ExpiredCursor));
        database.assert_holds(&memory.records());

        // It lacks rows at both ends and within each page, and has a lower version of review 3.
        let restored = Memory::with_reviews((3..1400).filter(|number| number % 10 != 0)).await;
        restored.feed.renew_epoch().await.unwrap();
        let id = restored.id().await;
        database.run(&format!(
            "UPDATE mirror_cursor SET mirror_id = '{id}' WHERE account = 'default'"
        ));
        let reason = restored.export(&database).await.began_copy;
        assert_eq!(reason, Some(CopyReason::ForeignCursor));
        database.assert_holds(&restored.records());

        database.run("UPDATE mirror_cursor SET cursor = 'oops' WHERE account = 'default'");
        let reason = restored.export(&database).await.began_copy;
        assert_eq!(reason, Some(CopyReason::NoCursor));
        assert_eq!(
            database.value("content FROM review WHERE account = 'neighbour'"),
            "Theirs."
        );
    }
}

#[tokio::test]
async fn a_missing_column_or_table_is_added_and_filled_for_every_account() {
    for database in Database::both() {
        let (mut memory, mut neighbour) = (
            Memory::with_reviews([1]).await,
            Memory::new("neighbour").await,
        );
        neighbour.receive([review(2, 5, "Theirs.")]).await;
        neighbour.export(&database).await;
        memory.export(&database).await;
        database.run(
            "ALTER TABLE review DROP COLUMN content; DROP TABLE brand;
             ALTER TABLE review ADD COLUMN handled_by text; UPDATE review SET handled_by = 'Kim'",
        );
        for account in [&memory, &neighbour] {
            let reason = account.export(&database).await.began_copy;
            assert_eq!(reason, Some(CopyReason::NewColumns));
        }
        database.assert_holds(&memory.records());
        let complete = "COUNT(*) FROM review WHERE content IS NOT NULL AND handled_by = 'Kim'";
        assert_eq!(database.value(complete), 2);

        // An older version would leave the newer columns as they were, even at an erasure.
        database.run("UPDATE mirror_cursor SET field_count = field_count + 1");
        memory.receive([review(1, 1, "Edited.")]).await;
        let step = memory.open(&database).await.unwrap().step().await;
        assert!(matches!(step, Err(SqlError::NewerTables)), "{step:?}");
    }
}

#[tokio::test]
async fn a_table_that_it_did_not_create_is_refused_and_nothing_is_changed() {
    for database in Database::both() {
        let mut memory = Memory::with_reviews([1]).await;
        for (create, drop) in [
            ("TABLE Reply (account text, id text)", "TABLE reply"),
            ("VIEW reply AS SELECT 1 AS id", "VIEW reply"),
        ] {
            database.run(&format!("CREATE {create}"));
            let before = database.columns();
            let refusal = memory.open(&database).await.err().unwrap();
            assert!(matches!(refusal, SqlError::NotOurs("reply")), "{refusal}");
            assert_eq!(database.columns(), before);
            database.run(&format!("DROP {drop}"));
        }

        // The user's own table takes the place of ours while an export is connected.
        memory.export(&database).await;
        memory.receive([review(2, 3, "New.")]).await;
        let mut export = memory.open(&database).await.unwrap();
        database.run("ALTER TABLE review RENAME TO old; CREATE TABLE review AS SELECT * FROM old");
        let step = export.step().await;
        assert!(matches!(step, Err(SqlError::NotOurs("review"))), "{step:?}");
        export.close().await;
        assert_eq!(database.value("COUNT(*) FROM review"), 1);
    }
}

#[tokio::test]
async fn a_value_that_does_not_fit_costs_only_its_own_cell() {
    let memory = Memory::with_reviews([1]).await;
    let model = memory.store.all_records().remove(0);
    let record = |kind, id: &str, state: Value| Record {
        key: RecordKey {
            kind,
            id: id.into(),
        },
        state: state.as_object().unwrap().clone(),
        ..model.clone()
    };
    let location = json!({
        "name": "Nul\0 '; -- \\ 🍜", "postal_code": "01067", "latitude": 48.137, "city": 5,
        "year_of_incorporation": "1998", "category_id": 1.5, "sub_category_id": u64::MAX,
        "archival_scheduled_at": "soon", "archived": "maybe", "tags": [{ "a\0": "b\0" }],
        "biz_url_utm": "plain", "from_a_later_version": 1,
    });
    let post = json!({ "created_at": "2026-03-02 10:00", "expired_at": "0000-01-01", "deleted_at": "2026-02-30" });
    memory.plant(record(Kind::Location, "7001", location)).await;
    memory.plant(record(Kind::LocalPost, "88:7001", post)).await;
    let held = record(Kind::Brand, "b1", json!({}));
    memory.plant(Record { version: 0, ..held }).await;

    for database in Database::both() {
        let misfits = Vec::from_iter(memory.export(&database).await.misfits).join(" ");
        assert_eq!(
            misfits,
            "local_post.deleted_at local_post.expired_at location.archival_scheduled_at \
             location.archived location.category_id location.sub_category_id"
        );
        let utm = if database.file().is_some() {
            "\"plain\""
        } else {
            "plain"
        };
        let location = json!({
            "name": "Nul\u{FFFD} '; -- \\ 🍜", "postal_code": "01067", "latitude": 48.137, "city": "5",
            "year_of_incorporation": 1998, "tags": [{ "a\u{FFFD}": "b\u{FFFD}" }], "biz_url_utm": utm,
        });
        let expected = [
            model.clone(),
            record(Kind::Location, "7001", location),
            record(
                Kind::LocalPost,
                "88:7001",
                json!({ "created_at": "2026-03-02" }),
            ),
        ];
        database.assert_holds(&expected.map(|record| record.to_json()));
    }
}
