//! The list of removals. It holds ids and times, and no personal data.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mirror_model::{Account, LocationId, MINUTE, RecordKey, Time};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::feed::MirrorId;
use crate::store::doc::Doc;
use crate::{Clock, ConfigStore, Store, StoreError, StoreResult};

/// Every item of the list starts so.
const ITEM: &str = "removed#";
/// Those that concern records, which one query then reads without the others.
const ABOUT_RECORDS: &str = "removed#text#";
const ACCOUNTS: &str = "removed#account#";
const KEYS: &str = "removed#key#";
pub(super) const LINEAGE: &str = "removed#lineage";

/// Ingest keeps a secret for five minutes, and deleting it takes a moment too.
const LABEL_RESTS: Duration = MINUTE.saturating_mul(6);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "what", rename_all = "snake_case")]
pub enum Removed {
    /// The personal data of a review or a reply.
    Text {
        record: RecordKey,
    },
    Location {
        id: LocationId,
    },
    /// One life of a further account. It is on the first account's list.
    Account {
        label: Account,
        id: MirrorId,
    },
    Destination {
        id: String,
    },
    /// A destination as it was before an edit, a pause or a new secret.
    Edit {
        destination: String,
    },
    Key {
        sha256: String,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Removal {
    #[serde(flatten)]
    pub removed: Removed,
    pub at: Time,
}

impl Removed {
    fn item_name(&self) -> String {
        match self {
            Self::Text { record } => format!("{ABOUT_RECORDS}{}#{}", record.kind, record.id),
            Self::Location { id } => format!("{ABOUT_RECORDS}location#{id}"),
            Self::Account { id, .. } => format!("{ACCOUNTS}{id}"),
            Self::Destination { id } => format!("{ITEM}destination#{id}"),
            Self::Edit { destination } => format!("{ITEM}edit#{destination}"),
            Self::Key { sha256 } => format!("{KEYS}{sha256}"),
        }
    }
}

/// The list's second place. The first is the `control` table.
#[async_trait]
pub trait SpareCopy: Send + Sync {
    /// Each item's name and body.
    async fn load(&self) -> StoreResult<Vec<(String, Value)>>;

    /// Stores an item, over any other of that name.
    async fn save(&self, name: &str, body: &Value) -> StoreResult<()>;
}

/// A spare copy in the `config` table, as a stack has.
pub struct ConfigCopy(pub Arc<dyn ConfigStore>);

#[async_trait]
impl SpareCopy for ConfigCopy {
    async fn load(&self) -> StoreResult<Vec<(String, Value)>> {
        let items = self.0.configs(ITEM).await?.into_iter();
        Ok(items.map(|item| (item.name, item.body)).collect())
    }

    async fn save(&self, name: &str, body: &Value) -> StoreResult<()> {
        Doc::overwrite(&*self.0, name, body).await
    }
}

/// One account's list.
#[derive(Clone)]
pub struct Removals {
    pub(super) store: Arc<dyn Store>,
    pub(super) spare: Option<Arc<dyn SpareCopy>>,
    clock: Arc<dyn Clock>,
}

impl Removals {
    pub(crate) fn new(
        store: Arc<dyn Store>,
        spare: Option<Arc<dyn SpareCopy>>,
        clock: Arc<dyn Clock>,
    ) -> Self {
        Self {
            store,
            spare,
            clock,
        }
    }

    /// Call it before the thing itself is deleted, so that no crash leaves it off the list.
    pub async fn add(&self, removed: Removed) -> StoreResult<()> {
        let at = self.clock.now();
        self.insert(&Removal { removed, at }).await
    }

    pub async fn contains(&self, removed: &Removed) -> StoreResult<bool> {
        Ok(self.store.document(&removed.item_name()).await?.is_some())
    }

    /// Their hashes.
    pub async fn revoked_keys(&self) -> StoreResult<BTreeSet<String>> {
        let items = self.store.documents(KEYS).await?.into_iter();
        Ok(items
            .map(|item| item.name[KEYS.len()..].to_owned())
            .collect())
    }

    /// On a stack, ingest takes a purged account's secret for a while, and its messages say only the
    /// label. So until this time they are dropped, and the label is not used again.
    pub async fn label_free_from(&self, account: &Account) -> StoreResult<Time> {
        let mut free_from = Time::MIN;
        for Removal { removed, at } in listed_under(&*self.store, ACCOUNTS).await? {
            if matches!(removed, Removed::Account { label, .. } if label == *account) {
                free_from = free_from.max(at + LABEL_RESTS);
            }
        }
        Ok(free_from)
    }

    pub async fn all(&self) -> StoreResult<Vec<Removal>> {
        listed_under(&*self.store, ITEM).await
    }

    /// What the spare copy holds, which after a restore may be more.
    async fn in_spare_copy(&self) -> StoreResult<Vec<Removal>> {
        removals_in(self.spare_items().await?)
    }

    /// Makes both copies hold all that either does, and `others` too. Returns whether the first
    /// copy lacked any.
    pub async fn merge(&self, others: Vec<Removal>) -> StoreResult<bool> {
        let (own, spare) = (self.all().await?, self.in_spare_copy().await?);
        let mut all = [own.clone(), spare.clone(), others].concat();
        // Of two entries about one thing, the later stands.
        all.sort_by_cached_key(|it| (it.removed.item_name(), std::cmp::Reverse(it.at)));
        all.dedup_by(|one, other| one.removed == other.removed);

        let mut has_grown = false;
        for removal in &all {
            let is_new = !own.contains(removal);
            if is_new || (self.spare.is_some() && !spare.contains(removal)) {
                self.insert(removal).await?;
            }
            has_grown |= is_new;
        }
        Ok(has_grown)
    }

    pub(super) async fn insert(&self, removal: &Removal) -> StoreResult<()> {
        let name = removal.removed.item_name();
        self.save(&name, &json!(removal)).await
    }

    pub(super) async fn spare_items(&self) -> StoreResult<Vec<(String, Value)>> {
        match &self.spare {
            Some(spare) => spare.load().await,
            None => Ok(Vec::new()),
        }
    }

    pub(super) async fn save(&self, name: &str, body: &Value) -> StoreResult<()> {
        if let Some(spare) = &self.spare {
            spare.save(name, body).await?;
        }
        Doc::overwrite(&*self.store, name, body).await
    }
}

fn removals_in(items: Vec<(String, Value)>) -> StoreResult<Vec<Removal>> {
    let removals = items.into_iter().filter(|(name, _)| name != LINEAGE);
    removals.map(|(name, body)| parse(name, body)).collect()
}

/// The erased reviews and replies, and the purged locations.
pub(super) async fn about_records(store: &dyn Store) -> StoreResult<Vec<Removal>> {
    listed_under(store, ABOUT_RECORDS).await
}

async fn listed_under(store: &dyn Store, prefix: &str) -> StoreResult<Vec<Removal>> {
    let items = store.documents(prefix).await?.into_iter();
    removals_in(items.map(|item| (item.name, item.body)).collect())
}

pub(super) fn parse<T: serde::de::DeserializeOwned>(name: String, body: Value) -> StoreResult<T> {
    serde_json::from_value(body).map_err(|error| StoreError::Corrupt {
        item: name,
        cause: error.to_string(),
    })
}
