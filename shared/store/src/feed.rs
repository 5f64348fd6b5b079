//! The feed's pages. They are in the `control` table, since writing them to `log` would put them
//! in its stream.

use async_trait::async_trait;
use aws_sdk_dynamodb::operation::query::builders::QueryFluentBuilder;
use mirror_pipeline::feed::{EntryKey, FeedPage, FeedStore};
use mirror_pipeline::{LogEntry, Put, StoreResult};

use crate::DynamoStore;
use crate::error::{failed, of_put};
use crate::item::{decode, encode, number, page_size, text};
use crate::log::entry_in;

pub(crate) const FEED: &str = "feed";

/// Padded, so that text order is number order.
fn sort_key(page: u64) -> String {
    format!("{page:020}")
}

/// DynamoDB ends an answer at 1 MB, so `limit` pages may take several calls.
async fn first_pages(query: QueryFluentBuilder, limit: usize) -> StoreResult<Vec<FeedPage>> {
    let (mut pages, mut start) = (Vec::new(), None);
    loop {
        let request = query.clone().limit(page_size(limit - pages.len()));
        let request = request.set_exclusive_start_key(start);
        let output = request.send().await.map_err(failed)?;
        for item in output.items.into_iter().flatten() {
            pages.push(decode(item)?);
        }
        start = output.last_evaluated_key;
        if start.is_none() || pages.len() >= limit {
            return Ok(pages);
        }
    }
}

#[async_trait]
impl FeedStore for DynamoStore {
    async fn put_page(&self, page: &FeedPage) -> StoreResult<Put> {
        let mut item = encode(self.key(FEED, &sort_key(page.number)), page)?;
        item.insert("expires_at".into(), number(page.expires_at().seconds()));
        let request = self
            .client
            .put_item()
            .table_name(&self.tables.control)
            .set_item(Some(item))
            .condition_expression("attribute_not_exists(pk)");
        of_put(request.send().await)
    }

    async fn pages(&self, from: u64, limit: usize) -> StoreResult<Vec<FeedPage>> {
        let query = self
            .query(&self.tables.control, FEED, " AND sk >= :from")
            .expression_attribute_values(":from", text(sort_key(from)));
        first_pages(query, limit).await
    }

    async fn last_pages(&self, limit: usize) -> StoreResult<Vec<FeedPage>> {
        let query = self.query(&self.tables.control, FEED, "");
        first_pages(query.scan_index_forward(false), limit).await
    }

    async fn log_entries(&self, keys: &[EntryKey]) -> StoreResult<Vec<LogEntry>> {
        let keys = keys.iter().map(|key| self.key(key.part.name(), &key.id));
        let entries = self.get_items(&self.tables.log, keys.collect(), entry_in);
        Ok(entries.await?.into_iter().flatten().collect())
    }
}
