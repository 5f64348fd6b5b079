//! Later code reads all that version 1 stored, and writes all that it wrote.

use aws_sdk_dynamodb::types::AttributeValue;
use mirror_model::rules::Write;
use mirror_model::{Change, Delivery, Kind, Record};
use mirror_pipeline::{Put, Settings, Span, Store, StoreError};
use mirror_testbed::frozen::{self, losses};
use serde_json::{Value, json};

use crate::embedded::{Embedded, TABLES, queued};
use crate::fixtures::{at, key, review_webhook};
use crate::publishing::mock::Aws;

const NOTHING: [&str; 0] = [];

impl Embedded {
    async fn of_version_1() -> Self {
        let world = Self::new().await;
        for table in TABLES {
            for item in frozen::format_1_items(table) {
                world.put(table, serde_dynamo::to_item(item).unwrap()).await;
            }
        }
        world
    }

    /// Asserts that it has the records and log that version 1 stored for an account.
    async fn assert_holds(&self, account: &str, listings_may_differ_in: &[&str]) {
        let mut items = self.items().await;
        for table in ["records", "log"] {
            for old in of_account(table, account) {
                let [pk, sk] = ["pk", "sk"].map(|name| old[name].as_str().unwrap().to_owned());
                let new = items.remove(&(table, pk, sk)).unwrap_or_default();
                let new: Value = serde_dynamo::from_item(new).unwrap();
                let mut lost = losses(&old, &new);
                if old["kind"] == "listing" {
                    lost.retain(|path| !listings_may_differ_in.contains(&path.as_str()));
                }
                // Version 1 lacked these two queues of the private index.
                if matches!(
                    new["work_pk"].as_str(),
                    Some("default#urgent" | "default#bulk")
                ) {
                    lost.retain(|path| path != "/work_pk");
                }
                assert_eq!(lost, NOTHING, "{} {}", old["pk"], old["sk"]);
            }
        }
    }
}

fn of_account(table: &str, account: &str) -> Vec<Value> {
    let mut items = frozen::format_1_items(table);
    items.retain(|item| item["account"] == account);
    assert!(!items.is_empty());
    items
}

#[tokio::test]
async fn records_and_log_entries_are_read_whole() {
    let (old, copy) = (Embedded::of_version_1().await, Embedded::new().await);
    for account in ["default", "keyed"] {
        let (from, to) = (old.store_of(account), copy.store_of(account));
        for item in of_account("records", account) {
            let key = serde_json::from_value(item).unwrap();
            let record = from.records(&[key]).await.unwrap().remove(0);
            for revision in 1..=record.revision {
                let (record, change) = (
                    Record {
                        revision,
                        ..record.clone()
                    },
                    None,
                );
                assert_eq!(to.write(&Write { record, change }).await, Ok(Put::Stored));
            }
        }
        for delivery in from.deliveries(Span::ALL, None, 1000).await.unwrap().items {
            to.log_delivery(&delivery).await.unwrap();
        }
        for change in from.changes(Span::ALL, None, 1000).await.unwrap().items {
            to.rewrite_change(&change).await.unwrap();
        }
        copy.assert_holds(account, &[]).await;
    }
    let recovered = old.store_of("keyed").recovered(at(0)).await.unwrap();
    assert_eq!(json!(recovered), json!([["reviews", 1]]));
}

#[tokio::test]
async fn the_same_webhooks_make_the_same_items_and_bus_events() {
    let as_dumped = Settings {
        api_lag_seconds: 0,
        ..Settings::default()
    };
    let (old, new, aws) = (
        Embedded::of_version_1().await,
        Embedded::with(as_dumped).await,
        Aws::start().await,
    );
    let changes = old.changes().await;
    for delivery in old.deliveries().await {
        let Delivery {
            records,
            received_at,
            ..
        } = &delivery;
        let is_its = |change: &&Change| records.contains(&change.key);
        let handled_at = changes.iter().find(is_its).map(|change| change.changed_at);
        new.mirror
            .clock()
            .sleep_until(handled_at.unwrap_or_default())
            .await;
        new.consume(&[queued("m1", &delivery.bytes(), *received_at)])
            .await;
    }
    // Version 1 waited five minutes more for a listing, since its queue dropped a repeat.
    let waits = ["/tracking/pending/ready", "/tracking/pending/settle"];
    new.assert_holds("default", &waits).await;

    assert_eq!(new.publish(&aws).await, 0);
    let event = |entry: &Value| {
        let detail: Value = serde_json::from_str(entry["Detail"].as_str().unwrap()).unwrap();
        json!({ "source": entry["Source"], "detail-type": entry["DetailType"], "detail": detail })
    };
    let events: Value = aws.state().events.iter().map(event).collect();
    assert_eq!(
        losses(&frozen::lines("format-1/bus.jsonl").into(), &events),
        NOTHING
    );
}

#[tokio::test]
async fn an_item_of_a_newer_format_is_refused_and_left_untouched() {
    let world = Embedded::new().await;
    world.receive(review_webhook("a1", 4)).await;
    world.mirror.reconcile(None).await.unwrap();
    // The record first, or the control item alone would be what stops the consumer.
    for ((table, ..), mut item) in world.items().await.into_iter().rev() {
        item.insert("format".into(), AttributeValue::N("2".into()));
        world.put(table, item).await;
        let before = world.items().await;
        let message = queued("m1", review_webhook("a1", 1).as_bytes(), at(10));
        if table != "log" {
            assert_eq!(world.consume(&[message]).await, ["m1"], "{table}");
            assert!(world.items().await == before, "{table}");
        }
    }
    let store = &world.store;
    for error in [
        store.records(&[key(Kind::Review, "a1")]).await.err(),
        store.deliveries(Span::ALL, None, 10).await.err(),
        store.changes(Span::ALL, None, 10).await.err(),
        world.mirror.reconcile(None).await.err(),
    ] {
        assert!(
            matches!(error, Some(StoreError::NewerFormat { found: 2, .. })),
            "{error:?}"
        );
    }
}
