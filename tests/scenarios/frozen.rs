//! Later code reads the items in `tests/frozen/format-1/faults` and `pace`, and in
//! `format-3/receiver`, `haste`, `undecided` and `second-looks`, and acts on what they say.
//!
//! The first are from a mirror whose webhooks carry the account id 77, and whose list of
//! locations has been forbidden for two hours. Its location 7002 was purged.

use mirror_model::rules::Write;
use std::sync::Arc;

use mirror_model::{Account, Change, Delivery, HOUR, Kind, Origin, Pace, Record, Work};
use mirror_pipeline::{ConfigStore, Document, Put, Store};
use mirror_relay::Network;
use mirror_testbed::frozen::{self, losses};
use mirror_testbed::{VirtualClock, relay_over};
use serde_json::{Value, json};

use crate::harness::{Scenario, account, only};

fn samples(name: &str) -> Vec<Value> {
    frozen::lines(&format!("format-1/faults/{name}.jsonl"))
}

fn document(old: &Value) -> Document {
    Document {
        name: old["name"].as_str().unwrap().into(),
        revision: 1,
        body: old["body"].clone(),
        expires_at: None,
    }
}

/// Checks that each record is read whole, and stores it.
async fn with_records(samples: Vec<Value>) -> Scenario {
    let world = Scenario::new(account(), only("locations"));
    for old in samples {
        let mut record: Record = serde_json::from_value(old.clone()).unwrap();
        assert_eq!(
            losses(&old, &serde_json::to_value(&record).unwrap()),
            [""; 0]
        );
        record.revision = 1;
        let write = Write {
            record,
            change: None,
        };
        assert_eq!(world.store.write(&write).await, Ok(Put::Stored));
    }
    world
}

#[tokio::test(start_paused = true)]
async fn change_that_was_waiting_for_its_webhook_is_published() {
    let world = with_records(frozen::lines("format-1/pace/records.jsonl")).await;
    let id = world.ids(Kind::Review).remove(0);

    world.run_for(HOUR).await;

    let change = world.changes_of(Kind::Review, &id).remove(0);
    assert_eq!((change.version, change.origin), (2, Origin::Recovered));
    assert_eq!(change.before.unwrap()["content"], "Lovely.");
    assert_eq!(change.after["content"], "Less so.");
}

#[tokio::test(start_paused = true)]
async fn records_with_added_fields_and_purged_ones_are_read_whole() {
    let world = with_records(samples("records")).await;
    assert!(!world.record(Kind::Location, "7001").is_purged());
    assert!(world.record(Kind::Location, "7002").is_purged());
}

#[tokio::test(start_paused = true)]
async fn pinned_account_and_lasting_faults_are_still_known() {
    let world = Scenario::new(account(), only("locations"));
    tokio::time::sleep(HOUR * 2).await;
    for old in samples("control") {
        assert_eq!(
            world.store.put_document(&document(&old)).await,
            Ok(Put::Stored)
        );
    }

    assert_eq!(
        world.mirror.webhook_form().await.unwrap().account_id,
        Some(77)
    );
    let status = world.status().await;
    assert_eq!(status.api_key, "set");
    let problem = &status.problems[0];
    assert!(
        problem.starts_with("calls to /locations are refused"),
        "{problem}"
    );
    assert!(world.sweep("locations").await.last_complete_at.is_some());
}

#[tokio::test(start_paused = true)]
async fn a_pass_that_an_earlier_release_left_halfway_starts_again() {
    let world = Scenario::new(account(), only("reviews,listings"));
    let mut items = frozen::format_1_items("control");
    items.retain(|item| item["sk"] == "sweep#all_reviews" || item["sk"] == "sweep#listings");
    assert_eq!(items.len(), 2);
    for item in items {
        let mut body: Value = serde_json::from_str(item["body"].as_str().unwrap()).unwrap();
        body["pass"]["started_at"] = world.now().to_string().into();
        let document = Document {
            name: item["sk"].as_str().unwrap().into(),
            revision: 1,
            body,
            expires_at: None,
        };
        assert_eq!(world.store.put_document(&document).await, Ok(Put::Stored));
    }

    world.backfill().await;

    world.assert_equals_the_vendor().await;
}

