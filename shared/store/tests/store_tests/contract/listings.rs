//! The ways to list records.

use mirror_model::{Kind, Pending, Record, Time, Work};
use mirror_pipeline::{Listing, Store};
use serde_json::json;

use super::{LIMITS, every_page, write};
use crate::fixtures::{at, record};

on_each_store! {
    a_kind_is_listed_by_id_with_deleted_records_too,
    a_listing_by_id_resumes_after_any_id,
    reviews_are_listed_newest_first_and_undated_ones_last,
    reviews_are_listed_from_one_day_until_another,
    a_location_lists_one_kind_of_its_own_records,
    a_record_that_moves_is_listed_only_where_it_is_now,
    a_queue_lists_what_is_due_in_order,
    records_due_at_one_instant_are_each_listed_once,
    a_record_is_in_one_queue_at_most,
    a_cursor_outlives_its_record_leaving_the_queue,
}

/// The ids in a listing, which must be the same at every page size.
async fn ids(store: &dyn Store, listing: Listing) -> Vec<String> {
    let mut results = Vec::new();
    for limit in LIMITS {
        let page = async |after: Option<&str>| store.list(listing, after, limit).await;
        let records = every_page(limit, page).await;
        results.push(Vec::from_iter(records.into_iter().map(|r| r.key.id)));
    }
    results.dedup();
    assert_eq!(results.len(), 1, "{listing:?} gave {results:?}");
    results.remove(0)
}

async fn write_all(store: &dyn Store, records: impl IntoIterator<Item = Record>) {
    for record in records {
        write(store, &record, None).await;
    }
}

fn review(id: &str, location: Option<&str>, day: u8) -> Record {
    let state = json!({ "date": format!("2026-02-{day:02}T08:00:00Z") });
    record(Kind::Review, id, location, state)
}

fn at_location(kind: Kind, location: &str) -> Listing {
    Listing::AtLocation(kind, location.parse().unwrap())
}

fn due(mut record: Record, due: Time) -> Record {
    let pending = record.tracking.pending.insert(Pending::default());
    pending.due = due;
    record
}

async fn a_kind_is_listed_by_id_with_deleted_records_too(store: &dyn Store) {
    let deleted = Record {
        deleted: true,
        ..review("10", None, 1)
    };
    let other_kind = record(Kind::ReviewStats, "0", None, json!({}));
    write_all(store, ["b", "9", "B"].map(|id| review(id, None, 1))).await;
    write_all(store, [deleted, other_kind]).await;
    let listed = ids(store, Listing::ById(Kind::Review)).await;
    assert_eq!(listed, ["10", "9", "B", "b"]);
    assert_eq!(ids(store, Listing::ById(Kind::Reply)).await, [""; 0]);
}

async fn a_listing_by_id_resumes_after_any_id(store: &dyn Store) {
    write_all(store, ["a", "c", "e"].map(|id| review(id, None, 1))).await;
    for (after, expected) in [("0", "ace"), ("a", "ce"), ("d", "e"), ("e", ""), ("z", "")] {
        let batch = store.list(Listing::ById(Kind::Review), Some(after), 10);
        let records = batch.await.unwrap().items;
        let ids: String = records.into_iter().map(|record| record.key.id).collect();
        assert_eq!(ids, expected, "after {after}");
    }
}

async fn reviews_are_listed_newest_first_and_undated_ones_last(store: &dyn Store) {
    let reviews = [
        review("a", Some("7001"), 9),
        review("b", Some("7002"), 20),
        review("c", Some("7001"), 9),
        review("d", None, 10),
        review("e", Some("7001"), 1),
        record(Kind::Review, "f", Some("7001"), json!({})),
    ];
    write_all(store, reviews).await;
    let overall = ids(store, Listing::Newest(Kind::Review)).await;
    assert_eq!(overall, ["b", "d", "c", "a", "e", "f"]);
    for listing in [
        Listing::Newest(Kind::Review),
        at_location(Kind::Review, "7001"),
    ] {
        let page = async |after: Option<&str>| store.list_undated(listing, after, 2).await;
        let undated = every_page(2, page).await;
        assert_eq!(Vec::from_iter(undated.iter().map(|r| &r.key.id)), ["f"]);
    }
    let here = ids(store, at_location(Kind::Review, "7001")).await;
    assert_eq!(here, ["c", "a", "e", "f"]);
}

async fn reviews_are_listed_from_one_day_until_another(store: &dyn Store) {
    let days = [("a", 1), ("b", 2), ("c", 3), ("d", 3), ("e", 4)];
    write_all(store, days.map(|(id, day)| review(id, None, day))).await;
    let noon = |day: u8| format!("2026-02-0{day}T12:00:00Z").parse::<Time>().unwrap();
    for (days, expected) in [
        (noon(2)..noon(4), &["d", "c", "b"][..]),
        (noon(4)..Time::MAX, &["e"]),
        (noon(5)..noon(6), &[]),
    ] {
        for limit in LIMITS {
            let page = async |after: Option<&str>| {
                (store.list_dated(Kind::Review, days.clone(), after, limit)).await
            };
            let listed = every_page(limit, page).await;
            assert_eq!(Vec::from_iter(listed.iter().map(|r| &r.key.id)), expected);
        }
    }
}

