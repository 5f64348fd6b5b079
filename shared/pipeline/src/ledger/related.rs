//! Loads the other records that an alert or a rebuilt event draws on.

use std::collections::BTreeSet;

use futures::TryStreamExt;
use mirror_model::{Kind, LocationId, Record, Related};

use crate::{Listing, Store, StoreResult, pages};

const PAGE_SIZE: usize = 100;

pub async fn load_related(store: &dyn Store, related: &Related) -> StoreResult<Vec<Record>> {
    match related {
        Related::Records(keys) if keys.is_empty() => Ok(Vec::new()),
        Related::Records(keys) => store.records(keys).await,
        Related::StoresOf {
            connected_account_id,
        } => stores_of(store, connected_account_id).await,
    }
}

/// No index leads from a connected account to its connections, so this reads them all. An account
/// can have thousands of stores, so each record is cut down to what is used.
async fn stores_of(store: &dyn Store, account: &str) -> StoreResult<Vec<Record>> {
    let mut found = Vec::new();
    let mut connections = pages::records(store, Listing::ById(Kind::Connection));
    while let Some(mut connection) = connections.try_next().await? {
        let linked_to = connection.text("connected_account_id");
        if linked_to.is_none() || linked_to == Some(account) {
            connection.notes.clear();
            found.push(connection);
        }
    }

    let stores: BTreeSet<LocationId> = found.iter().filter_map(|link| link.location_id).collect();
    let keys: Vec<_> = stores.into_iter().map(LocationId::key).collect();
    for keys in keys.chunks(PAGE_SIZE) {
        for mut location in store.records(keys).await? {
            location.notes.clear();
            (location.state).retain(|field, _| field == "name" || field == "archived");
            found.push(location);
        }
    }
    Ok(found)
}
