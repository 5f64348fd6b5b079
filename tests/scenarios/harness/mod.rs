//! The demo's world, with faults that a test can order and short ways to ask what happened.

pub(crate) mod actions;
pub(crate) mod behind;
mod mishaps;
mod queries;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use mirror_model::{Change, Delivery, Kind, MINUTE, Pace, Record, RecordKey, SECOND, Time};
use mirror_pipeline::{
    Clock, LogEntry, RunReport, Settings, Status, SweepStatus, SyncProgress, SyncScope, Vendor,
};
use mirror_testbed::{FaultyStore, MemoryStore, VirtualClock, World};
use vendor_simulator::{Action, Call, Config};

use self::mishaps::Ordered;
use self::wire::Wire;

/// Two locations, 7001 and 7002, at which nothing happens unless a test says so.
pub(crate) fn account() -> Config {
    Config {
        locations: 2,
        reviews_per_location: 4,
        sites_per_location: 3,
        quiet: true,
        keep_history: true,
        ..Config::default()
    }
}

pub(crate) fn only(families: &str) -> Settings {
    Settings {
        families: families.parse().unwrap(),
        ..Settings::default()
    }
}

pub(crate) fn key(kind: Kind, id: &str) -> RecordKey {
    RecordKey::parse(kind, id).unwrap()
}

pub(crate) struct Scenario {
    world: World,
    pub(crate) store: Arc<FaultyStore<Ordered>>,
    pub(crate) wire: Wire,
    pub(crate) has_key: bool,
}

impl std::ops::Deref for Scenario {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Scenario {
    /// At the thrifty pace, whose intervals do not depend on the budget.
    pub(crate) fn new(account: Config, settings: Settings) -> Self {
        Self::lagging(account, settings, Duration::ZERO)
    }

    /// The store's indexes trail its records by `lag`.
    pub(crate) fn lagging(account: Config, settings: Settings, lag: Duration) -> Self {
        let clock = Arc::new(VirtualClock::starting_at(Time::from_millis(account.start)));
        let store = Arc::new(FaultyStore {
            inner: Arc::new(MemoryStore::new(clock.clone(), lag)),
            mishaps: Ordered::default(),
        });
        let world = World::new(account, settings, clock, store.clone()).at_pace(Pace::Thrifty);
        Self {
            wire: Wire::new(world.vendor.clone()),
            world,
            store,
            has_key: true,
        }
    }

    pub(crate) fn fast(self) -> Self {
        let world = self.world.at_pace(Pace::Fast);
        Self { world, ..self }
    }

    pub(crate) fn without_key() -> Self {
        Self {
            has_key: false,
            ..Self::new(account(), Settings::default())
        }
    }

    pub(crate) async fn backfilled(account: Config, settings: Settings) -> Self {
        let world = Self::new(account, settings);
        world.backfill().await;
        world
    }

    pub(crate) async fn backfilled_fast(account: Config, settings: Settings) -> Self {
        let world = Self::new(account, settings).fast();
        world.backfill().await;
        world
    }

    /// Runs until every family has had a complete sweep, and a minute more, which outlasts the lag.
    pub(crate) async fn backfill(&self) {
        for _ in 0..24 * 60 {
            let is_imported = self.is_imported().await.unwrap();
            self.run_for(MINUTE).await;
            if is_imported {
                return;
            }
        }
        panic!("the backfill did not end: {:#?}", self.status().await);
    }

    /// Goes on to the half of the first minute in which sweeps have their whole share.
    pub(crate) async fn at_half_minute(self) -> Self {
        tokio::time::sleep(MINUTE / 2).await;
        self
    }

    pub(crate) async fn reconcile(&self) -> RunReport {
        let vendor = self.has_key.then_some(&self.wire as &dyn Vendor);
        self.mirror.reconcile(vendor).await.unwrap()
    }

    /// Delivers webhooks as they arrive, and reconciles whenever there is work.
    pub(crate) async fn run_for(&self, duration: Duration) -> RunReport {
        let (end, mut report) = (self.now() + duration, RunReport::default());
        while self.now() < end {
            for webhook in self.arrived() {
                self.apply(&webhook.body).await;
            }
            report = report.followed_by(self.reconcile().await);
            let next_event = Time::from_millis(self.simulator().next_event_at());
            let next = report.next_due.unwrap_or(end).min(next_event).min(end);
            let clock: &dyn Clock = self.mirror.clock();
            clock.sleep_until(next.max(self.now() + SECOND)).await;
        }
        report
    }

