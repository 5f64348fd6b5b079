use std::fs;

use mirror_local::bus::{Bus, Entry};
use mirror_local::dynamodb::DynamoDb;
use mirror_local::endpoint::{Endpoint, Services};
use mirror_local::queue::Queue;
use serde_json::{Value, json};

fn last_line(path: &std::path::Path) -> Value {
    serde_json::from_str(fs::read_to_string(path).unwrap().lines().last().unwrap()).unwrap()
}

#[test]
fn half_a_line_on_the_bus_does_not_cost_the_next_event() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("bus.jsonl");
    fs::write(&path, r#"{"version":"0","id"#).unwrap();
    let entry = Entry {
        source: "shop",
        detail_type: "opened",
        detail: r#"{ "n": 1 }"#,
    };
    Bus::new(&path).put(&[], &[entry]).unwrap();
    assert_eq!(last_line(&path)["detail"], json!({ "n": 1 }));
}

#[tokio::test]
async fn the_endpoint_feeds_the_queue_and_the_bus_for_loopback_callers_only() {
    let dir = tempfile::tempdir().unwrap();
    let bus = dir.path().join("bus.jsonl");
    let queue = Queue::open(&dir.path().join("queue")).unwrap();
    let services = Services {
        dynamodb: DynamoDb::in_memory().unwrap(),
        queue: queue.clone(),
        bus: Bus::new(&bus),
    };
    let endpoint = Endpoint::bind("127.0.0.1:0".parse().unwrap())
        .await
        .unwrap();
    let url = endpoint.url().unwrap();
    tokio::spawn(endpoint.serve(services));
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let call = async |host: &str, target: &str, body: &Value| {
        let request = client
            .post(&url)
            .header("host", host)
            .header("x-amz-target", target);
        request.json(body).send().await.unwrap().status().as_u16()
    };

    let message =
        json!({ "MessageBody": "hello", "MessageGroupId": "g", "MessageDeduplicationId": "d" });
    assert_eq!(
        call("example.com", "AmazonSQS.SendMessage", &message).await,
        400
    );
    assert_eq!(queue.depth().unwrap().waiting, 0);
    assert_eq!(
        call("localhost:1", "AmazonSQS.SendMessage", &message).await,
        200
    );
    assert_eq!(queue.receive(10, 0).unwrap()[0].message.body, "hello");

    let events =
        json!({ "Entries": [{ "Source": "shop", "DetailType": "opened", "Detail": "{}" }] });
    assert_eq!(call("127.0.0.1", "AWSEvents.PutEvents", &events).await, 200);
    assert_eq!(last_line(&bus)["detail-type"], "opened");
}
