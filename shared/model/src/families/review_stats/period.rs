//! A location's day or week, which is what one record of figures is about.

use jiff::ToSpan;
use jiff::civil::Date;
use serde_json::Value;

use crate::fields::Fields;
use crate::{DAY, HOUR, Kind, LocationId, RecordKey, Time};

#[derive(Clone, Copy)]
pub(super) struct Period {
    pub(super) location: LocationId,
    pub(super) weekly: bool,
    pub(super) start: Date,
}

impl Period {
    pub(super) fn parse(id: &str) -> Option<Self> {
        let (location, rest) = id.split_once(':')?;
        let (granularity, start) = rest.split_once(':')?;
        let weekly = ["daily", "weekly"]
            .iter()
            .position(|g| g.eq_ignore_ascii_case(granularity.trim()))?
            == 1;
        Some(Self {
            location: location.parse().ok()?,
            weekly,
            start: start_of(start)?,
        })
    }

    pub(super) fn granularity(self) -> &'static str {
        if self.weekly { "weekly" } else { "daily" }
    }

    pub(super) fn last_day(self) -> Date {
        self.start
            .saturating_add(if self.weekly { 6 } else { 0 }.days())
    }

    /// The vendor sends a period's snapshot at 02:00 UTC on the day after it.
    pub(super) fn snapshot_due_at(self) -> Option<Time> {
        let last_day: Time = self.last_day().to_string().parse().ok()?;
        Some(last_day + DAY + HOUR * 2)
    }

    pub(super) fn before(self) -> Self {
        let days = if self.weekly { 7 } else { 1 };
        let start = self.start.saturating_sub(days.days());
        Self { start, ..self }
    }

    pub(super) fn key(self) -> RecordKey {
        RecordKey::new(
            Kind::ReviewStats,
            format!("{}:{}:{}", self.location, self.granularity(), self.start),
        )
    }

    pub(super) fn fields<'a>(self, source: &'a Value, status: &str) -> Fields<'a> {
        Fields::of_event(source)
            .set("period", self.start.to_string())
            .set("granularity", self.granularity())
            .set("status", status)
    }
}

pub(super) fn start_of(period: &str) -> Option<Date> {
    let period = period.trim();
    period.get(..10).unwrap_or(period).parse().ok()
}
