//! Keeps alerts to a rate that people and their services can take.
//!
//! Ten alerts a minute go out one by one. The rest are folded into a summary, of which there is at
//! most one a minute.

use std::time::Duration;

use mirror_model::{MINUTE, SECOND, Time, redate};
use serde::{Deserialize, Serialize};

const SINGLES_A_MINUTE: usize = 10;

/// A summary waits this long, so that it takes in the rest of a burst.
const GATHERING: Duration = SECOND.saturating_mul(5);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Pace {
    /// When the latest single alerts went out, oldest first.
    singles: Vec<Time>,
    last_summary_at: Time,
}

impl Pace {
    /// The earliest time for any message. Slack takes about one a second. SNS suspends a
    /// subscription that gets over ten a second, and the stack's alarms may share it.
    pub(crate) fn ready_at(&self) -> Time {
        self.last_single_at().max(self.last_summary_at) + SECOND
    }

    /// The earliest time for the next single alert or summary.
    pub(crate) fn news_at(&self) -> Time {
        let summary_at = (self.last_summary_at + MINUTE).max(self.last_single_at() + GATHERING);
        self.single_at().min(summary_at)
    }

    pub(crate) fn must_fold(&self, now: Time) -> bool {
        now < self.single_at()
    }

    pub(crate) fn note_single(&mut self, now: Time) {
        if self.singles.len() == SINGLES_A_MINUTE {
            self.singles.remove(0);
        }
        self.singles.push(now);
    }

    pub(crate) fn note_summary(&mut self, now: Time) {
        self.last_summary_at = now;
    }

    pub(crate) fn redate(&mut self, now: Time) {
        redate(&mut self.singles, now);
        redate([&mut self.last_summary_at], now);
    }

    fn single_at(&self) -> Time {
        match self.singles.len() {
            SINGLES_A_MINUTE => self.singles[0] + MINUTE,
            _ => Time::MIN,
        }
    }

    fn last_single_at(&self) -> Time {
        self.singles.last().copied().unwrap_or_default()
    }
}
