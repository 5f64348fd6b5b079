//! What the reconciler knows of its key and of itself. The consumer and `status` read it, since
//! neither may see the key.

use std::collections::BTreeMap;

use mirror_model::{Families, Time};
use serde::{Deserialize, Serialize};

use crate::documents::Doc;
use crate::{Mirror, Settings, Store, StoreResult, Vendor};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Health {
    pub(crate) settings: Settings,
    pub(crate) key_fingerprint: Option<String>,
    /// When there first was a key. What is older than this belongs to the backfill.
    pub(crate) keyed_since: Option<Time>,
    pub(crate) key_rejected_at: Option<Time>,
    pub(crate) last_run_at: Option<Time>,
    /// Another run stays away until then. This only saves duplicate work.
    pub(crate) leased_until: Time,
    /// Counts calls' turns, so that pending reads and sweeps alternate across runs too.
    pub(crate) turn: u64,
    /// What format 1 had learned of the API. `learned` takes it over, once.
    #[serde(rename = "quirks")]
    pub(crate) format_1_quirks: BTreeMap<String, usize>,
    #[serde(rename = "quirks_expire_at")]
    format_1_quirks_expire_at: Time,
}

impl Health {
    pub(crate) async fn load(store: &dyn Store) -> StoreResult<Doc<Self>> {
        Doc::load(store, "health").await
    }

    pub(crate) fn readable(&self, settings: &Settings) -> Families {
        match self.key_fingerprint {
            Some(_) => settings.families.clone(),
            None => Families::default(),
        }
    }

    pub(crate) fn note(&mut self, settings: &Settings, vendor: Option<&dyn Vendor>, now: Time) {
        self.settings = settings.clone();
        let fingerprint = vendor.map(Vendor::key_fingerprint);
        if fingerprint != self.key_fingerprint {
            self.key_fingerprint = fingerprint;
            self.key_rejected_at = None;
            self.keyed_since.get_or_insert(now);
        }
    }
}

impl Mirror {
    /// Records whether there is an API key. Each reconciler run does this too.
    pub async fn note_key(&self, vendor: Option<&dyn Vendor>) -> StoreResult<()> {
        let note = |health: &mut Health| health.note(&self.settings, vendor, self.now());
        Health::load(self.store())
            .await?
            .update(self.store(), note)
            .await
    }

    /// The families for which REST can be read: none, without an API key.
    pub async fn readable(&self) -> StoreResult<Families> {
        Ok(Health::load(self.store())
            .await?
            .value
            .readable(&self.settings))
    }
}