    /// Asks for a sync, and runs until it has ended.
    pub(crate) async fn sync(&self, scope: SyncScope) -> SyncProgress {
        self.sync_with(scope, false).await
    }

    pub(crate) async fn sync_with(&self, scope: SyncScope, accept_deletions: bool) -> SyncProgress {
        let ticket = self.mirror.request_sync(scope, accept_deletions).await;
        let (ticket, deadline) = (ticket.unwrap(), self.now() + MINUTE * 120);
        loop {
            self.run_for(SECOND * 5).await;
            let progress = self.mirror.sync_progress(&ticket).await.unwrap();
            if progress.finished {
                return progress;
            }
            assert!(self.now() < deadline, "the sync did not end: {progress:?}");
        }
    }

    pub(crate) fn perform(&self, action: Action) -> String {
        let now = self.now().millis();
        self.simulator().perform(now, action).unwrap()
    }

    pub(crate) fn perform_unannounced(&self, action: Action) -> String {
        let (now, mut simulator) = (self.now().millis(), self.simulator());
        simulator.perform_unannounced(now, action).unwrap()
    }

    /// Performs an action, and hands its first webhook to the test instead of the mirror.
    pub(crate) fn intercept(&self, action: Action) -> (String, Vec<u8>) {
        (self.perform(action), self.arrived().remove(0).body)
    }

    pub(crate) async fn apply(&self, body: &[u8]) -> Delivery {
        self.apply_as_of(body, self.now()).await
    }

    pub(crate) async fn apply_as_of(&self, body: &[u8], received_at: Time) -> Delivery {
        let readable = self.mirror.readable().await.unwrap();
        let delivery = self.mirror.apply(body, received_at, &readable).await;
        delivery.unwrap()
    }

    pub(crate) fn records(&self) -> Vec<Record> {
        self.store.inner.all_records()
    }

    pub(crate) fn ids(&self, kind: Kind) -> Vec<String> {
        let of_kind = self.records().into_iter().filter(|r| r.key.kind == kind);
        of_kind.map(|record| record.key.id).collect()
    }

    #[track_caller]
    pub(crate) fn record(&self, kind: Kind, id: &str) -> Record {
        let wanted = key(kind, id);
        let found = self.records().into_iter().find(|r| r.key == wanted);
        found.expect("the record is in the mirror")
    }

    pub(crate) fn log(&self) -> Vec<LogEntry> {
        self.store.inner.stream(0, usize::MAX)
    }

    pub(crate) fn changes(&self) -> Vec<Change> {
        let change = |entry| match entry {
            LogEntry::Change(change) => Some(change),
            LogEntry::Delivery(_) => None,
        };
        self.log().into_iter().filter_map(change).collect()
    }

    pub(crate) fn changes_of(&self, kind: Kind, id: &str) -> Vec<Change> {
        let mut changes = self.changes();
        changes.retain(|change| change.key == key(kind, id));
        changes
    }

    pub(crate) async fn status(&self) -> Status {
        self.mirror.status().await.unwrap()
    }

    pub(crate) async fn sweep(&self, name: &str) -> SweepStatus {
        let families = self.status().await.families.into_iter();
        let mut sweeps = families.flat_map(|family| family.sweeps);
        sweeps.find(|sweep| sweep.name == name).unwrap()
    }

    /// The calls from `since` on whose path or query has the given text.
    pub(crate) fn calls(&self, containing: &str, since: Time) -> Vec<Call> {
        let mut calls = self.simulator().call_log().to_vec();
        calls.retain(|call| call.at >= since.millis() && call.path_and_query.contains(containing));
        calls
    }

    /// How the families that are switched on differ from the vendor's truth.
    pub(crate) async fn differences(&self) -> Vec<String> {
        let (readable, records) = (self.mirror.readable().await.unwrap(), self.records());
        assert!(!readable.is_empty(), "there is nothing to compare");
        let records = records.iter().map(Record::to_json);
        (self.simulator())
            .differences(self.now().millis(), records)
            .iter()
            .filter(|difference| readable.reads(difference.kind.parse().unwrap()))
            .map(ToString::to_string)
            .collect()
    }

    pub(crate) async fn assert_equals_the_vendor(&self) {
        let differences = self.differences().await;
        assert!(differences.is_empty(), "{differences:#?}");
    }

    #[track_caller]
    pub(crate) fn assert_nothing_was_deleted(&self) {
        let mut changes = self.changes();
        changes.retain(|change| change.deleted);
        assert_eq!(changes, []);
    }
}
