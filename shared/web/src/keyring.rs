//! Recognises keys, from a copy of the stored ones that is never more than a few seconds old, and
//! counts their requests.

use std::num::NonZeroU32;
use std::time::Duration;

use axum::http::StatusCode;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use mirror_pipeline::StoreResult;

use crate::keys::{KeySummary, Keys, StoredKeys, hash_of};
use crate::problem::Problem;
use crate::recent::Recent;
use crate::seal::Seal;
use crate::sign_outs::{Beginning, SignOuts};

/// A revoked key works for this long at most.
pub(crate) const COPY_LASTS: Duration = Duration::from_secs(10);

const PER_SECOND: NonZeroU32 = NonZeroU32::new(20).unwrap();
const BURST: NonZeroU32 = NonZeroU32::new(200).unwrap();

impl StoredKeys {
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
    stored: Recent<StoredKeys>,
    rates: DefaultKeyedRateLimiter<String>,
}

impl Keyring {
    pub(crate) fn new(keys: Keys) -> Self {
        Self {
            keys,
            stored: Recent::lasting(COPY_LASTS),
            rates: RateLimiter::keyed(Quota::per_second(PER_SECOND).allow_burst(BURST)),
        }
    }

    /// Fails if the key's rate limit is used up.
    pub(crate) fn count_request(&self, key: &Recognized) -> Result<(), Problem> {
        self.rates.check_key(&key.hash).map_err(|_| {
            let detail = format!("a key may make {PER_SECOND} requests a second: wait a moment");
            Problem::new(StatusCode::TOO_MANY_REQUESTS, detail)
        })
    }

    /// `None` for a key that is unknown, revoked or expired.
    pub(crate) async fn recognize(&self, key: &str) -> StoreResult<Option<Recognized>> {
        let Some(hash) = hash_of(key.trim()) else {
            return Ok(None);
        };
        let recognized = self.find(|stored| stored.recognize(&hash)).await?;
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
        let recognized = self.find(|stored| {
            let recognized = stored.recognize(&hash);
            recognized.filter(|_| stored.spares(&hash, session_id, beginning))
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
        let stored = self.stored.get(self.keys.load()).await?;
        Ok(stored.by_hash.contains_key(&recognized.hash) && !self.has_expired(recognized))
    }

    fn has_expired(&self, recognized: &Recognized) -> bool {
        recognized.key.grant.has_expired(self.keys.now())
    }

    /// Opens what the account's seal has closed.
    pub(crate) async fn unseal(&self, purpose: &str, sealed: &str) -> StoreResult<Option<String>> {
        self.find(|stored| Seal::new(stored.secret.as_ref()?).open(purpose, sealed))
            .await
    }

    /// The word that every session carries, once they have all been ended.
    pub(crate) async fn era(&self) -> StoreResult<Option<String>> {
        Ok(self.stored.get(self.keys.load()).await?.era.clone())
    }

    /// Makes a revocation or a sign-out count at once in this process.
    pub(crate) async fn forget(&self) {
        self.stored.forget().await;
    }

    async fn find<T>(&self, look: impl Fn(&StoredKeys) -> Option<T>) -> StoreResult<Option<T>> {
        self.stored.find(|| self.keys.load(), look).await
    }
}
