//! Locations, with their Google verification.
//!
//! A `profile.*` webhook says that something changed and carries no fields, so all of a location's
//! state comes from REST. The list and the by-id route each lack fields that the other has.

mod alerts;
mod events;
mod rebuild;
pub(crate) mod rest;
mod sweeps;

use self::rest::{ADDED_FIELDS, BY_IDS, FIELDS, VERIFICATION};
use crate::change::is_one_of;
use crate::spec::{FamilySpec, KindSpec};
use crate::{Family, FieldType, Kind, LocationId, Time};

pub(super) static FAMILY: FamilySpec = FamilySpec {
    kinds: &[&LOCATION],
    events: events::EVENTS,
    sweeps: sweeps::SWEEPS,
};

static LOCATION: KindSpec = KindSpec {
    fields: FIELDS,
    types: &[
        (
            FieldType::Integer,
            &["category_id", "sub_category_id", "year_of_incorporation"],
        ),
        (FieldType::Number, &["latitude", "longitude"]),
        (
            FieldType::Flag,
            &["temporarily_closed", "hide_address", "archived"],
        ),
        (FieldType::Time, &["archival_scheduled_at"]),
        (
            FieldType::Json,
            &[
                "business_hours",
                "additional_phones",
                "additional_category_ids",
                "additional_gbp_site_category_ids",
                "more_hours",
                "service_area",
                "service_items",
                "payment_methods",
                "publisher_attributes",
                "enabled_site_ids",
                "videos",
                "tags",
                "biz_url_utm",
                "place_action_links",
                "custom_attributes",
                "location_photos",
            ],
        ),
    ],
    added_fields: ADDED_FIELDS,
    list_only_fields: &[
        VERIFICATION,
        "google_verification_message",
        "archival_scheduled_at",
    ],
    broad_words: &[("rejected", &["suspended", "duplicate"])],
    id_form: "a number such as 7001",
    parse_id: |text| Some(text.parse::<LocationId>().ok()?.to_string()),
    // Archiving takes effect at the end of the billing cycle, long after `profile.deleted`.
    is_deleted: |state| {
        let is_set = |field| state.get(field).is_some_and(|v| !v.is_null() && v != false);
        is_set("archived") || is_set("archival_scheduled_at")
    },
    in_flight_from: |state| {
        let under_way = ["pending_verification", "under_review"];
        is_one_of(state, VERIFICATION, &under_way).then_some(Time::MIN)
    },
    alerts: Some(&alerts::LOCATION),
    rebuilder: Some(&rebuild::LOCATION),
    ..KindSpec::plain(Kind::Location, Family::Locations, &BY_IDS)
};
