//! API keys: making, listing and revoking them. They are kept in the `config` table.
//!
//! A key is 256 random bits, so its plain SHA-256 is enough to store: there is nothing to guess.
//! A further account's key also has that account's label, which says where to look for it.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use mirror_model::{Account, InvalidInput, Time};
use mirror_pipeline::removals::{Removals, Removed};
use mirror_pipeline::{Clock, ConfigStore, Doc, Document, Put, StoreError, StoreResult};
use mirror_query::{MOST_LOCATIONS, Selector};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::sign_outs::{ERA_ITEM, SIGN_OUTS_ITEM, SignOuts};

const KEY_ITEM: &str = "key#";
/// The account's own secret, with which cursors and sessions are sealed. It outlives any one key.
const SECRET_ITEM: &str = "keys#secret";
/// The items of keys and of their sessions all start so, which lets one query read them.
const ANY_ITEM: &str = "key";

/// Lets people, and scanners for leaked secrets, tell a key from other text.
const PREFIX: &str = "lmk_";

/// Every refresh of a server's keys reads them all.
const MOST_KEYS: usize = 1000;
const LONGEST_NAME: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("there is a key named {0} already: choose another name, or revoke it first")]
    Exists(KeyName),
    #[error("there is no key named {0}")]
    NotFound(KeyName),
    #[error(transparent)]
    Invalid(#[from] InvalidInput),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Letters, digits, `-`, `_`, `.`, `+` and `@`, in lower case, so that it can be an email address.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct KeyName(String);

impl FromStr for KeyName {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let name = text.trim().to_ascii_lowercase();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.+@".contains(c);
        let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
        if starts_well && name.len() <= LONGEST_NAME && name.chars().all(is_plain) {
            return Ok(Self(name));
        }
        // It is not quoted, since it may be a key given in the wrong place.
        Err(InvalidInput(format!(
            "a key's name is up to {LONGEST_NAME} letters, digits, '-', '_', '.', '+' or '@', and starts with a letter or digit"
        )))
    }
}

impl fmt::Display for KeyName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// What a key may do. The default reads the whole account, for good.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// Empty for the whole account.
    pub locations: BTreeSet<Selector>,
    /// It may act in the console, as well as read.
    pub admin: bool,
    pub expires_at: Option<Time>,
    /// It opens every account in the console. Only the first account has such keys.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub operator: bool,
}

impl Grant {
    pub(crate) fn has_expired(&self, now: Time) -> bool {
        self.expires_at.is_some_and(|at| at <= now)
    }

    fn check(&self, now: Time) -> Result<(), InvalidInput> {
        let fault = if self.admin && !self.locations.is_empty() {
            "an admin key acts on the whole account, so it cannot be limited to locations".into()
        } else if self.operator && !self.locations.is_empty() {
            "an operator's key opens every account, so it cannot be limited to locations".into()
        } else if self.locations.len() > MOST_LOCATIONS {
            format!("a key can be limited to {MOST_LOCATIONS} locations or groups at most")
        } else if self.has_expired(now) {
            "the key would have expired already: give a time in the future".into()
        } else {
            return Ok(());
        };
        Err(InvalidInput(fault))
    }
}

/// A row of `key list`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeySummary {
    pub name: KeyName,
    #[serde(flatten)]
    pub grant: Grant,
    pub created_at: Time,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct StoredKey {
    #[serde(flatten)]
    summary: KeySummary,
    sha256: String,
}

#[derive(Default)]
pub(crate) struct StoredKeys {
    pub(crate) by_hash: HashMap<String, KeySummary>,
    /// Set once there has been a key.
    pub(crate) secret: Option<String>,
    pub(crate) era: Option<String>,
    /// By the hash of their key.
    pub(crate) sign_outs: HashMap<String, SignOuts>,
}

/// The stored form of a key. `None` if the text cannot be one.
pub(crate) fn hash_of(key: &str) -> Option<String> {
    let is_a_key = key.starts_with(PREFIX) && key.len() >= PREFIX.len() + 64;
    is_a_key.then(|| hex::encode(Sha256::digest(key)))
}

/// The further account that a key says it belongs to.
pub(crate) fn account_in_key(key: &str) -> Option<Account> {
    let (label, _) = key.trim().strip_prefix(PREFIX)?.rsplit_once('_')?;
    label.parse().ok()
}

pub(crate) fn random_hex() -> String {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the operating system gives random bytes");
    hex::encode(bytes)
}

/// One account's keys.
#[derive(Clone)]
pub struct Keys {
    config: Arc<dyn ConfigStore>,
    removals: Removals,
    clock: Arc<dyn Clock>,
    /// Unset for the first account.
    further_account: Option<Account>,
}

impl Keys {
    pub fn new(config: Arc<dyn ConfigStore>, removals: Removals, clock: Arc<dyn Clock>) -> Self {
        Self {
            config,
            removals,
            clock,
            further_account: None,
        }
    }

    /// The same, for an account that is not the first. Its new keys then carry its label.
    pub fn of_further_account(self, account: &Account) -> Self {
        Self {
            further_account: Some(account.clone()),
            ..self
        }
    }

    pub(crate) fn is_of_further_account(&self) -> bool {
        self.further_account.is_some()
    }

    pub(crate) fn now(&self) -> Time {
        self.clock.now()
    }

