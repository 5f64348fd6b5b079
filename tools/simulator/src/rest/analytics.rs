//! The analytics overview and timeline.

use serde_json::json;

use super::read::{Answer, Failure, Read};
use crate::{
    Millis, ReviewTimeline,
    stats::{Overview, Period},
    time::{self, DAY},
};

pub(super) fn overview(read: &mut Read<'_>) -> Answer {
    let location = read.location()?;
    let (start, end) = (read.text("startDate"), read.text("endDate"));
    let dates = read.dates(start, end)?;
    let figures = Overview::of(read.account, location, dates.clone(), read.as_of);
    if let (Some(first), Some(last)) = (
        start.and_then(time::parse_date),
        end.and_then(time::parse_date),
    ) {
        // The caller means the days it named, or those that this reading of `endDate` covers.
        let lengths = [(last - first) / DAY + 1, (dates.end - first) / DAY];
        let period = lengths
            .into_iter()
            .find_map(|days| Period::new(location, first, days));
        read.overviews
            .extend(period.map(|period| (period, figures)));
        // To tell whether `endDate` counts, a caller may ask for a period with the day after it, and
        // for that day alone.
        let with_day_after = Period::new(location, first, (last - first) / DAY);
        // If that day has no review, these are the period's own figures too.
        let has_them_all = |period: &Period| {
            Overview::of(read.account, location, period.dates(), read.as_of).new == figures.new
        };
        let alike = with_day_after.filter(has_them_all);
        read.overviews.extend(alike.map(|period| (period, figures)));
        let before = Period::ending(location, first).filter(|_| first == last);
        read.needed_for
            .extend(period.into_iter().chain(with_day_after).chain(before));
    }
    read.total = Some((location, figures.total));
    let rating = if read.readings.overview_rating_is_all_time {
        figures.all_time_rating
    } else {
        figures.rating
    };
    let stat = |name: &str, value: f64| json!({"name": name, "value": value, "delta": 0.0});
    Ok(json!({"stats": [
        stat("total-reviews", figures.total as f64),
        stat("new-reviews", figures.new as f64),
        stat("overall-rating", rating),
    ]}))
}

pub(super) fn timeline(read: &mut Read<'_>) -> Answer {
    let days = match read.readings.review_timeline {
        ReviewTimeline::Daily => 1,
        ReviewTimeline::Weekly => 7,
        ReviewTimeline::NotFound => return Err(read.not_found()),
    };
    let location = read.location()?;
    let (Some(start), Some(end)) = (read.text("startDate"), read.text("endDate")) else {
        return Err(Failure::malformed("Both dates are required"));
    };
    let dates = read.dates(Some(start), Some(end))?;
    if dates.end - dates.start > 3650 * DAY {
        return Err(Failure::malformed("A range is ten years at most"));
    }
    let (mut points, mut given) = (Vec::new(), Vec::new());
    for start in dates.clone().step_by((days * DAY) as usize) {
        let step = start..dates.end.min(start + days * DAY);
        let figures = Overview::of(read.account, location, step, read.as_of);
        given.push((start, figures));
        points.push(json!({
            "date": time::date(start),
            "interactionCount": figures.new,
            "averageRating": figures.rating,
        }));
    }
    for length in [1, 7].into_iter().filter(|_| days == 1) {
        for run in given.windows(length) {
            let period = Period::new(location, run[0].0, length as i64);
            read.timeline.extend(period.map(|it| (it, weighed(run))));
        }
    }
    Ok(json!({ "data": points }))
}

/// The count of some days, and their averages weighed by their counts.
fn weighed(days: &[(Millis, Overview)]) -> (usize, f64) {
    let rated = || {
        days.iter()
            .map(|(_, day)| day)
            .filter(|day| day.rating > 0.0)
    };
    let stars: f64 = rated().map(|day| day.rating * day.new as f64).sum();
    let weight: usize = rated().map(|day| day.new).sum();
    (
        days.iter().map(|(_, day)| day.new).sum(),
        stars / weight.max(1) as f64,
    )
}
