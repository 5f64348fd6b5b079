//! Rebuilds `profile.*` and the Google verification events.

use serde_json::Value;

use super::rest::{UNEDITED, VERIFICATION};
use crate::rebuilt::{Owed, Payload, Rebuilder};
use crate::{Action, Change, Record, Related};

pub(super) static LOCATION: Rebuilder = Rebuilder {
    related: |_| Related::NOTHING,
    owed,
};

fn owed(change: &Change, _: &[Record]) -> Vec<Owed> {
    // `source` and `changed_fields` are all that these carry, and REST has neither.
    let profile = |name| Owed::new(name, change.location_id, Payload::default());
    let is_edit = |field: &String| !UNEDITED.contains(&field.as_str());
    let mut owed = Vec::new();
    if change.before.is_none() {
        owed.push(profile("profile.created"));
    } else if change.changed.iter().any(is_edit) {
        owed.push(profile("profile.updated"));
    }
    owed.extend(verification(change));
    if change.action == Action::Deleted {
        owed.push(profile("profile.deleted"));
    }
    owed
}

fn verification(change: &Change) -> Option<Owed> {
    // Where an earlier read left the status out, this one only fills it in.
    let is_filled_in = (change.before.as_ref()).is_some_and(|old| !old.contains_key(VERIFICATION));
    if is_filled_in || !change.touches(VERIFICATION) {
        return None;
    }
    let (name, failure_type) = match change.after.get(VERIFICATION)?.as_str()? {
        "verified" => ("connection.google_verification_verified", None),
        "suspended" | "duplicate" => ("connection.google_verification_failed", Some("rejected")),
        "error_while_fetching" => ("connection.google_verification_failed", Some("transient")),
        _ => return None,
    };
    let data = Payload::default()
        .set("platform", "google")
        .set("connected_account_id", Value::Null)
        .set_if_known("failure_type", failure_type);
    Some(Owed::new(name, change.location_id, data))
}
