//! Writing records, and reading them by key.

use futures::future::join_all;
use mirror_model::{Account, Kind, Origin, Pending, Record, Time, Tracking};
use mirror_pipeline::{Listing, Put, Span, Store, StoreError};
use serde_json::json;

use super::{ATTEMPTS, text_of, try_write, write};
use crate::embedded::Embedded;
use crate::fixtures::{at, change, delivery, key, object, record};

on_each_store! {
    a_record_reads_back_exactly_as_written,
    only_the_next_revision_is_stored,
    a_conflict_logs_and_counts_nothing,
    one_of_many_racing_writers_wins,
    many_keys_are_read_at_once_and_missing_ones_left_out,
    large_records_are_all_read,
    a_record_too_large_is_refused_with_its_change,
    a_change_too_large_is_refused_with_its_record,
}

fn review() -> Record {
    record(Kind::Review, "a1", Some("7001"), json!({ "rating": 4 }))
}

async fn stored(store: &dyn Store) -> Option<Record> {
    store.records(&[review().key]).await.unwrap().pop()
}

async fn change_count(store: &dyn Store) -> usize {
    let changes = store.changes(Span::ALL, None, 100).await.unwrap();
    changes.items.len()
}

async fn a_record_reads_back_exactly_as_written(store: &dyn Store) {
    let values = json!({
        "texts": ["", " ", "Très bon 😊\u{ffff}\0", "5"],
        "numbers": [0, -1, 4.3333, 0.1, -122.419_415_5, 1e-20, i64::MAX, i64::MIN],
        "empty": [[], {}],
        "other": [true, false, null, { "a.b": { "#c": 1 } }],
    });
    let full = Record {
        deleted: true,
        notes: object(json!({ "interaction.review": values })),
        tracking: Tracking {
            noted_at: [("interaction.review".into(), at(1).next())].into(),
            read_at: Some(at(2)),
            claimed_at: Some(at(3)),
            pending: Some(Pending {
                early: Some(mirror_model::EarlyRead {
                    due: at(1),
                    received_at: at(0),
                }),
                urgency: mirror_model::Urgency::Alert,
                due: Time::MAX,
                ready: at(4),
                settle: Time::MIN,
                events: ["interaction.review".into()].into(),
                deferred: true,
                failures: 3,
                last_error: Some("HTTP 502".into()),
            }),
            children: vec!["b1".into(), "b2".into()],
            gone: true,
            erased: true,
            ..Tracking::default()
        },
        ..record(Kind::Review, "a1", Some("7001"), values)
    };
    let bare = |kind: &Kind| record(*kind, "bare", None, json!({}));
    for record in Kind::ALL.iter().map(bare).chain([full]) {
        write(store, &record, None).await;
        let read = store.records(std::slice::from_ref(&record.key)).await;
        assert_eq!(read.unwrap(), [record]);
    }
}

async fn only_the_next_revision_is_stored(store: &dyn Store) {
    let mut expected = None;
    for (attempt, (revision, outcome)) in ATTEMPTS.into_iter().enumerate() {
        let record = Record {
            revision,
            state: object(json!({ "attempt": attempt })),
            ..review()
        };
        assert_eq!(try_write(store, &record, None).await, Ok(outcome));
        if outcome == Put::Stored {
            expected = Some(record);
        }
        assert_eq!(stored(store).await, expected, "attempt {attempt}");
    }
}

async fn a_conflict_logs_and_counts_nothing(store: &dyn Store) {
    write(store, &review(), None).await;
    let late = change(&review(), Origin::Recovered, at(0));
    let outcome = try_write(store, &review(), Some(late)).await;
    assert_eq!(outcome, Ok(Put::Conflict));
    assert_eq!(change_count(store).await, 0);
    assert_eq!(store.recovered(Time::MIN).await.unwrap(), []);
}

async fn one_of_many_racing_writers_wins(store: &dyn Store) {
    let writer = async |second| {
        let change = change(&review(), Origin::Webhook, at(second));
        try_write(store, &review(), Some(change)).await.unwrap()
    };
    let outcomes = join_all((0..8).map(writer)).await;
    assert_eq!(outcomes.iter().filter(|o| **o == Put::Stored).count(), 1);
    assert_eq!(change_count(store).await, 1);
}

async fn many_keys_are_read_at_once_and_missing_ones_left_out(store: &dyn Store) {
    let keys: Vec<_> = (100..330)
        .map(|id| key(Kind::Brand, &id.to_string()))
        .collect();
    let present: Vec<_> = keys.iter().step_by(3).cloned().collect();
    for key in &present {
        write(store, &record(key.kind, &key.id, None, json!({})), None).await;
    }
    let records = store.records(&keys).await.unwrap();
    let mut found: Vec<_> = records.into_iter().map(|record| record.key).collect();
    found.sort();
    assert_eq!(found, present);
    assert_eq!(store.records(&[]).await.unwrap(), []);
    assert_eq!(store.records(&[key(Kind::Reply, "100")]).await.unwrap(), []);
}

/// DynamoDB ends a page at 1 MB, whatever its limit.
async fn large_records_are_all_read(store: &dyn Store) {
    let large = |id| record(Kind::Brand, id, None, json!({ "name": text_of(300) }));
    let records = ["a", "b", "c", "d", "e", "f"].map(large);
    for record in &records {
        write(store, record, None).await;
    }
    let page = async |after: Option<&str>| store.list(Listing::ById(Kind::Brand), after, 100).await;
    assert!(super::every_page(100, page).await == records);
}

async fn a_record_too_large_is_refused_with_its_change(store: &dyn Store) {
    let record = Record {
        notes: object(json!({ "interaction.review": text_of(401) })),
        ..review()
    };
    for change in [None, Some(change(&record, Origin::Webhook, at(0)))] {
        let outcome = try_write(store, &record, change).await;
        assert!(
            matches!(outcome, Err(StoreError::Refused(_))),
            "{outcome:?}"
        );
    }
    assert_eq!((stored(store).await, change_count(store).await), (None, 0));
}

async fn a_change_too_large_is_refused_with_its_record(store: &dyn Store) {
    let mut change = change(&review(), Origin::Webhook, at(0));
    change.before = Some(object(json!({ "content": text_of(401) })));
    let outcome = try_write(store, &review(), Some(change)).await;
    assert!(
        matches!(outcome, Err(StoreError::Refused(_))),
        "{outcome:?}"
    );
    assert_eq!((stored(store).await, change_count(store).await), (None, 0));
}

#[tokio::test]
async fn accounts_that_share_tables_see_nothing_of_each_other() {
    let world = Embedded::new().await;
    let recovered = change(&review(), Origin::Recovered, at(0));
    write(&*world.store, &review(), Some(recovered)).await;
    let logged = world.store.log_delivery(&delivery(at(0), "aa")).await;
    logged.unwrap();
    world.mirror.note_key(None).await.unwrap();

    let other = world.store_of(&format!("{}2", Account::default()));
    let location = "7001".parse().unwrap();
    for listing in [
        Listing::ById(Kind::Review),
        Listing::Newest(Kind::Review),
        Listing::AtLocation(Kind::Review, location),
    ] {
        assert_eq!(other.list(listing, None, 10).await.unwrap().items, []);
    }
    assert_eq!(
        (stored(&other).await, change_count(&other).await),
        (None, 0)
    );
    let deliveries = other.deliveries(Span::ALL, None, 10).await.unwrap();
    assert_eq!(deliveries.items, []);
    assert_eq!(other.documents("").await.unwrap(), []);
    assert_eq!(other.recovered(Time::MIN).await.unwrap(), []);
    write(&other, &review(), None).await;
}
