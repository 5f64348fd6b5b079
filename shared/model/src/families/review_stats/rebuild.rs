//! Rebuilds `review_analytics.*` from the overview's figures.

use jiff::ToSpan;

use super::period::Period;
use crate::rebuilt::{Owed, Payload, Rebuilder};
use crate::related::find;
use crate::{Change, Record, RecordKey, Related, State};

pub(super) static REVIEW_STATS: Rebuilder = Rebuilder {
    related: |change| Related::record(Period::parse(&change.key.id).map(period_before)),
    owed: |change, related| snapshot(change, related).into_iter().collect(),
};

fn period_before(period: Period) -> RecordKey {
    let days = if period.weekly { 7 } else { 1 };
    let start = period.start.saturating_sub(days.days());
    Period { start, ..period }.key()
}

/// The vendor writes `0.0` for a period with no reviews.
fn average(figures: &State) -> Option<f64> {
    if *figures.get("new_reviews_in_period")? == 0 {
        return Some(0.0);
    }
    figures.get("average_rating")?.as_f64()
}

fn snapshot(change: &Change, related: &[Record]) -> Option<Owed> {
    let period = Period::parse(&change.key.id)?;
    let before = find(related, &period_before(period));
    let data = Payload::default()
        .copy(&change.after, &["period", "granularity"])
        .copy(&change.after, &["total_reviews", "new_reviews_in_period"])
        .set_if_known("average_rating", average(&change.after))
        .set_if_known(
            "previous_average_rating",
            before.and_then(|old| average(&old.state)),
        );
    let name = if period.weekly {
        "review_analytics.weekly_snapshot"
    } else {
        "review_analytics.daily_snapshot"
    };
    Some(Owed::new(name, Some(period.location), data))
}
