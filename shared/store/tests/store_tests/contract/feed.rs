//! The feed's pages and the `config` table, which have traits of their own.

use mirror_model::{Kind, Origin, Time};
use mirror_pipeline::feed::{EntryKey, FeedPage, FeedStore, LogPart, Newest, Numbering};
use mirror_pipeline::{ConfigStore, Document, LogEntry, Put, Store};
use serde_json::json;

use super::{ATTEMPTS, memory_store, write};
use crate::embedded::Embedded;
use crate::fixtures::{at, change, delivery, record};

/// About 10 KB, so that 150 of them are more than DynamoDB returns in one call.
fn page(number: u64) -> FeedPage {
    let key = |index| EntryKey {
        part: LogPart::Delivery,
        id: format!("{}_{index:064}", at(0)),
    };
    FeedPage {
        number,
        written_at: at(0),
        previous_written_at: Time::MIN,
        numbering: Numbering::New,
        newest: Newest::default(),
        entries: (0..100).map(key).collect(),
    }
}

async fn pages_are_written_once_and_read_by_number(store: &dyn FeedStore) {
    for number in 1..=160 {
        assert_eq!(store.put_page(&page(number)).await, Ok(Put::Stored));
    }
    assert_eq!(store.put_page(&page(7)).await, Ok(Put::Conflict));
    let pages = |numbers: &mut dyn Iterator<Item = u64>| Ok(Vec::from_iter(numbers.map(page)));
    assert!(store.pages(0, 150).await == pages(&mut (1..=150)));
    assert!(store.pages(99, 2).await == pages(&mut (99..=100)));
    assert!(store.pages(160, 5).await == pages(&mut (160..=160)));
    assert!(store.pages(161, 5).await == Ok(Vec::new()));
    assert!(store.last_pages(3).await == pages(&mut (158..=160).rev()));
}

async fn log_entries_are_read_by_key(store: &(impl Store + FeedStore)) {
    let review = record(Kind::Review, "r1", None, json!({ "rating": 4 }));
    let change = change(&review, Origin::Webhook, at(0));
    write(store, &review, Some(change.clone())).await;
    let mut logged = vec![LogEntry::Change(change)];
    for second in 0..120 {
        store
            .log_delivery(&delivery(at(second), "a"))
            .await
            .unwrap();
        logged.push(LogEntry::Delivery(delivery(at(second), "a")));
    }
    let mut keys: Vec<_> = logged.iter().map(EntryKey::of).collect();
    keys.push(EntryKey::of(&LogEntry::Delivery(delivery(
        at(0),
        "never logged",
    ))));

    let mut found = store.log_entries(&keys).await.unwrap();
    found.sort_by_key(EntryKey::of);
    assert_eq!(found, logged);
    assert_eq!(store.log_entries(&[]).await, Ok(Vec::new()));
}

async fn config_is_written_conditionally_and_deleted(store: &dyn ConfigStore) {
    let document = |name: &str, revision| Document {
        name: name.into(),
        revision,
        body: json!({ "revision": revision }),
        expires_at: None,
    };
    for (revision, expected) in ATTEMPTS {
        assert_eq!(
            store.put_config(&document("a#1", revision)).await,
            Ok(expected)
        );
    }
    assert_eq!(store.put_config(&document("b#1", 1)).await, Ok(Put::Stored));
    assert_eq!(store.configs("a#").await, Ok(vec![document("a#1", 2)]));
    for _ in 0..2 {
        store.delete_config("a#1").await.unwrap();
    }
    assert_eq!(store.configs("").await, Ok(vec![document("b#1", 1)]));
}

#[tokio::test]
async fn in_memory() {
    let store = memory_store();
    pages_are_written_once_and_read_by_number(&store).await;
    log_entries_are_read_by_key(&store).await;
    config_is_written_conditionally_and_deleted(&store).await;
}

#[tokio::test]
async fn in_dynamodb_where_another_account_sees_none_of_it() {
    let world = Embedded::new().await;
    pages_are_written_once_and_read_by_number(&*world.store).await;
    log_entries_are_read_by_key(&*world.store).await;
    config_is_written_conditionally_and_deleted(&world.config_of("default").await).await;

    assert_eq!(world.store_of("other").last_pages(1).await, Ok(Vec::new()));
    assert_eq!(
        world.config_of("other").await.configs("").await,
        Ok(Vec::new())
    );
}
