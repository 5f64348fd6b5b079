//! Whose an account's rows are.
//!
//! A label is only a name, so `mirror_cursor` also holds the id of the mirror that filled the rows.
//! No other mirror changes them, unless it is told to replace them.

use mirror_model::{Account, Kind, RecordKey};
use mirror_pipeline::Store;
use mirror_pipeline::feed::MirrorId;

use crate::address::Address;
use crate::error::SqlError;
use crate::position::Saved;
use crate::schema::Table;
use crate::tables::Tables;

/// How many rows of each table are looked for in the mirror, when the copy has no id.
const IDS_COMPARED: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    ThisMirror,
    AnotherMirror,
    /// The copy has no id and no rows.
    Nobody,
}

/// A copy has no id if an earlier release made it, or if its cursor was deleted. It is then this
/// mirror's if they have a record in common.
pub(crate) async fn owner(
    tables: &mut Tables,
    account: &Account,
    saved: Option<&Saved>,
    our_id: &MirrorId,
    store: &dyn Store,
) -> Result<Owner, SqlError> {
    match saved.and_then(|saved| saved.mirror_id.as_ref()) {
        Some(id) if id == our_id => return Ok(Owner::ThisMirror),
        Some(_) => return Ok(Owner::AnotherMirror),
        None => {}
    }
    let mut owner = Owner::Nobody;
    for &kind in Kind::ALL {
        let ids = tables.ids(account, Table::of(kind), IDS_COMPARED).await?;
        if ids.is_empty() {
            continue;
        }
        let keys = Vec::from_iter(ids.into_iter().map(|id| RecordKey { kind, id }));
        if !store.records(&keys).await?.is_empty() {
            return Ok(Owner::ThisMirror);
        }
        owner = Owner::AnotherMirror;
    }
    Ok(owner)
}

/// Deletes the rows and the cursor of an account that has been purged, and returns how many rows
/// that was. A copy with another id than `id` is left alone, and one with no id is deleted.
pub async fn remove_account(
    address: &Address,
    account: &Account,
    id: &MirrorId,
) -> Result<u64, SqlError> {
    let mut tables = Tables::new(address.connect().await?);
    let removed = tables.remove_account(account, id).await?;
    tables.scrub().await?;
    tables.close().await;
    Ok(removed)
}
