//! The in-memory store, with the mishaps that a test can order.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use mirror_model::rules::Write;
use mirror_model::{Change, Delivery, Family, Record, RecordKey, Time};
use mirror_pipeline::{Batch, Clock, Document, Listing, Put, Span, Store, StoreError, StoreResult};
use mirror_testbed::MemoryStore;

pub(crate) struct FaultyStore {
    pub(super) inner: MemoryStore,
    mishaps: Mutex<Mishaps>,
}

#[derive(Default)]
pub(crate) struct Mishaps {
    /// This many writes succeed. The next is stored, but its caller is told that it failed.
    pub(crate) die_after: Option<usize>,
    /// How long the next write of a record takes to commit.
    pub(crate) stall: Option<Duration>,
    /// Every run finds the lease free.
    pub(crate) lose_leases: bool,
    /// Not a mishap: how many records have been listed.
    pub(crate) records_listed: usize,
}

impl FaultyStore {
    pub(super) fn new(clock: Arc<dyn Clock>) -> Self {
        Self {
            inner: MemoryStore::new(clock, Duration::ZERO),
            mishaps: Mutex::default(),
        }
    }

    pub(crate) fn mishaps(&self) -> MutexGuard<'_, Mishaps> {
        self.mishaps.lock().unwrap()
    }

    fn after_write<T>(&self, result: StoreResult<T>) -> StoreResult<T> {
        let mut mishaps = self.mishaps();
        let left = mishaps.die_after.take();
        mishaps.die_after = left.and_then(|left| left.checked_sub(1));
        match left {
            Some(0) => Err(StoreError::Unavailable("the process died".into())),
            _ => result,
        }
    }
}

#[async_trait]
impl Store for FaultyStore {
    async fn write(&self, write: &Write) -> StoreResult<Put> {
        let stall = self.mishaps().stall.take();
        if let Some(stall) = stall {
            tokio::time::sleep(stall).await;
        }
        self.after_write(self.inner.write(write).await)
    }

    async fn log_delivery(&self, delivery: &Delivery) -> StoreResult<()> {
        self.after_write(self.inner.log_delivery(delivery).await)
    }

    async fn put_document(&self, document: &Document) -> StoreResult<Put> {
        let mut document = document.clone();
        if self.mishaps().lose_leases && document.name == "health" {
            document.body["leased_until"] = Time::MIN.to_string().into();
        }
        self.after_write(self.inner.put_document(&document).await)
    }

    async fn records(&self, keys: &[RecordKey]) -> StoreResult<Vec<Record>> {
        self.inner.records(keys).await
    }

    async fn list(
        &self,
        listing: Listing,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Record>> {
        let batch = self.inner.list(listing, after, limit).await?;
        self.mishaps().records_listed += batch.items.len();
        Ok(batch)
    }

    async fn rewrite_change(&self, change: &Change) -> StoreResult<()> {
        self.after_write(self.inner.rewrite_change(change).await)
    }

    async fn deliveries(
        &self,
        span: Span,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Delivery>> {
        self.inner.deliveries(span, after, limit).await
    }

    async fn changes(
        &self,
        span: Span,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Change>> {
        self.inner.changes(span, after, limit).await
    }

    async fn recovered(&self, since: Time) -> StoreResult<Vec<(Family, u64)>> {
        self.inner.recovered(since).await
    }

    async fn document(&self, name: &str) -> StoreResult<Option<Document>> {
        self.inner.document(name).await
    }

    async fn documents(&self, prefix: &str) -> StoreResult<Vec<Document>> {
        self.inner.documents(prefix).await
    }
}
