//! From the log table's stream to EventBridge, and through the relay to SNS, on loopback.

mod missed;
pub(crate) mod mock;

use std::sync::Arc;

use aws_lambda_events::dynamodb::Event;
use aws_lambda_events::streams::DynamoDbEventResponse;
use mirror_model::{Account, Kind, Origin};
use mirror_pipeline::feed::Feed;
use mirror_pipeline::{Put, Store};
use mirror_relay::{AlertSettings, Network, Relay};
use mirror_testbed::{JumpingClock, relay_over};
use serde_json::{Value, json};

use self::mock::{Aws, Fault};
use crate::consuming::awkward_reviews;
use crate::embedded::Embedded;
use crate::fixtures::{at, change, key, record, review_webhook};

impl Embedded {
    pub(crate) fn stream(&self) -> Event {
        self.database.read_stream("log", 1000).unwrap()
    }

    async fn handle(&self, aws: &Aws, event: Event) -> DynamoDbEventResponse {
        let clock = Arc::new(JumpingClock::starting_at(at(0)));
        let feed = Feed::new(self.store.clone(), self.store.clone(), clock);
        publisher::number_and_publish(&aws.publisher(), |_| feed.clone(), async |_| {}, event).await
    }

    /// The relay of a stack that has an `alertEmail`.
    async fn relay_to(&self, aws: &Aws) -> Relay {
        let relay = relay_over(
            Account::default(),
            self.store.clone(),
            Arc::new(self.config_of("default").await),
            Arc::new(JumpingClock::starting_at(at(0))),
            Arc::new(Network::new(Some(Arc::new(aws.topic())))),
        );
        let alerts = AlertSettings {
            max_rating: 2,
            alert_email_since: Some(at(0)),
        };
        relay.start_with(alerts).await.unwrap();
        relay
    }

    /// One invocation. As Lambda does, it moves the stream on to the record that is reported.
    /// Returns how many records are left.
    pub(crate) async fn publish(&self, aws: &Aws) -> usize {
        let event = self.stream();
        let response = self.handle(aws, event.clone()).await;
        let done = match &response.batch_item_failures[..] {
            [] => event.records.len(),
            [failure] => (event.records.iter())
                .position(|record| record.change.sequence_number == failure.item_identifier)
                .expect("the reported record is in the batch"),
            several => panic!("{several:?}"),
        };
        self.database.acknowledge_stream("log", done).unwrap();
        event.records.len() - done
    }

    /// Logs one change for each rating, of the reviews `r00`, `r01` and so on.
    async fn log_reviews(&self, ratings: &[u8], content: &str) {
        for (index, rating) in ratings.iter().enumerate() {
            let state = json!({ "rating": rating, "content": content });
            let record = record(Kind::Review, &format!("r{index:02}"), Some("7001"), state);
            let change = Some(change(&record, Origin::Webhook, at(0)));
            let write = mirror_model::rules::Write { record, change };
            assert_eq!(self.store.write(&write).await, Ok(Put::Stored));
        }
    }
}

fn detail(entry: &Value) -> Value {
    serde_json::from_str(entry["Detail"].as_str().unwrap()).unwrap()
}

/// The reviews whose changes the bus took, by number.
fn published(aws: &Aws) -> Vec<usize> {
    let number = |entry| detail(entry)["id"].as_str().unwrap()[1..].parse().unwrap();
    aws.state().events.iter().map(number).collect()
}

#[tokio::test]
async fn the_sample_stream_event_is_published() {
    let (world, aws) = (Embedded::new().await, Aws::start().await);
    let sample = include_str!("../../../../events/lambda/publisher-review.json");
    let event = serde_json::from_str(sample).unwrap();
    world.handle(&aws, event).await;
    assert_eq!(aws.state().events[0]["DetailType"], "review.created");
}

