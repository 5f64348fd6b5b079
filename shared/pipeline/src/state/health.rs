//! What the reconciler stores about its API key, its settings and its lease.
//!
//! The consumer and `status` have no access to the key. They learn from this whether there is one.

use std::time::Duration;

use mirror_model::rules::Haste;
use mirror_model::{Families, Pace, SECOND, Time, redate};
use serde::{Deserialize, Serialize};

use crate::ledger::Ledger;
use crate::state::dated::Dated;
use crate::state::waste::Waste;
use crate::store::doc::Doc;
use crate::{Lease, Settings, Store, StoreResult, Vendor};

pub(crate) const LEASE_TERM: Duration = Duration::from_secs(25);

/// The longest that [`retire`] keeps runs away. No run on Lambda lasts longer.
const LONGEST_RETIREMENT: Duration = Duration::from_secs(15 * 60);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Health {
    pub(crate) settings: Settings,
    /// The pace is read from here, since earlier releases did not store it in `settings`.
    #[serde(default = "pace_of_format_1")]
    pub(crate) pace: Pace,
    pub(crate) key_fingerprint: Option<String>,
    /// When there first was a key. What is older than this belongs to the backfill.
    pub(crate) keyed_since: Option<Time>,
    pub(crate) key_rejected_at: Option<Time>,
    pub(crate) last_run_at: Option<Time>,
    pub(crate) lease: Lease,
    /// The scheduler's count of turns, kept so that its rotation carries over to the next run.
    pub(crate) turn: u64,
    pub(crate) waste: Waste,
    /// Every version that is published is above this. A restore sets it.
    #[serde(skip_serializing_if = "is_zero")]
    pub(crate) version_floor: u64,
}

/// A reconciler that stored no pace kept the thrifty intervals.
fn pace_of_format_1() -> Pace {
    Pace::Thrifty
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

impl Health {
    pub(crate) async fn load(store: &dyn Store) -> StoreResult<Doc<Self>> {
        Doc::load(store, "health").await
    }

    pub(crate) fn readable(&self, settings: &Settings) -> Families {
        match self.key_fingerprint {
            Some(_) => settings.families.clone(),
            None => Families::default(),
        }
    }

    pub(crate) fn note_settings(&mut self, settings: &Settings) {
        (self.settings, self.pace) = (settings.clone(), settings.pace);
    }

    pub(crate) fn note(&mut self, ledger: &Ledger, vendor: Option<&dyn Vendor>) {
        self.note_settings(&ledger.settings);
        let fingerprint = vendor.map(Vendor::key_fingerprint);
        if fingerprint != self.key_fingerprint {
            self.key_fingerprint = fingerprint;
            self.key_rejected_at = None;
            self.keyed_since.get_or_insert(ledger.now());
        }
    }
}

impl Dated for Health {
    fn redate(&mut self, ledger: &Ledger) {
        let now = ledger.now();
        // `keyed_since` stays. If a clock that is behind moved it, old reviews would raise alerts.
        redate(&mut self.key_rejected_at, now);
        redate(&mut self.last_run_at, now);
        let term = match self.last_run_at {
            Some(_) => LEASE_TERM,
            None => LONGEST_RETIREMENT,
        };
        redate([&mut self.lease.until], now + term);
    }
}

pub(crate) async fn note_key(ledger: &Ledger, vendor: Option<&dyn Vendor>) -> StoreResult<()> {
    let note = |health: &mut Health| health.note(ledger, vendor);
    Health::load(ledger.store())
        .await?
        .update(ledger.store(), note)
        .await
}

pub(crate) async fn retire(ledger: &Ledger, term: Duration) -> StoreResult<()> {
    let take_lease = |health: &mut Health| {
        health.redate(ledger);
        // Only an earlier call leaves a lease without a run.
        let is_running = health.lease.is_taken(ledger.now()) && health.last_run_at.is_some();
        if !is_running {
            *health = Health::default();
            health.lease.take("retirement", term, ledger.now());
        }
        !is_running
    };
    loop {
        let mut health = Health::load(ledger.store()).await?;
        if health.update(ledger.store(), take_lease).await? {
            return Ok(());
        }
        ledger.clock.sleep_until(ledger.now() + SECOND).await;
    }
}

pub(crate) async fn readable(ledger: &Ledger) -> StoreResult<Families> {
    let health = Health::load(ledger.store()).await?.value;
    ledger.raise_versions_above(health.version_floor);
    ledger.follow_haste(Haste {
        pace: health.pace,
        api_trails: health.waste.shows_that_api_trails(ledger.now()),
        alert_max_rating: ledger.settings.alert_max_rating,
    });
    Ok(health.readable(&ledger.settings))
}

/// Whether an event has asked for an early read since the last call, and no run is there to see it.
pub(crate) async fn awaits_run(ledger: &Ledger) -> StoreResult<bool> {
    if !ledger.take_early_read_asked() {
        return Ok(false);
    }
    let health = Health::load(ledger.store()).await?.value;
    Ok(!health.lease.is_taken(ledger.now()))
}

/// Puts every later version above any that was issued before a restore.
pub(crate) async fn raise_version_floor(ledger: &Ledger) -> StoreResult<u64> {
    let (store, now) = (ledger.store(), ledger.now().millis().unsigned_abs());
    let mut health = Health::load(store).await?;
    let raise = |health: &mut Health| health.version_floor = now.max(health.version_floor + 1);
    health.update(store, raise).await?;
    ledger.raise_versions_above(health.value.version_floor);
    Ok(health.value.version_floor)
}
