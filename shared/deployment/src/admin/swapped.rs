//! Notices that a stack has been given a restored table.
//!
//! Such a table may hold erased reviews, purged accounts and ended sessions, so nothing is served
//! from it until `restore` has taken those out. The `control` table is never restored, and has the
//! names of the tables that are known to be safe. Earlier releases did not note them, so until that
//! is done, a table is suspect if it is younger than the feed and than the last restore.

use mirror_pipeline::{Document, Store, StoreResult};
use mirror_store::Tables;
use serde_json::{Value, json};

use crate::deployment::Deployment;

const SAFE_TABLES: &str = "tables";

pub const AWAITS_RESTORE: &str = "the stack has been given a restored table, and serves nothing from it until `listings-mirror restore` has been run on the stack";

impl Deployment {
    pub async fn awaits_restore(&self) -> StoreResult<bool> {
        match self.store_of(self.first()).document(SAFE_TABLES).await? {
            Some(noted) => Ok(noted.body != self.table_names()),
            None if *self.store.tables() == Tables::embedded() => Ok(false),
            None => self.has_table_younger_than_feed().await,
        }
    }

    async fn has_table_younger_than_feed(&self) -> StoreResult<bool> {
        let account = self.open(self.first()).await?;
        let Some(began_at) = account.feed().inherited_epoch_began_at().await? else {
            return Ok(false);
        };
        for table in [&self.store.tables().records, &self.config_table] {
            if self.store.table_created_at(table).await? > Some(began_at) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Notes that the present tables are safe. The reconciler does so for a new stack.
    pub async fn note_tables(&self) -> StoreResult<()> {
        let store = self.store_of(self.first());
        let noted = store.document(SAFE_TABLES).await?;
        if noted
            .as_ref()
            .is_none_or(|it| it.body != self.table_names())
        {
            let note = Document::over(noted.as_ref(), SAFE_TABLES, self.table_names());
            // On a conflict, another process has just noted the same.
            let _ = store.put_document(&note).await?;
        }
        Ok(())
    }

    fn table_names(&self) -> Value {
        json!({ "records": self.store.tables().records, "config": self.config_table })
    }
}
