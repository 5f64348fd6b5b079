//! Promise 7: whether `recovered` means what it says.

use mirror_model::{Change, DAY, HOUR, Kind, MINUTE, Origin, Outcome, RecordKey, State, Time};
use mirror_pipeline::Store;
use serde_json::Value;
use vendor_simulator::{Archiving, Readings, Revision, Simulator};

use super::steps::{Placed, Step, shows};
use super::{Promise, Violation, history};
use crate::allowance::Allowance;
use crate::world::{FaultyWorld, Journal};

pub(super) async fn counted(world: &FaultyWorld) -> Vec<Violation> {
    let counts = world.store.recovered(Time::MIN).await.unwrap_or_default();
    let (counted, published) = (
        counts.iter().map(|(_, count)| count).sum::<u64>(),
        world.journal().totals.recovered,
    );
    let detail = format!("{published} changes were recovered and {counted} counted");
    Vec::from_iter(
        (counted != published).then(|| Promise::LossIsVisible.broken("recovered", detail)),
    )
}

/// A change is `recovered` only if it shows a step whose webhook had not been handled, and it must
/// be if that is the only step that it shows.
pub(super) fn attributed(
    world: &FaultyWorld,
    vendor: &Simulator,
    journal: &Journal,
    placed: &Placed,
) -> Option<Violation> {
    let (change, key) = (placed.change, &placed.change.key);
    let (problem, allowance) = match change.origin {
        Origin::Recovered if !placed.news.iter().any(|step| step.is_missed) => (
            "is recovered, but shows no step whose webhook was missed",
            why_it_looks_lost(world, vendor, journal, placed),
        ),
        Origin::Polled => {
            let only = only_step(change, placed.past)?;
            let is_lost = |step: &Step| step.is_missed && std::ptr::eq(step.revision, only);
            if !only.webhook_owed || !placed.news.iter().any(is_lost) {
                return None;
            }
            (
                "is polled, but its webhook was lost",
                why_it_looks_silent(vendor, placed, only),
            )
        }
        _ => return None,
    };
    let detail = format!("{key} v{} {problem}", change.version);
    world.unless_allowed(Promise::LossIsVisible.broken_for(key, detail), allowance)
}

fn why_it_looks_lost(
    world: &FaultyWorld,
    vendor: &Simulator,
    journal: &Journal,
    placed: &Placed,
) -> Option<Allowance> {
    let is_first = placed.change.before.is_none();
    if shows_silent_lookalike(&vendor.config().readings, placed) {
        Some(Allowance::SilentStepLooksAnnounced)
    } else if is_rating_of_unknown_scale(vendor, journal, placed) {
        Some(Allowance::RatingScaleUnknown)
    } else if placed.change.key.kind == Kind::ReviewStats {
        why_no_snapshot_was_sent(vendor, placed)
    } else if was_archived_unnoticed(vendor, journal, placed) {
        Some(Allowance::ArchivedUnnoticed)
    } else if is_first && was_hidden_by_refusals(journal, placed) {
        Some(Allowance::ListingHiddenByRefusals)
    } else if placed
        .news
        .iter()
        .any(|step| was_read_too_soon(world, step.revision))
    {
        Some(Allowance::LeapEndsWaitToSettle)
    } else {
        None
    }
}

/// Until a webhook has a rating over 5, one of 4 out of ten looks like an edit from 4 stars to 2.
fn is_rating_of_unknown_scale(vendor: &Simulator, journal: &Journal, placed: &Placed) -> bool {
    let shows_scale = |body: &str| {
        let event: Value = serde_json::from_str(body).unwrap_or_default();
        event["data"]["interaction"]["rating"].as_u64() > Some(5)
    };
    // A run of the reconciler goes by what was known when it began.
    let mut earlier = (journal.applied.iter()).filter(|(at, _)| *at + MINUTE * 3 < placed.made_at);
    vendor.config().readings.ten_point_webhook_ratings
        && placed.change.key.kind == Kind::Review
        && !earlier.any(|(_, it)| it.outcome == Outcome::Applied && shows_scale(&it.body))
}

