//! A mirror on the embedded DynamoDB, behind the real SDK client and the consumer's handler.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use aws_lambda_events::sqs::{SqsEvent, SqsMessage};
use aws_sdk_dynamodb::types::AttributeValue;
use mirror_local::dynamodb::DynamoDb;
use mirror_local::queue::{self, Queued};
use mirror_model::{Account, Change, Delivery, Record, RecordKey, Time};
use mirror_pipeline::{Mirror, Settings, Span, Store};
use mirror_queue::Message;
use mirror_signature::{Secret, Signature};
use mirror_store::{DynamoConfig, DynamoStore, Tables, create_config_table, create_tables};
use mirror_testbed::JumpingClock;

use crate::fixtures::at;

pub(crate) type Item = HashMap<String, AttributeValue>;

pub(crate) const TABLES: [&str; 3] = ["records", "log", "control"];

pub(crate) struct Embedded {
    pub(crate) database: DynamoDb,
    pub(crate) store: Arc<DynamoStore>,
    pub(crate) mirror: Mirror,
}

impl Embedded {
    pub(crate) async fn new() -> Self {
        Self::with(Settings::default()).await
    }

    pub(crate) async fn with(settings: Settings) -> Self {
        Self::on(DynamoDb::in_memory().unwrap(), settings).await
    }

    /// As `serve` has it.
    pub(crate) async fn in_file(directory: &std::path::Path) -> Self {
        let database = DynamoDb::open(&directory.join("tables.sqlite")).unwrap();
        let embedded = Self::on(database, Settings::default()).await;
        embedded.database.pack(&TABLES).unwrap();
        embedded
    }

    async fn on(database: DynamoDb, settings: Settings) -> Self {
        create_tables(&database.client(), &Tables::embedded())
            .await
            .unwrap();
        let store = DynamoStore::new(database.client(), Tables::embedded(), Account::default());
        let (store, clock) = (Arc::new(store), Arc::new(JumpingClock::starting_at(at(0))));
        Self {
            mirror: Mirror::new(store.clone(), clock, settings),
            database,
            store,
        }
    }

    pub(crate) fn store_of(&self, account: &str) -> DynamoStore {
        DynamoStore::new(
            self.database.client(),
            Tables::embedded(),
            account.parse().unwrap(),
        )
    }

    pub(crate) async fn config_of(&self, account: &str) -> DynamoConfig {
        create_config_table(&self.database.client(), "config")
            .await
            .unwrap();
        DynamoConfig::new(&self.store_of(account), "config")
    }

    /// Returns the ids of the messages that go back to the queue.
    pub(crate) async fn consume(&self, messages: &[SqsMessage]) -> Vec<String> {
        let mut event = SqsEvent::default();
        event.records = messages.to_vec();
        let failures = consumer::handle(&self.mirror, event).await;
        let failures = failures.batch_item_failures.into_iter();
        failures.map(|failure| failure.item_identifier).collect()
    }

    /// Delivers a webhook now.
    pub(crate) async fn receive(&self, body: impl AsRef<[u8]>) {
        let message = queued("only", body.as_ref(), self.mirror.now());
        assert_eq!(self.consume(&[message]).await, [""; 0]);
    }

    pub(crate) async fn record(&self, key: &RecordKey) -> Record {
        let record = self.mirror.record(key).await.unwrap();
        record.unwrap_or_else(|| panic!("there is no {key}"))
    }

    pub(crate) async fn deliveries(&self) -> Vec<Delivery> {
        let batch = self.store.deliveries(Span::ALL, None, 1000).await;
        batch.unwrap().items
    }

    pub(crate) async fn changes(&self) -> Vec<Change> {
        let batch = self.store.changes(Span::ALL, None, 1000).await;
        batch.unwrap().items
    }

    pub(crate) async fn put(&self, table: &str, item: Item) {
        let request = self.database.client().put_item().table_name(table);
        request.set_item(Some(item)).send().await.unwrap();
    }

    /// Every item as DynamoDB holds it, by table, partition key and sort key.
    pub(crate) async fn items(&self) -> BTreeMap<(&'static str, String, String), Item> {
        let mut all = BTreeMap::new();
        for table in TABLES {
            let scan = self.database.client().scan().table_name(table);
            let items = scan.into_paginator().items().send().try_collect().await;
            for item in items.unwrap() {
                let text = |name: &str| item[name].as_s().unwrap().clone();
                all.insert((table, text("pk"), text("sk")), item);
            }
        }
        all
    }
}

/// What ingest puts on the queue for a signed body.
pub(crate) fn ingested(body: &[u8], received_at: Time) -> Message {
    let secret = Secret::new("test-secret").unwrap();
    let signature = Signature::parse(secret.sign(body)).unwrap();
    let verified = secret.verify(body, &signature).unwrap();
    Message::new(verified, received_at.millis())
}

/// The same, as Lambda hands it to the consumer.
pub(crate) fn queued(id: &str, body: &[u8], received_at: Time) -> SqsMessage {
    let message = ingested(body, received_at);
    sqs_message(id, message.hash(), message.body(), message.attributes())
}

pub(crate) fn sqs_message<'a>(
    id: &str,
    group: &str,
    body: &str,
    attributes: impl IntoIterator<Item = (&'static str, &'a str)>,
) -> SqsMessage {
    let owned = |(name, value): (&str, &str)| (name.to_owned(), value.to_owned());
    let message = queue::Message {
        group_id: group.into(),
        body: body.into(),
        attributes: attributes.into_iter().map(owned).collect(),
    };
    let mut message = Queued::new(0, message, at(-5).millis()).to_sqs();
    message.message_id = Some(id.into());
    message
}
