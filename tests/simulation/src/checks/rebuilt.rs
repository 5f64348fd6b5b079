//! The rebuilt events of promise 9, against the webhooks that the vendor made and the mirror missed.
//!
//! What can be rebuilt is taken from `docs/rebuilt-events.md`, and not from the product's code.

use mirror_model::{Change, Kind, Origin, State, Time};
use serde_json::Value;
use vendor_simulator::{InteractionLocationId, Readings};

use super::loss::{is_stage_of, shows_silent_lookalike};
use super::steps::{Placed, Step, place_changes, shows};
use super::{Promise, Violation};
use crate::allowance::Allowance;
use crate::downstream::{Downstream, Request};
use crate::world::Journal;

/// Each missed webhook that a recovered change shows came, and none came that the vendor never made.
pub(super) fn match_the_originals(side: &Downstream, taken: &[&Request]) -> Vec<Violation> {
    let (world, mut violations) = (&side.world, Vec::new());
    let parsed = |request: &&Request| serde_json::from_str(&request.body).unwrap_or_default();
    let received: Vec<Value> = taken.iter().map(parsed).collect();
    world.journal().totals.rebuilt_events += received.len() as u64;
    let (vendor, journal) = (world.vendor.simulator(), world.journal());
    let readings = &world.plan.vendor.readings;
    let mut recovered = place_changes(&vendor, &journal);
    recovered.retain(|placed| placed.change.origin == Origin::Recovered);

    for placed in &recovered {
        let Change { key, version, .. } = placed.change;
        let of_change = Vec::from_iter(received.iter().filter(|it| is_of(it, placed.change)));
        for (step, original) in owed(placed) {
            let name = name_of(original);
            let is_its_copy =
                |copy: &&Value| name_of(copy) == name && is_at_same_store(copy, original);
            let mut copies = of_change.iter().copied().filter(is_its_copy).peekable();
            let (what, allowance) = if copies.peek().is_none() {
                let has_changed = has_store_link_changed(&journal, placed, original);
                (
                    "never came",
                    has_changed.then_some(Allowance::StoreLinkHasChanged),
                )
            } else if is_as_then(placed, step) && !copies.any(|it| agrees(readings, it, original)) {
                ("is not as the vendor made it", None)
            } else {
                continue;
            };
            let detail = format!("the rebuilt {name} of {key} v{version} {what}: {original}");
            let violation = Promise::DestinationsGetAll.broken_for(key, detail);
            violations.extend(world.unless_allowed(violation, allowance));
        }
    }

    for event in &received {
        let sources = Vec::from_iter(recovered.iter().filter(|it| is_of(event, it.change)));
        if sources.iter().any(|placed| was_made(event, placed)) {
            continue;
        }
        let is_lookalike = sources
            .iter()
            .any(|it| shows_silent_lookalike(readings, it));
        let allowance = is_lookalike.then_some(Allowance::SilentStepLooksAnnounced);
        let detail = format!("a rebuilt event has no original: {event}");
        let violation = Promise::DestinationsGetAll.broken(&record_id(event), detail);
        violations.extend(world.unless_allowed(violation, allowance));
    }
    violations
}

/// The missed webhooks that REST can still show.
fn owed<'a>(placed: &'a Placed) -> impl Iterator<Item = (&'a Step<'a>, &'a Value)> {
    let missed = placed.news.iter().filter(|step| step.is_missed);
    let originals = missed.flat_map(|step| step.revision.payloads.iter().map(move |it| (step, it)));
    originals.filter(|(step, original)| can_be_rebuilt(placed.change, step, original))
}

fn can_be_rebuilt(change: &Change, step: &Step, original: &Value) -> bool {
    if step.is_first() {
        // A review that is gone before the mirror has told of it is not brought back.
        return !(change.key.kind == Kind::Review && change.deleted);
    }
    let is_news = |field: &str| {
        let is_changed = change.changed.iter().any(|it| it == field);
        is_changed && step.alters(field) && shows(change, field, step.revision)
    };
    if change.deleted {
        return is_news("deleted");
    }
    let verification = "google_verification_status";
    match name_of(original) {
        "listing.submission" => original["status"] != "canceled" && is_news("sync_status"),
        // A new record's first event stands for its edits too.
        "profile.updated" => change.before.is_some() && change.changed.iter().any(|it| is_news(it)),
        "connection.google_verification_verified" | "connection.google_verification_failed" => {
            let was_known = change.before.iter().all(|it| it.contains_key(verification));
            was_known && is_news(verification)
        }
        "connection.location_connected" | "connection.location_disconnected" => {
            is_news("connected_account_id")
        }
        // It is about a connection, and REST shows it only on the account.
        "connection.listing_inaccessible" => false,
        "interaction.review" | "interaction.response" => is_news("content") || is_news("rating"),
        // Where REST has one status for all of a post's locations, that may not be this one's.
        name if name.starts_with("local_post.") => {
            is_news("status") && is_stage_of(original, step.revision)
        }
        _ => is_news("status"),
    }
}

