//! Recognises keys, from a copy of the stored ones that is never more than a few seconds old.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use mirror_pipeline::StoreResult;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::keys::{KeySummary, Keys, hash_of};
use crate::seal::Seal;

/// A revoked key works for this long at most.
pub(crate) const COPY_LASTS: Duration = Duration::from_secs(10);

/// An unknown key may be a new one, so it makes the copy be read again, but no more often than this.
pub(crate) const REREAD_EVERY: Duration = Duration::from_millis(500);

struct Snapshot {
    /// When the read began.
    taken_at: Instant,
    by_hash: HashMap<String, KeySummary>,
    seal: Option<Seal>,
}

impl Snapshot {
    fn is_recent(&self) -> bool {
        self.taken_at.elapsed() < COPY_LASTS
    }
}

/// A key that is in force.
pub(crate) struct Recognized {
    pub(crate) key: KeySummary,
    pub(crate) seal: Seal,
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
        let recognized = self.find(|snapshot| {
            let key = snapshot.by_hash.get(&hash)?.clone();
            let seal = snapshot.seal.clone()?;
            Some(Recognized { key, seal })
        });
        let recognized = recognized.await?;
        Ok(recognized.filter(|found| !found.key.grant.has_expired(self.keys.now())))
    }

    /// The account's seal, once it has had a key.
    pub(crate) async fn seal(&self) -> StoreResult<Option<Seal>> {
        self.find(|snapshot| snapshot.seal.clone()).await
    }

    /// The same, but it does not look again if there is none.
    pub(crate) async fn known_seal(&self) -> StoreResult<Option<Seal>> {
        Ok(self.snapshot(Snapshot::is_recent).await?.seal.clone())
    }

    /// Makes a revocation count at once in this process.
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
            seal: stored.secret.as_deref().map(Seal::new),
        });
        Ok(held.insert(snapshot).clone())
    }
}
