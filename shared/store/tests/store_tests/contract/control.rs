//! Private documents, and the count of recovered changes.

use mirror_model::{DAY, Family, HOUR, Kind, Origin};
use mirror_pipeline::{Document, Put, Store, StoreError};
use serde_json::{Value, json};

use super::{ATTEMPTS, text_of, write};
use crate::fixtures::{at, change, record};

on_each_store! {
    a_document_holds_any_json,
    only_the_next_revision_of_a_document_is_stored,
    documents_are_found_by_prefix_in_order,
    large_documents_are_all_found_and_one_too_large_is_refused,
    recovered_changes_are_counted_by_family_from_the_start_of_a_day,
}

fn document(name: &str, revision: u64, body: Value) -> Document {
    Document {
        name: name.into(),
        revision,
        body,
        expires_at: None,
    }
}

async fn put(store: &dyn Store, document: &Document) {
    assert_eq!(store.put_document(document).await, Ok(Put::Stored));
}

async fn a_document_holds_any_json(store: &dyn Store) {
    let deep = (0..40).fold(json!(1), |inner, _| json!([inner]));
    let awkward = json!({ "": [5.0, 1e300, u64::MAX], "deep": deep });
    for (name, body) in [("a", awkward), ("b", Value::Null), ("c", json!(""))] {
        let document = Document {
            expires_at: Some(at(60)),
            ..document(name, 1, body)
        };
        assert_eq!(store.document(name).await, Ok(None));
        put(store, &document).await;
        assert_eq!(store.document(name).await, Ok(Some(document)));
    }
}

async fn only_the_next_revision_of_a_document_is_stored(store: &dyn Store) {
    let mut expected = None;
    for (attempt, (revision, outcome)) in ATTEMPTS.into_iter().enumerate() {
        let document = document("budget", revision, attempt.into());
        assert_eq!(store.put_document(&document).await, Ok(outcome));
        if outcome == Put::Stored {
            expected = Some(document);
        }
        assert_eq!(store.document("budget").await.unwrap(), expected);
    }
}

async fn documents_are_found_by_prefix_in_order(store: &dyn Store) {
    for name in ["seen#b", "sweep#a", "seen", "seen#a", "health"] {
        put(store, &document(name, 1, Value::Null)).await;
    }
    let review = record(Kind::Review, "a1", None, json!({}));
    let counted = change(&review, Origin::Recovered, at(0));
    write(store, &review, Some(counted)).await;
    for (prefix, expected) in [
        ("seen#", "seen#a seen#b"),
        ("sweep#a", "sweep#a"),
        ("t", ""),
        ("", "health seen seen#a seen#b sweep#a"),
    ] {
        let found = store.documents(prefix).await.unwrap();
        let names: Vec<_> = found.into_iter().map(|document| document.name).collect();
        assert_eq!(names.join(" "), expected);
    }
}

async fn large_documents_are_all_found_and_one_too_large_is_refused(store: &dyn Store) {
    let large = ["a", "b", "c", "d", "e"].map(|name| document(name, 1, text_of(300).into()));
    for document in &large {
        put(store, document).await;
    }
    let too_large = document("f", 1, text_of(401).into());
    let outcome = store.put_document(&too_large).await;
    assert!(
        matches!(outcome, Err(StoreError::Refused(_))),
        "{outcome:?}"
    );
    assert!(store.documents("").await.unwrap() == large);
}

async fn recovered_changes_are_counted_by_family_from_the_start_of_a_day(store: &dyn Store) {
    let midnight = at(0) - HOUR * 12;
    let recovered = [
        (Kind::Review, at(0) - DAY),
        (Kind::Review, midnight),
        (Kind::Reply, at(0)),
        (Kind::Location, at(0) + DAY),
    ];
    let others = (Origin::ALL.iter().filter(|o| **o != Origin::Recovered))
        .map(|origin| (Kind::Listing, at(0), *origin));
    let all = (recovered.into_iter()).map(|(kind, time)| (kind, time, Origin::Recovered));
    for (id, (kind, time, origin)) in all.chain(others).enumerate() {
        let record = record(kind, &id.to_string(), None, json!({}));
        write(store, &record, Some(change(&record, origin, time))).await;
    }
    let since = async |time| store.recovered(time).await.unwrap();
    let locations = (Family::Locations, 1);
    assert_eq!(since(at(0) - DAY).await, [locations, (Family::Reviews, 3)]);
    assert_eq!(since(at(60)).await, [locations, (Family::Reviews, 2)]);
    assert_eq!(since(midnight + DAY).await, [locations]);
    assert_eq!(since(midnight + DAY * 2).await, []);
}
