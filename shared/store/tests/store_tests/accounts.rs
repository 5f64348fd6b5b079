//! Several accounts in the same tables, behind one queue and one stream.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use aws_lambda_events::sqs::{SqsEvent, SqsMessage};
use mirror_model::{Account, DAY, Outcome, Pace};
use mirror_pipeline::feed::Feed;
use mirror_pipeline::{
    AccountError, Bus, BusEvent, MOST_ACCOUNTS, Member, Mirror, Publisher, Registry, Settings,
    Span, Store,
};
use mirror_testbed::{JumpingClock, frozen};
use serde_json::{Value, json};

use crate::embedded::{Embedded, ingested, queued, sqs_message};
use crate::fixtures::{at, review_webhook};

fn label(text: &str) -> Account {
    text.parse().unwrap()
}

fn frozen(name: &str) -> Vec<Value> {
    frozen::lines(&format!("format-2/accounts/{name}.jsonl"))
}

/// `cafe` is served, `deli` is removed, and `diner` is being purged.
async fn agency() -> (Embedded, Registry) {
    let world = Embedded::new().await;
    world.config_of("default").await;
    for item in frozen("config") {
        world
            .put("config", serde_dynamo::to_item(item).unwrap())
            .await;
    }
    let registry = world.store.registry("config", &Account::default());
    (world, registry)
}

fn queued_for(account: &str, body: &str) -> SqsMessage {
    let message = ingested(body.as_bytes(), at(0)).for_account(account);
    sqs_message(
        account,
        &message.group(),
        message.body(),
        message.attributes(),
    )
}

async fn consume(world: &Embedded, messages: Vec<SqsMessage>) -> usize {
    let (further, mut event) = (
        world.store.further_accounts("config", &world.mirror),
        SqsEvent::default(),
    );
    event.records = messages;
    let response = consumer::handle_accounts(&world.mirror, &further, event)
        .await
        .response;
    response.batch_item_failures.len()
}

async fn deliveries_of(world: &Embedded, account: &str) -> usize {
    let store = world.store_of(account);
    store
        .deliveries(Span::ALL, None, 10)
        .await
        .unwrap()
        .items
        .len()
}

#[tokio::test]
async fn the_registry_and_the_message_are_as_they_were_released() {
    let (world, registry) = agency().await;
    let members = registry.further().await.unwrap();
    assert_eq!(members.len(), 3);
    for (member, item) in members.iter().zip(frozen("config")) {
        let old: Value = serde_json::from_str(item["body"].as_str().unwrap()).unwrap();
        assert_eq!(frozen::losses(&old, &json!(member)), [""; 0]);
    }
    let [_first, cafe] = &registry.served().await.unwrap()[..] else {
        panic!("one is served beside the first");
    };
    let settings = cafe.settings(world.mirror.settings());
    assert_eq!(
        (settings.pace, settings.budget_share),
        (Pace::Thrifty, 0.25)
    );

    let old = &frozen("message")[0];
    let message = ingested(old["body"].as_str().unwrap().as_bytes(), at(0)).for_account("cafe");
    let new = json!({
        "group": message.group(),
        "deduplication_id": message.hash(),
        "body": message.body(),
        "attributes": BTreeMap::from_iter(message.attributes()),
    });
    assert_eq!(&new, old);
}

#[tokio::test]
async fn each_message_of_a_batch_goes_to_its_own_account() {
    let (world, _) = agency().await;
    let body = review_webhook("a1", 4);
    let mut batch = Vec::from(["cafe", "deli", "diner", "gone"].map(|it| queued_for(it, &body)));
    // In format 1, as one that was queued before the upgrade.
    batch.insert(1, queued("first", body.as_bytes(), at(0)));
    // The registry lacks `gone`, so its message goes back to the queue.
    assert_eq!(consume(&world, batch).await, 1);
    for (account, count) in [
        ("default", 1),
        ("cafe", 1),
        ("deli", 1),
        ("diner", 0),
        ("gone", 0),
    ] {
        assert_eq!(deliveries_of(&world, account).await, count, "{account}");
    }
    // The handler for one account leaves another's message on the queue.
    assert_eq!(world.consume(&[queued_for("cafe", "{}")]).await, ["cafe"]);
}

