//! The plan's allowance, in calendar windows.

use serde::{Deserialize, Serialize};

use crate::{
    Config, Millis,
    time::{self, DAY, HOUR, MINUTE, SECOND},
};

const WINDOWS: [(&str, Millis); 3] = [("minute", MINUTE), ("hour", HOUR), ("day", DAY)];

/// The window that each trio of headers describes.
const HEADERS: [(usize, [&str; 3]); 4] = [
    (
        0,
        [
            "x-ratelimit-limit",
            "x-ratelimit-remaining",
            "x-ratelimit-reset",
        ],
    ),
    (
        0,
        [
            "x-ratelimit-minute-limit",
            "x-ratelimit-minute-remaining",
            "x-ratelimit-minute-reset",
        ],
    ),
    (
        1,
        [
            "x-ratelimit-hour-limit",
            "x-ratelimit-hour-remaining",
            "x-ratelimit-hour-reset",
        ],
    ),
    (
        2,
        [
            "x-ratelimit-day-limit",
            "x-ratelimit-day-remaining",
            "x-ratelimit-day-reset",
        ],
    ),
];

/// One of the `X-RateLimit-*` headers. A reset is in Unix seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RateHeader {
    MinuteLimit,
    MinuteRemaining,
    MinuteReset,
    HourLimit,
    HourRemaining,
    HourReset,
    DayLimit,
    DayRemaining,
    DayReset,
}

impl RateHeader {
    /// Replaces its value among `headers`. A minute's header goes by two names.
    pub(super) fn set(self, value: i64, headers: &mut [(&'static str, String)]) {
        let (window, field) = (self as usize / 3, self as usize % 3);
        for (name, text) in headers {
            if HEADERS
                .iter()
                .any(|(of, names)| *of == window && names[field] == *name)
            {
                *text = value.to_string();
            }
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Limiter {
    /// For each window, when it ends and how many requests it has admitted.
    used: [(Millis, u32); 3],
}

impl Limiter {
    /// Takes one unit, or names the longest window that is spent and the seconds it has left.
    pub(super) fn admit(
        &mut self,
        now: Millis,
        config: &Config,
    ) -> Result<(), (&'static str, i64)> {
        for (used, (_, length)) in self.used.iter_mut().zip(WINDOWS) {
            if now >= used.0 {
                *used = (time::floor(now, length) + length, 0);
            }
        }
        if let Some(spent) = (0..3).rfind(|window| self.remaining(*window, config) == 0) {
            return Err((
                WINDOWS[spent].0,
                (self.used[spent].0 - now + SECOND - 1) / SECOND,
            ));
        }
        for (_, admitted) in &mut self.used {
            *admitted += 1;
        }
        Ok(())
    }

    pub(super) fn headers(&self, config: &Config) -> impl Iterator<Item = (&'static str, String)> {
        HEADERS.into_iter().flat_map(|(window, names)| {
            names.into_iter().zip([
                limit(window, config).to_string(),
                self.remaining(window, config).to_string(),
                (self.used[window].0 / SECOND).to_string(),
            ])
        })
    }

    fn remaining(&self, window: usize, config: &Config) -> u32 {
        let limit = limit(window, config);
        let others = (f64::from(limit) * config.faults.other_programs_share) as u32;
        limit
            .saturating_sub(others)
            .saturating_sub(self.used[window].1)
    }
}

fn limit(window: usize, config: &Config) -> u32 {
    [
        config.plan.per_minute,
        config.plan.per_hour,
        config.plan.per_day,
    ][window]
}
