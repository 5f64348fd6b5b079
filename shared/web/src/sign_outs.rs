//! Which sessions have ended. Starting one stores nothing, so only the ends are in `config`.
//!
//! Each key that has signed out has one item, of a fixed size, that goes when the key is revoked.
//! Nothing here depends on a clock, so no jump of one brings a session back.

use serde::{Deserialize, Serialize};

/// Followed by the key's hash.
pub(crate) const SIGN_OUTS_ITEM: &str = "keys#sign-outs#";
/// A random word that every session carries. Changing it ends them all.
pub(crate) const ERA_ITEM: &str = "keys#era";

const MOST_REMEMBERED: usize = 50;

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
    pub(crate) fn unreadable() -> Self {
        Self {
            count: u32::MAX.into(),
            latest: Vec::new(),
        }
    }

    /// A session counts only while every sign-out since its beginning is remembered, since a
    /// forgotten one may have been its own.
    pub(crate) fn spare(&self, session_id: &str, beginning: &Beginning) -> bool {
        let since = self.count.checked_sub(beginning.sign_outs);
        since.is_some_and(|since| since <= self.latest.len() as u64)
            && !self.latest.iter().any(|id| id == session_id)
    }

    pub(crate) fn add(&mut self, session_id: &str) {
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
