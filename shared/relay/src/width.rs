//! How many requests a destination that has fallen behind is sent at once.
//!
//! The width doubles while the receiver's answers come about as fast as before, and is halved when
//! they slow down or fail. Once a failure has shown the receiver's limit, it grows by one at a time.

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) const DEFAULT_CONCURRENCY: u16 = 32;
pub(crate) const MOST_CONCURRENCY: u16 = 256;

/// A receiver that can take no more doubles its delay when the width doubles.
const SLOWDOWN_THAT_SHOWS_A_LIMIT: f64 = 1.5;

/// A smaller change of delay is noise.
const JITTER_MS: f64 = 10.0;

/// Kept from turn to turn.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Width {
    requests: u16,
    /// The receiver's mean delay of late, and just before the width last changed.
    delay_ms: u64,
    earlier_delay_ms: Option<u64>,
    /// The width that the last failure left.
    safe_up_to: u16,
}

impl Default for Width {
    fn default() -> Self {
        Self {
            requests: 1,
            delay_ms: 0,
            earlier_delay_ms: None,
            safe_up_to: MOST_CONCURRENCY,
        }
    }
}

/// The answers to requests that were started at one width.
#[derive(Default)]
pub(crate) struct Round {
    pub(crate) number: u32,
    answers: u64,
    total_ms: u64,
}

impl Width {
    pub(crate) fn within(self, cap: u16) -> usize {
        self.requests.min(cap).into()
    }

    /// How long these would take one at a time.
    pub(crate) fn time_for(self, messages: usize) -> Duration {
        Duration::from_millis(self.delay_ms * messages as u64)
    }

    /// For a destination that keeps up, and so is sent one message at a time.
    pub(crate) fn note_delay(&mut self, delay_ms: u64) {
        self.delay_ms = delay_ms;
    }

    /// Changes the width once half of a round's requests have been taken.
    pub(crate) fn note_taken(&mut self, delay_ms: u64, round: &mut Round, cap: u16) {
        round.answers += 1;
        round.total_ms += delay_ms;
        let requests = self.requests.min(cap);
        if round.answers < requests.div_ceil(2).into() {
            return;
        }
        self.delay_ms = round.total_ms / round.answers;
        *round = Round {
            number: round.number + 1,
            ..Round::default()
        };
        let is_slower = |earlier: u64| {
            self.delay_ms as f64 > earlier as f64 * SLOWDOWN_THAT_SHOWS_A_LIMIT + JITTER_MS
        };
        let has_slowed = self.earlier_delay_ms.is_some_and(is_slower);
        self.requests = if has_slowed {
            requests.div_ceil(2)
        } else if requests < self.safe_up_to {
            (requests * 2).min(self.safe_up_to).min(cap)
        } else {
            (requests + 1).min(cap)
        };
        if has_slowed || self.requests != requests {
            self.earlier_delay_ms = Some(self.delay_ms);
        }
    }

    pub(crate) fn note_failure(&mut self) {
        // A receiver that fails with one request at a time is down, which says nothing of its limit.
        if self.requests > 1 {
            self.requests /= 2;
            self.safe_up_to = self.requests;
        } else {
            *self = Self::default();
        }
    }
}
