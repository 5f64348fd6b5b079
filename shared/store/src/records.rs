//! The `records` table and its three indexes: `newest`, `by_location` and `work`.
//!
//! The indexes are sparse: a record is in one only if it has that index's key attributes, which are
//! set here on every write. An index can lag behind the table. So a listing takes only keys from an
//! index, and then reads the records themselves from the table.

use std::ops::Range;
use std::time::Duration;

use aws_sdk_dynamodb::types::{self, KeysAndAttributes, TransactWriteItem};
use mirror_model::rules::Write;
use mirror_model::{Kind, Origin, Record, RecordKey, Time, Work};
use mirror_pipeline::{Batch, Listing, Put, StoreError, StoreResult};

use crate::DynamoStore;
use crate::error::{failed, malformed, of_put, of_transaction};
use crate::item::{Item, decode, decode_page, encode, follows, page_size, text, text_in};

const KEYS_PER_GET: usize = 100;
/// How many batch reads may return nothing at all before the table counts as unavailable.
const ROUNDS_WITHOUT_PROGRESS: u32 = 5;

/// Sorts after any id, so the range from `prefix` to `prefix~` holds every key with that prefix.
const LAST: char = '~';

/// What follows the kind in the sort key of a record whose date is missing.
pub(crate) const NO_DATE: &str = "#";

/// An index, and the part of it that a listing covers.
struct IndexRange {
    index: &'static str,
    keys: (&'static str, &'static str),
    partition: String,
    between: (String, String),
    newest_first: bool,
}

fn queue_name(work: Work) -> String {
    match work {
        Work::Urgent => "urgent".into(),
        Work::Held => "held".into(),
        Work::Pending => "pending".into(),
        Work::Bulk => "bulk".into(),
        Work::InFlight(kind) => format!("in_flight#{kind}"),
    }
}

fn location_sort_key(kind: Kind, date: &str, id: &str) -> String {
    match kind.dated_by() {
        Some(_) => format!("{kind}#{date}#{id}"),
        None => format!("{kind}#{id}"),
    }
}

fn key_in_index(item: &Item) -> Option<RecordKey> {
    let kind: Kind = text_in(item, "pk")?.rsplit('#').next()?.parse().ok()?;
    let id = text_in(item, "sk")?.to_owned();
    Some(RecordKey { kind, id })
}

/// An index listing's cursor is DynamoDB's last evaluated key, as JSON.
fn key_in_cursor(cursor: &str) -> StoreResult<Item> {
    let key: serde_json::Value = serde_json::from_str(cursor).map_err(malformed)?;
    serde_dynamo::to_item(key).map_err(malformed)
}

impl DynamoStore {
    fn record_key(&self, key: &RecordKey) -> Item {
        self.key(key.kind, &key.id)
    }

    /// DynamoDB starts a query after any key, whether or not an item has it.
    pub(crate) fn start_key(&self, listing: Listing, date: &str, id: &str) -> String {
        let (kind, index_key, partition) = match listing {
            Listing::ById(_) | Listing::Queue(..) => return id.to_owned(),
            Listing::Newest(kind) => (kind, "newest_pk", self.partition(kind)),
            Listing::AtLocation(kind, location) => (kind, "location_pk", self.partition(location)),
        };
        let key = serde_json::json!({
            "pk": self.partition(kind),
            "sk": id,
            index_key: partition,
            "location_sk": location_sort_key(kind, date, id),
        });
        key.to_string()
    }

    fn record_item(&self, record: &Record) -> StoreResult<Item> {
        let RecordKey { kind, id } = &record.key;
        let mut item = encode(self.record_key(&record.key), record)?;
        let mut set = |name: &str, value: String| item.insert(name.into(), text(value));
        if kind.dated_by().is_some() {
            set("newest_pk", self.partition(kind));
        }
        if kind.dated_by().is_some() || record.location_id.is_some() {
            let date = record.date().unwrap_or_default();
            set("location_sk", location_sort_key(*kind, date, id));
        }
        if let Some(location) = record.location_id {
            set("location_pk", self.partition(location));
        }
        if let Some((work, due)) = record.work() {
            set("work_pk", self.partition(queue_name(work)));
            set("work_sk", due.to_string());
        }
        Ok(item)
    }

    pub(crate) async fn get_records(&self, keys: &[RecordKey]) -> StoreResult<Vec<Record>> {
        let keys = keys.iter().map(|key| self.record_key(key)).collect();
        self.get_items(&self.tables.records, keys, decode).await
    }