#[tokio::test]
async fn a_webhook_reaches_the_bus_as_a_change_and_as_it_came() {
    let (world, aws) = (Embedded::new().await, Aws::start().await);
    let body = format!(" {}\n", review_webhook("a1", 4));
    world.receive(&body).await;
    assert_eq!(world.publish(&aws).await, 0);
    let change = json!(world.changes().await[0]);
    let [changed, relayed] = &aws.state().events[..] else {
        panic!("expected two events");
    };
    assert_eq!(changed["EventBusName"], "test-bus");
    assert_eq!(changed["DetailType"], "review.created");
    assert_eq!(detail(changed), change);
    assert_eq!(relayed["DetailType"], "interaction.review");
    assert_eq!(relayed["Detail"], body);
}

#[tokio::test]
async fn a_long_batch_is_sent_in_order_in_calls_that_the_bus_takes() {
    for content in [String::new(), "x".repeat(150 * 1024)] {
        let (world, aws) = (Embedded::new().await, Aws::start().await);
        world.log_reviews(&[4; 23], &content).await;
        assert_eq!(world.publish(&aws).await, 0);
        assert_eq!(published(&aws), Vec::from_iter(0..23));
    }
}

#[tokio::test]
async fn an_entry_that_fails_once_inside_a_200_is_sent_again_alone() {
    let (world, aws) = (Embedded::new().await, Aws::start().await);
    world.log_reviews(&[4; 3], "").await;
    aws.fail(Fault::EntryWith("r01"), 1);
    assert_eq!(world.publish(&aws).await, 0);
    assert_eq!(published(&aws), [0, 2, 1]);
}

#[tokio::test]
async fn the_stream_resumes_at_an_entry_that_keeps_failing() {
    let (world, aws) = (Embedded::new().await, Aws::start().await);
    // Stream records that make no event must not shift the one that is reported.
    world.receive("not JSON").await;
    world.receive("not JSON either").await;
    let logged = world.deliveries().await.remove(0);
    world.mirror.replay(&logged).await.unwrap();
    world.log_reviews(&[4; 25], "").await;
    aws.fail(Fault::EntryWith("r13"), usize::MAX);
    assert_eq!(world.publish(&aws).await, 25 - 13);

    aws.recover();
    aws.state().events.clear();
    assert_eq!(world.publish(&aws).await, 0);
    assert_eq!(published(&aws), Vec::from_iter(13..25));
}

#[tokio::test]
async fn an_answer_that_does_not_vouch_for_an_entry_is_a_failure() {
    for fault in [Fault::BusDown, Fault::NoResults] {
        let (world, aws) = (Embedded::new().await, Aws::start().await);
        world.log_reviews(&[4; 3], "").await;
        aws.fail(fault, usize::MAX);
        assert_eq!(world.publish(&aws).await, 3, "{fault:?}");
    }
}

#[tokio::test]
async fn an_alert_goes_out_once_while_the_bus_is_down() {
    let (world, aws) = (Embedded::new().await, Aws::start().await);
    let relay = world.relay_to(&aws).await;
    world.log_reviews(&[5, 1], "Stale & cold = 1 star").await;
    aws.fail(Fault::BusDown, usize::MAX);
    assert_eq!(world.publish(&aws).await, 2);
    relay.run_once(&mut at(0)).await.unwrap();
    assert_eq!(aws.state().alerts.len(), 1);
    aws.recover();
    assert_eq!(world.publish(&aws).await, 0);
    relay.run_once(&mut at(0)).await.unwrap();

    let [alert] = &aws.state().alerts[..] else {
        panic!("expected one alert");
    };
    assert_eq!(alert["TopicArn"], mock::TOPIC);
    assert_eq!(alert["Subject"], "New 1-star review for Example Bakery");
    assert!(alert["Message"].contains("Stale & cold = 1 star"));
}

#[tokio::test]
async fn an_alert_that_fails_is_tried_again_and_holds_back_no_event() {
    let (world, aws) = (Embedded::new().await, Aws::start().await);
    let relay = world.relay_to(&aws).await;
    world.log_reviews(&[5, 1, 2], "").await;
    aws.fail(Fault::TopicDown, 1);
    assert_eq!(world.publish(&aws).await, 0);
    assert_eq!(published(&aws), [0, 1, 2]);
    let report = relay.run_once(&mut at(0)).await.unwrap();
    assert_eq!((report.failed, report.taken), (1, 2));
    assert_eq!(aws.state().alerts.len(), 2);
}

