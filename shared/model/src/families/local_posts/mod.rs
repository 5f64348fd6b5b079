//! Google Business Profile posts. A record is one post at one location.
//!
//! A post at several locations is a bulk post. The lists give one status for all of its locations,
//! and only a read by id has each location's own.

mod alerts;
mod events;
mod rebuild;
mod rest;
mod sweeps;

use self::rest::{ADDED_FIELDS, BY_ID, FIELDS, ID_TYPE, key};
use crate::change::is_one_of;
use crate::ids::parse_numeric_id;
use crate::spec::{FamilySpec, KindSpec};
use crate::{Family, FieldType, HOUR, Kind, State, Time};

pub(super) static FAMILY: FamilySpec = FamilySpec {
    kinds: &[&LOCAL_POST],
    events: events::EVENTS,
    sweeps: sweeps::SWEEPS,
};

static LOCAL_POST: KindSpec = KindSpec {
    fields: FIELDS,
    types: &[
        (FieldType::Id, &["post_id"]),
        (
            FieldType::Date,
            &[
                "created_at",
                "scheduled_start_date",
                "scheduled_end_date",
                "expired_at",
                "deleted_at",
            ],
        ),
        (
            FieldType::Json,
            &[
                "sites",
                "media",
                "call_to_action",
                "context_info",
                "publish_details",
            ],
        ),
    ],
    added_fields: ADDED_FIELDS,
    id_form: "POST:LOCATION, such as 88:7001",
    parse_id: |text| {
        let (post, location) = text.split_once(':')?;
        Some(key(parse_numeric_id(ID_TYPE, post)?, location.parse().ok()?).id)
    },
    is_deleted: |state| is_one_of(state, "status", &["deleted"]),
    in_flight_from,
    alerts: Some(&alerts::LOCAL_POST),
    rebuilder: Some(&rebuild::LOCAL_POST),
    ..KindSpec::plain(Kind::LocalPost, Family::LocalPosts, &BY_ID)
};

/// A scheduled post starts publishing without a webhook. Its date has no zone, so it is watched
/// from when that date begins in the easternmost one.
fn in_flight_from(state: &State) -> Option<Time> {
    match state.get("status")?.as_str()? {
        "created" => Some(Time::MIN),
        "scheduled" => {
            let date: Time = state.get("scheduled_start_date")?.as_str()?.parse().ok()?;
            Some(date - HOUR * 14)
        }
        _ => None,
    }
}
