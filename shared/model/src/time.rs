//! Instants, written so that text order is time order.
//!
//! A machine's clock can jump. One that jumps forward only ends waits early. One that is set back
//! leaves times in the future, which would hold work up until the clock had caught up with them. So
//! a wait in memory is a [`Timer`], and a stored time is put right with [`redate`].

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::InvalidInput;

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3_600);
pub const DAY: Duration = Duration::from_secs(86_400);
pub const WEEK: Duration = DAY.saturating_mul(7);

/// How far the clocks of two machines that share the tables may differ.
const CLOCK_SKEW: Duration = SECOND.saturating_mul(5);

/// Milliseconds since 1970, as fixed-width UTC text: `2026-03-02T09:14:07.120Z`.
#[derive(
    Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr,
)]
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

    /// Whether this is later than `latest`, by more than two clocks may differ.
    pub fn is_ahead_of(self, latest: Self) -> bool {
        self > latest + CLOCK_SKEW
    }

    /// This time, or `latest` if it is ahead of that.
    pub fn at_most(self, latest: Self) -> Self {
        if self.is_ahead_of(latest) {
            latest
        } else {
            self
        }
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

/// Brings stored times back to the latest that they can be: now for something that has happened,
/// and now plus the whole wait for the end of one. Store the result, or the wait would never end.
pub fn redate<'a>(times: impl IntoIterator<Item = &'a mut Time>, latest: Time) {
    for time in times {
        *time = time.at_most(latest);
    }
}

/// Whether a wait that began at `since` is over. So is one that began ahead of the clock.
pub fn has_passed(wait: Duration, since: Time, now: Time) -> bool {
    !Timer::new(since, wait).is_running(now)
}

/// A wait that also ends if the clock is set back to before it began. The default has ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Timer {
    began_at: Time,
    ends_at: Time,
}

impl Timer {
    pub fn new(began_at: Time, length: Duration) -> Self {
        let ends_at = began_at + length;
        Self { began_at, ends_at }
    }

    pub fn is_running(self, now: Time) -> bool {
        now < self.ends_at && !self.began_at.is_ahead_of(now)
    }

    pub fn ends_at(self) -> Time {
        self.ends_at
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
