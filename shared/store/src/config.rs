//! The `config` table: what users have set up. Its items have the form of `control`'s documents.
//!
//! `<account>#document` has an item `destination#<name>` for each destination, as JSON text. It
//! holds the URL, the headers and the signing secrets. `key#<name>` has a key's hash and what it
//! may do, and `keys#secret` the secret that encrypts cursors and sessions. `keys#sign-outs#<hash>`
//! has a key's latest 50 sign-outs, and `keys#era` a word that a restore changes to end every
//! session. The partition `#document` belongs to no account, and has an item `account#<label>` with
//! each further account's state and settings.

use async_trait::async_trait;
use mirror_model::Account;
use mirror_pipeline::{ConfigStore, Document, Put, StoreResult};

use crate::DynamoStore;
use crate::control::DOCUMENTS;
use crate::error::failed;

/// One account's part of the table.
#[derive(Debug, Clone)]
pub struct DynamoConfig {
    store: DynamoStore,
    table: String,
}

impl DynamoConfig {
    /// Uses the client and the account of `store`.
    pub fn new(store: &DynamoStore, table: impl Into<String>) -> Self {
        Self {
            store: store.clone(),
            table: table.into(),
        }
    }

    /// Another account's part of the same table.
    pub fn of_account(&self, account: &Account) -> Self {
        Self::new(&self.store.of_account(account), &self.table)
    }
}

#[async_trait]
impl ConfigStore for DynamoConfig {
    async fn configs(&self, prefix: &str) -> StoreResult<Vec<Document>> {
        self.store.query_documents(&self.table, prefix).await
    }

    async fn put_config(&self, document: &Document) -> StoreResult<Put> {
        self.store.save_document(&self.table, document).await
    }

    async fn delete_config(&self, name: &str) -> StoreResult<()> {
        let request = self.store.client.delete_item().table_name(&self.table);
        let key = self.store.key(DOCUMENTS, name);
        request.set_key(Some(key)).send().await.map_err(failed)?;
        Ok(())
    }
}
