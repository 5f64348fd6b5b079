//! Deletes a further account for good, once whoever has copies of its records has been told.
//!
//! Each step can be repeated, so a purge that was cut short is run again from the start.

use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use mirror_model::{Change, Kind};
use mirror_pipeline::removals::{Redactor, Removed};
use mirror_pipeline::{Bus, BusEvent, Listing, Publisher, pages};
use mirror_relay::DestinationName;

use crate::account::OpenAccount;
use crate::error::OperationError;

pub struct Purged {
    pub items_deleted: u64,
    /// The destinations that keep copies, and were not told because they are paused or disabled.
    pub not_told: Vec<DestinationName>,
    /// Where text may remain, and why.
    pub left: Vec<String>,
}

impl OpenAccount {
    /// Puts this life of the account on the list of removals. From then on no restore brings it back.
    pub async fn list_as_purged(&self) -> Result<(), OperationError> {
        let (deployment, label) = (&self.deployment, self.label().clone());
        if let Some(id) = deployment.id_of(&label).await? {
            let first = deployment.open(deployment.first()).await?;
            first
                .mirror()
                .removals()
                .add(Removed::Account { label, id })
                .await?;
        }
        Ok(())
    }

    /// The account must no longer be served. A run of the reconciler that began before that has
    /// ended within `longest_run`.
    pub async fn purge(
        &self,
        bus: Arc<dyn Bus>,
        longest_run: Duration,
    ) -> Result<Purged, OperationError> {
        self.mirror().retire(longest_run).await?;
        let not_told = self.announce_purge(bus).await?;
        let items_deleted = self
            .store
            .delete_account(&self.deployment.config_table)
            .await?;
        let mut left = Vec::new();
        if let Some(files) = self.deployment.host.text_holder(self.label()) {
            left.extend(files.clear(&Redactor::of_whole_account(), true).await.err());
        }
        Ok(Purged {
            items_deleted,
            not_told,
            left,
        })
    }

    async fn announce_purge(
        &self,
        bus: Arc<dyn Bus>,
    ) -> Result<Vec<DestinationName>, OperationError> {
        let (relay, publisher) = (
            self.relay(),
            Publisher {
                bus,
                alerting: None,
            },
        );
        let farewell = relay.farewell().await?;
        if let Some(id) = self.deployment.id_of(self.label()).await? {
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
                let sent = publisher.send_for(self.label(), &events).await;
                sent.map_err(|(_, cause)| OperationError::Bus(cause))?;
            }
        }
        Ok(farewell.stopped)
    }
}
