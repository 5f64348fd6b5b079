//! Keeps the relay to one run at a time on Lambda. This only saves duplicate messages: nothing is
//! lost without it, since progress is written conditionally.

use std::time::Duration;

use mirror_model::{SECOND, Time};
use mirror_pipeline::{Doc, Lease, Store, StoreResult};

use crate::relay::Relay;

const LEASE: &str = "relay#lease";

/// How long a run that crashed keeps the next one away.
const TERM: Duration = SECOND.saturating_mul(50);

/// Whether a run has the lease. It looks for news until after it has let go, so no other is needed.
pub async fn is_running(store: &dyn Store, now: Time) -> StoreResult<bool> {
    let lease = Doc::<Lease>::load(store, LEASE).await?.value;
    Ok(lease.is_taken(now) && !lease.until.is_ahead_of(now + TERM))
}

pub(crate) struct RunLease<'a> {
    relay: &'a Relay,
    holder: String,
    /// Set while this run has it.
    held: Option<Doc<Lease>>,
}

impl<'a> RunLease<'a> {
    /// Nothing is taken until [`Self::hold`].
    pub(crate) fn new(relay: &'a Relay) -> Self {
        Self {
            relay,
            holder: hex::encode(relay.random_bytes::<8>()),
            held: None,
        }
    }

    pub(crate) fn is_held(&self) -> bool {
        self.held.is_some()
    }

    /// Takes or renews the lease. Returns false if another run has it.
    pub(crate) async fn hold(&mut self) -> StoreResult<bool> {
        let (store, now) = (self.relay.store(), self.relay.now());
        let is_fresh = |held: &Doc<Lease>| !held.value.needs_renewal(&self.holder, TERM, now);
        if self.held.as_ref().is_some_and(is_fresh) {
            return Ok(true);
        }
        let take = |lease: &mut Lease| {
            // It was taken by a clock that has since been set back.
            if lease.until.is_ahead_of(now + TERM) {
                *lease = Lease::default();
            }
            lease.take(&self.holder, TERM, now)
        };
        let mut stored = Doc::load(store, LEASE).await?;
        let is_ours = stored.update(store, take).await?;
        self.held = is_ours.then_some(stored);
        Ok(is_ours)
    }

    pub(crate) async fn release(&mut self) -> StoreResult<()> {
        let Some(mut held) = self.held.take() else {
            return Ok(());
        };
        let release = |lease: &mut Lease| lease.release(&self.holder);
        held.update(self.relay.store(), release).await
    }
}
