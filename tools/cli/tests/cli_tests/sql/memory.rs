//! A mirror in memory, whose clock and records a test can set as it likes.

use std::sync::Arc;
use std::time::Duration;

use mirror_model::rules::Write;
use mirror_model::{Account, Families, Kind, MINUTE, Record, RecordKey, SECOND};
use mirror_pipeline::feed::{Feed, MirrorId};
use mirror_pipeline::{Clock, Mirror, Put, Settings, Store};
use mirror_relay::{Network, Relay};
use mirror_sql::{Export, SqlError, Step};
use mirror_testbed::{JumpingClock, MemoryStore, relay_over};
use serde_json::Value;

use super::database::Database;
use crate::support::{review, review_id};

pub(super) struct Memory {
    pub store: Arc<MemoryStore>,
    pub mirror: Mirror,
    pub feed: Feed,
    account: Account,
    clock: Arc<JumpingClock>,
    published: usize,
}

pub(super) fn review_key(number: u32) -> RecordKey {
    RecordKey::parse(Kind::Review, &review_id(number)).unwrap()
}

impl Memory {
    pub(super) async fn new(account: &str) -> Self {
        let account: Account = account.parse().unwrap();
        let start = "2026-03-02T09:00:00Z".parse().unwrap();
        let clock = Arc::new(JumpingClock::starting_at(start));
        let store = Arc::new(MemoryStore::new(clock.clone(), Duration::ZERO));
        let settings = Settings {
            account: account.clone(),
            ..Settings::default()
        };
        let feed = Feed::new(store.clone(), store.clone(), clock.clone());
        feed.begin().await.unwrap();
        Self {
            mirror: Mirror::new(store.clone(), clock.clone(), settings),
            store,
            feed,
            account,
            clock,
            published: 0,
        }
    }

    /// A mirror whose reviews came too long ago for a copy to meet them again in the feed.
    pub(super) async fn with_reviews(numbers: impl IntoIterator<Item = u32>) -> Self {
        let mut memory = Self::new("default").await;
        let reviews = numbers.into_iter().map(|number| review(number, 4, "Fine."));
        memory.receive(reviews).await;
        memory.wait(MINUTE * 2).await;
        memory
    }

    pub(super) async fn id(&self) -> MirrorId {
        self.feed.id(&self.account).await.unwrap().unwrap()
    }

    pub(super) async fn wait(&self, time: Duration) {
        self.clock.sleep_until(self.clock.now() + time).await;
    }

    pub(super) async fn receive(&mut self, webhooks: impl IntoIterator<Item = String>) {
        for body in webhooks {
            self.wait(SECOND / 100).await;
            let no_key = Families::default();
            let applied = self
                .mirror
                .apply(body.as_bytes(), self.clock.now(), &no_key);
            applied.await.unwrap();
        }
        self.publish().await;
    }

    pub(super) async fn publish(&mut self) {
        let entries = self.store.stream(self.published, usize::MAX);
        self.published += entries.len();
        self.feed.append(&entries).await.unwrap();
    }

    /// Stores a new record as it is, with no change.
    pub(super) async fn plant(&self, record: Record) {
        let record = Record {
            revision: 1,
            ..record
        };
        let change = None;
        let write = Write { record, change };
        assert_eq!(self.store.write(&write).await, Ok(Put::Stored));
    }

    pub(super) fn records(&self) -> Vec<Value> {
        let mut records = self.store.all_records();
        records.retain(|record| !record.is_purged());
        records.iter().map(Record::to_json).collect()
    }

    pub(super) fn relay(&self) -> Relay {
        let (account, store) = (self.account.clone(), self.store.clone());
        let network = Arc::new(Network::new(None));
        relay_over(account, store.clone(), store, self.clock.clone(), network)
    }

    pub(super) async fn open(&self, database: &Database) -> Result<Export<'_>, SqlError> {
        let address = database.address();
        Export::open(&address, &self.account, &self.mirror, &self.feed).await
    }

    /// Takes steps until the tables are up to date, and returns their sum.
    pub(super) async fn export(&self, database: &Database) -> Step {
        let (mut export, mut sum) = (self.open(database).await.unwrap(), Step::default());
        loop {
            let step = export.step().await.unwrap();
            sum.written += step.written;
            sum.removed += step.removed;
            sum.misfits.extend(step.misfits);
            sum.began_copy = sum.began_copy.or(step.began_copy);
            if !step.more {
                return sum;
            }
        }
    }
}
