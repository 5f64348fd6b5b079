//! Keeps the relay to one run at a time on Lambda. This only saves duplicate messages: nothing is
//! lost without it, since progress is written conditionally.

use std::time::Duration;

use mirror_model::{SECOND, Time, Timer};
use mirror_pipeline::{Put, StoreResult};
use serde::{Deserialize, Serialize};

use crate::relay::Relay;
use crate::roster::Stored;

const LEASE: &str = "relay#lease";

/// How long a run that crashed keeps the next one away.
const TERM: Duration = SECOND.saturating_mul(50);
const RENEW_AFTER: Duration = SECOND.saturating_mul(20);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Term {
    holder: String,
    until: Time,
}

pub(crate) struct Lease<'a> {
    relay: &'a Relay,
    holder: String,
    renewed_at: Option<Time>,
}

impl<'a> Lease<'a> {
    /// Nothing is taken until [`Self::hold`].
    pub(crate) fn new(relay: &'a Relay) -> Self {
        Self {
            relay,
            holder: hex::encode(relay.random_bytes::<8>()),
            renewed_at: None,
        }
    }

    pub(crate) fn is_held(&self) -> bool {
        self.renewed_at.is_some()
    }

    /// Takes or renews the lease. Returns false if another run has it.
    pub(crate) async fn hold(&mut self) -> StoreResult<bool> {
        let now = self.relay.now();
        if self
            .renewed_at
            .is_some_and(|at| Timer::new(at, RENEW_AFTER).is_running(now))
        {
            return Ok(true);
        }
        let is_ours = self.write(now + TERM).await?;
        self.renewed_at = is_ours.then_some(now);
        Ok(is_ours)
    }

    pub(crate) async fn release(&mut self) -> StoreResult<()> {
        if self.renewed_at.take().is_some() {
            self.write(Time::MIN).await?;
        }
        Ok(())
    }

    async fn write(&self, until: Time) -> StoreResult<bool> {
        let store = self.relay.store();
        let mut term = match store.document(LEASE).await? {
            Some(document) => Stored::read(document)?,
            None => Stored::new(LEASE.into(), Term::default()),
        };
        let held = Timer::new(term.value.until - TERM, TERM);
        if term.value.holder != self.holder && held.is_running(self.relay.now()) {
            return Ok(false);
        }
        let holder = self.holder.clone();
        term.value = Term { holder, until };
        Ok(store.put_document(&term.next_revision()).await? == Put::Stored)
    }
}
