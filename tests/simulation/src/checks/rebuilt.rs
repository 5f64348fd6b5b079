//! The rebuilt events of promise 9, against the webhooks that the vendor made and the mirror missed.
//!
//! What can be rebuilt is taken from `docs/records.md`, and not from the product's code.

use mirror_model::{Change, Kind, MINUTE, Origin, State, Time};
use serde_json::Value;
use vendor_simulator::{Fate, InteractionLocationId, Readings, Revision};

use super::loss::{is_stage_of, shows_silent_lookalike, was_archived_unnoticed};
use super::steps::{Placed, Step, place_changes, shows};
use super::{Promise, Violation};
use crate::allowance::Allowance;
use crate::downstream::{Downstream, Request};
use crate::world::{Journal, LastingFault};

/// Each missed webhook that a recovered change shows came, and none came that the vendor never made.
pub(super) fn match_the_originals(side: &Downstream, taken: &[&Request]) -> Vec<Violation> {
    let (world, mut violations) = (&side.world, Vec::new());
    let received = Vec::from_iter(taken.iter().map(|request| without_stand_ins(request)));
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
                let lacks_figure = key.kind == Kind::ReviewStats
                    && !placed.change.after.contains_key("previous_average_rating");
                let is_alike = |other: &Step| {
                    let mut sent = other.revision.payloads.iter();
                    !other.is_missed && sent.any(|event| event == original)
                };
                let allowance = if lacks_figure {
                    Some(Allowance::SnapshotLacksFigure)
                } else {
                    let was_unread = name == "profile.updated" && has_unread_edit(&journal, placed);
                    (was_unread || placed.news.iter().any(is_alike))
                        .then_some(Allowance::PutDownToEarlierEvent)
                };
                ("never came", allowance)
            } else if is_as_then(placed, step)
                && is_last_of_its_name(placed, step, name)
                && !copies.any(|it| agrees(readings, it, original))
            {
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
        let allowance = sources.iter().find_map(|placed| {
            if shows_silent_lookalike(readings, placed) {
                Some(Allowance::SilentStepLooksAnnounced)
            } else {
                was_archived_unnoticed(&vendor, &journal, placed)
                    .then_some(Allowance::ArchivedUnnoticed)
            }
        });
        let detail = format!("a rebuilt event has no original: {event}");
        let violation = Promise::DestinationsGetAll.broken(&record_id(event), detail);
        violations.extend(world.unless_allowed(violation, allowance));
    }
    violations
}

/// Whether an edit's webhook came while a lasting fault kept the mirror from reading it by id, and no
/// change since its settle time has come before this one.
fn has_unread_edit(journal: &Journal, placed: &Placed) -> bool {
    let came = |step: &&Revision| {
        let was_sent = |it: &(_, Fate)| matches!(it, ("profile.updated", Fate::Sent { .. }));
        step.webhooks.iter().any(was_sent)
    };
    let Some(sent_at) = placed.past.iter().rfind(came).map(|step| step.at) else {
        return false;
    };
    let settled_at = Time::from_millis(sent_at) + MINUTE * 2;
    let is_in_the_way = |fault: &LastingFault| {
        fault.calls.route.contains("locations-by-ids")
            && fault.began_at < settled_at + MINUTE * 2
            && settled_at < fault.healed_at
    };
    let has_read_it = |(other, _): &(Change, _)| {
        other.key == placed.change.key
            && (settled_at..placed.made_at).contains(&journal.made_at(other))
    };
    journal.lasting_faults.iter().any(is_in_the_way) && !journal.changes.iter().any(has_read_it)
}

fn without_stand_ins(request: &Request) -> Value {
    fn remove(value: &mut Value, path: &str) {
        match path.split_once('.') {
            None => drop(value.as_object_mut().map(|members| members.remove(path))),
            Some(("items[]", rest)) => {
                let items = value["items"].as_array_mut().into_iter().flatten();
                items.for_each(|item| remove(item, rest));
            }
            Some((name, rest)) => remove(&mut value[name], rest),
        }
    }
    let mut event = serde_json::from_str(&request.body).unwrap_or_default();
    let assumed = request.headers.get("x-mirror-assumed").into_iter();
    for path in assumed.flat_map(|paths| paths.split(", ")) {
        remove(&mut event, path);
    }
    event
}

/// The missed webhooks that REST can still show. Where another on the same topic came, what the
/// receiver ends on is left to the check of promise 12.
fn owed<'a>(placed: &'a Placed) -> impl Iterator<Item = (&'a Step<'a>, &'a Value)> {
    let missed = placed.news.iter().filter(|step| step.is_missed);
    let originals = missed.flat_map(|step| step.revision.payloads.iter().map(move |it| (step, it)));
    originals.filter(|(step, original)| {
        let is_verification = |name: &str| name.contains("verification");
        let is_alike = |name: &String| is_verification(name) == is_verification(name_of(original));
        !placed.change.events.iter().any(is_alike) && can_be_rebuilt(placed, step, original)
    })
}

fn can_be_rebuilt(placed: &Placed, step: &Step, original: &Value) -> bool {
    let change = placed.change;
    if step.is_first() {
        // A post that is known has had a later stage, which its first may not follow.
        if matches!(change.key.kind, Kind::LocalPost | Kind::SocialPost) && change.before.is_some()
        {
            return false;
        }
        // A review or reply that is gone before the mirror has told of it is not brought back.
        return !(matches!(change.key.kind, Kind::Review | Kind::Reply) && change.deleted);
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
        "profile.updated" => {
            change.before.is_some()
                && !placed.is_first_read
                && change.changed.iter().any(|it| is_news(it))
        }
        "connection.google_verification_verified" | "connection.google_verification_failed" => {
            let is_archived = |old: &State| old.get("archived") == Some(&Value::Bool(true));
            let is_known = |old: &State| old.contains_key(verification) && !is_archived(old);
            let was_known = change.before.iter().all(is_known);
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

/// Of several events with one name, a change can rebuild only the last.
fn is_last_of_its_name(placed: &Placed, step: &Step, name: &str) -> bool {
    let mut later = placed.past.iter().filter(|it| it.at > step.revision.at);
    !later.any(|it| it.payloads.iter().any(|event| name_of(event) == name))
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
        // The vendor adds the first three on sending, and seldom has the fourth. Names are matched apart.
        "timestamp" | "account_id" | "agency_account_id" | "published_url" | "event" => true,
        // It is a hint, and one change may hold several edits.
        "changed_fields" => true,
        "rating" => readings.ten_point_webhook_ratings,
        "location_id" => readings.interaction_location_id != InteractionLocationId::String,
        "source" | "url" | "status" | "interaction_status" | "platform_ids"
        | "social_platform_id" | "published_on" => readings.synup_webhook_spellings,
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
        ("connection", "location_connected" | "location_disconnected" | "reauth_required") => {
            format!("{location}:{}", data("/platform"))
        }
        ("connection", "listing_inaccessible") | ("social_connection", _) => {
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
