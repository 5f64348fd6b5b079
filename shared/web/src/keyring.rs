//! Recognises keys, from a copy of the stored ones that is never more than a few seconds old.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use mirror_pipeline::StoreResult;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::keys::{KeySummary, Keys, hash_of};
use crate::seal::Seal;
use crate::sign_outs::{Beginning, SignOuts};

/// A revoked key works for this long at most.
pub(crate) const COPY_LASTS: Duration = Duration::from_secs(10);

/// An unknown key may be a new one, so it makes the copy be read again, but no more often than this.
pub(crate) const REREAD_EVERY: Duration = Duration::from_millis(500);

struct Snapshot {
    /// When the read began.
    taken_at: Instant,
    by_hash: HashMap<String, KeySummary>,
    secret: Option<String>,
    era: Option<String>,
    /// By the hash of their key.
    sign_outs: HashMap<String, SignOuts>,
}

impl Snapshot {
    fn is_recent(&self) -> bool {
        self.taken_at.elapsed() < COPY_LASTS
    }

    fn recognize(&self, hash: &str) -> Option<Recognized> {
        let (key, secret) = (self.by_hash.get(hash)?, self.secret.as_ref()?);
        let beginning = Beginning {
            era: self.era.clone(),
            sign_outs: self.sign_outs.get(hash).map_or(0, |it| it.count),
        };
        Some(Recognized {
            key: key.clone(),
            hash: hash.to_owned(),
            seal: Seal::new(secret),
            beginning,
            secret: secret.clone(),
        })
    }

    fn spares(&self, hash: &str, session_id: &str, beginning: &Beginning) -> bool {
        let none = SignOuts::default();
        let sign_outs = self.sign_outs.get(hash).unwrap_or(&none);
        self.era == beginning.era && sign_outs.spare(session_id, beginning)
    }
}

/// A key that is in force.
pub(crate) struct Recognized {
    pub(crate) key: KeySummary,
    pub(crate) hash: String,
    pub(crate) seal: Seal,
    /// For a session that it begins now.
    pub(crate) beginning: Beginning,
    /// The account's. A later account of the same label has another.
    secret: String,
}

pub(crate) struct Keyring {
    pub(crate) keys: Keys,
    snapshot: Mutex<Option<Arc<Snapshot>>>,
}

impl Keyring {
    pub(crate) fn new(keys: Keys) -> Self {
        let snapshot = Mutex::new(None);
        Self { keys, snapshot }
    }

    /// `None` for a key that is unknown, revoked or expired.
    pub(crate) async fn recognize(&self, key: &str) -> StoreResult<Option<Recognized>> {
        let Some(hash) = hash_of(key.trim()) else {
            return Ok(None);
        };
        let recognized = self.find(|snapshot| snapshot.recognize(&hash)).await?;
        Ok(recognized.filter(|found| !self.has_expired(found)))
    }

    /// The same, and `None` too if that session of the key has ended.
    pub(crate) async fn recognize_session(
        &self,
        key: &str,
        session_id: &str,
        beginning: &Beginning,
    ) -> StoreResult<Option<Recognized>> {
        let Some(hash) = hash_of(key) else {
            return Ok(None);
        };
        let recognized = self.find(|snapshot| {
            let recognized = snapshot.recognize(&hash);
            recognized.filter(|_| snapshot.spares(&hash, session_id, beginning))
        });
        Ok(recognized.await?.filter(|found| !self.has_expired(found)))
    }

    /// Whether a key that was recognised is still in force.
    ///
    /// A further account can be purged, and its label given to another, sooner than a copy goes out
    /// of date. So for one of those this asks the store, every time.
    pub(crate) async fn confirm(&self, recognized: &Recognized) -> StoreResult<bool> {
        if self.keys.is_of_further_account()
            && self.keys.secret().await?.as_ref() != Some(&recognized.secret)
        {
            self.forget().await;
            return Ok(false);
        }
        let snapshot = self.snapshot(Snapshot::is_recent).await?;
        Ok(snapshot.by_hash.contains_key(&recognized.hash) && !self.has_expired(recognized))
    }

    fn has_expired(&self, recognized: &Recognized) -> bool {
        recognized.key.grant.has_expired(self.keys.now())
    }

    /// Opens what the account's seal has closed.
    pub(crate) async fn unseal(&self, purpose: &str, sealed: &str) -> StoreResult<Option<String>> {
        self.find(|snapshot| Seal::new(snapshot.secret.as_ref()?).open(purpose, sealed))
            .await
    }

    /// The word that every session carries, once they have all been ended.
    pub(crate) async fn era(&self) -> StoreResult<Option<String>> {
        Ok(self.snapshot(Snapshot::is_recent).await?.era.clone())
    }

    /// Makes a revocation or a sign-out count at once in this process.
    pub(crate) async fn forget(&self) {
        *self.snapshot.lock().await = None;
    }

    async fn find<T>(&self, look: impl Fn(&Snapshot) -> Option<T>) -> StoreResult<Option<T>> {
        let asked_at = Instant::now();
        let mut snapshot = self.snapshot(Snapshot::is_recent).await?;
        if look(&snapshot).is_none() && snapshot.taken_at < asked_at {
            sleep_until(snapshot.taken_at + REREAD_EVERY).await;
            snapshot = self.snapshot(|new| new.taken_at >= asked_at).await?;
        }
        Ok(look(&snapshot))
    }

    async fn snapshot(&self, will_do: impl Fn(&Snapshot) -> bool) -> StoreResult<Arc<Snapshot>> {
        let mut held = self.snapshot.lock().await;
        if let Some(snapshot) = held.as_ref().filter(|snapshot| will_do(snapshot)) {
            return Ok(snapshot.clone());
        }
        let taken_at = Instant::now();
        let stored = self.keys.load().await?;
        let keys = stored.keys.into_iter();
        let snapshot = Arc::new(Snapshot {
            taken_at,
            by_hash: keys.map(|key| (key.sha256, key.summary)).collect(),
            secret: stored.secret,
            era: stored.era,
            sign_outs: stored.sign_outs,
        });
        Ok(held.insert(snapshot).clone())
    }
}
