//! Rebuilds `listing.submission`, and the `connection.*` events that are about one location's link.

use serde_json::Value;

use crate::rebuilt::{Owed, Payload, Rebuilder, integer_id};
use crate::{Change, Record, Related, State};

pub(super) static LISTING: Rebuilder = Rebuilder {
    related: |_| Related::NOTHING,
    owed: |change, _| submission(change).into_iter().collect(),
};

pub(super) static CONNECTION: Rebuilder = Rebuilder {
    related: |_| Related::NOTHING,
    owed: connection,
};

fn submission(change: &Change) -> Option<Owed> {
    let (location, listing) = (change.location_id?, &change.after);
    let body = match listing.get("status")?.as_str()? {
        "success" => Payload::default().copy(listing, &["status", "live_link"]),
        "incomplete" => Payload::default().copy(listing, &["status"]),
        _ => return None,
    };
    let host = listing.get("site_url").and_then(Value::as_str);
    let site = Payload::default()
        .set("id", integer_id(listing, "site_id")?)
        .set_if_known("name", listing.get("site_name").cloned())
        .set_if_known("url", host.map(|host| format!("https://{host}")));
    let data = Payload::default()
        .set("business_id", location.number())
        .set("v4_business_id", location.global())
        .set("location_id", location.global())
        .set("site", site);
    let body = body.set("data", data);
    Some(Owed::without_envelope("listing.submission", location, body))
}

/// Credentials belong to the connected account, so `connection.reauth_required` is rebuilt there.
fn connection(change: &Change, _: &[Record]) -> Vec<Owed> {
    let event = |name, state: &State| {
        let data = Payload::default().copy(state, &["platform"]).set(
            "connected_account_id",
            state.get("connected_account_id")?.clone(),
        );
        Some(Owed::new(name, change.location_id, data))
    };
    let mut owed = Vec::new();
    if change.touches("connected_account_id") {
        let before = change.before.as_ref();
        owed.extend(before.and_then(|old| event("connection.location_disconnected", old)));
        owed.extend(event("connection.location_connected", &change.after));
    }
    owed
}
