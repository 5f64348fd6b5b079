//! Typed items of the `control` and `config` tables, such as the budget or a destination.
//!
//! Several processes may edit one at once, so each is written on condition of its revision.

use async_trait::async_trait;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::{ConfigStore, Document, Put, Store, StoreError, StoreResult};

/// How often a read-modify-write starts again before it counts as a failure.
pub const MAX_CONFLICTS: usize = 12;

/// Where documents are kept: a [`Store`] for `control`, or a [`ConfigStore`] for `config`.
#[async_trait]
pub trait Table: Sync {
    async fn get(&self, name: &str) -> StoreResult<Option<Document>>;

    async fn put(&self, document: &Document) -> StoreResult<Put>;
}

#[async_trait]
impl Table for dyn Store + '_ {
    async fn get(&self, name: &str) -> StoreResult<Option<Document>> {
        self.document(name).await
    }

    async fn put(&self, document: &Document) -> StoreResult<Put> {
        self.put_document(document).await
    }
}

#[async_trait]
impl Table for dyn ConfigStore + '_ {
    async fn get(&self, name: &str) -> StoreResult<Option<Document>> {
        self.config(name).await
    }

    async fn put(&self, document: &Document) -> StoreResult<Put> {
        self.put_config(document).await
    }
}

/// A value and the revision that it was read at. For an item that may be absent and has no
/// default, `T` is an `Option`.
#[derive(Debug, Clone)]
pub struct Doc<T> {
    name: String,
    revision: u64,
    pub value: T,
}

impl<T: Serialize + DeserializeOwned> Doc<T> {
    /// One that has never been stored. Saving it fails if the name is taken.
    pub fn new(name: impl Into<String>, value: T) -> Self {
        Self {
            name: name.into(),
            revision: 0,
            value,
        }
    }

    pub fn read(stored: Document) -> StoreResult<Self> {
        // The parser's message may quote a URL or a secret.
        let value = serde_json::from_value(stored.body).map_err(|_| StoreError::Corrupt {
            item: stored.name.clone(),
            cause: "it may have been written by a newer listings-mirror: upgrade this one".into(),
        })?;
        Ok(Self {
            name: stored.name,
            revision: stored.revision,
            value,
        })
    }

    pub fn is_new(&self) -> bool {
        self.revision == 0
    }

    /// Stores the value, unless someone else has written the item since it was read.
    pub async fn save(&mut self, table: &(impl Table + ?Sized)) -> StoreResult<Put> {
        let document = Document {
            name: self.name.clone(),
            revision: self.revision + 1,
            body: json!(self.value),
            expires_at: None,
        };
        let put = table.put(&document).await?;
        if put == Put::Stored {
            self.revision += 1;
        }
        Ok(put)
    }
}

impl<T: Serialize + DeserializeOwned + Default + Clone + PartialEq> Doc<T> {
    /// One that was never stored has the default value.
    pub async fn load(table: &(impl Table + ?Sized), name: &str) -> StoreResult<Self> {
        Self::from_stored(name, table.get(name).await?)
    }

    pub fn from_stored(name: &str, stored: Option<Document>) -> StoreResult<Self> {
        match stored {
            Some(stored) => Self::read(stored),
            None => Ok(Self::new(name, T::default())),
        }
    }

    pub async fn reload(&mut self, table: &(impl Table + ?Sized)) -> StoreResult<()> {
        *self = Self::load(table, &self.name).await?;
        Ok(())
    }

    /// Edits atomically, starting from the copy in hand and again whenever another writer gets
    /// there first. An edit with no effect writes nothing.
    pub async fn update<R>(
        &mut self,
        table: &(impl Table + ?Sized),
        mut edit: impl FnMut(&mut T) -> R,
    ) -> StoreResult<R> {
        for _ in 0..MAX_CONFLICTS {
            let before = self.value.clone();
            let result = edit(&mut self.value);
            if self.value == before || self.save(table).await? == Put::Stored {
                return Ok(result);
            }
            self.reload(table).await?;
        }
        Err(contended(&self.name))
    }
}

impl Doc<serde_json::Value> {
    /// Stores `body` over whatever the item holds.
    pub async fn overwrite(
        table: &(impl Table + ?Sized),
        name: &str,
        body: &serde_json::Value,
    ) -> StoreResult<()> {
        let mut doc = Self::load(table, name).await?;
        doc.update(table, |stored| stored.clone_from(body)).await
    }
}

/// The error once [`MAX_CONFLICTS`] attempts to write something have all met a conflict.
pub fn contended(what: &impl std::fmt::Display) -> StoreError {
    StoreError::Unavailable(format!("{what} kept changing while it was being written"))
}
