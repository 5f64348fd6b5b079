//! Which sessions have ended. Starting one stores nothing, so only the ends are in `config`.
//!
//! Each key that has signed out has one item, of a fixed size, that goes when the key is revoked.
//! Nothing here depends on a clock, so no jump of one brings a session back.

use mirror_pipeline::{Document, Put, StoreError, StoreResult};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::keys::{Keys, random_hex, read};

/// Followed by the key's hash.
pub(crate) const SIGN_OUTS_ITEM: &str = "keys#sign-outs#";
/// A random word that every session carries. Changing it ends them all.
pub(crate) const ERA_ITEM: &str = "keys#era";

const MOST_REMEMBERED: usize = 50;
const MOST_CONFLICTS: usize = 12;

/// What was stored when a session began. Its cookie carries this.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Beginning {
    pub(crate) era: Option<String>,
    pub(crate) sign_outs: u64,
}

/// The sign-outs of one key.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct SignOuts {
    pub(crate) count: u64,
    /// The ids of the latest sessions to end, oldest first.
    latest: Vec<String>,
}

impl SignOuts {
    /// An item that cannot be read counts as so many sign-outs that every earlier session is over.
    pub(crate) fn stored_in(document: Document) -> Self {
        read(document).unwrap_or(Self {
            count: u32::MAX.into(),
            latest: Vec::new(),
        })
    }

    /// A session counts only while every sign-out since its beginning is remembered, since a
    /// forgotten one may have been its own.
    pub(crate) fn spare(&self, session_id: &str, beginning: &Beginning) -> bool {
        let since = self.count.checked_sub(beginning.sign_outs);
        since.is_some_and(|since| since <= self.latest.len() as u64)
            && !self.latest.iter().any(|id| id == session_id)
    }

    fn add(&mut self, session_id: &str) {
        if self.latest.iter().any(|id| id == session_id) {
            return;
        }
        self.count += 1;
        self.latest.push(session_id.to_owned());
        if self.latest.len() > MOST_REMEMBERED {
            self.latest.remove(0);
        }
    }
}

impl Keys {
    /// Signs everyone of this account out of the console, within 30 seconds. Their keys stay.
    ///
    /// Call it whenever `config` has been restored, since a backup lacks the later sign-outs.
    pub async fn end_every_session(&self) -> StoreResult<()> {
        self.rewrite(ERA_ITEM, |_| random_hex()).await
    }

    pub(crate) async fn end_session(&self, key_hash: &str, session_id: &str) -> StoreResult<()> {
        let add = |stored: Option<Document>| {
            let mut sign_outs = stored.map(SignOuts::stored_in).unwrap_or_default();
            sign_outs.add(session_id);
            sign_outs
        };
        let item = format!("{SIGN_OUTS_ITEM}{key_hash}");
        self.rewrite(&item, add).await
    }

    async fn rewrite<T: Serialize>(
        &self,
        item: &str,
        new_body: impl Fn(Option<Document>) -> T,
    ) -> StoreResult<()> {
        for _ in 0..MOST_CONFLICTS {
            let stored = self.config.config(item).await?;
            let document = Document::over(stored.as_ref(), item, json!(new_body(stored.clone())));
            if self.config.put_config(&document).await? == Put::Stored {
                return Ok(());
            }
        }
        let cause = "too many sessions are being ended at once";
        Err(StoreError::Unavailable(cause.into()))
    }
}
