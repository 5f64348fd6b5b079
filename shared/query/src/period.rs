//! Stretches of time, and the ways that people write their ends: an age, a UTC day or an instant.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use mirror_model::{DAY, Time};
use mirror_pipeline::Span;

use crate::error::{InvalidTime, QueryError};

/// A stretch of time that may be open at either end. The default is all time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Period {
    since: Option<Time>,
    until: Option<Time>,
}

impl Period {
    /// Includes `since` and excludes `until`. Fails if that leaves no time at all.
    pub fn new(since: Option<Time>, until: Option<Time>) -> Result<Self, QueryError> {
        let period = Self { since, until };
        let Span { from, until, .. } = period.span();
        if from >= until {
            return Err(QueryError::EmptyPeriod { since: from, until });
        }
        Ok(period)
    }

    /// The same stretch of the log, oldest first.
    pub fn span(self) -> Span {
        Span {
            until: self.until.unwrap_or(Time::MAX),
            ..Span::since(self.since.unwrap_or(Time::MIN))
        }
    }

    pub fn contains(self, time: Time) -> bool {
        (self.span().from..self.span().until).contains(&time)
    }
}

/// Reads the start of a period: `90m`, `2 weeks`, `today`, `2026-03-02` or `2026-03-02T09:14Z`.
/// A day stands for its first instant.
pub fn parse_since(text: &str, now: Time) -> Result<Time, InvalidTime> {
    let typed = text.trim().to_lowercase();
    let millis_into_day = now.millis().rem_euclid(DAY.as_millis() as i64);
    let today = Time::from_millis(now.millis() - millis_into_day);
    match (typed.as_str(), typed.parse::<jiff::Span>()) {
        ("today", _) => Ok(today),
        ("yesterday", _) => Ok(today - DAY),
        (_, Ok(age)) => shifted(now, -age.abs()),
        _ => text.parse().map_err(|_| InvalidTime::Unreadable),
    }
}

/// Reads the end of a period. A day stands for the midnight that ends it, so that it is included.
pub fn parse_until(text: &str, now: Time) -> Result<Time, InvalidTime> {
    let start = parse_since(text, now)?;
    Ok(if is_day(text) { start + DAY } else { start })
}

/// Reads when something ends, if ever. An age such as `90d` counts forward from now.
pub fn parse_expiry(text: &str, now: Time) -> Result<Option<Time>, InvalidTime> {
    let typed = text.trim().to_lowercase();
    match typed.parse::<jiff::Span>() {
        _ if typed == "never" => Ok(None),
        Ok(life) => shifted(now, life).map(Some),
        Err(_) => parse_until(text, now).map(Some),
    }
}

fn shifted(time: Time, by: jiff::Span) -> Result<Time, InvalidTime> {
    let time = TimeZone::UTC.to_datetime(Timestamp::from_millisecond(time.millis())?);
    let shifted = TimeZone::UTC.to_timestamp(time.checked_add(by)?)?;
    Ok(Time::from_millis(shifted.as_millisecond()))
}

/// What a clock in `zone` shows at that time.
pub(crate) fn local(time: Time, zone: &TimeZone) -> jiff::civil::DateTime {
    zone.to_datetime(Timestamp::from_millisecond(time.millis()).unwrap_or(Timestamp::MAX))
}

/// Whether `text` names a whole day rather than an instant.
pub(crate) fn is_day(text: &str) -> bool {
    let typed = text.trim().to_lowercase();
    let is_date = !typed.contains([' ', 't']) && typed.parse::<jiff::civil::Date>().is_ok();
    is_date || typed == "today" || typed == "yesterday"
}
