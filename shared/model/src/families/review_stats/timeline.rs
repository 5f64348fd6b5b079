//! A location's figures for many periods in one call, where the overview takes one for each.
//!
//! The timeline is also the only route that surely has a period's own average. Its shape and step
//! are not documented, and it may count questions too. So it is used only if it has every day, and
//! apart from its zeros, only where its count is the overview's.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::Date;
use serde_json::Value;

use super::period::{Period, start_of};
use crate::fields::members;
use crate::{Api, LocationId, Request};

struct Day {
    count: f64,
    /// Zero if none of its reviews has a rating.
    average: Option<f64>,
}

pub(super) struct Timeline(BTreeMap<Date, Day>);

impl Timeline {
    /// `None` if the route has failed, or does not have every day.
    pub(super) async fn read(
        api: &mut dyn Api,
        location: LocationId,
        first: Date,
        last: Date,
    ) -> Option<Self> {
        if api.quirks().timeline_is_unusable.holds() || api.afford(1).await.is_err() {
            return None;
        }
        let path = format!("/locations/{location}/review-analytics-timeline");
        let request = Request::new(path, &["interactionsChartData"])
            .with("startDate", first)
            // One day more, in case the end date does not count.
            .with("endDate", last.saturating_add(1.day()));
        let answer = api.get(request).await.unwrap_or_default();
        let day = |point: &Value| {
            let day = Day {
                count: point["interactionCount"].as_f64()?,
                average: point["averageRating"].as_f64(),
            };
            Some((start_of(point["date"].as_str()?)?, day))
        };
        let timeline = Self(members(&answer["data"]).iter().filter_map(day).collect());
        let has_every_day = timeline.days(first, last).is_some();
        api.quirks().timeline_is_unusable.weigh(!has_every_day);
        has_every_day.then_some(timeline)
    }

    fn days(&self, first: Date, last: Date) -> Option<Vec<&Day>> {
        let dates = first.series(1.day()).take_while(|date| *date <= last);
        dates.map(|date| self.0.get(&date)).collect()
    }

    pub(super) fn count(&self, first: Date, last: Date) -> Option<f64> {
        Some(self.days(first, last)?.iter().map(|day| day.count).sum())
    }

    /// The days' averages, weighed by their counts. As in a snapshot, it is zero for no rating.
    pub(super) fn average(&self, period: Period) -> Option<f64> {
        let (mut stars, mut rated) = (0.0, 0.0);
        for day in self.days(period.start, period.last_day())? {
            if day.count > 0.0 && day.average? > 0.0 {
                stars += day.average? * day.count;
                rated += day.count;
            }
        }
        Some(four_decimals(stars / f64::max(rated, 1.0)))
    }
}

pub(super) fn four_decimals(rating: f64) -> f64 {
    (rating * 1e4).round() / 1e4
}
