//! Reviews and their replies.
//!
//! REST shows a reply only inside its review, and the lists may leave replies out. A review has no
//! time of its last change either, so edits are found by comparing contents.

mod alerts;
mod answer;
mod events;
mod lists;
mod rebuild;
mod rest;
mod shortcuts;
mod sweeps;

use self::rest::DETAILS;
use crate::change::is_one_of;
use crate::spec::{FamilySpec, KindSpec};
use crate::{Family, FieldType, Kind, Time};

pub(super) static FAMILY: FamilySpec = FamilySpec {
    kinds: &[&REVIEW, &REPLY],
    events: events::EVENTS,
    sweeps: sweeps::SWEEPS,
};

static REVIEW: KindSpec = KindSpec {
    fields: &[
        "date",
        "rating",
        "author_name",
        "content",
        "responded",
        "source",
        "title",
        "permalink",
        "author_avatar",
        "type",
        "category",
        "response_count",
        "can_respond",
        "notes",
        "flagged_reason",
    ],
    types: &[
        (FieldType::Time, &["date"]),
        (FieldType::Number, &["rating"]),
        (FieldType::Integer, &["response_count"]),
        (FieldType::Flag, &["responded", "can_respond"]),
    ],
    added_fields: &["notes", "flagged_reason"],
    dated_by: Some("date"),
    alerts: Some(&alerts::REVIEW),
    rebuilder: Some(&rebuild::REVIEW),
    ..KindSpec::plain(Kind::Review, Family::Reviews, &DETAILS)
};

static REPLY: KindSpec = KindSpec {
    fields: &[
        "date",
        "author_name",
        "content",
        "status",
        "parent_id",
        "remarks",
        "responded_by",
        "responded_with",
    ],
    types: &[
        (FieldType::Time, &["date"]),
        (FieldType::Integer, &["responded_by"]),
    ],
    added_fields: &["remarks", "responded_by", "responded_with"],
    parent: Some(("parent_id", Kind::Review)),
    goes_with_parent: true,
    in_flight_from: |state| is_one_of(state, "status", &["created"]).then_some(Time::MIN),
    is_deleted: |state| is_one_of(state, "status", &["archived"]),
    rebuilder: Some(&rebuild::REPLY),
    ..KindSpec::plain(Kind::Reply, Family::Reviews, &DETAILS)
};
