//! Promise 6: every change is published, and the changes add up to the records.

use std::collections::BTreeMap;

use mirror_model::{Change, RecordKey};

use super::{Promise, Violation};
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
        if last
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
