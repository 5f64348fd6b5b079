//! A run's [`Lease`](crate::Lease). It is part of `health`, so that it takes no write of its own.

use mirror_model::Time;

use super::Scheduler;
use crate::state::health::{Health, LEASE_TERM};
use crate::{StoreResult, Vendor};

impl Scheduler<'_> {
    /// Also stores this run's key and settings. Returns false if another run has the lease.
    pub(super) async fn take_lease(
        &mut self,
        vendor: Option<&dyn Vendor>,
        started_at: Time,
    ) -> StoreResult<bool> {
        let take = |health: &mut Health| {
            let is_ours = health.lease.take(&self.holder, LEASE_TERM, started_at);
            if is_ours {
                health.note(self.ledger, vendor);
                health.last_run_at = Some(started_at);
            }
            is_ours
        };
        self.health.update(self.ledger.store(), take).await
    }

    /// Renews the lease when that is due, and then looks for new requests too.
    pub(super) async fn keep_lease(&mut self) -> StoreResult<()> {
        let (store, now) = (self.ledger.store(), self.ledger.now());
        if !self
            .health
            .value
            .lease
            .needs_renewal(&self.holder, LEASE_TERM, now)
        {
            return Ok(());
        }
        self.save_key_rejection().await?;
        let renew = |health: &mut Health| {
            health.lease.take(&self.holder, LEASE_TERM, now);
            health.turn = self.turn;
        };
        self.health.update(store, renew).await?;
        self.recorder.requests.reload(store).await
    }

    pub(super) async fn release_lease(&mut self) -> StoreResult<()> {
        self.save_key_rejection().await?;
        let release = |health: &mut Health| {
            health.lease.release(&self.holder);
            health.turn = self.turn;
        };
        self.health.update(self.ledger.store(), release).await
    }
}
