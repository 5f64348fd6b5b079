//! Later code reads the items in `tests/frozen/format-1/faults` and `tests/frozen/format-1/pace`, and acts on
//! what they say.
//!
//! The first are from a mirror whose webhooks carry the account id 77, and whose list of
//! locations has been forbidden for two hours. Its location 7002 was purged.

use mirror_model::rules::Write;
use mirror_model::{HOUR, Kind, Origin, Record};
use mirror_pipeline::{Document, Put, Store};
use mirror_testbed::frozen::{self, losses};
use serde_json::Value;

use crate::harness::{Scenario, account, only};

fn samples(name: &str) -> Vec<Value> {
    frozen::lines(&format!("format-1/faults/{name}.jsonl"))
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
        let document = Document {
            name: old["name"].as_str().unwrap().into(),
            revision: 1,
            body: old["body"].clone(),
            expires_at: None,
        };
        assert_eq!(world.store.put_document(&document).await, Ok(Put::Stored));
    }

    assert_eq!(world.mirror.vendor_account().await, Ok(Some("77".into())));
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
