//! Makes restored records fit for subscribers, who may hold later versions than the backup does.
//!
//! A subscriber keeps the highest version that it has seen. So every version from now on must be
//! above any that was issued, even for a record that the backup lacks. Nothing says which those
//! were, but no record changes a thousand times a second: the time in milliseconds is a safe floor.
//! Each record is then published once more, as it stands, to replace what a subscriber holds.
//!
//! It is safe to run again after an interruption, and then passes over what it has published.

use mirror_model::rules::{Context, Write};
use mirror_model::{Action, Change, Families, Kind, Origin, Record};
use serde::{Deserialize, Serialize};

use crate::ledger::Ledger;
use crate::state::health;
use crate::state::requests;
use crate::{Doc, Listing, StoreResult, patiently, removals};

/// The next ones wait for all of these, so a throttled table slows the whole restore down.
const WRITES_AT_ONCE: usize = 16;
const PAGE_SIZE: usize = 200;

/// A restore that has begun to publish, and has not ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Republishing {
    source: String,
    /// A record with a higher version has been published since.
    version_floor: u64,
}

/// Returns how many records it published. Only a restore from the same `source` goes on where an
/// interrupted one stopped.
pub(crate) async fn republish(ledger: &Ledger, source: &str) -> StoreResult<u64> {
    let (store, clock) = (ledger.store(), &*ledger.clock);
    let mut under_way = Doc::<Option<Republishing>>::load(store, "republishing").await?;
    let version_floor = health::raise_version_floor(ledger).await?;
    let interrupted = under_way.value.clone().filter(|it| it.source == source);
    let done_above = interrupted.as_ref().map_or(u64::MAX, |it| it.version_floor);
    let begun = interrupted.unwrap_or(Republishing {
        source: source.to_owned(),
        version_floor,
    });
    (under_way.update(store, |it| *it = Some(begun.clone()))).await?;
    // First, so that nothing is published of what has been removed since the backup.
    patiently(clock, || removals::reapply(ledger)).await?;
    patiently(clock, || removals::clear_now(ledger, Vec::new())).await?;

    let (readable, mut published) = (&Families::default(), 0);
    for kind in Kind::ALL {
        let mut after = None::<String>;
        loop {
            let list = || store.list(Listing::ById(*kind), after.as_deref(), PAGE_SIZE);
            let mut page = patiently(clock, list).await?;
            page.items.retain(|record| record.version <= done_above);
            for records in page.items.chunks(WRITES_AT_ONCE) {
                let writes = records.iter().map(|record| {
                    patiently(clock, move || {
                        ledger.revise(&record.key, Some(record), readable, restate)
                    })
                });
                let written = futures::future::try_join_all(writes).await?;
                published += written.iter().flatten().count() as u64;
            }
            after = page.next;
            if after.is_none() {
                break;
            }
        }
    }
    requests::catch_up(ledger).await?;
    under_way.update(store, |it| *it = None).await?;
    Ok(published)
}

/// A change from a state to itself. It raises no alert, and is rebuilt into no webhook.
fn restate(stored: Option<&Record>, context: &Context) -> Option<Write> {
    let published = stored?.as_published()?;
    let mut record = stored?.clone();
    record.version += 1;
    record.revision += 1;
    record.updated_at = context.now.max(record.updated_at.next());
    let is_removed = record.tracking.erased || record.is_purged();
    let change = Change {
        account: record.account.clone(),
        key: record.key.clone(),
        location_id: published.location_id,
        location_name: None,
        version: record.version,
        changed_at: record.updated_at,
        action: match published.deleted {
            true => Action::Deleted,
            false => Action::Updated,
        },
        // A subscriber that missed an erasure must still be told, whatever its filters.
        origin: if is_removed {
            Origin::Erasure
        } else {
            Origin::Polled
        },
        events: Vec::new(),
        missed: Vec::new(),
        deleted: published.deleted,
        // Any field may differ from what a subscriber holds.
        changed: published.state.keys().cloned().collect(),
        before: Some(published.state.clone()),
        after: published.state.clone(),
    };
    Some(Write {
        record,
        change: Some(change),
    })
}
