//! Rebuilds `listing.submission`, and the `connection.*` events that are about one location's link.

use serde_json::Value;

use super::rest::INACCESSIBLE;
use crate::delivery::sent_at;
use crate::rebuilt::{Owed, Payload, Rebuilder, integer_id};
use crate::related::{find, noted};
use crate::{Action, Change, Origin, Record, Related};

const ACCOUNT: &str = "connected_account_id";
const UNLINKED: &str = "connection.location_disconnected";

pub(super) static LISTING: Rebuilder = Rebuilder {
    silent_topic: |_| None,
    told_fields: &["status", "live_link"],
    related: |_| Related::NOTHING,
    owed: |change, _| submission(change).into_iter().collect(),
};

pub(super) static CONNECTION: Rebuilder = Rebuilder {
    silent_topic: |change| {
        let has_broken = change.became("status", &["reauth_required"]);
        let has_healed = change.became("status", &["connected"]) && !change.touches(ACCOUNT);
        let is_silent = has_healed || (has_broken && change.origin == Origin::Polled);
        (change.action == Action::Updated && is_silent).then_some("")
    },
    told_fields: &[ACCOUNT],
    related: |change| Related::record(Some(change.key.clone())),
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
    let mut owed = Owed::without_envelope("listing.submission", location, body);
    if text("status") == Some("incomplete") {
        owed.happened_at = text("last_update").and_then(|at| at.parse().ok());
    }
    Some(owed)
}

fn connection(change: &Change, related: &[Record]) -> Vec<Owed> {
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
    let is_first_unlinking = change.before.is_none() && change.became("status", &["disconnected"]);
    if is_first_unlinking || change.touches(ACCOUNT) {
        owed.extend(event(UNLINKED, account_left(change, related)));
        owed.extend(event("connection.location_connected", account()));
    }
    if change.became("status", &["reauth_required"]) {
        owed.extend(event("connection.reauth_required", account()));
    } else if change.became("status", &[INACCESSIBLE]) {
        owed.extend(event("connection.listing_inaccessible", account()));
    }
    owed
}

/// The account that a store was unlinked from. A webhook may name a later one than any read has shown.
fn account_left(change: &Change, related: &[Record]) -> Option<Value> {
    let as_published = change.before.as_ref().and_then(|old| old.get(ACCOUNT));
    let has_moved_on = |record: &&Record| as_published.is_some() && record.version > change.version;
    let record = find(related, &change.key)
        .filter(|record| !change.after.contains_key(ACCOUNT) && !has_moved_on(record));
    let Some(Record {
        tracking, notes, ..
    }) = record
    else {
        return as_published.cloned();
    };
    // By the vendor's time, since a webhook can be late.
    let named = (notes.values()).filter_map(|it| Some((sent_at(it)?, it["data"].get(ACCOUNT)?)));
    let announced = named
        .filter(|(at, _)| Some(*at) > tracking.last_source_at)
        .filter(|(at, _)| as_published.is_none() || *at <= change.changed_at)
        .max_by_key(|(at, _)| *at);
    (announced
        .map(|(_, account)| account)
        .or(as_published)
        .cloned())
    .or(tracking.last_source.clone().map(Value::from))
    .or_else(|| noted(related, &change.key, ACCOUNT))
}
