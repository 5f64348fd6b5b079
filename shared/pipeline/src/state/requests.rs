//! Work that the reconciler has been asked to do ahead of its schedule.

use std::collections::BTreeMap;
use std::time::Duration;

use mirror_model::{MINUTE, RecordKey, SweepName, Time, redate, sweeps};
use serde::{Deserialize, Serialize};

use crate::ledger::Ledger;
use crate::state::dated::Dated;
use crate::store::doc::Doc;
use crate::{Store, StoreResult};

/// A webhook wakes a sweep for the end of a slot of this length, so that many share one pass.
pub(crate) const WAKE_SLOT: Duration = MINUTE.saturating_mul(5);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Requests {
    /// When a person last ran `sync`. It cuts short the waits that follow failures.
    pub(crate) synced_at: Option<Time>,
    /// By name, as text, so that a newer version's sweep does not make this unreadable.
    sweeps: BTreeMap<String, SweepRequest>,
    /// The latest `sync KIND ID` requests. The record need not exist yet.
    pub(crate) lookups: Vec<LookupRequest>,
    /// Set by `sync`, until every pending read that had failed has been made due again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) retry: Option<RetryRequest>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct RetryRequest {
    pub(crate) asked_at: Time,
    /// How far the reconciler has got through the queue of pending reads.
    pub(crate) after: Option<String>,
}

/// Each time here asks for a pass that starts at or after it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SweepRequest {
    pub(crate) synced_at: Option<Time>,
    /// Set when an event or a change shows that the sweep has something to find.
    pub(crate) woken_at: Option<Time>,
    /// Set when webhooks seem to be getting lost. It is only heeded if there are calls to spare.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) hurried_at: Option<Time>,
    /// A person has confirmed that the records missing from the list are really gone.
    pub(crate) accept_deletions: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct LookupRequest {
    pub(crate) key: RecordKey,
    pub(crate) asked_at: Time,
    pub(crate) outcome: Option<LookupOutcome>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum LookupOutcome {
    #[serde(rename = "Ok")]
    Read(()),
    #[serde(rename = "Err")]
    Failed(String),
}

impl Dated for Requests {
    fn redate(&mut self, ledger: &Ledger) {
        let now = ledger.now();
        redate(&mut self.synced_at, now);
        for request in self.sweeps.values_mut() {
            redate(&mut request.synced_at, now);
            redate(&mut request.hurried_at, now);
            let latest_wake = now + ledger.settings.lag() + WAKE_SLOT;
            if request
                .woken_at
                .is_some_and(|at| at.is_ahead_of(latest_wake))
            {
                request.woken_at = Some(now + ledger.settings.lag());
            }
        }
    }
}

impl Requests {
    pub(crate) async fn load(store: &dyn Store) -> StoreResult<Doc<Self>> {
        Doc::load(store, "requests").await
    }

    pub(crate) fn of(&self, sweep: SweepName) -> SweepRequest {
        self.sweeps.get(sweep.name()).copied().unwrap_or_default()
    }

    pub(crate) fn waiting_lookup(&self) -> Option<&LookupRequest> {
        self.lookups.iter().find(|lookup| lookup.outcome.is_none())
    }

    pub(crate) fn edit(&mut self, sweep: SweepName) -> &mut SweepRequest {
        self.sweeps.entry(sweep.to_string()).or_default()
    }

    pub(crate) fn wake(&mut self, sweep: SweepName, at: Time) {
        let request = self.edit(sweep);
        request.woken_at = request.woken_at.max(Some(at));
    }

    /// Losses come in runs, so this changes at most once a minute.
    pub(crate) fn hurry(&mut self, sweep: SweepName, now: Time) {
        let request = self.edit(sweep);
        if request.hurried_at.is_none_or(|at| at + MINUTE < now) {
            request.hurried_at = Some(now);
        }
    }
}

/// Makes every sweep due as soon as the vendor's API can show all that has happened until now.
pub(crate) async fn catch_up(ledger: &Ledger) -> StoreResult<()> {
    let (store, at) = (ledger.store(), ledger.now() + ledger.settings.lag());
    let wake_all = |requests: &mut Requests| {
        for sweep in sweeps().filter(|sweep| sweep.shortcut.is_none()) {
            requests.wake(sweep.id, at);
        }
    };
    Requests::load(store).await?.update(store, wake_all).await
}
