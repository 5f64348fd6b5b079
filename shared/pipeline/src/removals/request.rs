//! Asks for an erasure or a purge. Once this has returned, a worker would finish it.
//!
//! The review's or the location's own record is emptied here. That is what keeps later webhooks and
//! reads from storing the text again.

use mirror_model::{LocationId, Record, RecordKey};

use super::clearing::ask_for_round;
use super::list::{Removed, about_records};
use super::records::{erase_record, purge_record};
use crate::StoreResult;
use crate::ledger::Ledger;
use crate::state::health;

pub(crate) async fn request_erasure(ledger: &Ledger, reviews: &[RecordKey]) -> StoreResult<()> {
    let removed = reviews.iter().map(|key| Removed::Text {
        record: key.clone(),
    });
    list(ledger, removed).await?;
    for review in ledger
        .load(reviews.iter().cloned().collect())
        .await?
        .values()
    {
        show_holders(ledger, review, &["author_name", "content"]).await;
        erase_record(ledger, review).await?;
    }
    Ok(())
}

/// Returns how many of the locations had a record to empty. The others get one, just to be marked.
pub(crate) async fn request_purge(ledger: &Ledger, locations: &[LocationId]) -> StoreResult<u64> {
    let mut emptied = 0;
    list(ledger, locations.iter().map(|&id| Removed::Location { id })).await?;
    for &location in locations {
        let stored = ledger.record(&location.key()).await?;
        if let Some(record) = &stored {
            show_holders(ledger, record, &["name"]).await;
        }
        let was_written = purge_record(ledger, &location.key(), stored.as_ref(), location).await?;
        emptied += u64::from(was_written && stored.is_some());
    }
    Ok(emptied)
}

/// Asks again for all that is on the list, for records that may be older than it.
pub(crate) async fn reapply(ledger: &Ledger) -> StoreResult<()> {
    health::readable(ledger).await?;
    let removals = about_records(ledger.store()).await?;
    if !removals.is_empty() {
        ask_for_round(ledger).await?;
    }
    for removal in removals {
        if let Removed::Location { id } = removal.removed {
            let stored = ledger.record(&id.key()).await?;
            let read_at = stored.as_ref().and_then(|record| record.tracking.read_at);
            let has_returned = read_at > Some(removal.at);
            if !has_returned {
                purge_record(ledger, &id.key(), stored.as_ref(), id).await?;
            }
        }
    }
    Ok(())
}

async fn list(ledger: &Ledger, removed: impl Iterator<Item = Removed>) -> StoreResult<()> {
    // This also reads the floor that a restore puts under versions.
    health::readable(ledger).await?;
    ask_for_round(ledger).await?;
    for one in removed {
        ledger.removals().add(one).await?;
    }
    Ok(())
}

/// The last chance for what can be matched only by the text itself.
async fn show_holders(ledger: &Ledger, record: &Record, fields: &[&str]) {
    let texts = Vec::from_iter(fields.iter().filter_map(|field| record.text(field)));
    for holder in &ledger.text_holders {
        holder.clear_quotes_of(&texts).await;
    }
}
