//! Whether the API key may be used: it must be this account's, and not lately rejected.
//!
//! The first key pins the mirror to the vendor's account id, and each new key is checked with one
//! call. A mirror that already has records is pinned only by a key that shows one of its locations.
//! A rejected key is tried again when it changes, on `sync`, and hourly.

use std::time::Duration;

use mirror_model::{HOUR, Time};

use super::Scheduler;
use crate::StoreResult;
use crate::identity::{self, Identity};
use crate::state::budget::Priority;
use crate::state::health::Health;

/// A rejected key is tried again this often, since paying a bill revives it.
const KEY_RETRY: Duration = HOUR;

impl Scheduler<'_> {
    /// Asks the vendor whose account the key is, before anything that it shows is stored.
    pub(super) async fn check_key(&mut self) -> StoreResult<()> {
        let (ledger, key) = (self.ledger, self.key.clone().unwrap_or_default());
        let step = self.caller.api.begin_step(Priority::Urgent);
        let examination = identity::examine(ledger, &self.identity.value, &mut self.caller.api);
        let finding = step.run(examination).await??;
        self.caller.save().await?;
        match finding {
            Ok(finding) => {
                let note =
                    |identity: &mut Identity| identity.note(&key, finding.clone(), ledger.now());
                self.identity.update(ledger.store(), note).await
            }
            Err(error) => match self.caller.halt_for(&error) {
                Some(halt) => self.heed(halt).await,
                None => Ok(()),
            },
        }
    }

    /// When the key's account is next to be checked, unless it is known for good.
    pub(super) fn key_check_due(&self) -> Option<Time> {
        let synced_at = self.recorder.requests.value.synced_at;
        let due = self
            .identity
            .value
            .check_due(self.key.as_ref()?, synced_at)?;
        Some(due.max(self.calls_from()))
    }

    pub(super) fn is_own_key(&self) -> bool {
        (self.key.as_ref()).is_some_and(|key| self.identity.value.is_own(key))
    }

    pub(super) fn may_read(&self) -> bool {
        self.is_own_key() && self.key_retry_at() <= self.ledger.now()
    }

    /// When a key that the vendor has rejected may be tried again. A `sync` ends that wait.
    pub(super) fn key_retry_at(&self) -> Time {
        match self.health.value.key_rejected_at {
            Some(at) if self.recorder.requests.value.synced_at <= Some(at) => at + KEY_RETRY,
            _ => Time::MIN,
        }
    }

    /// Stores what the last call showed of the key, if anything.
    pub(super) async fn save_key_rejection(&mut self) -> StoreResult<()> {
        let Some(is_rejected) = self.caller.api.key_rejected.take() else {
            return Ok(());
        };
        let rejected_at = is_rejected.then_some(self.ledger.now());
        let note = |health: &mut Health| health.key_rejected_at = rejected_at;
        self.health.update(self.ledger.store(), note).await
    }
}
