//! Rebuilds `review_analytics.*` from the overview's figures.

use super::period::Period;
use crate::rebuilt::{Owed, Payload, Rebuilder};
use crate::related::find;
use crate::{Change, Record, Related, State};

const PREVIOUS: &str = "previous_average_rating";

pub(super) static REVIEW_STATS: Rebuilder = Rebuilder {
    silent_topic: |_| None,
    told_fields: &[],
    related: |change| Related::record(Period::parse(&change.key.id).map(|it| it.before().key())),
    owed: |change, related| snapshot(change, related).into_iter().collect(),
};

/// The vendor writes `0.0` for a period with no reviews.
fn average(figures: &State) -> Option<f64> {
    if *figures.get("new_reviews_in_period")? == 0 {
        return Some(0.0);
    }
    figures.get("average_rating")?.as_f64()
}

fn snapshot(change: &Change, related: &[Record]) -> Option<Owed> {
    // A period has one snapshot. Once it is known to have had reviews, a correction loses no other.
    let has_reviews = |it: &State| {
        it.get("new_reviews_in_period")
            .is_some_and(|count| count != 0)
    };
    let figures = &change.after;
    if !has_reviews(figures) || change.before.as_ref().is_some_and(has_reviews) {
        return None;
    }
    let period = Period::parse(&change.key.id)?;
    let previous = match find(related, &period.before().key()) {
        _ if figures.contains_key(PREVIOUS) => figures[PREVIOUS].as_f64(),
        before => before.and_then(|before| average(&before.state)),
    };
    let data = Payload::default()
        .copy(figures, &["period", "granularity", "new_reviews_in_period"])
        .set_figure("total_reviews", figures.get("total_reviews").cloned())
        .set_figure("average_rating", average(figures))
        .set_figure(PREVIOUS, previous);
    let name = if period.weekly {
        "review_analytics.weekly_snapshot"
    } else {
        "review_analytics.daily_snapshot"
    };
    Some(Owed::new(name, Some(period.location), data))
}