async fn a_location_lists_one_kind_of_its_own_records(store: &dyn Store) {
    let records = [
        (Kind::Listing, "700:9", "700"),
        (Kind::Listing, "700:10", "700"),
        (Kind::Listing, "7001:9", "7001"),
        (Kind::Review, "a", "700"),
        (Kind::ReviewStats, "700:daily:2026-03-01", "700"),
    ];
    let records = records.map(|(kind, id, location)| record(kind, id, Some(location), json!({})));
    write_all(store, records).await;
    let listings = ids(store, at_location(Kind::Listing, "700")).await;
    assert_eq!(listings, ["700:10", "700:9"]);
    assert_eq!(ids(store, at_location(Kind::Review, "700")).await, ["a"]);
    assert_eq!(ids(store, at_location(Kind::Review, "70")).await, [""; 0]);
}

async fn a_record_that_moves_is_listed_only_where_it_is_now(store: &dyn Store) {
    let moved = Record {
        revision: 2,
        ..review("a", Some("7002"), 3)
    };
    write_all(store, [review("a", Some("7001"), 1), review("b", None, 2)]).await;
    write(store, &moved, None).await;
    assert_eq!(ids(store, Listing::Newest(Kind::Review)).await, ["a", "b"]);
    assert_eq!(ids(store, at_location(Kind::Review, "7001")).await, [""; 0]);
    let there = store.list(at_location(Kind::Review, "7002"), None, 10);
    assert_eq!(there.await.unwrap().items, [moved]);
}

async fn a_queue_lists_what_is_due_in_order(store: &dyn Store) {
    let records = [
        due(review("parked", None, 1), Time::MAX),
        due(review("later", None, 1), at(30).next()),
        due(record(Kind::Brand, "now", None, json!({})), at(30)),
        due(review("soon", None, 1), at(10)),
        due(review("at-once", None, 1), Time::MIN),
    ];
    write_all(store, records).await;
    let until = async |time| ids(store, Listing::Queue(Work::Pending, time)).await;
    assert_eq!(until(Time::MIN).await, ["at-once"]);
    assert_eq!(until(at(30)).await, ["at-once", "soon", "now"]);
    assert_eq!(until(Time::MAX).await[3..], ["later", "parked"]);
}

async fn records_due_at_one_instant_are_each_listed_once(store: &dyn Store) {
    let same_id = [Kind::Review, Kind::Reply].map(|kind| record(kind, "a", None, json!({})));
    let others = ["b", "c", "d"].map(|id| review(id, None, 1));
    let all = same_id.into_iter().chain(others);
    write_all(store, all.map(|record| due(record, at(0)))).await;
    let mut listed = ids(store, Listing::Queue(Work::Pending, at(0))).await;
    listed.sort();
    assert_eq!(listed, ["a", "a", "b", "c", "d"]);
}

async fn a_record_is_in_one_queue_at_most(store: &dyn Store) {
    let post = |version, status| Record {
        version,
        ..record(
            Kind::LocalPost,
            "88:7001",
            None,
            json!({ "status": status }),
        )
    };
    let in_flight = Work::InFlight(Kind::LocalPost);
    let queues = [
        Work::Held,
        Work::Pending,
        in_flight,
        Work::InFlight(Kind::Location),
    ];
    let life = [
        (due(post(0, "created"), at(0)), Some(Work::Held)),
        (due(post(1, "created"), at(0)), Some(Work::Pending)),
        (post(1, "created"), Some(in_flight)),
        (post(2, "published"), None),
    ];
    for (revision, (record, expected)) in (1..).zip(life) {
        write(store, &Record { revision, ..record }, None).await;
        for queue in queues {
            let listed = ids(store, Listing::Queue(queue, at(0))).await;
            let is_expected = expected == Some(queue);
            assert_eq!(
                listed.len(),
                usize::from(is_expected),
                "{queue:?} at {revision}"
            );
        }
    }
}

async fn a_cursor_outlives_its_record_leaving_the_queue(store: &dyn Store) {
    let queued = [("a", 1), ("b", 2)].map(|(id, second)| due(review(id, None, 1), at(second)));
    write_all(store, queued.clone()).await;
    let queue = Listing::Queue(Work::Pending, at(60));
    let first = store.list(queue, None, 1).await.unwrap();
    let read = Record {
        revision: 2,
        ..review("a", None, 1)
    };
    write(store, &read, None).await;
    let rest = store.list(queue, first.next.as_deref(), 10).await.unwrap();
    assert_eq!([first.items, rest.items].concat(), queued);
}
