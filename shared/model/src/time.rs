//! Instants, written so that text order is time order.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use serde::{Deserialize, Serialize};

use crate::InvalidInput;
use crate::stored_as_text;

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3_600);
pub const DAY: Duration = Duration::from_secs(86_400);
pub const WEEK: Duration = DAY.saturating_mul(7);

/// Milliseconds since 1970, as fixed-width UTC text: `2026-03-02T09:14:07.120Z`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Time(i64);

impl Time {
    pub const MIN: Self = Self(0);
    pub const MAX: Self = Self(253_402_000_000_000);

    pub fn from_millis(millis: i64) -> Self {
        Self(millis.clamp(Self::MIN.0, Self::MAX.0))
    }

    pub fn millis(self) -> i64 {
        self.0
    }

    pub fn seconds(self) -> i64 {
        self.0 / 1000
    }

    /// The time since `earlier`, or zero if that is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis((self.0 - earlier.0).max(0).unsigned_abs())
    }

    /// The first instant that is later than this one.
    pub fn next(self) -> Self {
        Self::from_millis(self.0 + 1)
    }

    pub fn date(self) -> civil::Date {
        TimeZone::UTC.to_datetime(self.timestamp()).date()
    }

    pub(crate) fn in_whole_seconds(self) -> String {
        format!("{:.0}", self.timestamp())
    }

    fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).expect("clamped to the range of a timestamp")
    }
}

fn millis_of(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self::from_millis(self.0.saturating_add(millis_of(duration)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self::from_millis(self.0.saturating_sub(millis_of(duration)))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.timestamp())
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// ISO 8601. A time with no zone is UTC, as the vendor's are, and a date is its first instant.
impl FromStr for Time {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let bare = text.trim().trim_end_matches(" UTC");
        bare.parse::<Timestamp>()
            .or_else(|_| TimeZone::UTC.to_timestamp(bare.parse()?))
            .map(|timestamp| Self::from_millis(timestamp.as_millisecond()))
            .map_err(|_| {
                InvalidInput(format!(
                    "{text:?} is not a time: write 2026-03-02 or 2026-03-02T09:14:00Z"
                ))
            })
    }
}

stored_as_text!(Time);
