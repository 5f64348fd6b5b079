//! What a scenario can order to go wrong with the store.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use mirror_model::{RecordKey, Time};
use mirror_pipeline::{Document, Put, StoreError, StoreResult};
use mirror_testbed::{Call, Mishaps};

#[derive(Default)]
pub(crate) struct Ordered(Mutex<Orders>);

#[derive(Default)]
pub(crate) struct Orders {
    /// This many writes succeed. The next is stored, but its caller is told that it failed.
    pub(crate) die_after: Option<usize>,
    /// How long the next write of a record takes to commit.
    pub(crate) stall: Option<Duration>,
    /// Every run finds the lease free.
    pub(crate) lose_leases: bool,
    /// Every write of this record fails.
    pub(crate) unwritable: Option<RecordKey>,
    /// Not orders, but counts of what has been done.
    pub(crate) records_listed: usize,
    pub(crate) sweeps_saved: usize,
}

impl Ordered {
    pub(crate) fn orders(&self) -> MutexGuard<'_, Orders> {
        self.0.lock().unwrap()
    }
}

#[async_trait]
impl Mishaps for Ordered {
    async fn before(&self, call: Call<'_>) -> StoreResult<()> {
        let stall = (self.orders().stall).take_if(|_| matches!(call, Call::WriteRecord(_)));
        if let Some(stall) = stall {
            tokio::time::sleep(stall).await;
        }
        match call {
            Call::WriteRecord(write)
                if self.orders().unwritable.as_ref() == Some(&write.record.key) =>
            {
                Err(StoreError::Unavailable("the test says so".into()))
            }
            _ => Ok(()),
        }
    }

    async fn after_write(&self, _: Call<'_>, result: StoreResult<Put>) -> StoreResult<Put> {
        let mut orders = self.orders();
        let left = orders.die_after.take();
        orders.die_after = left.and_then(|left| left.checked_sub(1));
        match left {
            Some(0) => Err(StoreError::Unavailable("the process died".into())),
            _ => result,
        }
    }

    fn alter(&self, document: &mut Document) {
        self.orders().sweeps_saved += usize::from(document.name.starts_with("sweep#"));
        if self.orders().lose_leases && document.name == "health" {
            document.body["lease"]["until"] = Time::MIN.to_string().into();
        }
    }

    fn count_listed(&self, records: usize) {
        self.orders().records_listed += records;
    }
}
