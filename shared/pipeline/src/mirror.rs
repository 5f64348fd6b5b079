//! One account's mirror, and the one way in which its records are written.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mirror_model::rules::{Context, Write};
use mirror_model::{Account, ApiError, Families, Kind, LocationId, Record, RecordKey, Time, json};

use crate::documents::{MAX_CONFLICTS, contended};
use crate::health::Health;
use crate::identity::{self, Identity};
use crate::recent::Recent;
use crate::{Clock, Purge, Put, RunReport, Settings, Store, StoreError, StoreResult, Vendor};

pub(crate) type Records = BTreeMap<RecordKey, Record>;

pub struct Mirror {
    store: Arc<dyn Store>,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) settings: Settings,
    location_names: Recent<LocationId, String>,
    /// The account ids in webhooks that were found to be the mirror's own.
    pub(crate) trusted_senders: Recent<Option<String>, ()>,
}

/// Why an API key should not be stored.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KeyRefusal {
    /// It is another account's, or that cannot be told. The text names the fix.
    #[error("{0}")]
    NotThisAccount(String),
    #[error(transparent)]
    Vendor(#[from] ApiError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Mirror {
    pub fn new(store: Arc<dyn Store>, clock: Arc<dyn Clock>, settings: Settings) -> Self {
        Self {
            store,
            clock,
            settings,
            location_names: Recent::new(),
            trusted_senders: Recent::new(),
        }
    }

    /// Opens a mirror with the settings that its reconciler last ran with.
    pub async fn attach(
        store: Arc<dyn Store>,
        clock: Arc<dyn Clock>,
        account: Account,
    ) -> StoreResult<Self> {
        let settings = Health::load(&*store).await?.value.settings;
        Ok(Self::new(
            store,
            clock,
            Settings {
                account,
                ..settings
            },
        ))
    }

    pub fn store(&self) -> &dyn Store {
        &*self.store
    }

    pub fn clock(&self) -> &dyn Clock {
        &*self.clock
    }

    pub fn now(&self) -> Time {
        self.clock.now()
    }

    pub async fn record(&self, key: &RecordKey) -> StoreResult<Option<Record>> {
        Ok(self.store.records(std::slice::from_ref(key)).await?.pop())
    }

    /// Does the work that is due and returns, without waiting for more. With no vendor, because
    /// there is no API key, it only publishes records that were waiting for a read.
    pub async fn reconcile(&self, vendor: Option<&dyn Vendor>) -> StoreResult<RunReport> {
        crate::reconcile::run(self, vendor).await
    }

    /// Follows a run with the reads that have fallen due since. That is too brief to be worth the
    /// lease's two writes. If a sweep is due as well, this is a whole run, so that it gets its turn.
    pub async fn follow_up(&self, vendor: Option<&dyn Vendor>) -> StoreResult<RunReport> {
        crate::reconcile::follow_up(self, vendor).await
    }

    /// Asks the vendor whether a key is that of the mirror's account. It stores nothing.
    pub async fn check_key(&self, vendor: &dyn Vendor) -> Result<(), KeyRefusal> {
        match identity::examine_unmetered(self, vendor).await??.problem() {
            Some(problem) => Err(KeyRefusal::NotThisAccount(problem)),
            None => Ok(()),
        }
    }

    /// If webhooks are coming from another account than the key's, says so and names the fix.
    pub async fn webhook_problem(&self) -> StoreResult<Option<String>> {
        Ok(Identity::load(self.store()).await?.value.webhook_problem())
    }

    /// The `account_id` that the account's webhooks carry, once a key has shown whose it is.
    pub async fn vendor_account(&self) -> StoreResult<Option<String>> {
        let identity = Identity::load(self.store()).await?.value;
        Ok(identity.webhook_account().cloned())
    }

    /// Removes locations with everything under them, and publishes each record's deletion.
    pub async fn purge_locations(&self, locations: &[LocationId]) -> StoreResult<Purge> {
        crate::purge::purge(self, locations).await
    }

    pub(crate) async fn load(&self, keys: BTreeSet<RecordKey>) -> StoreResult<Records> {
        if keys.is_empty() {
            return Ok(Records::new());
        }
        let records = self.store.records(&Vec::from_iter(keys)).await?;
        Ok(records
            .into_iter()
            .map(|record| (record.key.clone(), record))
            .collect())
    }

    /// Applies a rule to a record, starting from the copy in hand and again whenever another
    /// writer gets there first. Returns what was written.
    pub(crate) async fn revise(
        &self,
        key: &RecordKey,
        stored: Option<&Record>,
        readable: &Families,
        rule: impl Fn(Option<&Record>, &Context) -> Option<Write>,
    ) -> StoreResult<Option<Write>> {
        let mut reloaded = None;
        for _ in 0..MAX_CONFLICTS {
            let context = Context {
                account: self.settings.account.clone(),
                lag: self.settings.lag(),
                readable: readable.clone(),
                now: self.now(),
            };
            let Some(mut write) = rule(reloaded.as_ref().map_or(stored, Option::as_ref), &context)
            else {
                return Ok(None);
            };
            if let Some(change) = write.change.as_mut().filter(|_| !write.record.is_purged()) {
                change.location_name = self.location_name(&write.record).await?;
            }
            if self.store.write(&write).await? == Put::Stored {
                return Ok(Some(write));
            }
            reloaded = Some(self.record(key).await?);
        }
        Err(contended(key))
    }

    async fn location_name(&self, record: &Record) -> StoreResult<Option<String>> {
        let Some(id) = record.location_id else {
            return Ok(None);
        };
        let name_in = |location: &Record| Some(json::cut(location.text("name")?, 256));
        let name = match self.location_names.get(&id, self.now()) {
            _ if record.key.kind == Kind::Location => name_in(record),
            Some(name) => return Ok(Some(name)),
            None => self.record(&id.key()).await?.as_ref().and_then(name_in),
        };
        if let Some(name) = &name {
            self.location_names.insert(id, name.clone(), self.now());
        }
        Ok(name)
    }
}