fn why_it_looks_silent(vendor: &Simulator, placed: &Placed, step: &Revision) -> Option<Allowance> {
    let change = placed.change;
    let looks_silent = match change.key.kind {
        // A canceled submission, or one that ended as the one before it did.
        Kind::Listing => {
            step.record.state["status"] == "available" || change.changed == ["last_update"]
        }
        // Trouble that the connection takes from its account's record.
        Kind::Connection => change.changed == ["status"],
        // A bulk post going live at a location for which REST has no status.
        Kind::LocalPost => change.changed == ["published_url"],
        _ => false,
    };
    if looks_silent {
        return Some(Allowance::AnnouncedStepLooksSilent);
    }
    // What goes with its review or brand may have gone a moment before it, with a webhook.
    let is_gone = |step: &Revision| step.record.deleted && step.at <= placed.made_at.millis();
    let is_parent_gone = history(vendor, &parent_of(change)?).iter().any(is_gone);
    (change.deleted && is_parent_gone).then_some(Allowance::WentWithParent)
}

fn parent_of(change: &Change) -> Option<RecordKey> {
    let (field, kind) = match change.key.kind {
        Kind::Reply => ("parent_id", Kind::Review),
        Kind::SocialChannel => ("social_profile_id", Kind::Brand),
        _ => return None,
    };
    let id = change.after.get(field)?.as_str()?.into();
    Some(RecordKey { kind, id })
}

/// Whether it shows a step that has no webhook, and that REST shows just like one that has.
pub(super) fn shows_silent_lookalike(readings: &Readings, placed: &Placed) -> bool {
    let kind = placed.change.key.kind;
    // A link and its account are read apart, so trouble can reach a store that no longer has it.
    let is_otherwise = |now: &Revision| {
        let is_shown = |field| super::steps::shows(placed.change, field, now);
        !is_shown("connected_account_id") || !is_shown("status")
    };
    let has_trouble = placed
        .change
        .after
        .get("status")
        .is_some_and(|it| it == "reauth_required");
    if kind == Kind::Connection && has_trouble && placed.past.last().is_some_and(is_otherwise) {
        return true;
    }
    placed.news.iter().any(|step| {
        let Revision {
            record,
            webhooks,
            webhook_owed,
            payloads,
            ..
        } = step.revision;
        let is_silent_deletion = record.deleted && step.alters("deleted") && !webhook_owed;
        match kind {
            Kind::Location => {
                is_silent_deletion && readings.archiving == Archiving::AnnouncedOnEffect
            }
            // It went with its brand, and no read of the brand showed that in time.
            Kind::SocialChannel => is_silent_deletion,
            // Credentials expired, or broke while the account had no active location.
            Kind::Connection => {
                !webhook_owed
                    && step.alters("status")
                    && record.state["status"] == "reauth_required"
            }
            // A bulk post shows another location's status where REST has none for this one.
            Kind::LocalPost => {
                let is_own = payloads.iter().any(|it| is_stage_of(it, step.revision));
                readings.site_stats_cover_first_location_only
                    && step.alters("status")
                    && !webhooks.is_empty()
                    && !is_own
            }
            _ => false,
        }
    })
}

/// Whether a local post's event names the status that REST shows after this step.
pub(super) fn is_stage_of(event: &Value, step: &Revision) -> bool {
    let stage = event["event"]
        .as_str()
        .and_then(|it| it.strip_prefix("local_post."));
    stage == step.record.state["status"].as_str()
}

