//! The front of the pipeline: all that can be done with one account's mirror. Each method hands
//! its work to the module of that name.

use std::sync::Arc;
use std::time::Duration;

use mirror_model::{
    Account, ApiError, Delivery, Families, Form, LocationId, Record, RecordKey, Time,
};

use crate::feed::Feed;
use crate::identity::{self, Finding, Identity};
use crate::ledger::Ledger;
use crate::reconcile::sync;
use crate::removals::restore;
use crate::removals::{self, Cleared, Lineage, Removals, Removed, SpareCopy, TextHolder};
use crate::state::health::{self, Health};
use crate::state::requests;
use crate::{
    Clock, DeliveryCounts, IntakeReport, Problem, RunReport, Seats, Settings, Status, Store,
    StoreError, StoreResult, SyncProgress, SyncScope, SyncTicket, Vendor, apply, reconcile, status,
};

pub struct Mirror(pub(crate) Ledger);

/// Why an API key should not be stored.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum KeyRefusal {
    /// It is another account's, or that cannot be told.
    #[error("{0}")]
    NotThisAccount(Problem),
    #[error(transparent)]
    Vendor(#[from] ApiError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Mirror {
    pub fn new(store: Arc<dyn Store>, clock: Arc<dyn Clock>, settings: Settings) -> Self {
        Self(Ledger::new(store, clock, settings))
    }

    /// Has its reconciler take turns with those of the other mirrors that share these seats.
    pub fn sharing(mut self, seats: &Seats) -> Self {
        self.0.seats = Some(seats.clone());
        self
    }

    /// Gives it the second place for its list of removals, and the other places that hold text.
    pub fn reaching(
        mut self,
        spare: Arc<dyn SpareCopy>,
        holders: Vec<Arc<dyn TextHolder>>,
    ) -> Self {
        (self.0.spare_removals, self.0.text_holders) = (Some(spare), holders);
        self
    }

    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    pub fn account(&self) -> &Account {
        &self.0.settings.account
    }

    /// Opens a mirror with the settings that its reconciler last ran with.
    pub async fn attach(
        store: Arc<dyn Store>,
        clock: Arc<dyn Clock>,
        account: Account,
    ) -> StoreResult<Self> {
        let health = Health::load(&*store).await?.value;
        let settings = Settings {
            account,
            pace: health.pace,
            ..health.settings
        };
        let mirror = Self::new(store, clock, settings);
        mirror.0.raise_versions_above(health.version_floor);
        Ok(mirror)
    }

    pub fn store(&self) -> &dyn Store {
        self.0.store()
    }

    pub fn clock(&self) -> &dyn Clock {
        &*self.0.clock
    }

    pub fn now(&self) -> Time {
        self.0.now()
    }

    pub async fn record(&self, key: &RecordKey) -> StoreResult<Option<Record>> {
        self.0.record(key).await
    }

    /// The families for which REST can be read: none, without an API key.
    pub async fn readable(&self) -> StoreResult<Families> {
        health::readable(&self.0).await
    }

    /// Records whether there is an API key. Each reconciler run does this too.
    pub async fn note_key(&self, vendor: Option<&dyn Vendor>) -> StoreResult<()> {
        health::note_key(&self.0, vendor).await
    }

    /// Handles one webhook, which may have been handled before in whole or in part. An error
    /// means that it should be tried again. If the body is at fault, the delivery says so instead.
    pub async fn apply(
        &self,
        bytes: &[u8],
        received_at: Time,
        readable: &Families,
    ) -> StoreResult<Delivery> {
        apply::process(
            &self.0,
            apply::received(&self.0, bytes, received_at),
            readable,
        )
        .await
    }

    /// Whether the webhooks applied since the last call want the reconciler to be started now.
    pub async fn awaits_run(&self) -> StoreResult<bool> {
        health::awaits_run(&self.0).await
    }

    /// Applies a logged delivery again as of its first receipt, so that it undoes nothing newer.
    pub async fn replay(&self, delivery: &Delivery) -> StoreResult<Delivery> {
        apply::process(&self.0, delivery.clone(), &self.readable().await?).await
    }

    /// Logs a queue message that holds no webhook.
    pub async fn quarantine(
        &self,
        bytes: &[u8],
        received_at: Time,
        cause: String,
    ) -> StoreResult<Delivery> {
        let mut delivery = apply::received(&self.0, bytes, received_at);
        delivery.cause = Some(cause);
        apply::log(&self.0, delivery).await
    }

    /// It reads a week of the log. [`Self::examine`] need not.
    pub async fn status(&self) -> StoreResult<Status> {
        Ok(self.examine(None, &IntakeReport::default()).await?.0)
    }

    /// The status and its problems, those of the intake included. `deliveries` are the counts since
    /// [`Status::counts_from`], if they are known.
    pub async fn examine(
        &self,
        deliveries: Option<DeliveryCounts>,
        intake: &IntakeReport,
    ) -> StoreResult<(Status, Vec<Problem>)> {
        status::gather(&self.0, deliveries, intake).await
    }

    /// The problems of [`Self::examine`], but for a quarantined delivery. It reads no record and
    /// little of the log, and so is cheap enough to call every few seconds.
    pub async fn problems(&self, intake: &IntakeReport) -> StoreResult<Vec<Problem>> {
        Ok(status::assess(&self.0, intake).await?.1)
    }

    /// Asks the reconciler to read now. With `accept_deletions`, records that have vanished all at
    /// once are checked by id and flagged like any other.
    pub async fn request_sync(
        &self,
        scope: SyncScope,
        accept_deletions: bool,
    ) -> StoreResult<SyncTicket> {
        sync::request(&self.0, scope, accept_deletions).await
    }

    /// Makes every sweep due, because webhooks may have been missed until now.
    pub async fn catch_up(&self) -> StoreResult<()> {
        requests::catch_up(&self.0).await
    }

    /// Raises versions above any that was issued before a restore, publishes every record again,
    /// and makes every sweep due. Returns how many records it published. `source` names what the
    /// records were restored from.
    pub async fn republish_restored(&self, source: &str) -> StoreResult<u64> {
        restore::republish(&self.0, source).await
    }

    pub async fn sync_progress(&self, ticket: &SyncTicket) -> StoreResult<SyncProgress> {
        sync::progress(&self.0, ticket).await
    }

    pub fn removals(&self) -> Removals {
        self.0.removals()
    }

    /// Begins the list of removals, unless that has been done. It then reads every record.
    pub async fn begin_removals(&self, feed: &Feed) -> StoreResult<()> {
        removals::begin(&self.0, feed).await
    }

    pub async fn lineage(&self, feed: &Feed) -> StoreResult<Lineage> {
        removals::lineage_of(&self.0, feed).await
    }

    /// Stores the request to remove these reviews' personal data, and clears their own records.
    pub async fn request_erasure(&self, reviews: &[RecordKey]) -> StoreResult<()> {
        removals::request_erasure(&self.0, reviews).await
    }

    /// The same, and then clears every other place.
    pub async fn erase_reviews(&self, reviews: Vec<RecordKey>) -> StoreResult<Cleared> {
        self.request_erasure(&reviews).await?;
        let counted = reviews.into_iter().map(|record| Removed::Text { record });
        removals::clear_now(&self.0, counted.collect()).await
    }

    /// Removes locations with everything under them, and publishes each record's deletion.
    pub async fn purge_locations(&self, locations: &[LocationId]) -> StoreResult<Cleared> {
        let emptied = removals::request_purge(&self.0, locations).await?;
        let counted = locations.iter().map(|&id| Removed::Location { id });
        let mut cleared = removals::clear_now(&self.0, counted.collect()).await?;
        cleared.records += emptied;
        Ok(cleared)
    }

    /// Clears the text of all that has been asked for, without waiting for the worker.
    pub async fn clear_now(&self) -> StoreResult<Cleared> {
        removals::clear_now(&self.0, Vec::new()).await
    }

    /// The worker's part in an erasure or a purge. What it has not done by `deadline`, the next
    /// call goes on with.
    pub async fn clear_when_due(&self, deadline: Time) -> StoreResult<()> {
        removals::clear_when_due(&self.0, deadline).await
    }

    /// Does the work that is due and returns. It waits only for an early read that is seconds away.
    /// With no vendor, because there is no API key, it only publishes records that were waiting.
    pub async fn reconcile(&self, vendor: Option<&dyn Vendor>) -> StoreResult<RunReport> {
        reconcile::run(&self.0, vendor).await
    }

    /// Follows a run with the reads that have fallen due since. That is too brief to be worth the
    /// lease's two writes. If a sweep is due as well, this is a whole run, so that it gets its turn.
    pub async fn follow_up(&self, vendor: Option<&dyn Vendor>) -> StoreResult<RunReport> {
        reconcile::follow_up(&self.0, vendor).await
    }

    /// Tries each route with at most 60 calls, within the budget. It stores no record.
    pub async fn survey(&self, vendor: &dyn Vendor) -> StoreResult<crate::Survey> {
        reconcile::survey::take(&self.0, vendor).await
    }

    /// Asks the vendor whether a key is that of the mirror's account. It stores nothing.
    pub async fn check_key(&self, vendor: &dyn Vendor) -> Result<(), KeyRefusal> {
        self.identify_key(vendor).await.map(drop)
    }

    /// The same, and returns the vendor's id for the account, unless it has no location to show that.
    pub async fn identify_key(&self, vendor: &dyn Vendor) -> Result<Option<String>, KeyRefusal> {
        let finding = identity::examine_unmetered(&self.0, vendor).await??;
        finding.into_account().map_err(KeyRefusal::NotThisAccount)
    }

    /// Stores what [`Self::identify_key`] has found, as the reconciler's first run would.
    pub async fn pin(&self, vendor: &dyn Vendor, account: Option<String>) -> StoreResult<()> {
        let (key, finding) = (vendor.key_fingerprint(), Finding::Own { account });
        let note = |identity: &mut Identity| identity.note(&key, finding.clone(), self.now());
        let mut identity = Identity::load(self.store()).await?;
        identity.update(self.store(), note).await
    }

    /// The vendor's id for the account, as REST gives it, once a key has shown it.
    pub async fn pinned_account(&self) -> StoreResult<Option<String>> {
        Ok(Identity::load(self.store()).await?.value.account)
    }

    /// Waits for a run of the reconciler to end, forgets the key and the settings, and keeps other
    /// runs away for `term`. It comes before the account's data is deleted.
    pub async fn retire(&self, term: Duration) -> StoreResult<()> {
        health::retire(&self.0, term).await
    }

    /// The same for tables that no process runs on.
    pub async fn forget_settings(&self) -> StoreResult<()> {
        let forget = |health: &mut Health| *health = Health::default();
        Health::load(self.store())
            .await?
            .update(self.store(), forget)
            .await
    }

    /// Whether webhooks are coming from another account than the key's.
    pub async fn webhook_problem(&self) -> StoreResult<Option<Problem>> {
        Ok(Identity::load(self.store()).await?.value.webhook_problem())
    }

    /// How the account's webhooks are written. Its id is known once a key has shown whose it is.
    pub async fn webhook_form(&self) -> StoreResult<Form> {
        let identity = Identity::load(self.store()).await?.value;
        Ok(Form {
            account_id: identity.webhook_account().and_then(|id| id.parse().ok()),
            dialect: identity.dialect,
            omit_unknown: false,
        })
    }

    /// Stores its settings, so that health is judged by them before the reconciler next runs.
    pub async fn note_settings(&self) -> StoreResult<()> {
        let note = |health: &mut Health| health.note_settings(self.settings());
        Health::load(self.store())
            .await?
            .update(self.store(), note)
            .await
    }
}
