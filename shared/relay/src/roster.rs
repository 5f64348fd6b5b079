//! Loads and saves destinations and their progress.

use std::collections::BTreeMap;

use mirror_pipeline::removals::Removed;
use mirror_pipeline::{
    ConfigStore, DEFAULT_ALERT_MAX_RATING, Doc, Document, Put, StoreError, StoreResult,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::destination::{Destination, DestinationName};
use crate::error::RelayError;
use crate::progress::Progress;
use crate::relay::Relay;

pub(crate) const DESTINATION: &str = "destination#";
pub(crate) const PROGRESS: &str = "relay#progress#";
const SETTINGS: &str = "relay#settings";

/// Whether the user has added any destination. If not, the publisher need not wake the relay.
pub async fn has_destinations(config: &dyn ConfigStore) -> StoreResult<bool> {
    Ok(!config.configs(DESTINATION).await?.is_empty())
}

/// What the relay was last started with, so that the command line sees the same.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RelaySettings {
    pub(crate) max_rating: u8,
    pub(crate) alert_email: Option<Destination>,
    pub(crate) was_given_mail_server: bool,
}

impl Default for RelaySettings {
    fn default() -> Self {
        Self {
            max_rating: DEFAULT_ALERT_MAX_RATING,
            alert_email: None,
            was_given_mail_server: false,
        }
    }
}

/// A destination, with all that a turn needs to know of it.
#[derive(Debug, Clone)]
pub(crate) struct Tracked {
    pub(crate) destination: Destination,
    pub(crate) progress: Doc<Progress>,
    pub(crate) max_rating: u8,
}

#[derive(Default)]
pub(crate) struct Roster {
    pub(crate) tracked: Vec<Tracked>,
    /// A destination that cannot be read does not stop the others.
    pub(crate) unreadable: Vec<StoreError>,
}

pub(crate) fn destination_document(name: &DestinationName) -> String {
    format!("{DESTINATION}{name}")
}

pub(crate) fn progress_document(destination: &Destination) -> String {
    format!("{PROGRESS}{}", destination.id)
}

impl Relay {
    pub(crate) async fn settings(&self) -> StoreResult<Doc<RelaySettings>> {
        Doc::load(self.store(), SETTINGS).await
    }

    pub(crate) async fn roster(&self) -> StoreResult<Roster> {
        let settings = self.settings().await?.value;
        let mut roster = Roster::default();
        let mut destinations = Vec::from_iter(settings.alert_email);
        for document in self.config.configs(DESTINATION).await? {
            match Doc::read(document) {
                Ok(stored) => destinations.push(stored.value),
                Err(error) => roster.unreadable.push(error),
            }
        }
        if destinations.is_empty() {
            return Ok(roster);
        }
        let documents = self.store().documents(PROGRESS).await?.into_iter();
        let mut documents: BTreeMap<_, _> = documents.map(|one| (one.name.clone(), one)).collect();
        for destination in destinations {
            let progress = match documents.remove(&progress_document(&destination)) {
                // It has been removed since the destinations were read.
                Some(document) if document.body.is_null() => continue,
                Some(document) => Doc::read(document),
                // A restored `config` table has brought it back.
                None if self.was_removed(&destination).await? => continue,
                None => Ok(self.progress_from_the_start(&destination).await?),
            };
            match progress {
                Ok(progress) => roster.tracked.push(Tracked {
                    destination,
                    progress,
                    max_rating: settings.max_rating,
                }),
                Err(error) => roster.unreadable.push(error),
            }
        }
        Ok(roster)
    }

    async fn was_removed(&self, destination: &Destination) -> StoreResult<bool> {
        let id = destination.id.clone();
        self.mirror
            .removals()
            .contains(&Removed::Destination { id })
            .await
    }

    /// For a destination whose progress is lost, as when only the `config` table was restored.
    async fn progress_from_the_start(
        &self,
        destination: &Destination,
    ) -> StoreResult<Doc<Progress>> {
        let position = self.feed.cursor_before(destination.added_at).await?;
        let progress = Progress::starting_after(position, self.now());
        Ok(Doc::new(progress_document(destination), progress))
    }

    pub(crate) async fn tracked(&self, name: &DestinationName) -> Result<Tracked, RelayError> {
        let mut all = self.roster().await?.tracked.into_iter();
        all.find(|tracked| tracked.destination.name == *name)
            .ok_or_else(|| RelayError::NotFound(name.to_string()))
    }

    /// The item of the `config` table, as it is stored.
    pub(crate) async fn destination_item(
        &self,
        name: &DestinationName,
    ) -> Result<Document, RelayError> {
        if name.is_alert_email() {
            return Err(RelayError::BuiltIn(name.to_string()));
        }
        let item = self.config.config(&destination_document(name)).await?;
        item.ok_or_else(|| RelayError::NotFound(name.to_string()))
    }

    pub(crate) async fn save_progress(&self, progress: &mut Doc<Progress>) -> StoreResult<Put> {
        progress.value.saved_at = self.now();
        progress.save(self.store()).await
    }

    /// Empties the progress of a removed destination, and leaves it to expire.
    pub(crate) async fn discard_progress(&self, destination: &Destination) -> StoreResult<()> {
        let name = progress_document(destination);
        loop {
            let Some(stored) = self.store().document(&name).await? else {
                return Ok(());
            };
            let emptied = Document {
                revision: stored.revision + 1,
                body: Value::Null,
                expires_at: Some(self.now()),
                ..stored
            };
            if self.store().put_document(&emptied).await? == Put::Stored {
                return Ok(());
            }
        }
    }
}
