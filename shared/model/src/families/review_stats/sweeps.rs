//! The periods that should have figures by now.

use std::time::Duration;

use jiff::ToSpan;
use jiff::civil::Weekday;

use super::period::Period;
use crate::families::locations::rest::location_in;
use crate::{ApiError, DAY, HOUR, Kind, Lookup, Page, PageRequest, Sweep, SweepName, Target};

const DAYS_BACK: u32 = 30;

/// How long after a period ends its snapshot is given to arrive. The vendor sends at 02:00 UTC.
const GRACE: Duration = HOUR.saturating_mul(6);

pub(super) const SWEEPS: &[Sweep] =
    &[
        Sweep::full(SweepName::ReviewStats, DAY, &[Kind::ReviewStats])
            .without_finding_deletions()
            .for_each(Kind::Location, &[], |_, page| {
                Box::pin(async { periods(page) })
            }),
    ];

/// The periods that should have figures by now, days first. This takes no call.
fn periods(page: &PageRequest) -> Result<Page, ApiError> {
    let location = location_in(&page.owner)?;
    let today = (page.started_at - GRACE).date();
    let starts = (page.started_at - DAY * DAYS_BACK)
        .date()
        .series(1.day())
        .take_while(|day| *day < today);
    let lookups = [false, true]
        .into_iter()
        .flat_map(|weekly| {
            starts.clone().map(move |start| Period {
                location,
                weekly,
                start,
            })
        })
        .filter(|period| {
            period.last_day() < today
                && (!period.weekly || period.start.weekday() == Weekday::Monday)
        })
        .map(|period| {
            let target = Target {
                location_id: Some(location),
                ..Target::new(period.key())
            };
            Lookup::when(target, |stored| {
                stored.is_none_or(|s| s.deleted || s.text("status") == Some("unavailable"))
            })
        });
    Ok(Page {
        lookups: lookups.collect(),
        ..Page::default()
    })
}
