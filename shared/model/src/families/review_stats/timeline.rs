//! Finds a location's periods without reviews in one call, where the overview takes one for each.
//!
//! The timeline's shape and step are not documented, and it may count questions too. So only its
//! zeros are used, and only if it has every day and does not contradict the overview.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::Date;
use serde_json::Value;

use super::period::{Period, start_of};
use crate::fields::members;
use crate::{Api, Request};

/// With fewer periods to read, the call is unlikely to save one.
const FEWEST_PERIODS: usize = 3;

/// Those of `periods` that had no reviews. `known` is another period of the same location, and its
/// count by the overview. Any failure only means that none is known to be empty.
pub(super) async fn empty_periods(
    api: &mut dyn Api,
    (known, known_count): (Period, f64),
    mut periods: Vec<Period>,
) -> Vec<Period> {
    let all = || periods.iter().chain([&known]);
    let first = all().map(|period| period.start).fold(known.start, Ord::min);
    let last = all().map(|period| period.last_day()).fold(first, Ord::max);
    let question = Some(format!("{}:{last}", known.location));
    let quirks = api.quirks();
    if periods.len() < FEWEST_PERIODS
        || quirks.timeline_is_unusable.holds()
        || quirks.timeline_asked_for == question
        || api.afford(1).await.is_err()
    {
        return Vec::new();
    }

    let path = format!("/locations/{}/review-analytics-timeline", known.location);
    let request = Request::new(path, &["interactionsChartData"])
        .with("startDate", first)
        // One day more, in case the end date does not count.
        .with("endDate", last.saturating_add(1.day()));
    let counts = counts_by_day(&api.get(request).await.unwrap_or_default());
    let count_in = |period: &Period| -> Option<f64> {
        let days = period.start.series(1.day());
        let days = days.take_while(|day| *day <= period.last_day());
        days.map(|day| counts.get(&day)).sum()
    };
    let is_usable = all().all(|period| count_in(period).is_some())
        && count_in(&known).is_some_and(|count| count >= known_count);
    api.quirks().timeline_asked_for = question;
    api.quirks().timeline_is_unusable.weigh(!is_usable);
    periods.retain(|period| is_usable && count_in(period) == Some(0.0));
    periods
}

fn counts_by_day(timeline: &Value) -> BTreeMap<Date, f64> {
    let point = |point: &Value| {
        let day = start_of(point["date"].as_str()?)?;
        Some((day, point["interactionCount"].as_f64()?))
    };
    members(&timeline["data"])
        .iter()
        .filter_map(point)
        .collect()
}
