//! The mirror's one mail server, which an `email` destination uses unless it has a URL of its own.

use std::sync::Arc;

use mirror_pipeline::{ConfigStore, Doc, StoreResult};
use serde::{Deserialize, Serialize};

use crate::hidden::Hidden;

/// An item of the first account's part of the `config` table.
const ITEM: &str = "mail_server";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MailServer {
    pub url: Hidden,
    /// The sender, unless a destination names its own.
    pub from: Option<String>,
}

/// Where the mail server is set.
#[derive(Clone)]
pub struct MailServerSource {
    /// The one that this process was started with. It comes before the stored one.
    pub of_process: Option<MailServer>,
    pub first_account: Arc<dyn ConfigStore>,
}

impl MailServerSource {
    pub async fn current(&self) -> StoreResult<Option<MailServer>> {
        if self.of_process.is_some() {
            return Ok(self.of_process.clone());
        }
        Ok(Doc::load(&*self.first_account, ITEM).await?.value)
    }

    pub async fn store(&self, server: &MailServer) -> StoreResult<()> {
        Doc::overwrite(&*self.first_account, ITEM, &serde_json::json!(server)).await
    }
}
