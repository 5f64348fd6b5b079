//! `profile.*` and the two Google verification events.

use serde_json::Value;

use super::rest::VERIFICATION;
use crate::claim::{Claim, EDIT, EventSpec, MissingId, required_location};
use crate::fields::Fields;
use crate::{State, SweepName};

pub(super) const VERIFICATION_TOPIC: &str = "verification";

pub(super) const EVENTS: &[EventSpec] = &[
    EventSpec {
        name: "profile.created",
        claims: |payload| profile(payload, "", State::new()),
    },
    EventSpec {
        name: "profile.updated",
        claims: |payload| profile(payload, EDIT, State::new()),
    },
    EventSpec {
        name: "profile.deleted",
        claims: |payload| {
            profile(
                payload,
                "",
                Fields::of_event(payload).set("archived", true).done(),
            )
        },
    },
    EventSpec {
        name: "connection.google_verification_verified",
        claims: |payload| verification(payload, "verified"),
    },
    EventSpec {
        name: "connection.google_verification_failed",
        claims: |payload| match payload["data"]["failure_type"].as_str() {
            Some("transient") => verification(payload, "error_while_fetching"),
            _ => verification(payload, "rejected"),
        },
    },
];

fn profile(payload: &Value, topic: &'static str, fields: State) -> Result<Vec<Claim>, MissingId> {
    let location = required_location(payload)?;
    let is_bulk_edit = payload["data"]["source"] == "bulk_edit";
    Ok(vec![Claim {
        topic,
        comes_in_bulk: is_bulk_edit,
        hides_later_changes: true,
        wakes: is_bulk_edit.then_some(SweepName::EditedListings),
        ..Claim::new(location.key(), Some(location), fields)
    }])
}

fn verification(payload: &Value, status: &str) -> Result<Vec<Claim>, MissingId> {
    let location = required_location(payload)?;
    let fields = Fields::of_event(payload).set(VERIFICATION, status).done();
    Ok(vec![Claim {
        topic: VERIFICATION_TOPIC,
        is_shown_elsewhere: true,
        ..Claim::new(location.key(), Some(location), fields)
    }])
}
