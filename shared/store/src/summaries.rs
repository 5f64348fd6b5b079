//! The summaries behind reports: one partition of the `control` table, in the form of documents.
//!
//! They hold no personal data, and can be rebuilt from the records and the log.
//!
//! - `head`: their position in the feed, and the settings that they were built with. Every write is
//!   a transaction on its revision.
//! - `ratings#store#<year>#<location>`, `ratings#all#<month>`: reviews by day and stars.
//! - `attention#<location or all>#…`: one record that needs a person, in order of urgency.
//! - `store#<location>`: a store's name and city, and how many of its records need a person.
//! - `linked#<connected account>#…`: one of an account's connections.
//! - `failed#…`: that a reply to a review has failed.
//! - `counted#<kind>#<id>`: what one record has added to those above.
//! - `trail#…`, `outcome#…`, `day#<date>`: the log entries about each record, and each day's
//!   counts. They expire with the log.

use async_trait::async_trait;
use aws_sdk_dynamodb::types::{self, TransactWriteItem};
use mirror_pipeline::{Batch, Document, Listing, Put, QueryStore, StoreResult};

use crate::DynamoStore;
use crate::control::{document_in, name_and_text_in};
use crate::error::{failed, malformed, of_transaction};
use crate::item::{follows, page_size, text, text_in};

pub(crate) const SUMMARIES: &str = "summary";

#[async_trait]
impl QueryStore for DynamoStore {
    async fn summaries(&self, names: &[String]) -> StoreResult<Vec<Document>> {
        let keys = names.iter().map(|name| self.key(SUMMARIES, name)).collect();
        self.get_items(&self.tables.control, keys, document_in)
            .await
    }

    async fn summary_range(
        &self,
        first: &str,
        last: &str,
        limit: usize,
    ) -> StoreResult<Batch<(String, String)>> {
        let in_range = " AND sk BETWEEN :first AND :last";
        let query = (self.query(&self.tables.control, SUMMARIES, in_range))
            .expression_attribute_values(":first", text(first))
            .expression_attribute_values(":last", text(last))
            .limit(page_size(limit));
        let output = query.send().await.map_err(failed)?;
        let last_read = output.last_evaluated_key();
        let next = last_read.and_then(|key| text_in(key, "sk").map(str::to_owned));
        let items = output.items.into_iter().flatten().map(name_and_text_in);
        let items = items.collect::<StoreResult<_>>()?;
        Ok(Batch { items, next })
    }

    async fn commit_summaries(
        &self,
        head: &Document,
        puts: &[Document],
        deletes: &[String],
    ) -> StoreResult<Put> {
        let table = &self.tables.control;
        let put = |document| -> StoreResult<_> {
            let item = self.document_item(SUMMARIES, document)?;
            Ok(types::Put::builder().table_name(table).set_item(Some(item)))
        };
        let (condition, values) = follows(head.revision);
        let head = put(head)?
            .condition_expression(condition)
            .set_expression_attribute_values(values);

        let mut steps = Vec::new();
        for put in std::iter::once(Ok(head)).chain(puts.iter().map(put)) {
            let put = put?.build().map_err(malformed)?;
            steps.push(TransactWriteItem::builder().put(put).build());
        }
        for name in deletes {
            let delete = types::Delete::builder().table_name(table);
            let delete = delete.set_key(Some(self.key(SUMMARIES, name)));
            let delete = delete.build().map_err(malformed)?;
            steps.push(TransactWriteItem::builder().delete(delete).build());
        }
        let request = self.client.transact_write_items();
        of_transaction(request.set_transact_items(Some(steps)).send().await)
    }

    fn cursor_after(&self, listing: Listing, date: &str, id: &str) -> String {
        self.start_key(listing, date, id)
    }
}
