//! A scenario's mirror, opened for reports and pages.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use mirror_model::{Account, LocationId, Time};
use mirror_pipeline::{Put, StoreError, StoreResult};
use mirror_query::{Queries, Scope, SummarySettings, Viewer};
use mirror_testbed::{Call, FaultyStore, Mishaps, VirtualClock};

use super::Scenario;

/// Counts what is read, lets other tasks run between calls, and can fail writes.
#[derive(Default)]
pub(crate) struct Meter {
    calls: AtomicUsize,
    listed: AtomicUsize,
    writes: AtomicUsize,
    /// Every so many writes fail: in turn before reaching the store, and after.
    pub(crate) failing_every: AtomicUsize,
}

impl Meter {
    /// The calls and the items listed since this was last asked.
    pub(crate) fn take_reads(&self) -> [usize; 2] {
        [&self.calls, &self.listed].map(|count| count.swap(0, Ordering::Relaxed))
    }

    pub(crate) fn writes(&self) -> usize {
        self.writes.load(Ordering::Relaxed)
    }

    fn fail_on_turn(&self, turn: usize) -> StoreResult<()> {
        let every = self.failing_every.load(Ordering::Relaxed);
        if every > 0 && self.writes() % (2 * every) == turn * every {
            return Err(StoreError::Unavailable("the test says so".into()));
        }
        Ok(())
    }
}

#[async_trait]
impl Mishaps for Meter {
    async fn before(&self, call: Call<'_>) -> StoreResult<()> {
        tokio::task::yield_now().await;
        if matches!(call, Call::Read) {
            self.calls.fetch_add(1, Ordering::Relaxed);
            return Ok(());
        }
        self.writes.fetch_add(1, Ordering::Relaxed);
        self.fail_on_turn(0)
    }

    async fn after_write(&self, _: Call<'_>, result: StoreResult<Put>) -> StoreResult<Put> {
        self.fail_on_turn(1).and(result)
    }

    fn count_listed(&self, items: usize) {
        self.listed.fetch_add(items, Ordering::Relaxed);
    }
}

impl Scenario {
    pub(crate) async fn metered(&self) -> (Queries, Arc<FaultyStore<Meter>>) {
        let store = Arc::new(FaultyStore {
            inner: self.store.inner.clone(),
            mishaps: Meter::default(),
        });
        let clock = Arc::new(VirtualClock::starting_at(self.now()));
        let queries = Queries::attach(Account::default(), store.clone(), clock);
        (queries.await.unwrap(), store)
    }

    /// Numbers the log, as a publisher would have, and leaves the summaries as they are.
    pub(crate) async fn numbered(&self) -> Queries {
        let (queries, _) = self.metered().await;
        queries.feed().repair(Time::MAX).await.unwrap();
        queries
    }

    pub(crate) async fn summarized(&self) -> Queries {
        let (queries, settings) = (self.numbered().await, SummarySettings::default());
        assert_eq!(queries.keep_summaries(&settings, Time::MAX).await, Ok(true));
        queries
    }

    /// With no location, it sees the whole account.
    pub(crate) async fn viewer(&self, locations: &[&str]) -> Viewer {
        let ids = locations.iter().map(|id| id.parse::<LocationId>().unwrap());
        self.summarized().await.seen_by(match locations {
            [] => Scope::Account,
            _ => Scope::Locations(ids.collect()),
        })
    }
}
