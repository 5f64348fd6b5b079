//! Deletes a further account for good, once whoever has copies of its records has been told.
//!
//! Each step can be repeated, so a purge that was cut short is run again from the start.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow};
use futures::TryStreamExt;
use mirror_model::{Account, Change, Kind, Time};
use mirror_pipeline::feed::MirrorId;
use mirror_pipeline::removals::{Redactor, Removed};
use mirror_pipeline::{BusEvent, Listing, Publisher, StoreResult, pages};
use mirror_relay::{DestinationName, RelayError};

use crate::account::OpenAccount;
use crate::deployment::Deployment;

pub struct Purged {
    pub items_deleted: u64,
    /// The destinations that keep copies, and were not told because they are paused or disabled.
    pub not_told: Vec<DestinationName>,
    /// Where text may remain, and why.
    pub left: Vec<String>,
}

impl Deployment {
    /// Each life of a further account that has been purged, and when.
    pub async fn purged_accounts(&self) -> StoreResult<Vec<(Account, MirrorId, Time)>> {
        let first = self.open(self.first()).await?;
        let mut accounts = Vec::new();
        for removal in first.mirror().removals().all().await? {
            if let Removed::Account { label, id } = removal.removed {
                accounts.push((label, id, removal.at));
            }
        }
        Ok(accounts)
    }

    /// The ids of [`Self::purged_accounts`].
    pub async fn purged_ids(&self) -> StoreResult<BTreeSet<MirrorId>> {
        let purged = self.purged_accounts().await?.into_iter();
        Ok(purged.map(|(_, id, _)| id).collect())
    }
}

impl OpenAccount {
    /// Puts this life of the account on the list of removals. From then on no restore brings it back.
    pub(super) async fn list_as_purged(&self) -> StoreResult<()> {
        let (deployment, label) = (&self.deployment, self.label().clone());
        if let Some(id) = self.feed().id(&label).await? {
            let first = deployment.open(deployment.first()).await?;
            let removals = first.mirror().removals();
            removals.add(Removed::Account { label, id }).await?;
        }
        Ok(())
    }

    /// The account must no longer be served.
    pub(super) async fn purge(&self) -> Result<Purged> {
        self.tell_and_delete().await.map_err(|error| {
            let fix = match error.downcast_ref() {
                Some(RelayError::NotTold { name, .. }) => format!(
                    "mend its receiver, or give up on it with {}, and run this again",
                    self.command(&format!("destination remove {name}"))
                ),
                _ => "run this again. On a stack it needs events:PutEvents on the bus, and dynamodb:Query and DeleteItem on the four tables".into(),
            };
            anyhow!("the purge has not ended, because {error:#}: {fix}")
        })
    }

    async fn tell_and_delete(&self) -> Result<Purged> {
        let (host, config_table) = (self.deployment.host(), &self.deployment.config_table);
        self.mirror().retire(host.lingers_for()).await?;
        let not_told = self.announce_purge().await?;
        let items_deleted = self.store.delete_account(config_table).await?;
        let mut left = Vec::from_iter(host.keeps_of_purged_account().map(String::from));
        if let Some(files) = host.text_holder(self.label()) {
            left.extend(files.clear(&Redactor::of_whole_account(), true).await.err());
        }
        Ok(Purged {
            items_deleted,
            not_told,
            left,
        })
    }

    async fn announce_purge(&self) -> Result<Vec<DestinationName>> {
        let (relay, bus) = (self.relay(), self.deployment.host().bus()?);
        let publisher = Publisher { bus };
        let farewell = relay.farewell().await?;
        if let Some(id) = self.feed().id(self.label()).await? {
            farewell.empty_tables(&id).await?;
        }
        for kind in Kind::ALL {
            let mut pages = pages::record_pages(&*self.store, Listing::ById(*kind));
            while let Some(records) = pages.try_next().await? {
                let published = records.iter().filter(|record| record.version > 0);
                let now = self.mirror().now();
                let deletions =
                    Vec::from_iter(published.map(|record| Change::purge_of(record, now)));
                farewell.announce(&deletions).await?;

                let events = Vec::from_iter(deletions.iter().map(BusEvent::of_change));
                let sent = publisher.send(self.label(), &events).await;
                sent.map_err(|(_, cause)| anyhow!(cause))
                    .context("the bus could not be told of the purge")?;
            }
        }
        Ok(farewell.stopped)
    }
}
