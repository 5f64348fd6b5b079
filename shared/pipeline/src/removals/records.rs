//! Empties one record of what has been removed.

use mirror_model::rules::{self, Context};
use mirror_model::{Families, LocationId, Record, RecordKey};

use crate::StoreResult;
use crate::ledger::Ledger;

/// Returns whether there was anything left to erase.
pub(super) async fn erase_record(ledger: &Ledger, record: &Record) -> StoreResult<bool> {
    let rule = |record: Option<&Record>, context: &Context| rules::erase(record?, context);
    let unread = Families::default();
    let written = ledger
        .revise(&record.key, Some(record), &unread, rule)
        .await?;
    Ok(written.is_some())
}

/// Returns whether there was anything left in the record.
pub(super) async fn purge_record(
    ledger: &Ledger,
    key: &RecordKey,
    stored: Option<&Record>,
    location: LocationId,
) -> StoreResult<bool> {
    let rule =
        |record: Option<&Record>, context: &Context| rules::purge(record, key, location, context);
    let written = ledger
        .revise(key, stored, &Families::default(), rule)
        .await?;
    Ok(written.is_some())
}