    /// Reads in as few calls as DynamoDB allows.
    pub(crate) async fn get_items<T>(
        &self,
        table: &str,
        mut wanted: Vec<Item>,
        read: impl Fn(Item) -> StoreResult<T>,
    ) -> StoreResult<Vec<T>> {
        let (mut found, mut stalls) = (Vec::new(), 0);
        while !wanted.is_empty() {
            let chunk = wanted.split_off(wanted.len().saturating_sub(KEYS_PER_GET));
            let asked = chunk.len();
            let chunk = KeysAndAttributes::builder().set_keys(Some(chunk));
            let chunk = chunk.consistent_read(true);
            let chunk = chunk.build().map_err(malformed)?;
            let request = self.client.batch_get_item().request_items(table, chunk);
            let output = request.send().await.map_err(failed)?;
            let items = output.responses.unwrap_or_default().into_values();
            for item in items.flatten() {
                found.push(read(item)?);
            }
            // DynamoDB hands back the keys that it had no capacity or no room for.
            let unprocessed = output.unprocessed_keys.unwrap_or_default().into_values();
            let left: Vec<_> = unprocessed.flat_map(|left| left.keys).collect();
            if !left.is_empty() {
                stalls += u32::from(left.len() == asked);
                if stalls > ROUNDS_WITHOUT_PROGRESS {
                    return Err(StoreError::Unavailable("reads are being throttled".into()));
                }
                tokio::time::sleep(Duration::from_millis(25 << stalls)).await;
            }
            wanted.extend(left);
        }
        Ok(found)
    }

    pub(crate) async fn put_record(&self, Write { record, change }: &Write) -> StoreResult<Put> {
        let (condition, values) = follows(record.revision);
        let item = Some(self.record_item(record)?);
        let Some(change) = change else {
            // With no change to log, a plain write does, at half the price of a transaction.
            let request = (self.client.put_item().table_name(&self.tables.records))
                .set_item(item)
                .condition_expression(condition)
                .set_expression_attribute_values(values);
            return of_put(request.send().await);
        };
        let put_record = types::Put::builder()
            .table_name(&self.tables.records)
            .set_item(item)
            .condition_expression(condition)
            .set_expression_attribute_values(values);
        let put_change = types::Put::builder()
            .table_name(&self.tables.log)
            .set_item(Some(self.change_item(change)?));
        let mut steps = Vec::new();
        for put in [put_record, put_change] {
            steps.push(TransactWriteItem::builder().put(put.build().map_err(malformed)?));
        }
        if change.origin == Origin::Recovered {
            steps.push(TransactWriteItem::builder().update(self.count_recovered(change)?));
        }
        let steps = steps.into_iter().map(|step| step.build()).collect();
        let request = self.client.transact_write_items();
        of_transaction(request.set_transact_items(Some(steps)).send().await)
    }

    /// In an index, it lists only the sort keys that have `prefix` after their kind.
    pub(crate) async fn list_records(
        &self,
        listing: Listing,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Record>> {
        let of_kind = |kind| (format!("{kind}#{prefix}"), format!("{kind}#{prefix}{LAST}"));
        let range = match listing {
            Listing::ById(kind) => return self.list_by_id(kind, after, limit).await,
            Listing::Newest(kind) => self.newest(kind, of_kind(kind)),
            Listing::AtLocation(kind, location) => IndexRange {
                index: "by_location",
                keys: ("location_pk", "location_sk"),
                partition: self.partition(location),
                between: of_kind(kind),
                newest_first: kind.dated_by().is_some(),
            },
            Listing::Queue(work, until) => IndexRange {
                index: "work",
                keys: ("work_pk", "work_sk"),
                partition: self.partition(queue_name(work)),
                between: (Time::MIN.to_string(), until.to_string()),
                newest_first: false,
            },
        };
        self.list_by_index(range, after, limit).await
    }

    pub(crate) async fn list_between_days(
        &self,
        kind: Kind,
        days: Range<Time>,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Record>> {
        // A day by itself sorts before every time on it.
        let start_of = |day: Time| format!("{kind}#{}", day.date());
        let range = self.newest(kind, (start_of(days.start), start_of(days.end)));
        self.list_by_index(range, after, limit).await
    }

    fn newest(&self, kind: Kind, between: (String, String)) -> IndexRange {
        IndexRange {
            index: "newest",
            keys: ("newest_pk", "location_sk"),
            partition: self.partition(kind),
            between,
            newest_first: true,
        }
    }

    async fn list_by_id(
        &self,
        kind: Kind,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Record>> {
        let query = self
            .query(&self.tables.records, kind, "")
            .limit(page_size(limit))
            .set_exclusive_start_key(after.map(|id| self.key(kind, id)));
        decode_page(query.send().await.map_err(failed)?)
    }

    /// Finds keys in the index, and then reads their records from the table itself.
    async fn list_by_index(
        &self,
        range: IndexRange,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Record>> {
        let (pk, sk) = range.keys;
        let query = (self.client.query().table_name(&self.tables.records))
            .index_name(range.index)
            .key_condition_expression(format!("{pk} = :pk AND {sk} BETWEEN :low AND :high"))
            .expression_attribute_values(":pk", text(range.partition))
            .expression_attribute_values(":low", text(range.between.0))
            .expression_attribute_values(":high", text(range.between.1))
            .projection_expression("pk, sk")
            .scan_index_forward(!range.newest_first)
            .limit(page_size(limit))
            .set_exclusive_start_key(after.map(key_in_cursor).transpose()?);
        let output = query.send().await.map_err(failed)?;
        let keys: Vec<_> = output.items().iter().filter_map(key_in_index).collect();
        let mut items = self.get_records(&keys).await?;
        items.sort_by_cached_key(|record| keys.iter().position(|key| *key == record.key));
        let next: Option<serde_json::Value> = output.last_evaluated_key.map(decode).transpose()?;
        let next = next.map(|key| key.to_string());
        Ok(Batch { items, next })
    }
}
