//! Has a held secret read again once it is five minutes old.
//!
//! Someone who has an old secret sends signatures that match it, so nothing else would make ingest
//! notice that it has been replaced. Lambda freezes an idle function, so this cannot be done in the
//! background: one request in five minutes waits for the read.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use crate::retry::GaveUp;

/// How long a secret that was replaced or removed goes on working.
const LONGEST_KEPT: Duration = Duration::from_secs(300);

/// A renewal must leave the time to queue the webhook.
const BUDGET: Duration = Duration::from_millis(500);

const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Renewal {
    due_at: Mutex<Option<Instant>>,
    /// Locked during a renewal, so that concurrent requests share it.
    renewing: tokio::sync::Mutex<()>,
}

impl Renewal {
    pub(crate) fn note_read(&self, began_at: Instant) {
        *self.due_at() = Some(began_at + LONGEST_KEPT);
    }

    /// Calls `read` with a deadline, if a renewal is due, and returns whether it was. If the read
    /// fails the held secret stands, because a webhook that is refused is lost.
    pub(crate) async fn if_due<F>(&self, read: impl FnOnce(Instant) -> F) -> bool
    where
        F: Future<Output = Result<(), GaveUp>>,
    {
        if !self.is_due() {
            return false;
        }
        let _alone = self.renewing.lock().await;
        if self.is_due()
            && let Err(cause) = read(Instant::now() + BUDGET).await
        {
            tracing::warn!(%cause, "going on with the last signing secret");
            *self.due_at() = Some(Instant::now() + PAUSE_AFTER_FAILURE);
        }
        true
    }

    fn is_due(&self) -> bool {
        self.due_at().is_some_and(|at| at <= Instant::now())
    }

    fn due_at(&self) -> MutexGuard<'_, Option<Instant>> {
        self.due_at.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
