//! Notices that a stack has been given a restored table.
//!
//! Such a table may hold erased reviews, purged accounts and ended sessions, so nothing is served
//! from it until `restore` has taken those out. The `control` table is never restored, and has the
//! names of the tables that are known to be safe.

use mirror_pipeline::{Document, Store, StoreResult};
use serde_json::{Value, json};

use crate::deployment::Deployment;

const SAFE_TABLES: &str = "tables";

pub const AWAITS_RESTORE: &str = "the stack has been given a restored table, and serves nothing from it until `listings-mirror restore` has been run on the stack";

impl Deployment {
    pub async fn awaits_restore(&self) -> StoreResult<bool> {
        let noted = self.store_of(self.first()).document(SAFE_TABLES).await?;
        Ok(noted.is_some_and(|noted| noted.body != self.table_names()))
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
