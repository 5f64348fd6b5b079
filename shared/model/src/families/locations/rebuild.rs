//! Rebuilds `profile.*` and the Google verification events.

use serde_json::Value;

use super::events::VERIFICATION_TOPIC;
use super::rest::{UNEDITED, VERIFICATION};
use crate::rebuilt::{Owed, Payload, Rebuilder};
use crate::{Action, Change, Record, Related};

pub(super) static LOCATION: Rebuilder = Rebuilder {
    silent_topic: |change| {
        let is_found_on_restoring = change.touches(VERIFICATION) && was_archived(change);
        is_found_on_restoring.then_some(VERIFICATION_TOPIC)
    },
    told_fields: &[VERIFICATION],
    related: |_| Related::NOTHING,
    owed,
};

/// The fields whose names in `changed_fields` the vendor has published.
const NAMED_ALIKE: [&str; 2] = ["name", "phone"];

fn owed(change: &Change, _: &[Record]) -> Vec<Owed> {
    let data = Payload::default().assume("source", "api");
    let profile = |name, data| Owed::new(name, change.location_id, data);
    let is_edit = |field: &String| !UNEDITED.contains(&field.as_str());
    let mut owed = Vec::new();
    if change.before.is_none() {
        owed.push(profile("profile.created", data.clone()));
    } else if change.action != Action::Deleted && change.changed.iter().any(is_edit) {
        let named = NAMED_ALIKE
            .into_iter()
            .filter(|field| change.touches(field));
        let named = Some(Vec::from_iter(named)).filter(|fields| !fields.is_empty());
        let data = data.clone().set_if_known("changed_fields", named);
        owed.push(profile("profile.updated", data));
    }
    owed.extend(verification(change));
    if change.action == Action::Deleted {
        owed.push(profile("profile.deleted", data));
    }
    owed
}

fn was_archived(change: &Change) -> bool {
    (change.before.iter()).any(|old| old.get("archived") == Some(&Value::Bool(true)))
}

fn verification(change: &Change) -> Option<Owed> {
    // Where an earlier read left the status out, this one only fills it in. The by-id route may
    // lack it, and the list may hide an archived location until it is restored.
    let was_unknown = (change.before.iter()).any(|old| !old.contains_key(VERIFICATION));
    if was_unknown || was_archived(change) || !change.touches(VERIFICATION) {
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
