//! `review_analytics.*`: the daily and weekly snapshots.

use serde_json::Value;

use super::period::{Period, start_of};
use super::rest::FIGURES;
use crate::claim::{Claim, EventSpec, MissingId, Weight, required_location};
use crate::fields::number;

pub(super) const EVENTS: &[EventSpec] = &[
    EventSpec {
        name: "review_analytics.daily_snapshot",
        claims: |payload| snapshot(payload, false),
    },
    EventSpec {
        name: "review_analytics.weekly_snapshot",
        claims: |payload| snapshot(payload, true),
    },
];

fn snapshot(payload: &Value, weekly: bool) -> Result<Vec<Claim>, MissingId> {
    let (location, data) = (required_location(payload)?, &payload["data"]);
    let start = data["period"]
        .as_str()
        .and_then(start_of)
        .ok_or(MissingId("data.period"))?;
    let period = Period {
        location,
        weekly,
        start,
    };
    let fields = period.fields(data, "snapshot").copy(FIGURES, number).done();
    Ok(vec![Claim {
        weight: Weight::Reference,
        ..Claim::new(period.key(), Some(location), fields)
    }])
}
