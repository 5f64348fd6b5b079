//! A location's review figures for one day or one week.
//!
//! The vendor sends a snapshot for each period that had reviews, and a snapshot is final. A missing
//! one may mean a quiet day or a lost webhook. So the period is then read from the overview route,
//! and is never assumed to be zero.

mod events;
mod period;
mod rebuild;
mod rest;
mod sweeps;
mod timeline;

use serde_json::Value;

use self::period::Period;
use self::rest::OVERVIEW;
use crate::spec::{FamilySpec, KindSpec};
use crate::{Family, FieldType, Kind, State};

pub(super) static FAMILY: FamilySpec = FamilySpec {
    kinds: &[&REVIEW_STATS],
    events: events::EVENTS,
    sweeps: sweeps::SWEEPS,
};

const AVERAGES: &[&str] = &["average_rating", "previous_average_rating"];

static REVIEW_STATS: KindSpec = KindSpec {
    fields: &[
        "period",
        "granularity",
        "new_reviews_in_period",
        "average_rating",
        "total_reviews",
        "status",
        "previous_average_rating",
    ],
    types: &[
        (FieldType::Date, &["period"]),
        (
            FieldType::Integer,
            &["new_reviews_in_period", "total_reviews"],
        ),
        (FieldType::Number, AVERAGES),
    ],
    zero_means_none: AVERAGES,
    id_form: "LOCATION:daily:DATE or LOCATION:weekly:DATE, such as 7001:daily:2026-03-01",
    parse_id: |text| Some(Period::parse(text)?.key().id),
    placeholder: Some(|key| {
        Period::parse(&key.id)
            .map_or_else(State::new, |p| p.fields(&Value::Null, "unavailable").done())
    }),
    rebuilder: Some(&rebuild::REVIEW_STATS),
    ..KindSpec::plain(Kind::ReviewStats, Family::ReviewStats, &OVERVIEW)
};
