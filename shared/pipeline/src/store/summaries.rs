//! What reports and paged listings need from storage, beyond [`Store`](crate::Store).

use async_trait::async_trait;

use crate::{Batch, Document, Listing, Put, StoreResult};

/// The most items that one commit may hold, its head included. It is DynamoDB's limit.
pub const MOST_ITEMS_COMMITTED: usize = 100;

/// One account's summaries, and a way into the middle of a listing. Every read reflects the latest
/// writes.
#[async_trait]
pub trait QueryStore: Send + Sync {
    /// Those that exist, in no order. `names` holds no repeats.
    async fn summaries(&self, names: &[String]) -> StoreResult<Vec<Document>>;

    /// The names and JSON texts of up to `limit` items named from `first` to `last`, both included,
    /// in order of name. The cursor is the last name read.
    async fn summary_range(
        &self,
        first: &str,
        last: &str,
        limit: usize,
    ) -> StoreResult<Batch<(String, String)>>;

    /// Stores `head` and `puts` and removes `deletes`, all or nothing, if the head's previous
    /// revision is the stored one.
    async fn commit_summaries(
        &self,
        head: &Document,
        puts: &[Document],
        deletes: &[String],
    ) -> StoreResult<Put>;

    /// The cursor that starts a listing just after where a record with this date and id would be.
    /// The date is empty for a record without one, and for a kind that is not listed by date.
    fn cursor_after(&self, listing: Listing, date: &str, id: &str) -> String;
}
