//! Keeps a flood of webhooks from starting so many reconcilers that ingest is throttled.

use std::collections::BTreeSet;

use mirror_model::{Account, SECOND, Time, Timer};

/// A run that has been started looks again after a second, so no webhook needs a sooner one.
#[derive(Default)]
pub struct Wakes {
    rest: Timer,
    waiting: BTreeSet<Account>,
}

impl Wakes {
    /// The accounts to start a run for now. Those that are left out go with the next.
    pub fn take_due(&mut self, awaiting_run: Vec<Account>, now: Time) -> Vec<Account> {
        self.waiting.extend(awaiting_run);
        if self.waiting.is_empty() || self.rest.is_running(now) {
            return Vec::new();
        }
        self.rest = Timer::new(now, SECOND);
        Vec::from_iter(std::mem::take(&mut self.waiting))
    }
}
