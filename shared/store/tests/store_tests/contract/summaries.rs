//! The summaries' items, and starting a listing in its middle.

use mirror_model::Kind;
use mirror_pipeline::{Document, Listing, MOST_ITEMS_COMMITTED, Put, QueryStore, Store};
use serde_json::json;

use super::{ATTEMPTS, write};
use crate::fixtures::record;

on_each_store! {
    a_commit_is_whole_or_nothing_by_its_head,
    a_range_includes_both_ends_and_stops_at_its_limit,
    a_listing_starts_after_a_place_that_no_record_has,
}

fn item(name: &str, revision: u64) -> Document {
    Document {
        name: name.into(),
        revision,
        body: json!([revision]),
        expires_at: None,
    }
}

fn texts(items: &[Document]) -> Vec<(String, String)> {
    Vec::from_iter(
        items
            .iter()
            .map(|it| (it.name.clone(), it.body.to_string())),
    )
}

async fn a_commit_is_whole_or_nothing_by_its_head(store: &impl QueryStore) {
    let mut kept = Vec::new();
    for (attempt, (revision, outcome)) in ATTEMPTS.into_iter().enumerate() {
        let (head, puts) = (
            item("head", revision),
            [item(&format!("put{attempt}"), revision)],
        );
        let deletes = Vec::from_iter(kept.iter().map(|item: &Document| item.name.clone()));
        assert_eq!(
            store.commit_summaries(&head, &puts, &deletes).await,
            Ok(outcome)
        );
        if outcome == Put::Stored {
            kept = puts.into();
        }
        assert_eq!(
            store.summary_range("put", "put~", 10).await.unwrap().items,
            texts(&kept)
        );
    }
    let names = ["head".into(), "missing".into()];
    assert_eq!(store.summaries(&names).await, Ok(vec![item("head", 2)]));
}

async fn a_range_includes_both_ends_and_stops_at_its_limit(store: &impl QueryStore) {
    let items = Vec::from_iter((1..MOST_ITEMS_COMMITTED).map(|n| item(&format!("n#{n:02}"), 1)));
    let committed = store.commit_summaries(&item("head", 1), &items, &[]).await;
    assert_eq!(committed, Ok(Put::Stored));
    let whole = store.summary_range("n#02", "n#05", 10).await.unwrap();
    assert_eq!((whole.items, whole.next), (texts(&items[1..5]), None));
    let part = store.summary_range("n#02 ", "n#~", 2).await.unwrap();
    assert_eq!(
        (part.items, part.next),
        (texts(&items[2..4]), Some("n#04".into()))
    );
}

async fn a_listing_starts_after_a_place_that_no_record_has(store: &(impl Store + QueryStore)) {
    for (id, date) in [
        ("a", json!("2026-03-03")),
        ("c", json!("2026-03-02")),
        ("e", json!(null)),
    ] {
        for kind in [Kind::Review, Kind::Reply] {
            write(
                store,
                &record(kind, id, Some("7001"), json!({ "date": date })),
                None,
            )
            .await;
        }
    }
    let location = "7001".parse().unwrap();
    for (listing, date, id, expected) in [
        (Listing::Newest(Kind::Review), "2026-03-02", "d", "ce"),
        (
            Listing::AtLocation(Kind::Review, location),
            "2026-03-02",
            "c",
            "e",
        ),
        (Listing::AtLocation(Kind::Reply, location), "", "b", "ce"),
        (Listing::ById(Kind::Reply), "", "c", "e"),
    ] {
        let cursor = store.cursor_after(listing, date, id);
        let records = store.list(listing, Some(&cursor), 10).await.unwrap().items;
        let ids: String = records.into_iter().map(|record| record.key.id).collect();
        assert_eq!(ids, expected, "{listing:?}");
    }
}
