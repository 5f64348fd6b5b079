//! Copies what one life of an account has in some tables into other tables.

use anyhow::Result;
use futures::TryStreamExt;
use mirror_deployment::{OpenAccount, created_at};
use mirror_model::rules::Write;
use mirror_model::{HOUR, Kind, Record, Time};
use mirror_pipeline::feed::EntryKey;
use mirror_pipeline::removals::Removal;
use mirror_pipeline::{ConfigStore, Document, Listing, LogEntry, Span, Store, StoreResult, pages};

/// Reads every item, which SQLite's own check does not look inside.
pub(super) async fn read_all(account: &OpenAccount) -> StoreResult<()> {
    let store = &*account.store;
    for kind in Kind::ALL {
        let mut records = pages::record_pages(store, Listing::ById(*kind));
        while records.try_next().await?.is_some() {}
    }
    let (mut deliveries, mut changes) = (
        pages::deliveries(store, Span::ALL),
        pages::changes(store, Span::ALL),
    );
    while deliveries.try_next().await?.is_some() || changes.try_next().await?.is_some() {}
    store.documents("").await?;
    account.config.configs("").await?;
    account.mirror().status().await.map(drop)
}

/// Whether it has no record and has logged no webhook.
pub(super) async fn is_empty(account: &OpenAccount) -> StoreResult<bool> {
    for kind in Kind::ALL {
        if !account
            .store
            .list(Listing::ById(*kind), None, 1)
            .await?
            .items
            .is_empty()
        {
            return Ok(false);
        }
    }
    Ok(account
        .store
        .deliveries(Span::ALL, None, 1)
        .await?
        .items
        .is_empty())
}

/// Which records are copied: those that `to` lacks, and perhaps those that it has earlier revisions of.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Missing,
    MissingOrNewer,
}

pub(super) async fn records(
    from: &OpenAccount,
    to: &OpenAccount,
    kind: Kind,
    wanted: Wanted,
) -> Result<()> {
    let mut pages = pages::record_pages(&*from.store, Listing::ById(kind));
    while let Some(page) = pages.try_next().await? {
        let keys = Vec::from_iter(page.iter().map(|record| record.key.clone()));
        let held = to.store.records(&keys).await?;
        for record in page {
            let revision = held
                .iter()
                .find(|it| it.key == record.key)
                .map_or(0, |it| it.revision);
            if revision == 0 || (wanted == Wanted::MissingOrNewer && record.revision > revision) {
                let record = Record {
                    revision: revision + 1,
                    ..record
                };
                // Nobody else writes during a restore, so there is no conflict.
                let _ = to
                    .store
                    .write(&Write {
                        record,
                        change: None,
                    })
                    .await?;
            }
        }
    }
    Ok(())
}

/// What an account has removed. An earlier release kept no list, so one is begun from the records.
pub(super) async fn removals(account: &OpenAccount) -> StoreResult<Vec<Removal>> {
    account.mirror().begin_removals(account.feed()).await?;
    account.mirror().removals().all().await
}

/// A log entry is dated a little before it is written.
fn since_backup(taken_at: Time) -> Span {
    Span::since(taken_at - HOUR)
}

/// Applies the webhooks that `to` has not logged. They are then sent to its destinations.
pub(super) async fn deliveries(from: &OpenAccount, to: &OpenAccount, taken_at: Time) -> Result<()> {
    let mut deliveries = pages::deliveries(&*from.store, since_backup(taken_at));
    while let Some(delivery) = deliveries.try_next().await? {
        let key = EntryKey::of(&LogEntry::Delivery(delivery.clone()));
        if to.feed().entry(&key).await?.is_none() {
            to.mirror().replay(&delivery).await?;
        }
    }
    Ok(())
}

/// Logs the changes that `to` has not, since a destination may still be owed them.
pub(super) async fn changes(from: &OpenAccount, to: &OpenAccount, taken_at: Time) -> Result<()> {
    let mut changes = pages::changes(&*from.store, since_backup(taken_at));
    while let Some(change) = changes.try_next().await? {
        let key = EntryKey::of(&LogEntry::Change(change.clone()));
        if to.feed().entry(&key).await?.is_none() {
            to.store.rewrite_change(&change).await?;
        }
    }
    Ok(())
}

/// Makes the account's destinations and keys exactly these.
pub(super) async fn replace_config(to: &OpenAccount, items: Vec<Document>) -> StoreResult<()> {
    for item in to.config.configs("").await? {
        to.config.delete_config(&item.name).await?;
    }
    insert(to, items).await
}

/// Adds the destinations and keys that were made after `time`, in place of any of their names.
pub(super) async fn config_made_after(
    to: &OpenAccount,
    mut items: Vec<Document>,
    time: Time,
) -> StoreResult<()> {
    items.retain(|item| created_at(item) > Some(time));
    for item in &items {
        to.config.delete_config(&item.name).await?;
    }
    insert(to, items).await
}

async fn insert(to: &OpenAccount, items: Vec<Document>) -> StoreResult<()> {
    for item in items {
        let _ = to
            .config
            .put_config(&Document {
                revision: 1,
                ..item
            })
            .await?;
    }
    Ok(())
}
