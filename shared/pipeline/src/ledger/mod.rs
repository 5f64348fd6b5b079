//! One account's records, and the one way in which they are written.
//!
//! Every part of the pipeline is handed a [`Ledger`]. It writes a record by applying a rule to the
//! stored copy, on condition that nobody has written it since. If someone has, the rule is applied
//! again. That is why any step may run twice, or beside another.

mod recent;
pub(crate) mod related;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use mirror_model::rules::{self, Context, Haste, Write};
use mirror_model::{Dialect, Families, Kind, LocationId, Record, RecordKey, Time, json};

use crate::ledger::recent::Recent;
use crate::removals::{Redactor, Removals, SpareCopy, TextHolder};
use crate::store::doc::{MAX_CONFLICTS, contended};
use crate::{Clock, Put, Seats, Settings, Store, StoreResult};

pub(crate) type Records = BTreeMap<RecordKey, Record>;

pub(crate) fn by_key(records: Vec<Record>) -> Records {
    Records::from_iter(records.into_iter().map(|it| (it.key.clone(), it)))
}

pub(crate) struct Ledger {
    store: Arc<dyn Store>,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) settings: Settings,
    /// Set if this process reconciles other accounts too.
    pub(crate) seats: Option<Seats>,
    /// As the reconciler, which may be another process, last stored it.
    haste: Mutex<Haste>,
    early_read_asked: AtomicBool,
    location_names: Recent<LocationId, Option<String>>,
    version_floor: AtomicU64,
    /// As the `identity` document last had it.
    dialect: Mutex<Option<Dialect>>,
    /// The account ids in webhooks that were found to be the mirror's own, each with the time at
    /// which another account's webhooks last stopped.
    pub(crate) trusted_senders: Recent<Option<String>, Time>,
    pub(crate) spare_removals: Option<Arc<dyn SpareCopy>>,
    pub(crate) text_holders: Vec<Arc<dyn TextHolder>>,
    redactor: Recent<(), Arc<Redactor>>,
}

impl Ledger {
    pub(crate) fn new(store: Arc<dyn Store>, clock: Arc<dyn Clock>, settings: Settings) -> Self {
        Self {
            store,
            clock,
            settings,
            seats: None,
            haste: Mutex::default(),
            early_read_asked: AtomicBool::new(false),
            location_names: Recent::new(),
            version_floor: AtomicU64::new(0),
            dialect: Mutex::new(None),
            trusted_senders: Recent::new(),
            spare_removals: None,
            text_holders: Vec::new(),
            redactor: Recent::new(),
        }
    }

    pub(crate) fn store(&self) -> &dyn Store {
        &*self.store
    }

    pub(crate) fn now(&self) -> Time {
        self.clock.now()
    }

    pub(crate) fn removals(&self) -> Removals {
        let spare = self.spare_removals.clone();
        Removals::new(self.store.clone(), spare, self.clock.clone())
    }

    /// Whether one of these was erased, and then lost in a restore with the record that said so.
    pub(crate) async fn was_erased_before_restore(&self, keys: &[RecordKey]) -> StoreResult<bool> {
        let was_restored = self.version_floor.load(Ordering::Relaxed) > 0;
        if !was_restored
            || !keys
                .iter()
                .any(|key| key.kind.family() == Kind::Review.family())
        {
            return Ok(false);
        }
        let redactor = match self.redactor.get(&(), self.now()) {
            Some(recent) => recent,
            None => {
                let loaded = Arc::new(Redactor::load(self.store()).await?);
                self.redactor.insert((), loaded.clone(), self.now());
                loaded
            }
        };
        Ok(keys.iter().any(|key| redactor.has_erased(key)))
    }

    /// Each piece of work reads the floor from `health` before it writes: see `restore`.
    pub(crate) fn raise_versions_above(&self, floor: u64) {
        self.version_floor.fetch_max(floor, Ordering::Relaxed);
    }

    pub(crate) fn dialect(&self) -> Option<Dialect> {
        *self.dialect.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn follow_dialect(&self, dialect: Dialect) {
        *self.dialect.lock().unwrap_or_else(PoisonError::into_inner) = Some(dialect);
    }

    pub(crate) fn follow_haste(&self, haste: Haste) {
        *self.haste.lock().unwrap_or_else(PoisonError::into_inner) = haste;
    }

    pub(crate) fn note_early_read_asked(&self) {
        self.early_read_asked.store(true, Ordering::Relaxed);
    }

    pub(crate) fn take_early_read_asked(&self) -> bool {
        self.early_read_asked.swap(false, Ordering::Relaxed)
    }

    pub(crate) async fn record(&self, key: &RecordKey) -> StoreResult<Option<Record>> {
        Ok(self.store.records(std::slice::from_ref(key)).await?.pop())
    }

    pub(crate) async fn load(&self, keys: BTreeSet<RecordKey>) -> StoreResult<Records> {
        if keys.is_empty() {
            return Ok(Records::new());
        }
        Ok(by_key(self.store.records(&Vec::from_iter(keys)).await?))
    }

    pub(crate) fn context(&self, readable: &Families) -> Context {
        Context {
            account: self.settings.account.clone(),
            lag: self.settings.lag(),
            readable: readable.clone(),
            dialect: self.dialect().unwrap_or_default(),
            haste: *self.haste.lock().unwrap_or_else(PoisonError::into_inner),
            now: self.now(),
        }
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
            let context = self.context(readable);
            let latest = reloaded.as_ref().map_or(stored, Option::as_ref);
            let redated = latest.and_then(|record| rules::redated(record, &context));
            let Some(mut write) = rule(redated.as_ref().or(latest), &context) else {
                return Ok(None);
            };
            if write.record.revision == 1 {
                let own = Vec::from_iter(write.record.parent().into_iter().chain([key.clone()]));
                if self.was_erased_before_restore(&own).await? {
                    write.erase();
                }
            }
            if let Some(change) = &mut write.change {
                let floor = self.version_floor.load(Ordering::Relaxed);
                change.version = change.version.max(floor + 1);
                write.record.version = change.version;
            }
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
        if record.key.kind == Kind::Location {
            self.note_location(id, Some(record));
        }
        if let Some(name) = self.location_names.get(&id, self.now()) {
            return Ok(name);
        }
        let name = name_of(self.record(&id.key()).await?.as_ref());
        // A location that has no name yet may get one at any moment.
        if name.is_some() {
            self.location_names.insert(id, name.clone(), self.now());
        }
        Ok(name)
    }

    /// Spares the next change at this location a read. It must have just been loaded.
    pub(crate) fn note_location(&self, id: LocationId, location: Option<&Record>) {
        self.location_names
            .insert(id, name_of(location), self.now());
    }
}

fn name_of(location: Option<&Record>) -> Option<String> {
    Some(json::cut(location?.text("name")?, 256))
}