/// Whether the vendor made an event of this name in a step that the change shows. A change that has
/// no missed step at all is left to the check of promise 7.
fn was_made(event: &Value, placed: &Placed) -> bool {
    let mut webhooks = placed.news.iter().flat_map(|step| &step.revision.webhooks);
    // A move to another account shows the unlinking before it only in the account that it leaves.
    let mut originals = placed.past.iter().flat_map(|step| &step.payloads);
    let left = |event: &Value| event["data"]["connected_account_id"].clone();
    let is_its_unlinking = |original: &Value| {
        name_of(event) == "connection.location_disconnected"
            && (name_of(original), left(original)) == (name_of(event), left(event))
            && (placed.change.before.iter())
                .any(|it| it.get("connected_account_id") == Some(&left(event)))
    };
    webhooks.any(|(name, _)| as_rest_shows(name) == name_of(event))
        || originals.any(is_its_unlinking)
        || !placed.news.iter().any(|step| step.is_missed)
}

/// An account's events go to the stores that the mirror has for it when it sends them.
fn has_store_link_changed(journal: &Journal, placed: &Placed, original: &Value) -> bool {
    let account = &placed.change.key;
    if account.kind != Kind::ConnectedAccount {
        return false;
    }
    let location = text(original, "/location_id");
    let link = format!("{location}:{}", text(original, "/data/platform"));
    let is_linked = |it: &Change| {
        !it.deleted
            && it
                .after
                .get("connected_account_id")
                .is_some_and(|id| *id == account.id)
    };
    let changes = || journal.changes.iter().map(|(change, _)| change);
    let (before, since): (Vec<_>, Vec<_>) = changes()
        .filter(|it| it.key.kind == Kind::Connection && it.key.id == link)
        .partition(|it| journal.made_at(it) < placed.made_at);
    let stayed_linked =
        before.last().is_some_and(|it| is_linked(it)) && since.into_iter().all(is_linked);
    let is_archiving =
        |it: &Change| it.key.kind == Kind::Location && it.key.id == location && it.deleted;
    !stayed_linked || changes().any(is_archiving)
}

/// Whether the change shows the record just as that step left it. A period's figures never are.
fn is_as_then(Placed { change, .. }: &Placed, step: &Step) -> bool {
    let after = change.after.clone().into();
    // An unlinking names the account that the store had before it, so that must be as then too.
    let had_same_link = step
        .previous
        .zip(change.before.as_ref())
        .is_none_or(|(step, before)| {
            let link = |state: &State| state.get("connected_account_id").cloned();
            link(&step.record.state) == link(before)
        });
    let is_unlinking =
        change.key.kind == Kind::Connection && change.after["status"] == "disconnected";
    change.key.kind != Kind::ReviewStats
        && (had_same_link || !is_unlinking)
        && !change.deleted
        && step.revision.record.agrees_with(false, &after)
}

/// Whether the original has all that its copy has. That nothing is left out is a scenario's check.
fn agrees(readings: &Readings, copy: &Value, original: &Value) -> bool {
    match (copy, original) {
        (Value::Object(members), _) => members.iter().all(|(name, value)| {
            is_not_compared(readings, name) || agrees(readings, value, &original[name])
        }),
        (Value::Array(items), Value::Array(sent)) => {
            let was_sent = |item| sent.iter().any(|it| agrees(readings, item, it));
            items.len() == sent.len() && items.iter().all(was_sent)
        }
        _ => copy == original,
    }
}

/// A copy has the documented spelling, where this vendor's webhooks may have another.
fn is_not_compared(readings: &Readings, member: &str) -> bool {
    match member {
        // The vendor adds the first two on sending, and seldom has the third. Names are matched apart.
        "timestamp" | "account_id" | "published_url" | "event" => true,
        "rating" => readings.ten_point_webhook_ratings,
        "location_id" => readings.interaction_location_id != InteractionLocationId::String,
        "source" | "url" | "status" | "platform_ids" | "social_platform_id" | "published_on" => {
            readings.synup_webhook_spellings
        }
        _ => false,
    }
}

fn name_of(event: &Value) -> &str {
    as_rest_shows(event["event"].as_str().unwrap_or_default())
}

/// REST shows a removed channel just as it shows a lost one.
fn as_rest_shows(name: &str) -> &str {
    match name {
        "social_connection.disconnected" => "social_connection.archived",
        _ => name,
    }
}

fn is_at_same_store(copy: &Value, original: &Value) -> bool {
    let store = text(original, "/location_id");
    !name_of(copy).starts_with("connection.") || text(copy, "/location_id") == store
}

/// Whether an event can be from this change. Only `listing.submission` has no time.
fn is_of(event: &Value, change: &Change) -> bool {
    let sent_at = event["timestamp"]
        .as_str()
        .and_then(|it| it.parse::<Time>().ok());
    sent_at.is_none_or(|at| at.seconds() == change.changed_at.seconds())
        && record_id(event) == change.key.id
}

/// The id of the record on which REST shows what an event says.
fn record_id(event: &Value) -> String {
    let (location, data) = (text(event, "/location_id"), |path| {
        text(&event["data"], path)
    });
    match name_of(event).split_once('.').unwrap_or_default() {
        ("listing", _) => format!("{}:{}", data("/business_id"), data("/site/id")),
        ("connection", "location_connected" | "location_disconnected") => {
            format!("{location}:{}", data("/platform"))
        }
        ("connection", "reauth_required" | "listing_inaccessible") | ("social_connection", _) => {
            data("/connected_account_id")
        }
        ("interaction", _) => data("/interaction/id"),
        ("local_post", _) => format!("{}:{location}", data("/post_id")),
        ("social_post", _) => data("/post_id"),
        ("review_analytics", _) => {
            format!("{location}:{}:{}", data("/granularity"), data("/period"))
        }
        _ => location,
    }
}

fn text(value: &Value, pointer: &str) -> String {
    match value.pointer(pointer).unwrap_or_default() {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
