//! A store in memory. The same contract tests hold it and the DynamoDB store to one behaviour.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use mirror_model::rules::Write;
use mirror_model::{Change, Delivery, Family, Origin, Record, RecordKey, Time};
use mirror_pipeline::feed::{EntryKey, FeedPage, FeedStore, LOG_RETENTION, LogPart};
use mirror_pipeline::{
    Batch, Clock, ConfigStore, Document, Listing, LogEntry, MOST_ITEMS_COMMITTED, Put, QueryStore,
    Span, Store, StoreError, StoreResult,
};

const MAX_ITEM_BYTES: usize = 400 * 1024;

/// A partition of an index, and a place in it.
type IndexKey = (String, String);

/// A write that the indexes do not show yet.
struct Unindexed {
    lands_at: Time,
    key: RecordKey,
    replaced: Option<Record>,
    added: Vec<IndexKey>,
}

#[derive(Default)]
struct Tables {
    records: BTreeMap<RecordKey, Record>,
    index: BTreeMap<String, BTreeMap<String, RecordKey>>,
    unindexed: VecDeque<Unindexed>,
    deliveries: BTreeMap<String, Delivery>,
    changes: BTreeMap<String, Change>,
    recovered: BTreeMap<(String, Family), u64>,
    documents: BTreeMap<String, Document>,
    stream: Vec<LogEntry>,
    feed: BTreeMap<u64, FeedPage>,
    config: BTreeMap<String, Document>,
    summaries: BTreeMap<String, Document>,
}

impl Tables {
    fn land_writes(&mut self, now: Time) {
        while let Some(write) = self.unindexed.pop_front_if(|it| it.lands_at <= now) {
            for (partition, place) in write.replaced.iter().flat_map(index_keys) {
                self.index.entry(partition).or_default().remove(&place);
            }
            for (partition, place) in write.added {
                let index = self.index.entry(partition).or_default();
                index.insert(place, write.key.clone());
            }
        }
    }
}

pub struct MemoryStore {
    tables: Mutex<Tables>,
    clock: Arc<dyn Clock>,
    index_lag: Duration,
}

impl MemoryStore {
    /// The indexes trail the records by `index_lag`.
    pub fn new(clock: Arc<dyn Clock>, index_lag: Duration) -> Self {
        Self {
            tables: Mutex::default(),
            clock,
            index_lag,
        }
    }

    pub fn all_records(&self) -> Vec<Record> {
        self.tables().records.values().cloned().collect()
    }

    /// Up to `limit` log entries in the order of their first write, as the table's stream has them.
    pub fn stream(&self, skip: usize, limit: usize) -> Vec<LogEntry> {
        self.tables().stream[skip..]
            .iter()
            .take(limit)
            .cloned()
            .collect()
    }

    /// Deletes the log entries and feed pages whose time to live has passed.
    pub fn expire(&self) {
        let (mut tables, now) = (self.tables(), self.clock.now());
        let is_kept = |time: Time| now < time + LOG_RETENTION;
        tables
            .changes
            .retain(|_, change| is_kept(change.changed_at));
        tables
            .deliveries
            .retain(|_, delivery| is_kept(delivery.received_at));
        tables.feed.retain(|_, page| now < page.expires_at());
    }

    fn tables(&self) -> MutexGuard<'_, Tables> {
        self.tables.lock().expect("a writer panicked earlier")
    }
}

fn partition(listing: Listing) -> String {
    match listing {
        Listing::Queue(work, _) => format!("{work:?}"),
        other => format!("{other:?}"),
    }
}

fn index_keys(record: &Record) -> Vec<IndexKey> {
    let RecordKey { kind, id } = &record.key;
    let by_date = |listing| {
        (
            partition(listing),
            format!("{}#{id}", record.date().unwrap_or_default()),
        )
    };
    let newest = kind.dated_by().map(|_| by_date(Listing::Newest(*kind)));
    let at_location = record
        .location_id
        .map(|location| by_date(Listing::AtLocation(*kind, location)));
    let queued = record.work().map(|(work, due)| {
        (
            partition(Listing::Queue(work, due)),
            format!("{due}#{kind}#{id}"),
        )
    });
    [newest, at_location, queued]
        .into_iter()
        .flatten()
        .collect()
}

/// As in DynamoDB, a full page has a cursor whether or not more follows.
fn batch<'a, T: Clone + 'a>(
    entries: impl Iterator<Item = (&'a String, &'a T)>,
    limit: usize,
) -> Batch<T> {
    let entries: Vec<_> = entries.take(limit).collect();
    Batch {
        next: entries
            .last()
            .filter(|_| entries.len() == limit)
            .map(|(key, _)| (*key).clone()),
        items: entries.into_iter().map(|(_, item)| item.clone()).collect(),
    }
}

