//! Finds out whether an API key belongs to the account that the mirror holds.
//!
//! A pinned mirror compares account ids. One that is not pinned yet takes a key only if that shows
//! one of the locations that it already has, or if it has none.

use std::collections::BTreeSet;

use async_trait::async_trait;
use futures::TryStreamExt;
use mirror_model::{Api, ApiError, Event, Holding, Kind, LocationId, Quirks, Request};
use serde_json::Value;

use super::state::{Finding, Identity};
use crate::ledger::Ledger;
use crate::pages;
use crate::store::{Listing, Span, StoreResult};
use crate::vendor::Vendor;

const SAMPLE: usize = 100;

/// Takes one call, or two. An error means that the key or the budget allowed no finding.
pub(crate) async fn examine(
    ledger: &Ledger,
    identity: &Identity,
    api: &mut dyn Api,
) -> StoreResult<Result<Finding, ApiError>> {
    let (listed, list_error) = match Holding::listed(api).await {
        Ok(listed) => (listed, None),
        Err(error) if error.is_about_the_request() => (Vec::new(), Some(error)),
        Err(error) => return Ok(Err(error)),
    };
    let own = |account: &Option<String>| {
        Ok(Ok(Finding::Own {
            account: account.clone(),
        }))
    };
    let key_account = listed.iter().find_map(|holding| holding.account.clone());
    let mut pinned = identity.account.clone();
    if pinned.is_some() && listed.iter().any(|holding| holding.account == pinned) {
        return own(&pinned);
    } else if pinned.is_some() && is_emptied(ledger).await? {
        pinned = None;
    }
    let foreign = |mirror_account| {
        let key_account = key_account.clone();
        Ok(Ok(Finding::Foreign {
            key_account,
            mirror_account,
        }))
    };
    if pinned.is_some() && key_account.is_some() {
        return foreign(pinned);
    }

    let held = sample_of_locations(ledger).await?;
    if held.is_empty() && pinned.is_none() {
        return own(&key_account);
    }
    let keys = listed.iter().map(|holding| holding.location.key());
    let stored = ledger.load(keys.collect()).await?;
    let is_shared = |holding: &&Holding| {
        let is_stored = stored
            .get(&holding.location.key())
            .is_some_and(|it| !it.is_purged());
        let is_another_account =
            pinned.is_some() && holding.account.is_some() && holding.account != pinned;
        (is_stored || held.contains(&holding.location)) && !is_another_account
    };
    if let Some(shared) = listed.iter().find(is_shared) {
        return own(&shared.account);
    }
    // The list may be down, or have ours on a later page, or hide them as archived.
    let by_id = if held.is_empty() {
        Ok(Vec::new())
    } else {
        Holding::among(api, &held).await
    };
    if let Some(shared) = by_id.iter().flatten().find(is_shared) {
        return own(&shared.account);
    }
    match (by_id, list_error) {
        (Err(error), _) if !error.is_about_the_request() => Ok(Err(error)),
        (_, Some(error)) => Ok(Ok(Finding::Unknown {
            error: error.to_string(),
        })),
        (_, None) if pinned.is_some() => foreign(pinned),
        (_, None) => foreign(last_sender(ledger).await?),
    }
}

/// Whether a person has purged every location that the vendor still had. That frees the pin.
async fn is_emptied(ledger: &Ledger) -> StoreResult<bool> {
    let mut locations = pages::records(ledger.store(), Listing::ById(Kind::Location));
    let mut has_purged = false;
    while let Some(location) = locations.try_next().await? {
        if !location.tracking.gone {
            return Ok(false);
        }
        has_purged |= location.is_purged();
    }
    Ok(has_purged)
}

/// Without a key a mirror may have few location records, so the other kinds are looked at too.
async fn sample_of_locations(ledger: &Ledger) -> StoreResult<Vec<LocationId>> {
    let mut locations = BTreeSet::new();
    for kind in Kind::ALL {
        let mut records = pages::records(ledger.store(), Listing::ById(*kind));
        let mut looked_at = 0;
        while looked_at < SAMPLE
            && locations.len() < SAMPLE
            && let Some(record) = records.try_next().await?
        {
            if !record.is_purged() {
                locations.extend(record.location_id);
                looked_at += 1;
            }
        }
    }
    Ok(locations.into_iter().collect())
}

/// The account that the latest webhooks name.
async fn last_sender(ledger: &Ledger) -> StoreResult<Option<String>> {
    let newest = Span {
        newest_first: true,
        ..Span::ALL
    };
    let latest = ledger.store().deliveries(newest, None, 10).await?.items;
    let sender =
        |delivery: &mirror_model::Delivery| Event::decode(&delivery.bytes()).ok()?.account_id();
    Ok(latest.iter().find_map(sender))
}

/// The same for a person who is about to store a key. Its few calls are not taken from the budget.
pub(crate) async fn examine_unmetered(
    ledger: &Ledger,
    vendor: &dyn Vendor,
) -> StoreResult<Result<Finding, ApiError>> {
    let identity = Identity::load(ledger.store()).await?.value;
    let mut api = Unmetered(vendor, Quirks::default());
    loop {
        match examine(ledger, &identity, &mut api).await? {
            Err(ApiError::AskAgain) => {}
            finding => return Ok(finding),
        }
    }
}

struct Unmetered<'a>(&'a dyn Vendor, Quirks);

#[async_trait]
impl Api for Unmetered<'_> {
    async fn get(&mut self, request: Request) -> Result<Value, ApiError> {
        self.0.get(&request).await.result
    }

    async fn afford(&mut self, _calls: u32) -> Result<(), ApiError> {
        Ok(())
    }

    fn quirks(&mut self) -> &mut Quirks {
        &mut self.1
    }
}
