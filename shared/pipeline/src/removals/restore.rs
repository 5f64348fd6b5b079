//! Makes restored records fit for subscribers, who may hold later versions than the backup does.
//!
//! A subscriber keeps the highest version that it has seen. So every version from now on must be
//! above any that was issued, even for a record that the backup lacks. Nothing says which those
//! were, but no record changes a thousand times a second: the time in milliseconds is a safe floor.
//! Each record is then published once more, as it stands, to replace what a subscriber holds.
//!
//! It is safe to run again after an interruption.

use futures::TryStreamExt;
use mirror_model::rules::{Context, Write};
use mirror_model::{Action, Change, Families, Kind, Origin, Record};

use crate::ledger::Ledger;
use crate::state::health;
use crate::state::requests;
use crate::{Listing, StoreResult, pages, removals};

const WRITES_AT_ONCE: usize = 16;

/// Returns how many records it published.
pub(crate) async fn republish(ledger: &Ledger) -> StoreResult<u64> {
    let store = ledger.store();
    health::raise_version_floor(ledger).await?;
    // First, so that nothing is published of what has been removed since the backup.
    removals::reapply(ledger).await?;
    removals::clear_now(ledger, Vec::new()).await?;

    let (readable, mut published) = (Families::default(), 0);
    for kind in Kind::ALL {
        let mut pages = pages::record_pages(store, Listing::ById(*kind));
        while let Some(page) = pages.try_next().await? {
            for records in page.chunks(WRITES_AT_ONCE) {
                let writes = (records.iter())
                    .map(|record| ledger.revise(&record.key, Some(record), &readable, restate));
                let written = futures::future::try_join_all(writes).await?;
                published += written.iter().flatten().count() as u64;
            }
        }
    }
    requests::catch_up(ledger).await?;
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
