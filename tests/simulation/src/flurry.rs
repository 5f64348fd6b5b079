//! A minute in which everything happens to one record at once.
//!
//! Three merge rules guard moments that random faults seldom hit: a read that comes within the
//! API's lag of another (rule 3), a read of a period that has its snapshot (rule 5), and two
//! writers of one record (rule 7). A flurry stages them. The customer keeps editing a record and
//! an impatient operator keeps syncing it, while the store is slow.

use std::collections::BTreeSet;
use std::sync::Arc;

use mirror_model::{Kind, MINUTE, Record, SECOND};
use mirror_pipeline::SyncScope;
use tokio::time::sleep;
use vendor_simulator::{Action, LocationEdit, SyncStatus};

use crate::functions;
use crate::world::FaultyWorld;

pub(crate) async fn flurry(world: &Arc<FaultyWorld>) {
    let is_candidate = |record: &&Record| match record.key.kind {
        Kind::Location | Kind::Listing | Kind::Review => !record.deleted,
        Kind::ReviewStats => record.text("status") == Some("snapshot"),
        _ => false,
    };
    let records = world.store.all_records();
    let candidates = || records.iter().filter(is_candidate);
    // The kind is chosen first, so that the few snapshots are not lost among the reviews.
    let kind = world.pick(BTreeSet::from_iter(
        candidates().map(|record| record.key.kind),
    ));
    let Some(record) = world.pick(candidates().filter(|record| Some(record.key.kind) == kind))
    else {
        return;
    };

    world.trace(|| format!("a flurry begins for {}", record.key));
    world.journal().totals.flurries += 1;
    let ends_at = world.now() + MINUTE;
    if world.chance(0.5) {
        world.state().slow_until = ends_at;
    }
    while world.now() < ends_at {
        if world.chance(0.5)
            && let Some(action) = edit_of(world, record)
        {
            // It is refused if the record has gone in the meantime.
            let _ = world
                .vendor
                .simulator()
                .perform(world.now().millis(), action);
            world.edited.notify_one();
        }
        let scope = SyncScope::Record(record.key.clone());
        let _ = world.mirror.request_sync(scope, false).await;
        world.ask();
        functions::reconcile_by_hand(world);
        sleep(world.up_to(SECOND * 12)).await;
    }
}

/// An edit that leaves the record in a state that it has never had, so that a step back shows.
fn edit_of(world: &FaultyWorld, record: &Record) -> Option<Action> {
    let (id, text) = (&record.key.id, format!("As of {}", world.now()));
    Some(match record.key.kind {
        Kind::Location => Action::EditLocation {
            location: id.parse().ok()?,
            edit: LocationEdit::Name(text),
        },
        Kind::Listing => {
            let (location, site) = id.split_once(':')?;
            Action::SubmitListing {
                location: location.parse().ok()?,
                site: site.parse().ok()?,
                status: world.pick([SyncStatus::Synced, SyncStatus::Failed])?,
            }
        }
        Kind::Review => Action::EditReview {
            review: id.clone(),
            rating: 3,
            content: Some(text),
        },
        _ => return None,
    })
}
