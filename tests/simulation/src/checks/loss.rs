//! Whether `recovered` means what it says.

use std::collections::BTreeMap;
use std::time::Duration;

use mirror_model::{Change, HOUR, Kind, Origin, Outcome, RecordKey, Time};
use mirror_pipeline::Store;
use serde_json::Value;
use vendor_simulator::{Config, Fate, Revision, Simulator};

use super::{Promise, Violation, faults_before, follows_leap, history};
use crate::world::{FaultyWorld, Journal};

/// The longest that the mirror leaves alone a call that has kept failing.
const SET_ASIDE: Duration = HOUR.saturating_mul(6);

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

/// A change is `recovered` only if a webhook for its record was owed and had not been handled, and
/// it must be if it shows exactly one step at the vendor, whose webhook was owed and lost.
pub(super) fn attributed(world: &FaultyWorld) -> Vec<Violation> {
    let (vendor, journal, mut violations) = (world.vendor.simulator(), world.journal(), Vec::new());
    let mut handled_at = BTreeMap::<(&RecordKey, i64), Time>::new();
    let handled = journal
        .applied
        .iter()
        .filter(|(_, delivery)| delivery.outcome == Outcome::Applied);
    for (at, delivery) in handled {
        for key in &delivery.records {
            handled_at
                .entry((key, journal.arrived_at(delivery).millis()))
                .or_insert(*at);
        }
    }
    let mut last_changed_at = BTreeMap::new();
    for (change, _) in journal
        .changes
        .iter()
        .filter(|(change, _)| change.key.kind != Kind::ReviewStats)
    {
        let (key, all) = (&change.key, history(&vendor, &change.key));
        let made_at = journal.made_at(change);
        let past = &all[..all.partition_point(|revision| revision.at <= made_at.millis())];
        let was_handled = |(_, fate): &(&str, Fate)| match fate {
            Fate::Sent { arrives_at } => handled_at
                .get(&(key, *arrives_at))
                .is_some_and(|at| *at < made_at),
            _ => false,
        };
        let is_missed = |revision: &Revision| {
            revision.webhook_owed && !revision.webhooks.iter().any(was_handled)
        };
        // What goes with its review or brand may have gone a moment before it, with a webhook.
        let parent = ["parent_id", "social_profile_id"]
            .iter()
            .zip([Kind::Review, Kind::Brand])
            .find_map(|(field, kind)| {
                Some(RecordKey {
                    kind,
                    id: change.after.get(*field)?.as_str()?.into(),
                })
            });
        let is_gone = |step: &Revision| step.record.deleted && step.at <= made_at.millis();
        if change.deleted
            && parent.is_some_and(|parent| history(&vendor, &parent).iter().any(is_gone))
        {
            continue;
        }
        // The read that a webhook asked for may have been refused, and given up on.
        let unchanged_since = last_changed_at.insert(key, made_at);
        let is_first_since_fault = faults_before(&journal, change)
            .any(|fault| unchanged_since <= Some(fault.healed_at.min(made_at) + SET_ASIDE));
        let problem = match change.origin {
            _ if follows_leap(world, made_at) => continue,
            Origin::Recovered if was_archived_unnoticed(&vendor, &journal, change) => continue,
            Origin::Recovered if is_first_since_fault => continue,
            Origin::Recovered if change.before.is_none() && may_have_been_hidden(world, change) => {
                continue;
            }
            Origin::Recovered
                if !past
                    .iter()
                    .any(|step| is_missed(step) || looks_announced(key.kind, step)) =>
            {
                "is recovered, but no webhook was missed"
            }
            Origin::Polled
                if only_step(change, past)
                    .is_some_and(|step| is_missed(step) && !looks_silent(change, step)) =>
            {
                "is polled, but its webhook was lost"
            }
            _ => continue,
        };
        violations.push(
            Promise::LossIsVisible.broken_for(key, format!("{key} v{} {problem}", change.version)),
        );
    }
    violations
}

/// A location that is archived and restored between two reads can hide from the import the records
/// that it had then.
fn was_archived_unnoticed(vendor: &Simulator, journal: &Journal, change: &Change) -> bool {
    let Some(location) = change.location_id.filter(|_| change.before.is_none()) else {
        return false;
    };
    let (location, found_at) = (location.key(), journal.made_at(change));
    let Some(made_at) = history(vendor, &change.key).first().map(|step| step.at) else {
        return false;
    };
    let is_archiving =
        |step: &Revision| step.record.deleted && (made_at..found_at.millis()).contains(&step.at);
    let is_notice =
        |it: &Change| it.key == location && it.deleted && journal.made_at(it) < found_at;
    history(vendor, &location).iter().any(is_archiving)
        && !journal.changes.iter().any(|(it, _)| is_notice(it))
}

/// Two stray refusals of `listingType` can hide the additional listings from one pass.
pub(super) fn may_have_been_hidden(world: &FaultyWorld, change: &Change) -> bool {
    let Config {
        faults, readings, ..
    } = &world.plan.vendor;
    // Where `SY90006` is the internal error, one inside a 200 looks like a refusal.
    let has_strays =
        faults.stray_refusal > 0.0 || (faults.error_in_200 > 0.0 && readings.not_found_is_sy90007);
    let is_additional = change.key.kind == Kind::Listing && change.key.id.ends_with(":3");
    has_strays && is_additional
}

/// Steps that send no webhook of their own, and that REST shows just like ones that do.
fn looks_announced(kind: Kind, step: &Revision) -> bool {
    !step.webhook_owed
        && match kind {
            // Archiving that is announced only on taking effect; a channel that goes with its brand.
            Kind::Location | Kind::SocialChannel => step.record.deleted,
            // An account whose locations are all archived, or were unlinked at that moment.
            Kind::ConnectedAccount => step.record.state.contains_key("issue"),
            // A bulk post shows another location's status where REST has none for this one.
            Kind::LocalPost => !step.webhooks.is_empty(),
            _ => false,
        }
}

/// Steps that send a webhook, and that REST shows just like ones that do not.
fn looks_silent(change: &Change, step: &Revision) -> bool {
    match change.key.kind {
        // A canceled submission, or one that ended as the one before it did.
        Kind::Listing => {
            step.record.state["status"] == "available" || change.changed == ["last_update"]
        }
        // Trouble that the connection takes from its account's record.
        Kind::Connection => change.changed == ["status"],
        // A bulk post going live at a location for which REST has no status.
        Kind::LocalPost => change.changed == ["published_url"],
        _ => false,
    }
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
