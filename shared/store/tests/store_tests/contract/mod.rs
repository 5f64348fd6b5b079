//! What the pipeline may expect of any store. Every case runs on each, so what the simulation
//! shows on the store in memory holds for DynamoDB, and for the fast paths and packing of `serve`.

/// Declares each `async fn(&dyn Store)` as three tests.
macro_rules! on_each_store {
    ($($case:ident),+ $(,)?) => {
        mod in_memory {
            $(#[tokio::test]
            async fn $case() {
                super::$case(&crate::contract::memory_store()).await;
            })+
        }
        mod in_dynamodb {
            $(#[tokio::test]
            async fn $case() {
                super::$case(&*crate::embedded::Embedded::new().await.store).await;
            })+
        }
        mod in_a_directory {
            $(#[tokio::test]
            async fn $case() {
                let directory = tempfile::tempdir().unwrap();
                super::$case(&*crate::embedded::Embedded::in_file(directory.path()).await.store).await;
            })+
        }
    };
}

mod control;
mod feed;
mod listings;
mod log;
mod records;
mod summaries;

use std::sync::Arc;
use std::time::Duration;

use mirror_model::rules::Write;
use mirror_model::{Change, Record};
use mirror_pipeline::{Batch, Put, Store, StoreResult, SystemClock};
use mirror_testbed::MemoryStore;

/// Page sizes that end a short list on, before and after a page boundary.
const LIMITS: [usize; 4] = [1, 2, 3, 100];

/// Revisions to write to one item, in turn, and what must come of each.
const ATTEMPTS: [(u64, Put); 7] = [
    (2, Put::Conflict),
    (1, Put::Stored),
    (1, Put::Conflict),
    (3, Put::Conflict),
    (2, Put::Stored),
    (2, Put::Conflict),
    (1, Put::Conflict),
];

fn memory_store() -> MemoryStore {
    MemoryStore::new(Arc::new(SystemClock), Duration::ZERO)
}

fn text_of(kibibytes: usize) -> String {
    "x".repeat(kibibytes * 1024)
}

async fn try_write(store: &dyn Store, record: &Record, change: Option<Change>) -> StoreResult<Put> {
    let record = record.clone();
    store.write(&Write { record, change }).await
}

async fn write(store: &dyn Store, record: &Record, change: Option<Change>) {
    assert_eq!(try_write(store, record, change).await, Ok(Put::Stored));
}

/// Follows the cursors to the end.
async fn every_page<T>(
    limit: usize,
    page: impl AsyncFn(Option<&str>) -> StoreResult<Batch<T>>,
) -> Vec<T> {
    let (mut all, mut after) = (Vec::new(), None);
    for _ in 0..1000 {
        let batch = page(after.as_deref()).await.unwrap();
        assert!(batch.items.len() <= limit);
        all.extend(batch.items);
        after = batch.next;
        if after.is_none() {
            return all;
        }
    }
    panic!("the cursors never ended");
}
