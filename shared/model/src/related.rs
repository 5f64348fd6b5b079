//! The other records that an alert or a rebuilt event draws on.
//!
//! This crate does no I/O, so it names what it needs and the caller loads it. A record that is
//! not handed in only costs the details that would have come from it.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{Kind, LocationId, Record, RecordKey};

/// The records to load before making a [`Notice`](crate::Notice) or a
/// [`RebuiltEvent`](crate::RebuiltEvent).
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Related {
    /// Those of these that exist. Usually there are none to load.
    Records(Vec<RecordKey>),
    /// Every connection that is linked to this connected account or to none, and their locations.
    StoresOf { connected_account_id: String },
}

impl Related {
    pub(crate) const NOTHING: Self = Self::Records(Vec::new());

    pub(crate) fn record(key: Option<RecordKey>) -> Self {
        Self::Records(key.into_iter().collect())
    }

    pub(crate) fn stores_of(account: &RecordKey) -> Self {
        Self::StoresOf {
            connected_account_id: account.id.clone(),
        }
    }
}

pub(crate) fn find<'a>(related: &'a [Record], key: &RecordKey) -> Option<&'a Record> {
    related.iter().find(|record| record.key == *key)
}

/// A member of `data` in any of the webhooks that came about a record.
pub(crate) fn noted(related: &[Record], key: &RecordKey, name: &str) -> Option<Value> {
    let mut notes = find(related, key)?.notes.values();
    notes.find_map(|note| note["data"].get(name).filter(|it| !it.is_null()).cloned())
}

/// The locations, archived ones aside, that have a connection for which `counts` is true.
pub(crate) fn connected_stores(
    related: &[Record],
    counts: impl Fn(&Record) -> bool,
) -> BTreeSet<LocationId> {
    let of_kind = |kind| related.iter().filter(move |record| record.key.kind == kind);
    let mut stores: BTreeSet<LocationId> = of_kind(Kind::Connection)
        .filter(|connection| !connection.deleted && counts(connection))
        .filter_map(|connection| connection.location_id)
        .collect();
    for archived in of_kind(Kind::Location).filter(|location| location.is_dormant()) {
        if let Some(id) = archived.location_id {
            stores.remove(&id);
        }
    }
    stores
}

pub(crate) fn is_linked_to(connection: &Record, account: &RecordKey) -> bool {
    connection.text("connected_account_id") == Some(&account.id)
}