#[tokio::test(start_paused = true)]
async fn what_a_receiver_is_owed_and_has_been_told_is_read_whole() {
    let samples = |name: &str| frozen::lines(&format!("format-3/receiver/{name}.jsonl"));
    for old in samples("records") {
        with_records(vec![old]).await;
    }
    let (changes, deliveries) = (json!(samples("changes")), json!(samples("deliveries")));
    let read: Vec<Change> = serde_json::from_value(changes.clone()).unwrap();
    assert_eq!(losses(&changes, &json!(read)), [""; 0]);
    let read: Vec<Delivery> = serde_json::from_value(deliveries.clone()).unwrap();
    assert_eq!(losses(&deliveries, &json!(read)), [""; 0]);

    let world = with_destination_that_is_read_whole("receiver").await;
    let form = world.mirror.webhook_form().await.unwrap();
    assert_eq!(form.dialect.agency_account_id, Some(900));
}

#[tokio::test(start_paused = true)]
async fn early_reads_and_a_destinations_width_are_read_whole() {
    let world = with_records(frozen::lines("format-3/haste/records.jsonl")).await;
    let queues = (world.records().into_iter()).filter_map(|it| Some(it.work()?.0));
    assert_eq!(Vec::from_iter(queues), [Work::Bulk, Work::Urgent]);

    let world = with_destination_that_is_read_whole("haste").await;
    assert_eq!(world.status().await.pace, Pace::Fast);
}

#[tokio::test(start_paused = true)]
async fn stores_and_doubts_that_await_a_read_are_read_whole() {
    let world = with_records(frozen::lines("format-3/undecided/records.jsonl")).await;
    assert!(world.records()[0].tracking.last_source_at.is_some());
    with_destination_that_is_read_whole("undecided").await;
}

#[tokio::test(start_paused = true)]
async fn what_is_due_a_second_look_is_still_known() {
    with_destination_that_is_read_whole("second-looks").await;

    let world = Scenario::backfilled(account(), only("locations,reviews")).await;
    tokio::time::sleep(HOUR).await;
    let samples = frozen::lines("format-3/second-looks/control.jsonl");
    for mut old in samples[1..].iter().map(document) {
        let own = world.store.document(&old.name).await.unwrap().unwrap();
        old.revision = own.revision + 1;
        assert_eq!(world.store.put_document(&old).await, Ok(Put::Stored));
    }
    let swept_at = world.sweep("locations").await.last_complete_at;
    assert_eq!(json!(swept_at), samples[2]["body"]["last"]["ended_at"]);
    let problems = world.sweep("all_reviews").await.problems;
    assert!(problems[0].cause.starts_with("refused"), "{problems:?}");
}

/// The folder's `control` has the destination's progress, and then one other document.
async fn with_destination_that_is_read_whole(folder: &str) -> Scenario {
    let samples = |name: &str| frozen::lines(&format!("format-3/{folder}/{name}.jsonl"));
    let world = Scenario::without_key();
    let (control, config) = (world.store.clone(), world.store.inner.clone());
    let [progress, other] = [0, 1].map(|index| document(&samples("control")[index]));
    let destination = document(&samples("config")[0]);
    assert_eq!(control.put_document(&progress).await, Ok(Put::Stored));
    assert_eq!(control.put_document(&other).await, Ok(Put::Stored));
    assert_eq!(config.put_config(&destination).await, Ok(Put::Stored));

    // These write both documents again, and send nothing.
    let saved_at = progress.body["saved_at"].as_str().unwrap().parse().unwrap();
    let clock = Arc::new(VirtualClock::starting_at(saved_at));
    let network = Arc::new(Network::new(None));
    let relay = relay_over(
        Account::default(),
        control.clone(),
        config.clone(),
        clock,
        network,
    );
    let name = "old".parse().unwrap();
    relay
        .request_test(&name, mirror_relay::Sample::Plain)
        .await
        .unwrap();
    relay.edit(&name, |_| Ok(())).await.unwrap();
    let new = config.config(&destination.name).await.unwrap().unwrap();
    assert!(new.revision > 1);
    assert_eq!(losses(&destination.body, &new.body), [""; 0]);
    let new = control.document(&progress.name).await.unwrap().unwrap();
    assert!(new.revision > 1);
    assert_eq!(losses(&progress.body, &new.body), [""; 0]);
    world
}
