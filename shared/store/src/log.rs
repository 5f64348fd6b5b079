//! The `log` table: deliveries and changes, each in time order, for 30 days.

use mirror_model::{Change, Delivery, Time};
use mirror_pipeline::feed::LOG_RETENTION;
use mirror_pipeline::{Batch, LogEntry, Put, Span, StoreError, StoreResult};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::DynamoStore;
use crate::error::{failed, of_put};
use crate::item::{Item, decode, decode_page, encode, number, page_size, text, text_in};

pub(crate) const DELIVERY: &str = "delivery";
pub(crate) const CHANGE: &str = "change";
/// The stream brings its items, and nothing lists them.
pub(crate) const PROBE: &str = "probe";

/// The entry in a stream record's new image, or `None` if it is of a sort that is not published.
pub fn log_entry(image: serde_dynamo::Item) -> StoreResult<Option<LogEntry>> {
    entry_in(image.into())
}

pub(crate) fn entry_in(item: Item) -> StoreResult<Option<LogEntry>> {
    match text_in(&item, "pk").and_then(|partition| partition.rsplit('#').next()) {
        Some(DELIVERY | PROBE) => decode(item).map(LogEntry::Delivery).map(Some),
        Some(CHANGE) => decode(item).map(LogEntry::Change).map(Some),
        _ => Ok(None),
    }
}

/// An item that expires 30 days after the entry's own time, even if it is written again later.
fn expiring(key: Item, entry: &impl Serialize, time: Time) -> StoreResult<Item> {
    let mut item = encode(key, entry)?;
    let expires_at = time + LOG_RETENTION;
    item.insert("expires_at".into(), number(expires_at.seconds()));
    Ok(item)
}

impl DynamoStore {
    pub(crate) fn delivery_item(&self, delivery: &Delivery) -> StoreResult<Item> {
        let partition = if delivery.is_probe() { PROBE } else { DELIVERY };
        let key = self.key(partition, &delivery.id);
        expiring(key, delivery, delivery.received_at)
    }

    pub(crate) fn change_item(&self, change: &Change) -> StoreResult<Item> {
        let key = self.key(CHANGE, &change.log_id());
        expiring(key, change, change.changed_at)
    }

    pub(crate) async fn put_in_log(&self, item: Item) -> StoreResult<()> {
        let request = self.client.put_item().table_name(&self.tables.log);
        match of_put(request.set_item(Some(item)).send().await)? {
            Put::Stored => Ok(()),
            Put::Conflict => Err(StoreError::Unavailable(
                "a transaction holds the log entry".into(),
            )),
        }
    }

    pub(crate) async fn read_log<T: DeserializeOwned>(
        &self,
        partition: &str,
        span: Span,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<T>> {
        // BETWEEN includes both ends, yet `until` is excluded: a sort key is a time with a suffix,
        // so an entry at exactly `until` sorts after the bare time.
        let (from, until) = (span.from.to_string(), span.until.max(span.from).to_string());
        let in_span = " AND sk BETWEEN :from AND :until";
        let output = self
            .query(&self.tables.log, partition, in_span)
            .expression_attribute_values(":from", text(from))
            .expression_attribute_values(":until", text(until))
            .scan_index_forward(!span.newest_first)
            .limit(page_size(limit))
            .set_exclusive_start_key(after.map(|id| self.key(partition, id)))
            .send()
            .await
            .map_err(failed)?;
        decode_page(output)
    }
}
