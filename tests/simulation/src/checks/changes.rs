//! The feed of changes, against the records and against the vendor's history.

use std::collections::BTreeMap;

use mirror_model::{Change, Kind, Origin, RecordKey, SECOND, State};
use serde_json::Value;
use vendor_simulator::{Revision, TruthRecord};

use super::loss::may_have_been_hidden;
use super::{Promise, Violation, faults_before, follows_leap, history};

use crate::world::FaultyWorld;

pub(super) fn on_the_bus(world: &FaultyWorld) -> Vec<Violation> {
    let (journal, bus) = (world.journal(), world.stack.bus());
    let changes = journal.changes.iter().map(|(change, _)| change);
    changes
        .filter(|change| !bus.contains(&serde_json::json!(change).to_string()))
        .map(|Change { key, version, .. }| {
            Promise::Published.broken_for(key, format!("{key} v{version} never reached the bus"))
        })
        .collect()
}

/// Playing the changes one after another gives the records.
pub(super) fn add_up(world: &FaultyWorld) -> Vec<Violation> {
    let (journal, mut violations) = (world.journal(), Vec::new());
    let mut broken = |key: &RecordKey, what: String| {
        violations.push(Promise::Published.broken_for(key, format!("{key} {what}")))
    };
    let mut rebuilt = BTreeMap::<&RecordKey, &Change>::new();
    for (change, _) in &journal.changes {
        let (key, version) = (&change.key, change.version);
        let last = rebuilt.insert(key, change);
        if last.map_or(1, |last| last.version + 1) != version
            || last.map(|last| &last.after) != change.before.as_ref()
        {
            broken(
                key,
                format!("v{version} does not follow the change before it"),
            );
        } else if last.is_some_and(|last| {
            (&last.after, last.deleted, last.location_id)
                == (&change.after, change.deleted, change.location_id)
        }) {
            broken(key, format!("v{version} changes nothing"));
        } else if last.is_some_and(|last| last.log_id() >= change.log_id()) {
            broken(
                key,
                format!("v{version} is logged before the change before it"),
            );
        }
    }
    for record in world.store.all_records() {
        let last = rebuilt
            .get(&record.key)
            .map(|last| (last.version, last.deleted, last.location_id, &last.after));
        let is_held = record.version == 0
            && record
                .tracking
                .noted_at
                .values()
                .any(|at| world.now() < *at + SECOND * 600);
        if !is_held
            && last
                != Some((
                    record.version,
                    record.deleted,
                    record.location_id,
                    &record.state,
                ))
        {
            broken(&record.key, "is not what its changes add up to".into());
        }
    }
    violations
}

/// Each field takes only values that it has had at the vendor, in the order in which it had them.
/// Before REST has spoken an event's claim may be published, but only once the settle time is up.
pub(super) fn in_order(world: &FaultyWorld) -> Vec<Violation> {
    let (vendor, journal, mut violations) = (world.vendor.simulator(), world.journal(), Vec::new());
    let mut reached = BTreeMap::<(&RecordKey, &str), usize>::new();
    for (change, tracking) in journal
        .changes
        .iter()
        .filter(|(change, _)| change.key.kind != Kind::ReviewStats)
    {
        let (key, made_at) = (&change.key, journal.made_at(change));
        if follows_leap(world, made_at) {
            continue;
        }
        let all = history(&vendor, key);
        let past = &all[..all.partition_point(|revision| revision.at <= made_at.millis())];
        if tracking.read_at.is_none() {
            let waited = past
                .first()
                .is_some_and(|first| first.at + 95_000 <= made_at.millis());
            if !waited || change.origin != Origin::Webhook {
                violations.push(
                    Promise::NeverBackwards
                        .broken_for(key, format!("{key} was published before its first read")),
                );
            }
            continue;
        }
        if change.deleted && !past.iter().any(|revision| is_gone(key, revision)) {
            violations.push(Promise::AbsenceProvesNothing.broken_for(
                key,
                format!("{key} v{} is flagged and never was deleted", change.version),
            ));
        }
        // Where REST keeps refusing a record, its latest event's claim stands, however old it is.
        let refusals_since_read = journal.refusals.iter().filter(|(at, path)| {
            path.ends_with(&key.id) && tracking.read_at < Some(*at) && *at < made_at
        });
        let was_refused = refusals_since_read.count() >= 2
            || faults_before(&journal, change).next().is_some()
            || may_have_been_hidden(world, change);
        if tracking.claimed_at.is_some() && was_refused {
            continue;
        }
        // Of a deleted thing only the flag is promised.
        for field in change
            .changed
            .iter()
            .filter(|field| !change.deleted || *field == "deleted")
        {
            let published = change.after.get(field);
            let had_it = |revision: &Revision| match field.as_str() {
                "deleted" => {
                    change.deleted == revision.record.deleted
                        || (change.deleted && is_gone(key, revision))
                }
                "location_id" => true,
                // The rest of a connection's status follows its account, which is read apart.
                "status" if key.kind == Kind::Connection => {
                    let is_disconnected = |state: &State| state["status"] == "disconnected";
                    is_disconnected(&change.after) == is_disconnected(&revision.record.state)
                }
                _ => same(published, revision.record.state.get(field)),
            };
            let from = reached.entry((key, field)).or_default();
            match past.iter().skip(*from).position(had_it) {
                Some(skipped) => *from += skipped,
                None => {
                    let detail = format!(
                        "{key} v{} sets {field} to {}",
                        change.version,
                        published.unwrap_or_default()
                    );
                    violations.push(Promise::NeverBackwards.broken_for(key, detail));
                }
            }
        }
    }
    violations
}

/// A disconnected account may be listed and yet unknown by id.
fn is_gone(key: &RecordKey, Revision { record, .. }: &Revision) -> bool {
    record.deleted
        || (key.kind == Kind::ConnectedAccount && record.state["status"] == "disconnected")
}

/// Equality as the simulator judges it.
fn same(published: Option<&Value>, truth: Option<&Value>) -> bool {
    let record = TruthRecord {
        state: truth
            .map(|value| ("field".to_owned(), value.clone()))
            .into_iter()
            .collect(),
        location_id: None,
        deleted: false,
        optional: false,
        dormant: false,
    };
    record.agrees_with(
        false,
        &published
            .map(|value| ("field", value.clone()))
            .into_iter()
            .collect(),
    )
}
