//! The calls that early reads have wasted, which shows whether the account's API trails its webhooks.

use mirror_model::{DAY, HOUR, Time, has_passed};
use serde::{Deserialize, Serialize};

/// After this many misses in a row, the API is taken to trail.
const MISSES_THAT_SHOW_A_DELAY: u32 = 3;

/// One call in eleven adds a tenth to the others. Ordinary events may waste half of that.
const CALLS_FOR_EACH_WASTED: u32 = 11;

/// What may be wasted while the day has had few calls: the tries for two poor reviews.
const LEAST_ALLOWED: u32 = 12;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Waste {
    misses_in_a_row: u32,
    last_miss_at: Time,
    /// On the UTC day of the last miss.
    calls: u32,
    has_used_half: bool,
}

impl Waste {
    pub(crate) fn note_hit(&mut self) {
        self.misses_in_a_row = 0;
    }

    pub(crate) fn note_miss(&mut self, calls: u32, calls_today: u32, now: Time) {
        self.calls = self.today(now) + calls;
        self.has_used_half = self.calls * 2 >= allowed(calls_today);
        self.misses_in_a_row += 1;
        self.last_miss_at = now;
    }

    /// While it does, ordinary events get no early read. An hour later, one is tried again.
    pub(crate) fn shows_that_api_trails(&self, now: Time) -> bool {
        let is_wasteful = self.misses_in_a_row >= MISSES_THAT_SHOW_A_DELAY || self.has_used_half;
        is_wasteful && !has_passed(HOUR, self.last_miss_at, now)
    }

    pub(crate) fn leaves_a_call(&self, calls_today: u32, now: Time) -> bool {
        self.today(now) < allowed(calls_today)
    }

    fn today(&self, now: Time) -> u32 {
        let day = |time: Time| time.seconds() / DAY.as_secs() as i64;
        if day(self.last_miss_at) == day(now) {
            self.calls
        } else {
            0
        }
    }
}

fn allowed(calls_today: u32) -> u32 {
    LEAST_ALLOWED.max(calls_today / CALLS_FOR_EACH_WASTED)
}
