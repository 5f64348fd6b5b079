//! Removes a location with everything under it, for a mirror in which two accounts got mixed.
//!
//! Each record is emptied and flagged, which publishes its deletion. What the log holds of the
//! location is emptied too. It is safe to run again after an interruption.

use std::collections::BTreeSet;

use futures::TryStreamExt;
use mirror_model::{Kind, LocationId, Record, RecordKey, rules};
use serde::Serialize;

use crate::ledger::Ledger;
use crate::pages;
use crate::store::{Listing, Span, StoreResult};

/// How many of each were emptied.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Purge {
    pub records: u64,
    pub deliveries: u64,
    pub changes: u64,
}

pub(crate) async fn purge(ledger: &Ledger, locations: &[LocationId]) -> StoreResult<Purge> {
    let (store, started_at) = (ledger.store(), ledger.now());
    let (mut purge, mut keys) = (Purge::default(), BTreeSet::new());
    // A location comes before the other kinds, so that no sweep goes on adding to it.
    for kind in Kind::ALL {
        for location in locations {
            let mut records = pages::records(store, Listing::AtLocation(*kind, *location));
            while let Some(record) = records.try_next().await? {
                // A reply whose webhook named no location is found through its review.
                let replies = ledger.load(record.children().collect()).await?;
                for record in replies.values().chain([&record]) {
                    purge.records += u64::from(empty(ledger, record).await?);
                    keys.insert(record.key.clone());
                }
            }
        }
    }

    let is_purged = |location: Option<LocationId>, about: &[RecordKey]| {
        location.is_some_and(|location| locations.contains(&location))
            || about.iter().any(|key| keys.contains(key))
    };
    let so_far = Span {
        until: started_at.next(),
        ..Span::ALL
    };
    let mut deliveries = pages::deliveries(store, so_far);
    while let Some(mut delivery) = deliveries.try_next().await? {
        if is_purged(delivery.location_id, &delivery.records) {
            delivery.purge();
            store.log_delivery(&delivery).await?;
            purge.deliveries += 1;
        }
    }
    let mut changes = pages::changes(store, so_far);
    while let Some(change) = changes.try_next().await? {
        let mut emptied = change.clone();
        emptied.purge();
        if emptied != change && is_purged(change.location_id, std::slice::from_ref(&change.key)) {
            store.rewrite_change(&emptied).await?;
            purge.changes += 1;
        }
    }
    Ok(purge)
}

/// Returns whether there was anything left in the record.
async fn empty(ledger: &Ledger, record: &Record) -> StoreResult<bool> {
    let rule = |record: Option<&Record>, context: &rules::Context| rules::purge(record?, context);
    let written = ledger
        .revise(&record.key, Some(record), &Default::default(), rule)
        .await?;
    Ok(written.is_some())
}