fn read_log<T: Clone>(
    log: &BTreeMap<String, T>,
    span: Span,
    after: Option<&str>,
    limit: usize,
) -> Batch<T> {
    let (from, until) = (span.from.to_string(), span.until.max(span.from).to_string());
    match (span.newest_first, after) {
        (true, _) => batch(
            log.range(from..after.map_or(until, str::to_owned)).rev(),
            limit,
        ),
        (false, Some(after)) => batch(
            log.range((Excluded(after.to_owned()), Included(until))),
            limit,
        ),
        (false, None) => batch(log.range(from..until), limit),
    }
}

fn fits(item: &impl serde::Serialize) -> StoreResult<()> {
    fits_bytes(serde_json::to_vec(item).map_or(usize::MAX, |json| json.len()))
}

fn fits_bytes(bytes: usize) -> StoreResult<()> {
    match bytes {
        0..=MAX_ITEM_BYTES => Ok(()),
        _ => Err(StoreError::Refused("the item is too large".into())),
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn records(&self, keys: &[RecordKey]) -> StoreResult<Vec<Record>> {
        let tables = self.tables();
        Ok(keys
            .iter()
            .filter_map(|key| tables.records.get(key).cloned())
            .collect())
    }

    async fn write(&self, Write { record, change }: &Write) -> StoreResult<Put> {
        fits(record)?;
        fits(change)?;
        let mut tables = self.tables();
        if tables
            .records
            .get(&record.key)
            .map_or(0, |stored| stored.revision)
            + 1
            != record.revision
        {
            return Ok(Put::Conflict);
        }
        let replaced = tables.records.insert(record.key.clone(), record.clone());
        tables.unindexed.push_back(Unindexed {
            lands_at: self.clock.now() + self.index_lag,
            key: record.key.clone(),
            replaced,
            added: index_keys(record),
        });
        if let Some(change) = change {
            tables.changes.insert(change.log_id(), change.clone());
            tables.stream.push(LogEntry::Change(change.clone()));
            let counter = (
                change.changed_at.date().to_string(),
                change.key.kind.family(),
            );
            *tables.recovered.entry(counter).or_default() +=
                u64::from(change.origin == Origin::Recovered);
        }
        Ok(Put::Stored)
    }

    async fn list(
        &self,
        listing: Listing,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Record>> {
        let (tables, now) = (&mut *self.tables(), self.clock.now());
        if let Listing::ById(kind) = listing {
            let start = RecordKey {
                kind,
                id: after.unwrap_or_default().into(),
            };
            let of_kind = tables
                .records
                .range((Excluded(start), Unbounded))
                .take_while(|(key, _)| key.kind == kind);
            return Ok(batch(of_kind.map(|(key, record)| (&key.id, record)), limit));
        }
        tables.land_writes(now);
        let index = tables.index.entry(partition(listing)).or_default();
        let cursor = after.map_or(Unbounded, |after| Excluded(after.to_owned()));
        let keys = match listing {
            Listing::Queue(_, until) => {
                let end = format!("{until}$");
                batch(
                    index
                        .range((cursor, Unbounded))
                        .take_while(|(place, _)| **place < end),
                    limit,
                )
            }
            Listing::AtLocation(kind, _) if kind.dated_by().is_none() => {
                batch(index.range((cursor, Unbounded)), limit)
            }
            _ => batch(index.range((Unbounded, cursor)).rev(), limit),
        };
        Ok(Batch {
            items: keys
                .items
                .iter()
                .map(|key| tables.records[key].clone())
                .collect(),
            next: keys.next,
        })
    }

    async fn list_dated(
        &self,
        kind: mirror_model::Kind,
        days: std::ops::Range<Time>,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Record>> {
        let [first, end] = [days.start, days.end].map(|day| day.date().to_string());
        let after = Some(after.unwrap_or(&end));
        let mut batch = self.list(Listing::Newest(kind), after, limit).await?;
        (batch.items).retain(|record| record.date() >= Some(&first));
        batch.next.take_if(|place| *place < first);
        Ok(batch)
    }

    async fn list_undated(
        &self,
        listing: Listing,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Record>> {
        // The place of an undated record starts with `#`, and any other's with a digit.
        self.list(listing, after.or(Some("$")), limit).await
    }

    async fn log_delivery(&self, delivery: &Delivery) -> StoreResult<()> {
        fits_bytes(delivery.body.len())?;
        let mut tables = self.tables();
        if tables
            .deliveries
            .insert(delivery.id.clone(), delivery.clone())
            .is_none()
        {
            tables.stream.push(LogEntry::Delivery(delivery.clone()));
        }
        Ok(())
    }

    async fn rewrite_change(&self, change: &Change) -> StoreResult<()> {
        self.tables()
            .changes
            .insert(change.log_id(), change.clone());
        Ok(())
    }

    async fn deliveries(
        &self,
        span: Span,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Delivery>> {
        Ok(read_log(&self.tables().deliveries, span, after, limit))
    }

    async fn changes(
        &self,
        span: Span,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Change>> {
        Ok(read_log(&self.tables().changes, span, after, limit))
    }

    async fn recovered(&self, since: Time) -> StoreResult<Vec<(Family, u64)>> {
        let (tables, first_day) = (self.tables(), since.date().to_string());
        let total = |family: &Family| {
            let days = tables
                .recovered
                .iter()
                .filter(|((day, of), _)| of == family && *day >= first_day);
            (*family, days.map(|(_, count)| count).sum())
        };
        Ok(Family::ALL
            .iter()
            .map(total)
            .filter(|(_, count)| *count > 0)
            .collect())
    }

    async fn document(&self, name: &str) -> StoreResult<Option<Document>> {
        Ok(self.tables().documents.get(name).cloned())
    }

    async fn documents(&self, prefix: &str) -> StoreResult<Vec<Document>> {
        Ok(starting_with(&self.tables().documents, prefix))
    }

    async fn put_document(&self, document: &Document) -> StoreResult<Put> {
        put_next_revision(&mut self.tables().documents, document)
    }
}

fn starting_with(documents: &BTreeMap<String, Document>, prefix: &str) -> Vec<Document> {
    let matching = documents
        .range(prefix.to_owned()..)
        .take_while(|(name, _)| name.starts_with(prefix));
    matching.map(|(_, document)| document.clone()).collect()
}

fn put_next_revision(
    documents: &mut BTreeMap<String, Document>,
    document: &Document,
) -> StoreResult<Put> {
    fits(&document.body)?;
    let stored = documents.get(&document.name);
    if stored.map_or(0, |stored| stored.revision) + 1 != document.revision {
        return Ok(Put::Conflict);
    }
    documents.insert(document.name.clone(), document.clone());
    Ok(Put::Stored)
}

#[async_trait]
impl ConfigStore for MemoryStore {
    async fn configs(&self, prefix: &str) -> StoreResult<Vec<Document>> {
        Ok(starting_with(&self.tables().config, prefix))
    }

    async fn put_config(&self, document: &Document) -> StoreResult<Put> {
        put_next_revision(&mut self.tables().config, document)
    }

    async fn delete_config(&self, name: &str) -> StoreResult<()> {
        self.tables().config.remove(name);
        Ok(())
    }
}

#[async_trait]
impl FeedStore for MemoryStore {
    async fn put_page(&self, page: &FeedPage) -> StoreResult<Put> {
        let mut tables = self.tables();
        if tables.feed.contains_key(&page.number) {
            return Ok(Put::Conflict);
        }
        tables.feed.insert(page.number, page.clone());
        Ok(Put::Stored)
    }

    async fn pages(&self, from: u64, limit: usize) -> StoreResult<Vec<FeedPage>> {
        let tables = self.tables();
        let pages = tables.feed.range(from..).map(|(_, page)| page);
        Ok(pages.take(limit).cloned().collect())
    }

    async fn last_pages(&self, limit: usize) -> StoreResult<Vec<FeedPage>> {
        Ok(self
            .tables()
            .feed
            .values()
            .rev()
            .take(limit)
            .cloned()
            .collect())
    }

    async fn log_entries(&self, keys: &[EntryKey]) -> StoreResult<Vec<LogEntry>> {
        let tables = self.tables();
        let entry = |key: &EntryKey| match key.part {
            LogPart::Change => tables.changes.get(&key.id).cloned().map(LogEntry::Change),
            LogPart::Delivery => tables
                .deliveries
                .get(&key.id)
                .cloned()
                .map(LogEntry::Delivery),
        };
        Ok(keys.iter().filter_map(entry).collect())
    }
}

#[async_trait]
impl QueryStore for MemoryStore {
    async fn summaries(&self, names: &[String]) -> StoreResult<Vec<Document>> {
        let tables = self.tables();
        let found = names.iter().filter_map(|name| tables.summaries.get(name));
        Ok(found.cloned().collect())
    }

    async fn summary_range(
        &self,
        first: &str,
        last: &str,
        limit: usize,
    ) -> StoreResult<Batch<(String, String)>> {
        let range = first.to_owned()..=last.to_owned();
        let Batch { items, next } = batch(self.tables().summaries.range(range), limit);
        let texts = items.into_iter().map(|it| (it.name, it.body.to_string()));
        Ok(Batch {
            items: texts.collect(),
            next,
        })
    }

    async fn commit_summaries(
        &self,
        head: &Document,
        puts: &[Document],
        deletes: &[String],
    ) -> StoreResult<Put> {
        if 1 + puts.len() + deletes.len() > MOST_ITEMS_COMMITTED {
            return Err(StoreError::Refused("the commit has too many items".into()));
        }
        let summaries = &mut self.tables().summaries;
        if put_next_revision(summaries, head)? == Put::Conflict {
            return Ok(Put::Conflict);
        }
        summaries.extend(puts.iter().map(|put| (put.name.clone(), put.clone())));
        for name in deletes {
            summaries.remove(name);
        }
        Ok(Put::Stored)
    }

    fn cursor_after(&self, listing: Listing, date: &str, id: &str) -> String {
        match listing {
            Listing::ById(_) => id.to_owned(),
            _ => format!("{date}#{id}"),
        }
    }
}
