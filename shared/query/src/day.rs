//! Days as people write them, for questions that count whole days in some time zone.

use std::str::FromStr;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, ToSpan};
use mirror_model::Time;

use crate::error::{InvalidTime, QueryError};
use crate::period::{Period, is_day, local};
use crate::summary::UNDATED;

/// A day as people write it. Which day that is can depend on the account's time zone.
#[derive(Debug, Clone, Copy)]
pub struct Day(Written);

#[derive(Debug, Clone, Copy)]
enum Written {
    Date(Date),
    Ago(Span),
    Instant(Time),
}

impl FromStr for Day {
    type Err = InvalidTime;

    fn from_str(text: &str) -> Result<Self, InvalidTime> {
        let typed = text.trim().to_lowercase();
        Ok(Self(match (typed.as_str(), typed.parse::<Span>()) {
            ("today", _) => Written::Ago(Span::new()),
            ("yesterday", _) => Written::Ago(1.day()),
            (_, Ok(age)) => Written::Ago(age.abs()),
            _ if is_day(&typed) => Written::Date(typed.parse()?),
            _ => Written::Instant(text.parse().map_err(|_| InvalidTime::Unreadable)?),
        }))
    }
}

impl From<Date> for Day {
    fn from(date: Date) -> Self {
        Self(Written::Date(date))
    }
}

impl Day {
    pub fn ago(days: u16) -> Self {
        Self(Written::Ago(i64::from(days).days()))
    }

    /// As the end of a period, an instant is excluded, so midnight means the day that it ends.
    pub(crate) fn date(self, now: Time, zone: &TimeZone, is_end: bool) -> Date {
        let date = match self.0 {
            Written::Date(date) => date,
            Written::Ago(age) => local(now, zone).saturating_sub(age).date(),
            Written::Instant(time) => {
                local(Time::from_millis(time.millis() - i64::from(is_end)), zone).date()
            }
        };
        date.max(UNDATED.saturating_add(1.year()))
    }
}

/// The time from the start of one day to the end of another, by the clocks of `zone`.
pub fn period_of_days(
    since: Option<Day>,
    until: Option<Day>,
    now: Time,
    zone: &TimeZone,
) -> Result<Period, QueryError> {
    let start_of = |day: Date| {
        let start = zone.to_timestamp(day.into()).ok();
        start.map_or(Time::MAX, |start| Time::from_millis(start.as_millisecond()))
    };
    let since = since.map(|day| start_of(day.date(now, zone, false)));
    let until = until.map(|day| start_of(day.date(now, zone, true).saturating_add(1.day())));
    Period::new(since, until)
}
