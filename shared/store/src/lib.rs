//! The pipeline's [`Store`] on DynamoDB.
//!
//! There are four tables, each with a module here: `records` holds the mirror itself, `log` the
//! deliveries and changes of the last 30 days, `control` the pipeline's working state, and `config`
//! what users have set up. A write that can race is conditional on the item's revision, and a record
//! is written in one transaction with its change, so the two never disagree.
//!
//! The same code runs against AWS and against the embedded DynamoDB. `tables.json` defines the keys
//! for both. `docs/records.md#the-records-table` has the keys that users may rely on.

mod accounts;
mod config;
mod control;
mod error;
mod feed;
mod item;
mod log;
mod records;
mod summaries;
mod tables;

use std::fmt::Display;

use async_trait::async_trait;
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::operation::query::builders::QueryFluentBuilder;
use mirror_model::rules::Write;
use mirror_model::{Account, Change, Delivery, Family, Record, RecordKey, Time};
use mirror_pipeline::{Batch, Document, Listing, Put, Span, Store, StoreResult};

pub use config::DynamoConfig;
pub use log::log_entry;
pub use tables::{EMBEDDED_CONFIG_TABLE, Tables, create_config_table, create_tables};

use crate::item::{Item, text};

#[derive(Debug, Clone)]
pub struct DynamoStore {
    client: Client,
    tables: Tables,
    /// Empty for the items that belong to no account.
    label: String,
}

impl DynamoStore {
    pub fn new(client: Client, tables: Tables, account: Account) -> Self {
        Self {
            client,
            tables,
            label: account.to_string(),
        }
    }

    pub fn connect(config: &aws_config::SdkConfig, tables: Tables, account: Account) -> Self {
        let config = aws_sdk_dynamodb::config::Builder::from(config);
        let config = config.retry_classifier(error::ThrottledTransactions);
        Self::new(Client::from_conf(config.build()), tables, account)
    }

    /// Another account's part of the same tables, through the same connections.
    pub fn of_account(&self, account: &Account) -> Self {
        Self::new(self.client.clone(), self.tables.clone(), account.clone())
    }

    pub fn tables(&self) -> &Tables {
        &self.tables
    }

    pub async fn table_created_at(&self, table: &str) -> StoreResult<Option<Time>> {
        let request = self.client.describe_table().table_name(table);
        let described = request.send().await.map_err(error::failed)?.table;
        let millis = described.and_then(|it| it.creation_date_time?.to_millis().ok());
        Ok(millis.map(Time::from_millis))
    }

    /// Every partition key starts with the account.
    fn partition(&self, name: impl Display) -> String {
        format!("{}#{name}", self.label)
    }

    fn key(&self, partition: impl Display, sort_key: &str) -> Item {
        Item::from([
            ("pk".into(), text(self.partition(partition))),
            ("sk".into(), text(sort_key)),
        ])
    }

    /// A consistent query of one partition. `and` is empty, or ` AND ` and a condition on `sk`.
    fn query(&self, table: &str, partition: impl Display, and: &str) -> QueryFluentBuilder {
        (self.client.query().table_name(table).consistent_read(true))
            .key_condition_expression(format!("pk = :pk{and}"))
            .expression_attribute_values(":pk", text(self.partition(partition)))
    }
}

#[async_trait]
impl Store for DynamoStore {
    async fn records(&self, keys: &[RecordKey]) -> StoreResult<Vec<Record>> {
        self.get_records(keys).await
    }

    async fn write(&self, write: &Write) -> StoreResult<Put> {
        self.put_record(write).await
    }

    async fn list(
        &self,
        listing: Listing,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Record>> {
        self.list_records(listing, "", after, limit).await
    }

    async fn list_undated(
        &self,
        listing: Listing,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Record>> {
        self.list_records(listing, records::NO_DATE, after, limit)
            .await
    }

    async fn list_dated(
        &self,
        kind: mirror_model::Kind,
        days: std::ops::Range<Time>,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Record>> {
        self.list_between_days(kind, days, after, limit).await
    }

    async fn log_delivery(&self, delivery: &Delivery) -> StoreResult<()> {
        self.put_in_log(self.delivery_item(delivery)?).await
    }

    async fn rewrite_change(&self, change: &Change) -> StoreResult<()> {
        self.put_in_log(self.change_item(change)?).await
    }

    async fn deliveries(
        &self,
        span: Span,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Delivery>> {
        self.read_log(log::DELIVERY, span, after, limit).await
    }

    async fn changes(
        &self,
        span: Span,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Change>> {
        self.read_log(log::CHANGE, span, after, limit).await
    }

    async fn recovered(&self, since: Time) -> StoreResult<Vec<(Family, u64)>> {
        self.sum_recovered(since).await
    }

    async fn document(&self, name: &str) -> StoreResult<Option<Document>> {
        self.get_document(name).await
    }

    async fn documents(&self, prefix: &str) -> StoreResult<Vec<Document>> {
        self.query_documents(&self.tables.control, prefix).await
    }

    async fn put_document(&self, document: &Document) -> StoreResult<Put> {
        self.save_document(&self.tables.control, document).await
    }
}
