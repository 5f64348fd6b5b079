//! What the pipeline needs from storage. One store serves one account.

pub(crate) mod config;
pub(crate) mod doc;
pub(crate) mod lease;
pub mod pages;
pub(crate) mod patience;
pub(crate) mod summaries;

use std::ops::Range;

use async_trait::async_trait;
use mirror_model::rules::Write;
use mirror_model::{Change, Delivery, Family, Kind, LocationId, Record, RecordKey, Time, Work};
use serde_json::Value;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// Worth another attempt. A write that failed this way may still have happened.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// The item can never be stored as it is.
    #[error("the store refused the item: {0}")]
    Refused(String),
    #[error(
        "{item} was stored in format {found} by a newer listings-mirror, and is left untouched: upgrade this one"
    )]
    NewerFormat { item: String, found: u64 },
    #[error("{item} cannot be read: {cause}")]
    Corrupt { item: String, cause: String },
}

pub type StoreResult<T> = Result<T, StoreError>;

/// Whether a conditional write found what it expected.
#[must_use]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Put {
    Stored,
    /// Someone else wrote first, and nothing was written.
    Conflict,
}

/// One page of results. It may be empty and still have more after it.
#[derive(Debug, Clone, PartialEq)]
pub struct Batch<T> {
    pub items: Vec<T>,
    /// Where to go on from, if there may be more.
    pub next: Option<String>,
}

/// A way to list records. Only `ById` is sure to reflect the latest writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Listing {
    /// In order of id. Its cursor is an id, so a listing can resume after any record.
    ById(Kind),
    /// Newest first, for a kind that is dated.
    Newest(Kind),
    /// Newest first if the kind is dated, else in order of id.
    AtLocation(Kind, LocationId),
    /// In order of due time, up to and including this one.
    Queue(Work, Time),
}

/// A stretch of the log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span {
    /// Inclusive.
    pub from: Time,
    /// Exclusive.
    pub until: Time,
    pub newest_first: bool,
}

impl Span {
    pub const ALL: Self = Self::since(Time::MIN);

    pub const fn since(from: Time) -> Self {
        Self {
            from,
            until: Time::MAX,
            newest_first: false,
        }
    }
}

/// A private item of the `control` table.
#[derive(Debug, Clone, PartialEq)]
pub struct Document {
    pub name: String,
    /// 1 when first written.
    pub revision: u64,
    pub body: Value,
    pub expires_at: Option<Time>,
}

impl Document {
    /// The revision that replaces `stored`, or the first one. It never expires.
    pub fn over(stored: Option<&Self>, name: &str, body: Value) -> Self {
        Self {
            name: name.to_owned(),
            revision: stored.map_or(1, |stored| stored.revision + 1),
            body,
            expires_at: None,
        }
    }
}

#[async_trait]
pub trait Store: Send + Sync {
    /// The latest version of those that exist, in no order. `keys` holds no repeats.
    async fn records(&self, keys: &[RecordKey]) -> StoreResult<Vec<Record>>;

    /// Stores the record if its previous revision is the stored one. In the same transaction, logs
    /// its change and counts it if it was recovered.
    async fn write(&self, write: &Write) -> StoreResult<Put>;

    /// At most `limit` records. Each is as last written, even where the index that found it lags.
    async fn list(
        &self,
        listing: Listing,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Record>>;

    /// The end of a listing that is newest first: its records that have no date.
    async fn list_undated(
        &self,
        listing: Listing,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Record>>;

    /// The records of a dated kind from the UTC day of `days.start` until that of `days.end`, newest
    /// first.
    async fn list_dated(
        &self,
        kind: Kind,
        days: Range<Time>,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Record>>;

    /// Stores a delivery, over any other with its id.
    async fn log_delivery(&self, delivery: &Delivery) -> StoreResult<()>;

    /// Stores a change over the one with its id. Only an erasure does this.
    async fn rewrite_change(&self, change: &Change) -> StoreResult<()>;

    /// By receipt time. The cursor is a delivery's id.
    async fn deliveries(
        &self,
        span: Span,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Delivery>>;

    /// By time of change. The cursor is a change's log id.
    async fn changes(
        &self,
        span: Span,
        after: Option<&str>,
        limit: usize,
    ) -> StoreResult<Batch<Change>>;

    /// How many changes were recovered in each family that had any, from the UTC day of `since` on.
    async fn recovered(&self, since: Time) -> StoreResult<Vec<(Family, u64)>>;

    async fn document(&self, name: &str) -> StoreResult<Option<Document>>;

    /// All whose names start with `prefix`, in order of name.
    async fn documents(&self, prefix: &str) -> StoreResult<Vec<Document>>;

    /// Stores the document if its previous revision is the stored one.
    async fn put_document(&self, document: &Document) -> StoreResult<Put>;
}
