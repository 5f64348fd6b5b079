//! Rebuilds `listing.submission`, and the `connection.*` events that are about one location's link.

use serde_json::Value;

use super::rest::INACCESSIBLE;
use crate::rebuilt::{Owed, Payload, Rebuilder, integer_id};
use crate::related::{find, noted};
use crate::{Action, Change, LocationId, Origin, Record, Related};

pub(super) static LISTING: Rebuilder = Rebuilder {
    ends_trouble: |_| false,
    told_fields: &["status", "live_link"],
    related: |_| Related::NOTHING,
    owed: |change, _| submission(change).into_iter().collect(),
};

pub(super) static CONNECTION: Rebuilder = Rebuilder {
    ends_trouble: |change| {
        change.action == Action::Updated
            && change.before.is_some()
            && change.became("status", &["connected"])
    },
    told_fields: &["connected_account_id"],
    related: |change| {
        let location = change.location_id.map(LocationId::key);
        Related::Records(location.into_iter().chain([change.key.clone()]).collect())
    },
    owed: connection,
};

fn submission(change: &Change) -> Option<Owed> {
    let outcome = ["status", "sync_status", "sync_issue", "live_link"];
    if !outcome.iter().any(|field| change.touches(field)) {
        return None;
    }
    let (location, listing) = (change.location_id?, &change.after);
    let text = |field| listing.get(field).and_then(Value::as_str);
    let body = match text("status")? {
        "success" => Payload::default().copy(listing, &["status", "live_link"]),
        // REST has a cause too, but not in the webhook's words.
        "incomplete" => Payload::default()
            .copy(listing, &["status"])
            .assume("error_message", text("sync_issue").unwrap_or_default()),
        _ => return None,
    };
    let site = Payload::default()
        .set("id", integer_id(listing, "site_id")?)
        .set_or_assume("name", text("site_name"), "")
        .set_or_assume(
            "url",
            text("site_url").map(|host| format!("https://{host}")),
            "",
        );
    let data = Payload::default()
        .set("business_id", location.number())
        .set("v4_business_id", location.global())
        .set("location_id", location.global())
        .set("site", site);
    let body = body.set("data", data);
    Some(Owed::without_envelope("listing.submission", location, body))
}

fn connection(change: &Change, related: &[Record]) -> Vec<Owed> {
    const ACCOUNT: &str = "connected_account_id";
    if change.action == Action::Deleted {
        return Vec::new();
    }
    let event = |name, account: Option<Value>| {
        let data = Payload::default().copy(&change.after, &["platform"]);
        Some(Owed::new(
            name,
            change.location_id,
            data.set(ACCOUNT, account?),
        ))
    };
    let account = || change.after.get(ACCOUNT).cloned();
    let mut owed = Vec::new();
    if change.before.is_none() && change.became("status", &["disconnected"]) {
        let last_read = find(related, &change.key).and_then(|it| it.tracking.last_source.clone());
        let last_account = last_read
            .map(Value::from)
            .or(noted(related, &change.key, ACCOUNT));
        owed.extend(event("connection.location_disconnected", last_account));
    } else if change.touches(ACCOUNT) {
        let last_account = change.before.as_ref().and_then(|old| old.get(ACCOUNT));
        owed.extend(event(
            "connection.location_disconnected",
            last_account.cloned(),
        ));
        owed.extend(event("connection.location_connected", account()));
    }
    // The vendor tells an archived store nothing, so a correction must not either.
    let location = (change.location_id).and_then(|id| find(related, &id.key()));
    let is_silent = change.origin != Origin::Recovered && location.is_some_and(Record::is_dormant);
    if change.became("status", &["reauth_required"]) && !is_silent {
        owed.extend(event("connection.reauth_required", account()));
    } else if change.became("status", &[INACCESSIBLE]) {
        owed.extend(event("connection.listing_inaccessible", account()));
    }
    owed
}