    /// Returns the key, which cannot be had again.
    pub async fn create(&self, name: &KeyName, grant: Grant) -> Result<String, KeyError> {
        grant.check(self.now())?;
        if grant.operator && self.further_account.is_some() {
            let fault = "an operator's key belongs to no further account: leave out --account";
            return Err(InvalidInput(fault.into()).into());
        }
        let existing = self.load().await?;
        if existing.by_hash.len() >= MOST_KEYS {
            let full = format!("an account can have {MOST_KEYS} keys: revoke one first");
            return Err(InvalidInput(full).into());
        }
        if existing.secret.is_none() {
            // On a conflict, another process has just made it.
            let _ = Doc::new(SECRET_ITEM, random_hex())
                .save(&*self.config)
                .await?;
        }

        let key = match &self.further_account {
            Some(account) => format!("{PREFIX}{account}_{}", random_hex()),
            None => format!("{PREFIX}{}", random_hex()),
        };
        let stored = StoredKey {
            sha256: hash_of(&key).unwrap_or_default(),
            summary: KeySummary {
                name: name.clone(),
                grant,
                created_at: self.now(),
            },
        };
        let mut item = Doc::new(format!("{KEY_ITEM}{name}"), stored.clone());
        if item.save(&*self.config).await? == Put::Conflict {
            // The store may have retried a write that had succeeded.
            if !self.load().await?.by_hash.contains_key(&stored.sha256) {
                return Err(KeyError::Exists(name.clone()));
            }
        }
        Ok(key)
    }

    /// In order of name, expired ones included.
    pub async fn list(&self) -> StoreResult<Vec<KeySummary>> {
        let mut keys = Vec::from_iter(self.load().await?.by_hash.into_values());
        keys.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(keys)
    }

    /// Every server refuses the key within 30 seconds.
    pub async fn revoke(&self, name: &KeyName) -> Result<(), KeyError> {
        let item = format!("{KEY_ITEM}{name}");
        let Some(document) = self.config.config(&item).await? else {
            return Err(KeyError::NotFound(name.clone()));
        };
        if let Some(StoredKey { sha256, .. }) = read(document) {
            let sign_outs = format!("{SIGN_OUTS_ITEM}{sha256}");
            self.removals.add(Removed::Key { sha256 }).await?;
            self.config.delete_config(&sign_outs).await?;
        }
        Ok(self.config.delete_config(&item).await?)
    }

    /// Deletes the revoked keys that a restored table has brought back. Returns their names.
    pub async fn delete_revoked(&self) -> Result<Vec<KeyName>, KeyError> {
        let (revoked, mut names) = (self.removals.revoked_keys().await?, Vec::new());
        for key in self
            .config
            .configs(KEY_ITEM)
            .await?
            .into_iter()
            .filter_map(read::<StoredKey>)
        {
            if revoked.contains(&key.sha256) {
                self.revoke(&key.summary.name).await?;
                names.push(key.summary.name);
            }
        }
        Ok(names)
    }

    /// Signs everyone of this account out of the console, within 30 seconds. Their keys stay.
    ///
    /// Call it whenever `config` has been restored, since a backup lacks the later sign-outs.
    pub async fn end_every_session(&self) -> StoreResult<()> {
        Doc::overwrite(&*self.config, ERA_ITEM, &json!(random_hex())).await
    }

    pub(crate) async fn end_session(&self, key_hash: &str, session_id: &str) -> StoreResult<()> {
        let item = format!("{SIGN_OUTS_ITEM}{key_hash}");
        // It is loaded as JSON, so that one which cannot be read is replaced.
        let mut stored = Doc::<Value>::load(&*self.config, &item).await?;
        if stored.is_new() {
            stored.value = json!(SignOuts::default());
        }
        let add = |body: &mut Value| {
            let mut sign_outs =
                SignOuts::deserialize(&*body).unwrap_or_else(|_| SignOuts::unreadable());
            sign_outs.add(session_id);
            *body = json!(sign_outs);
        };
        stored.update(&*self.config, add).await
    }

    pub(crate) async fn secret(&self) -> StoreResult<Option<String>> {
        Ok(self.config.config(SECRET_ITEM).await?.and_then(read))
    }

    pub(crate) async fn load(&self) -> StoreResult<StoredKeys> {
        let mut stored = StoredKeys::default();
        for document in self.config.configs(ANY_ITEM).await? {
            if document.name == SECRET_ITEM {
                stored.secret = read(document);
            } else if document.name == ERA_ITEM {
                // Any body will do, so that one which cannot be read does not pass for none.
                stored.era = Some(document.body.to_string());
            } else if let Some(hash) = document.name.strip_prefix(SIGN_OUTS_ITEM) {
                let hash = hash.to_owned();
                let sign_outs = read(document).unwrap_or_else(SignOuts::unreadable);
                stored.sign_outs.insert(hash, sign_outs);
            } else if document.name.starts_with(KEY_ITEM)
                && let Some(StoredKey { sha256, summary }) = read(document)
            {
                stored.by_hash.insert(sha256, summary);
            }
        }
        // A stack can be given a restored table at any time.
        if !stored.by_hash.is_empty() {
            let revoked = self.removals.revoked_keys().await?;
            stored.by_hash.retain(|hash, _| !revoked.contains(hash));
        }
        Ok(stored)
    }
}

/// A key that cannot be read opens nothing, and does not lock the others out.
fn read<T: DeserializeOwned>(document: Document) -> Option<T> {
    let value = serde_json::from_value(document.body).ok();
    if value.is_none() {
        tracing::warn!(item = document.name, "a config item cannot be read");
    }
    value
}