/// The vendor sends no snapshot of a period without reviews, nor for an archived location. REST does
/// not show that the period's first review came only later, or when the location was archived.
fn why_no_snapshot_was_sent(vendor: &Simulator, placed: &Placed) -> Option<Allowance> {
    let change = placed.change;
    let time = |state: &State, field| state.get(field)?.as_str()?.parse::<Time>().ok();
    let start = time(&change.after, "period")?;
    let is_weekly = change.key.id.contains("weekly");
    let period = start..start + DAY * if is_weekly { 7 } else { 1 };
    let due_at = (period.end + HOUR * 2).millis();
    if !placed.past.is_empty() || due_at < vendor.config().start {
        return None;
    }
    let mut location = history(vendor, &change.location_id?.key()).iter();
    let as_it_was = location.rfind(|step| step.at <= due_at);
    if as_it_was.is_some_and(|step| step.record.deleted) {
        return Some(Allowance::ArchivedWhenSnapshotWasDue);
    }
    let is_backdated_into_it = |first: &Revision| {
        shows(change, "location_id", first)
            && time(&first.record.state, "date").is_some_and(|date| period.contains(&date))
            && first.at >= due_at
    };
    (vendor.history().iter())
        .filter(|((kind, _), _)| *kind == vendor_simulator::Kind::Review)
        .filter_map(|(_, steps)| steps.first())
        .any(is_backdated_into_it)
        .then_some(Allowance::ReviewCameAfterSnapshotWasDue)
}

/// A location that is archived and restored between two reads can hide from the import the records
/// that it had then.
pub(super) fn was_archived_unnoticed(
    vendor: &Simulator,
    journal: &Journal,
    placed: &Placed,
) -> bool {
    let Some(first) = (placed.past.first()).filter(|_| placed.change.before.is_none()) else {
        return false;
    };
    let Some(id) = first.record.location_id.clone() else {
        return false;
    };
    let location = RecordKey {
        kind: Kind::Location,
        id,
    };
    let is_archiving = |step: &Revision| {
        step.record.state["archived"] == true
            && (first.at..placed.made_at.millis()).contains(&step.at)
    };
    let is_notice = |it: &Change| {
        let is_archived = it.after.get("archived") == Some(&Value::Bool(true));
        it.key == location && is_archived && journal.made_at(it) < placed.made_at
    };
    history(vendor, &location).iter().any(is_archiving)
        && !journal.changes.iter().any(|(it, _)| is_notice(it))
}

/// A step is shown by the read at its event's settle time, or that of the event which suppressed its
/// own. A jump forward has that read made too soon.
fn was_read_too_soon(world: &FaultyWorld, step: &Revision) -> bool {
    let at = Time::from_millis(step.at);
    !step.webhooks.is_empty() && !world.leapt_by(at - MINUTE..=at + MINUTE).is_zero()
}

/// Two refusals of `listingType` can hide the additional listings, which are site 3's, from a pass.
fn was_hidden_by_refusals(journal: &Journal, placed: &Placed) -> bool {
    let key = &placed.change.key;
    let refusals = (journal.refusals.iter())
        .filter(|(at, call)| *at < placed.made_at && call.contains("listingType"));
    key.kind == Kind::Listing && key.id.ends_with(":3") && refusals.count() >= 2
}

/// The one step of the vendor's history that the change could be, if there is just one.
fn only_step<'a>(change: &Change, past: &'a [Revision]) -> Option<&'a Revision> {
    let after = Value::Object(change.after.clone());
    let is_after = |revision: &Revision| revision.record.agrees_with(change.deleted, &after);
    let mut candidates = past
        .iter()
        .enumerate()
        .filter(|(_, revision)| is_after(revision));
    let (index, step) = candidates.next().filter(|_| candidates.next().is_none())?;
    let was_deleted = change.deleted != change.changed.iter().any(|field| field == "deleted");
    let follows = match (&change.before, index.checked_sub(1)) {
        (Some(before), Some(index)) => {
            !was_deleted
                && past[index]
                    .record
                    .agrees_with(false, &before.clone().into())
        }
        (before, index) => before.is_none() && index.is_none(),
    };
    follows.then_some(step)
}