#[tokio::test]
async fn a_replay_or_an_erasure_republishes_no_old_entry() {
    let (world, aws) = (Embedded::new().await, Aws::start().await);
    world.receive(review_webhook("a1", 4)).await;
    world.publish(&aws).await;
    aws.state().events.clear();

    let logged = world.deliveries().await.remove(0);
    world.mirror.replay(&logged).await.unwrap();
    let review = key(Kind::Review, "a1");
    world
        .mirror
        .erase_reviews(vec![review.clone()])
        .await
        .unwrap();
    assert_eq!(world.publish(&aws).await, 0);
    let events = &aws.state().events;
    let origins: Vec<_> = events.iter().map(|e| detail(e)["origin"].take()).collect();
    assert_eq!(origins, ["erasure"]);
}

#[tokio::test]
async fn no_webhook_makes_an_event_that_the_bus_refuses() {
    let odd_names = [" ".into(), "é".repeat(500), "a\nb".into()]
        .map(|name: String| ("an odd name", json!({ "event": name }).to_string().into()));
    let aws = Aws::start().await;
    for (label, body) in awkward_reviews().into_iter().chain(odd_names) {
        let world = Embedded::new().await;
        world.receive(body).await;
        assert_eq!(world.publish(&aws).await, 0, "{label}");
    }
}

#[tokio::test]
async fn a_bus_that_is_down_holds_up_no_numbering_and_repeats_none() {
    let (world, aws) = (Embedded::new().await, Aws::start().await);
    world.log_reviews(&[4, 4, 4], "Fine").await;
    let clock = Arc::new(JumpingClock::starting_at(at(0)));
    let feed = Feed::new(world.store.clone(), world.store.clone(), clock);
    let publisher = aws.publisher();
    aws.fail(Fault::BusDown, usize::MAX);

    for _ in 0..2 {
        let mut woken_for = 0;
        let wake = async |entries: &[_]| woken_for = entries.len();
        let response =
            publisher::number_and_publish(&publisher, |_| feed.clone(), wake, world.stream()).await;
        assert_eq!((woken_for, response.batch_item_failures.len()), (3, 1));
        let numbered = feed.read(feed.start().await.unwrap(), 10).await.unwrap();
        assert_eq!(numbered.entries.len(), 3);
    }
}

#[tokio::test]
async fn a_feed_that_fails_keeps_nothing_from_the_bus_and_has_the_batch_retried() {
    let (world, aws) = (Embedded::new().await, Aws::start().await);
    world.log_reviews(&[4, 4], "Fine").await;
    let unreadable = mirror_pipeline::Document {
        name: "feed".into(),
        revision: 1,
        body: json!("no head"),
        expires_at: None,
    };
    let _ = mirror_pipeline::Store::put_document(&*world.store, &unreadable)
        .await
        .unwrap();
    let clock = Arc::new(JumpingClock::starting_at(at(0)));
    let feed = Feed::new(world.store.clone(), world.store.clone(), clock);

    let (publisher, event) = (aws.publisher(), world.stream());
    let wake = async |_: &[_]| panic!("nothing was numbered");
    let response =
        publisher::number_and_publish(&publisher, |_| feed.clone(), wake, event.clone()).await;

    assert_eq!(published(&aws), [0, 1]);
    let first = &event.records[0].change.sequence_number;
    assert_eq!(response.batch_item_failures[0].item_identifier, *first);

    // Without the list of removals, there is no telling what may be published.
    let request = world.database.client().delete_table().table_name("control");
    request.send().await.unwrap();
    let response =
        publisher::number_and_publish(&publisher, |_| feed.clone(), wake, event.clone()).await;
    assert_eq!(published(&aws), [0, 1]);
    assert_eq!(response.batch_item_failures[0].item_identifier, *first);
}