#[tokio::test]
async fn a_dead_letter_is_in_its_own_accounts_log_before_it_expires() {
    let (world, registry) = agency().await;
    let body = review_webhook("a1", 4);
    for (days, leaves) in [(11, false), (12, true)] {
        let clock = Arc::new(JumpingClock::starting_at(at(0) + DAY * days));
        let first = Mirror::new(world.store.clone(), clock, Settings::default());
        let further = world.store.further_accounts("config", &first);
        for account in ["cafe", "diner", "gone"] {
            let letter = queued_for(account, &body);
            let rescued = consumer::rescue(&first, &further, &letter).await;
            assert_eq!(rescued, Ok(leaves), "{account}");
        }
    }
    let outcomes = async |account| {
        let logged = world
            .store_of(account)
            .deliveries(Span::ALL, None, 10)
            .await;
        let logged = logged.unwrap().items.into_iter();
        Vec::from_iter(logged.map(|it| (it.outcome, it.body)))
    };
    assert_eq!(outcomes("cafe").await, [(Outcome::Applied, body.clone())]);
    assert_eq!(
        outcomes("gone").await,
        [(Outcome::Quarantined, body.clone())]
    );
    assert_eq!(outcomes("diner").await, []);
    assert_eq!(outcomes("default").await, []);

    let further = world.store.further_accounts("config", &world.mirror);
    let letter = queued_for("gone", &body);
    let redrive = || consumer::redrive(&world.mirror, &further, &letter);
    assert!(redrive().await.is_err());
    let member = Member::new(label("gone"), at(0));
    registry.add(&member).await.unwrap();
    assert_eq!(redrive().await.unwrap().unwrap().outcome, Outcome::Applied);
}

#[derive(Default)]
struct Envelopes(Mutex<Vec<String>>);

#[async_trait]
impl Bus for Envelopes {
    async fn put(&self, account: &Account, events: &[&BusEvent]) -> Vec<Result<(), String>> {
        let resource = mirror_pipeline::resource_of(account);
        let line = |event: &&BusEvent| format!("{resource} {}", event.detail_type);
        self.0.lock().unwrap().extend(events.iter().map(line));
        vec![Ok(()); events.len()]
    }
}

#[tokio::test]
async fn each_entry_of_the_stream_goes_to_its_own_feed_and_says_whose_it_is() {
    let (world, _) = agency().await;
    world.receive(review_webhook("a1", 4)).await;
    consume(&world, vec![queued_for("cafe", &review_webhook("b1", 4))]).await;

    let feed_of = |account: &Account| {
        let store = Arc::new(world.store.of_account(account));
        Feed::new(
            store.clone(),
            store,
            Arc::new(JumpingClock::starting_at(at(1))),
        )
    };
    let bus = Arc::new(Envelopes::default());
    let publisher = Publisher { bus: bus.clone() };
    let event = world.database.read_stream("log", 100).unwrap();
    publisher::number_and_publish(&publisher, feed_of, async |_| {}, event).await;

    for account in ["default", "cafe"] {
        let feed = feed_of(&label(account));
        let read = feed.read_surviving(feed.start().await.unwrap(), 100).await;
        let entries = read.unwrap().entries;
        let whose = Vec::from_iter(entries.iter().map(|it| it.entry.account().to_string()));
        assert_eq!(whose, [account; 2]);
        for event in ["interaction.review", "review.created"] {
            let line = format!("listings-mirror:account:{account} {event}");
            assert!(bus.0.lock().unwrap().contains(&line), "{line}");
        }
    }
}

#[tokio::test]
async fn deleting_an_account_leaves_the_others_whole() {
    let (world, registry) = agency().await;
    registry
        .add(&Member::new(label("cafe-2"), at(0)))
        .await
        .unwrap();
    let body = review_webhook("a1", 4);
    world.receive(&body).await;
    consume(&world, vec![queued_for("cafe-2", &body)]).await;
    let others = world.items().await;

    consume(&world, vec![queued_for("cafe", &body)]).await;
    assert_eq!(world.store_of("cafe").delete_account("config").await, Ok(3));
    assert_eq!(world.items().await, others);
}

#[tokio::test]
async fn the_account_past_the_limit_is_refused() {
    let (_world, registry) = agency().await;
    let add = async |text: &str| registry.add(&Member::new(label(text), at(0))).await;
    for taken in ["default", "cafe"] {
        assert!(matches!(add(taken).await, Err(AccountError::Exists(_))));
    }
    assert!(matches!(
        add("diner").await,
        Err(AccountError::HalfPurged(_))
    ));
    for number in 2..MOST_ACCOUNTS {
        add(&format!("client-{number}")).await.unwrap();
    }
    let refusal = add("deli").await.unwrap_err().to_string();
    assert!(refusal.contains("at most 100 accounts"), "{refusal}");
}

#[tokio::test]
async fn a_purged_accounts_late_webhooks_reach_nobody() {
    let (world, _) = agency().await;
    // `cafe` has been added again, and `gone` has not.
    for label in ["cafe", "gone"] {
        let (label, id) = (label.parse().unwrap(), label.to_owned().into());
        let purge = mirror_pipeline::removals::Removed::Account { label, id };
        world.mirror.removals().add(purge).await.unwrap();
    }
    let body = review_webhook("a1", 4);
    let late = Vec::from(["cafe", "gone"].map(|it| queued_for(it, &body)));
    assert_eq!(consume(&world, late).await, 0);
    assert_eq!(deliveries_of(&world, "cafe").await, 0);

    let message = ingested(body.as_bytes(), at(3600)).for_account("cafe");
    let its_own = sqs_message("1", &message.group(), message.body(), message.attributes());
    assert_eq!(consume(&world, vec![its_own]).await, 0);
    assert_eq!(deliveries_of(&world, "cafe").await, 1);
}
