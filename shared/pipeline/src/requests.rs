//! Work that the reconciler has been asked to do ahead of its schedule.

use std::collections::BTreeMap;

use mirror_model::{RecordKey, Time};
use serde::{Deserialize, Serialize};

use crate::documents::Doc;
use crate::{Store, StoreResult};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Requests {
    /// When a person last ran `sync`. It cuts short the waits that follow failures.
    pub(crate) synced_at: Option<Time>,
    pub(crate) sweeps: BTreeMap<String, SweepRequest>,
    /// The latest `sync KIND ID` requests. The record need not exist yet.
    pub(crate) lookups: Vec<LookupRequest>,
}

/// A time here is met by any pass that starts at or after it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SweepRequest {
    pub(crate) synced_at: Option<Time>,
    /// Set when an event or a change shows that the sweep has something to find.
    pub(crate) woken_at: Option<Time>,
    /// A person has confirmed that the records missing from the list are really gone.
    pub(crate) accept_deletions: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct LookupRequest {
    pub(crate) key: RecordKey,
    pub(crate) asked_at: Time,
    pub(crate) outcome: Option<Result<(), String>>,
}

impl Requests {
    pub(crate) async fn load(store: &dyn Store) -> StoreResult<Doc<Self>> {
        Doc::load(store, "requests").await
    }

    pub(crate) fn of(&self, sweep: &str) -> SweepRequest {
        self.sweeps.get(sweep).copied().unwrap_or_default()
    }

    pub(crate) fn waiting_lookup(&self) -> Option<&LookupRequest> {
        self.lookups.iter().find(|lookup| lookup.outcome.is_none())
    }

    pub(crate) fn wake(&mut self, sweep: &str, at: Time) {
        let request = self.sweeps.entry(sweep.to_owned()).or_default();
        request.woken_at = request.woken_at.max(Some(at));
    }
}
