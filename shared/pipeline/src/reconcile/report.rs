//! What a run of the reconciler did. It feeds the logs, the metrics and the next run's timing.

use mirror_model::Time;
use serde::Serialize;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct RunReport {
    /// Another run holds the lease, so this one did nothing.
    pub skipped: bool,
    pub calls: u32,
    pub changes: u64,
    pub recovered: u64,
    pub failed_reads: u64,
    pub sweeps_behind: u64,
    /// The vendor rejects the API key, or the key is another account's.
    pub key_rejected: bool,
    pub mass_disappearance: bool,
    /// When there will next be something to do, unless a webhook or a `sync` comes first.
    pub next_due: Option<Time>,
    /// The same, for pending reads alone.
    pub next_read_due: Option<Time>,
    /// The same, for early reads alone.
    #[serde(skip)]
    pub next_early_read: Option<Time>,
    /// Set if work waits for the second half of the minute, to leave room for the user's own calls.
    #[serde(skip)]
    pub room_at: Option<Time>,
}

impl RunReport {
    /// The report of two runs: their counts together, and the later one's outlook.
    pub fn followed_by(self, later: Self) -> Self {
        Self {
            skipped: self.skipped && later.skipped,
            calls: self.calls + later.calls,
            changes: self.changes + later.changes,
            recovered: self.recovered + later.recovered,
            failed_reads: self.failed_reads + later.failed_reads,
            ..later
        }
    }

    /// The report of two accounts' runs, side by side.
    pub fn beside(self, other: Self) -> Self {
        let sooner = |one: Option<Time>, other| one.into_iter().chain(other).min();
        let outlook = Self {
            sweeps_behind: self.sweeps_behind + other.sweeps_behind,
            key_rejected: self.key_rejected || other.key_rejected,
            mass_disappearance: self.mass_disappearance || other.mass_disappearance,
            next_due: sooner(self.next_due, other.next_due),
            next_read_due: sooner(self.next_read_due, other.next_read_due),
            ..other
        };
        self.followed_by(outlook)
    }

    /// Logs a run that did anything.
    pub fn log(&self) {
        let Self {
            calls,
            changes,
            recovered,
            failed_reads,
            sweeps_behind,
            ..
        } = *self;
        if calls > 0 || changes > 0 {
            tracing::info!(
                calls,
                changes,
                recovered,
                failed_reads,
                sweeps_behind,
                "reconciled"
            );
        }
    }
}
