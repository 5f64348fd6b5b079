//! The `control` table: the pipeline's private documents, and a daily count of recovered changes.
//!
//! The partition `<account>#document` has these, each as JSON text:
//!
//! - `health`: the settings and the pace, the state of the API key, the lease, and the floor that a
//!   restore puts under versions.
//! - `identity`: the vendor account that the mirror is pinned to, the ids and the rating scale that
//!   its webhooks carry, and whose each recent key is.
//! - `learned`: how the vendor's API has to be asked, and which calls keep failing.
//! - `budget`: calls made in each rate-limit window.
//! - `requests`: what `sync` and events have asked for.
//! - `sweep#<name>`: how far a sweep has got.
//! - `seen#<name>#<number>`: which records its lists have shown, at six bytes each.
//! - `counts#review`: the mirror's count of reviews by day, rating and answer, and its place in the
//!   log.
//! - `removed#…`, `clearing`: the list of removals, and how far the clearing of their text has got.
//! - `published`: which positions of the feed the bus has taken.
//! - `tables`: on a stack, the records and config tables that are safe to serve. Others wait for
//!   `restore`.
//! - `lacks_secret`: on a stack, whether there is no signing secret, for the web function, which
//!   may not read it.
//! - `feed`: the mirror's id, the feed's epoch, its last known page, and how far its repair has
//!   got. It never expires.
//! - `dismissed#<kind>#<id>`: who took a record off the attention list, and when.
//! - `receipt#<digest>`: for a day, that a form of the console has been sent, and its sealed answer.
//! - `relay#settings`, `relay#lease`: the alert settings that the relay last started with; which
//!   Lambda run is sending.
//! - `relay#progress#<id>`: a destination's position, its waits, the messages set aside, those that
//!   may need a correction, and its latest attempts.
//! - `probes`: which stages the latest probes of `doctor --deep` have passed.
//! - `republishing`: how far a restore has got, so that it can resume.

use aws_sdk_dynamodb::operation::query::builders::QueryFluentBuilder;
use aws_sdk_dynamodb::types::Update;
use mirror_model::{Change, DAY, Family, Time};
use mirror_pipeline::{Document, Put, StoreError, StoreResult};
use serde::{Deserialize, Serialize};

use crate::DynamoStore;
use crate::error::{failed, malformed, of_put};
use crate::item::{FORMAT, Item, check_format, decode, encode, follows, number, number_in, text};

pub(crate) const DOCUMENTS: &str = "document";
pub(crate) const RECOVERED: &str = "recovered";
const COUNTS_KEPT_DAYS: u32 = 400;

/// A document as it is stored. Its body is JSON text rather than a DynamoDB map, because nothing
/// queries it, and a map would limit its nesting and the precision of its numbers.
#[derive(Serialize, Deserialize)]
struct Stored {
    sk: String,
    revision: u64,
    body: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<i64>,
}

pub(crate) fn document_in(item: Item) -> StoreResult<Document> {
    let stored: Stored = decode(item)?;
    let body = serde_json::from_str(&stored.body).map_err(|error| StoreError::Corrupt {
        item: stored.sk.clone(),
        cause: error.to_string(),
    })?;
    Ok(Document {
        name: stored.sk,
        revision: stored.revision,
        body,
        expires_at: stored
            .expires_at
            .map(|seconds| Time::from_millis(seconds * 1000)),
    })
}

pub(crate) fn name_and_text_in(item: Item) -> StoreResult<(String, String)> {
    decode(item).map(|stored: Stored| (stored.sk, stored.body))
}

/// Reads every page, decoding each before the next is fetched.
async fn all<T>(
    query: QueryFluentBuilder,
    read: impl Fn(Item) -> StoreResult<T>,
) -> StoreResult<Vec<T>> {
    let (mut items, mut all) = (query.into_paginator().items().send(), Vec::new());
    while let Some(item) = items.try_next().await.map_err(failed)? {
        all.push(read(item)?);
    }
    Ok(all)
}

impl DynamoStore {
    pub(crate) async fn get_document(&self, name: &str) -> StoreResult<Option<Document>> {
        let request = self.client.get_item().table_name(&self.tables.control);
        let request = request.set_key(Some(self.key(DOCUMENTS, name)));
        let output = request.consistent_read(true).send().await.map_err(failed)?;
        output.item.map(document_in).transpose()
    }

    pub(crate) async fn query_documents(
        &self,
        table: &str,
        prefix: &str,
    ) -> StoreResult<Vec<Document>> {
        // DynamoDB refuses an empty string in a key condition.
        let query = match prefix {
            "" => self.query(table, DOCUMENTS, ""),
            _ => self
                .query(table, DOCUMENTS, " AND begins_with(sk, :prefix)")
                .expression_attribute_values(":prefix", text(prefix)),
        };
        all(query, document_in).await
    }

    pub(crate) fn document_item(&self, partition: &str, document: &Document) -> StoreResult<Item> {
        let stored = Stored {
            sk: document.name.clone(),
            revision: document.revision,
            body: document.body.to_string(),
            expires_at: document.expires_at.map(Time::seconds),
        };
        encode(self.key(partition, &document.name), &stored)
    }

    pub(crate) async fn save_document(&self, table: &str, document: &Document) -> StoreResult<Put> {
        let (condition, values) = follows(document.revision);
        let request = self
            .client
            .put_item()
            .table_name(table)
            .set_item(Some(self.document_item(DOCUMENTS, document)?))
            .condition_expression(condition)
            .set_expression_attribute_values(values);
        of_put(request.send().await)
    }

    /// The update that counts a recovered change. Each day has one item, with a counter per family.
    pub(crate) fn count_recovered(&self, change: &Change) -> StoreResult<Update> {
        let expires_at = change.changed_at + DAY * COUNTS_KEPT_DAYS;
        (Update::builder().table_name(&self.tables.control))
            .set_key(Some(self.key(RECOVERED, &change.changed_at.date().to_string())))
            .update_expression("SET #format = if_not_exists(#format, :format), expires_at = :expires_at ADD #family :one")
            .expression_attribute_names("#format", "format")
            .expression_attribute_names("#family", change.key.kind.family().name())
            .expression_attribute_values(":format", number(FORMAT))
            .expression_attribute_values(":expires_at", number(expires_at.seconds()))
            .expression_attribute_values(":one", number(1))
            .build()
            .map_err(malformed)
    }

    pub(crate) async fn sum_recovered(&self, since: Time) -> StoreResult<Vec<(Family, u64)>> {
        let query = (self.query(&self.tables.control, RECOVERED, " AND sk >= :day"))
            .expression_attribute_values(":day", text(since.date().to_string()));
        let days = all(query, |day| check_format(&day).map(|_| day)).await?;
        let totals = Family::ALL.iter().map(|&family| {
            let counts = days.iter().filter_map(|day| number_in(day, family.name()));
            (family, counts.sum())
        });
        Ok(totals.filter(|(_, count)| *count > 0).collect())
    }
}
