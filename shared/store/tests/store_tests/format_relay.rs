//! Later code reads the items in `tests/frozen/format-1/relay`, and sends the requests that are there.
//!
//! The items are those of a mirror with one destination of each type, whose receivers are down.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use mirror_model::{Account, DAY, MINUTE};
use mirror_relay::{Answer, Outgoing, Relay, Transport};
use mirror_signature::{HEADER, Secret};
use mirror_testbed::frozen::{self, losses};
use mirror_testbed::{VirtualClock, relay_over};
use serde_json::{Value, json};

use crate::embedded::Embedded;
use crate::fixtures::at;

fn samples(name: &str) -> Vec<Value> {
    frozen::lines(&format!("format-1/relay/{name}.jsonl"))
}

#[derive(Default)]
struct Recorder(Mutex<Vec<Value>>);

#[async_trait]
impl Transport for Recorder {
    async fn send(&self, message: Outgoing) -> Answer {
        let sent = match message {
            Outgoing::Post { url, headers, body } => {
                let headers = std::collections::BTreeMap::from_iter(headers);
                if let Some(signature) = headers.get(HEADER) {
                    assert_eq!(*signature, Secret::new("test-secret").unwrap().sign(&body));
                }
                let body: Value = serde_json::from_slice(&body).unwrap();
                json!({ "url": url.expose(), "headers": headers, "body": body })
            }
            Outgoing::Mail {
                server, from, to, ..
            } => json!({ "url": server.expose(), "from": from, "to": to }),
            Outgoing::AlertEmail(alert) => json!({ "subject": alert.subject }),
        };
        self.0.lock().unwrap().push(sent);
        Answer::taken()
    }
}

async fn restored(seconds_later: i64) -> (Embedded, Relay, Arc<Recorder>) {
    let world = Embedded::new().await;
    let config = Arc::new(world.config_of("default").await);
    for table in ["log", "control", "config"] {
        for item in samples(table) {
            world.put(table, serde_dynamo::to_item(item).unwrap()).await;
        }
    }
    let clock = Arc::new(VirtualClock::starting_at(at(seconds_later)));
    let recorder = Arc::new(Recorder::default());
    let relay = relay_over(
        Account::default(),
        world.store.clone(),
        config,
        clock,
        recorder.clone(),
    )
    .with_signing_secret(Arc::new(Secret::new("test-secret").ok()));
    (world, relay, recorder)
}

#[tokio::test(start_paused = true)]
async fn the_destinations_are_listed_as_they_were() {
    let (_, relay, _) = restored(600).await;
    let listed = json!(relay.list().await.unwrap());
    assert_eq!(losses(&json!(samples("list")), &listed), [""; 0]);
    let attempts = json!(relay.attempts(&"app".parse().unwrap()).await.unwrap());
    assert_eq!(losses(&json!(samples("attempts")), &attempts), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn what_was_waiting_is_sent_in_the_same_form() {
    let (_, relay, recorder) = restored(600).await;
    for wait in [DAY, MINUTE] {
        relay.run_once(&mut at(0)).await.unwrap();
        tokio::time::sleep(wait).await;
    }
    let mut sent = recorder.0.lock().unwrap().clone();
    for mut old in samples("requests") {
        // A rebuilt body may gain members, which changes its signature. The recorder checks that.
        if old["headers"]["x-mirror-origin"] == "recovered" {
            old["headers"].as_object_mut().unwrap().remove(HEADER);
        }
        let same = sent.iter().position(|new| losses(&old, new).is_empty());
        sent.remove(same.unwrap_or_else(|| panic!("{old}\nis not among {sent:#?}")));
    }
    assert_eq!(sent, [Value::Null; 0]);
}

#[tokio::test(start_paused = true)]
async fn alerts_that_were_sent_before_a_restore_stay_known() {
    let (world, relay, _) = restored(600).await;
    let slack = "slack".parse().unwrap();
    let waiting = async || relay.details(&slack).await.unwrap().summary.waiting;
    let before = waiting().await;
    for item in frozen::lines("format-1/service/progress.jsonl") {
        world
            .put("control", serde_dynamo::to_item(item).unwrap())
            .await;
    }
    assert!(waiting().await < before);
}

/// Many members have defaults, so a renamed one would be lost without an error.
#[tokio::test(start_paused = true)]
async fn a_destination_that_is_written_again_keeps_all_its_members() {
    let (world, relay, _) = restored(600).await;
    for item in samples("config") {
        let old: Value = serde_json::from_str(item["body"].as_str().unwrap()).unwrap();
        relay
            .edit(&old["name"].as_str().unwrap().parse().unwrap(), |_| Ok(()))
            .await
            .unwrap();
        let config = world.config_of("default").await;
        let new =
            mirror_pipeline::ConfigStore::configs(&config, item["sk"].as_str().unwrap()).await;
        let new = new.unwrap().remove(0);
        assert!(new.revision > item["revision"].as_u64().unwrap());
        assert_eq!(losses(&old, &new.body), [""; 0]);
    }
}
