//! The in-memory store, with a test's own [`Mishaps`] around each call.

use std::sync::Arc;

use async_trait::async_trait;
use mirror_demo::MemoryStore;
use mirror_model::rules::Write;
use mirror_model::{Change, Delivery, Family, Origin, Record, RecordKey, Time};
use mirror_pipeline::feed::{EntryKey, FeedPage, FeedStore};
use mirror_pipeline::{
    Batch, ConfigStore, Document, Listing, LogEntry, Put, QueryStore, Span, Store, StoreResult,
};

#[derive(Clone, Copy)]
pub enum Call<'a> {
    Read,
    WriteRecord(&'a Write),
    LogDelivery(&'a Delivery),
    PutPage(&'a FeedPage),
    OtherWrite,
}

#[async_trait]
pub trait Mishaps: Send + Sync {
    /// May delay a call, or fail it before it reaches the store.
    async fn before(&self, call: Call<'_>) -> StoreResult<()>;

    /// Sees how a write ended, and decides what its caller is told.
    async fn after_write(&self, call: Call<'_>, result: StoreResult<Put>) -> StoreResult<Put>;

    /// May alter a document on its way into the store.
    fn alter(&self, _document: &mut Document) {}

    fn count_listed(&self, _records: usize) {}

    /// Hears of each table that the real store would use for a call, and of the IAM action.
    fn note_action(&self, _table: &'static str, _action: &'static str) {}
}

pub struct FaultyStore<M> {
    pub inner: Arc<MemoryStore>,
    pub mishaps: M,
}

impl<M: Mishaps> FaultyStore<M> {
    fn using(&self, table: &'static str, action: &'static str) -> &Self {
        self.mishaps.note_action(table, action);
        self
    }

    /// An index gives only keys.
    fn using_index(&self) -> &Self {
        self.using("indexes", "Query")
            .using("records", "BatchGetItem")
    }

    async fn reading(&self) -> StoreResult<&MemoryStore> {
        self.mishaps.before(Call::Read).await?;
        Ok(&self.inner)
    }

    async fn listing<T>(
        &self,
        list: impl Future<Output = StoreResult<Batch<T>>>,
    ) -> StoreResult<Batch<T>> {
        self.reading().await?;
        let batch = list.await?;
        self.mishaps.count_listed(batch.items.len());
        Ok(batch)
    }

    async fn writing(
        &self,
        call: Call<'_>,
        write: impl Future<Output = StoreResult<Put>>,
    ) -> StoreResult<Put> {
        let result = match self.mishaps.before(call).await {
            Ok(()) => write.await,
            Err(error) => Err(error),
        };
        self.mishaps.after_write(call, result).await
    }

    /// A write that has no condition, and so cannot lose a race.
    async fn overwriting(
        &self,
        call: Call<'_>,
        write: impl Future<Output = StoreResult<()>>,
    ) -> StoreResult<()> {
        let write = async { write.await.map(|()| Put::Stored) };
        self.writing(call, write).await.map(drop)
    }
}

#[async_trait]
impl<M: Mishaps> Store for FaultyStore<M> {
    async fn write(&self, write: &Write) -> StoreResult<Put> {
        if let Some(change) = &write.change {
            self.using("log", "PutItem");
            if change.origin == Origin::Recovered {
                self.using("control", "UpdateItem");
            }
        }
        self.using("records", "PutItem")
            .writing(Call::WriteRecord(write), self.inner.write(write))
            .await
    }

    async fn log_delivery(&self, delivery: &Delivery) -> StoreResult<()> {
        let write = self.inner.log_delivery(delivery);
        self.using("log", "PutItem")
            .overwriting(Call::LogDelivery(delivery), write)
            .await
    }

    async fn rewrite_change(&self, change: &Change) -> StoreResult<()> {
        let write = self.inner.rewrite_change(change);
        self.using("log", "PutItem")
            .overwriting(Call::OtherWrite, write)
            .await
    }

    async fn put_document(&self, document: &Document) -> StoreResult<Put> {
        let mut document = document.clone();
        self.mishaps.alter(&mut document);
        self.using("control", "PutItem")
            .writing(Call::OtherWrite, self.inner.put_document(&document))
            .await
    }

    async fn records(&self, keys: &[RecordKey]) -> StoreResult<Vec<Record>> {
        self.using("records", "BatchGetItem")
            .reading()
            .await?
            .records(keys)
            .await
    }

    async fn list(
        &self,
        of: Listing,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Record>> {
        match of {
            Listing::ById(_) => self.using("records", "Query"),
            _ => self.using_index(),
        };
        self.listing(self.inner.list(of, after, limit)).await
    }

    async fn list_dated(
        &self,
        kind: mirror_model::Kind,
        days: std::ops::Range<Time>,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Record>> {
        self.using_index()
            .listing(self.inner.list_dated(kind, days, after, limit))
            .await
    }

    async fn list_undated(
        &self,
        of: Listing,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Record>> {
        self.using_index()
            .listing(self.inner.list_undated(of, after, limit))
            .await
    }

    async fn deliveries(
        &self,
        span: Span,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Delivery>> {
        self.using("log", "Query")
            .reading()
            .await?
            .deliveries(span, after, limit)
            .await
    }

    async fn changes(
        &self,
        span: Span,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Change>> {
        self.using("log", "Query")
            .reading()
            .await?
            .changes(span, after, limit)
            .await
    }

    async fn recovered(&self, since: Time) -> StoreResult<Vec<(Family, u64)>> {
        self.using("control", "Query")
            .reading()
            .await?
            .recovered(since)
            .await
    }

    async fn document(&self, name: &str) -> StoreResult<Option<Document>> {
        self.using("control", "GetItem")
            .reading()
            .await?
            .document(name)
            .await
    }

    async fn documents(&self, prefix: &str) -> StoreResult<Vec<Document>> {
        self.using("control", "Query")
            .reading()
            .await?
            .documents(prefix)
            .await
    }
}

#[async_trait]
impl<M: Mishaps> FeedStore for FaultyStore<M> {
    async fn put_page(&self, page: &FeedPage) -> StoreResult<Put> {
        self.using("control", "PutItem")
            .writing(Call::PutPage(page), self.inner.put_page(page))
            .await
    }

    async fn pages(&self, from: u64, limit: usize) -> StoreResult<Vec<FeedPage>> {
        self.using("control", "Query")
            .reading()
            .await?
            .pages(from, limit)
            .await
    }

    async fn last_pages(&self, limit: usize) -> StoreResult<Vec<FeedPage>> {
        self.using("control", "Query")
            .reading()
            .await?
            .last_pages(limit)
            .await
    }

    async fn log_entries(&self, keys: &[EntryKey]) -> StoreResult<Vec<LogEntry>> {
        self.using("log", "BatchGetItem")
            .reading()
            .await?
            .log_entries(keys)
            .await
    }
}

#[async_trait]
impl<M: Mishaps> ConfigStore for FaultyStore<M> {
    async fn configs(&self, prefix: &str) -> StoreResult<Vec<Document>> {
        self.using("config", "Query")
            .reading()
            .await?
            .configs(prefix)
            .await
    }

    async fn put_config(&self, document: &Document) -> StoreResult<Put> {
        self.using("config", "PutItem")
            .writing(Call::OtherWrite, self.inner.put_config(document))
            .await
    }

    async fn delete_config(&self, name: &str) -> StoreResult<()> {
        let write = async { self.inner.delete_config(name).await.map(|()| Put::Stored) };
        self.using("config", "DeleteItem")
            .writing(Call::OtherWrite, write)
            .await
            .map(drop)
    }
}

#[async_trait]
impl<M: Mishaps> QueryStore for FaultyStore<M> {
    async fn summaries(&self, names: &[String]) -> StoreResult<Vec<Document>> {
        self.using("control", "BatchGetItem")
            .reading()
            .await?
            .summaries(names)
            .await
    }

    async fn summary_range(
        &self,
        first: &str,
        last: &str,
        limit: usize,
    ) -> StoreResult<Batch<(String, String)>> {
        self.using("control", "Query")
            .listing(self.inner.summary_range(first, last, limit))
            .await
    }

    async fn commit_summaries(
        &self,
        head: &Document,
        puts: &[Document],
        deletes: &[String],
    ) -> StoreResult<Put> {
        let commit = self.inner.commit_summaries(head, puts, deletes);
        self.using("control", "PutItem")
            .using("control", "DeleteItem")
            .writing(Call::OtherWrite, commit)
            .await
    }

    fn cursor_after(&self, listing: Listing, date: &str, id: &str) -> String {
        self.inner.cursor_after(listing, date, id)
    }
}
