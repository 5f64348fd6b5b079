//! Storage for what users set up, such as destinations. Unlike `control`, it is backed up.

use async_trait::async_trait;

use crate::{Document, Put, StoreResult};

/// One account's part of the `config` table. Every read reflects the latest writes.
#[async_trait]
pub trait ConfigStore: Send + Sync {
    /// All whose names start with `prefix`, in order of name.
    async fn configs(&self, prefix: &str) -> StoreResult<Vec<Document>>;

    async fn config(&self, name: &str) -> StoreResult<Option<Document>> {
        let mut found = self.configs(name).await?.into_iter();
        Ok(found.find(|document| document.name == name))
    }

    /// Stores the document if its previous revision is the stored one.
    async fn put_config(&self, document: &Document) -> StoreResult<Put>;

    /// Deleting one that does not exist is no error.
    async fn delete_config(&self, name: &str) -> StoreResult<()>;
}
