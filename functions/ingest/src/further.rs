//! Keeps the signing secrets of the further accounts.
//!
//! One read gets them all. So however many labels a stranger tries, they cause a read every two
//! seconds at most, and keep no real account's secret from being read.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures::future::BoxFuture;
use mirror_aws::SecretSource;
use mirror_signature::{Secret, Signature, Verified};
use secrecy::ExposeSecret;
use tokio::time::{Instant, timeout_at};

use crate::BoxError;
use crate::keeper::RELOAD_INTERVAL;
use crate::refusal::Refusal;
use crate::retry::{self, GaveUp};

/// How long the secret of an account that was removed goes on working.
const LONGEST_KEPT: Duration = Duration::from_secs(300);

/// A reload that only renews the secrets must leave the time to queue the webhook.
const RENEWAL_BUDGET: Duration = Duration::from_millis(500);

pub type SecretsByLabel = BTreeMap<String, Secret>;

/// Where the further accounts' signing secrets are stored.
pub trait FurtherSecrets: Send + Sync {
    fn load_all(&self) -> BoxFuture<'_, Result<SecretsByLabel, BoxError>>;
}

impl FurtherSecrets for SecretSource {
    fn load_all(&self) -> BoxFuture<'_, Result<SecretsByLabel, BoxError>> {
        Box::pin(async {
            let mut secrets = BTreeMap::new();
            for (label, text) in self.load_by_account().await? {
                secrets.insert(label, Secret::new(text.expose_secret())?);
            }
            Ok(secrets)
        })
    }
}

/// Secrets that never change.
impl FurtherSecrets for SecretsByLabel {
    fn load_all(&self) -> BoxFuture<'_, Result<SecretsByLabel, BoxError>> {
        Box::pin(async { Ok(self.clone()) })
    }
}

pub(crate) struct FurtherKeeper {
    source: Box<dyn FurtherSecrets>,
    held: Mutex<Held>,
    /// Locked during a reload, so that concurrent requests share it.
    reloading: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Held {
    secrets: SecretsByLabel,
    tried_at: Option<Instant>,
    /// The last reload failed, so a label that is not held may still be an account's.
    is_in_doubt: bool,
}

impl FurtherKeeper {
    pub(crate) fn new(source: impl FurtherSecrets + 'static) -> Self {
        Self {
            source: Box::new(source),
            held: Mutex::default(),
            reloading: tokio::sync::Mutex::default(),
        }
    }

    /// Fails unless there is an account with this label.
    pub(crate) async fn find(&self, label: &str, deadline: Instant) -> Result<(), Refusal> {
        if self.secret_of(label).is_none() {
            self.reload(deadline).await?;
        } else if !self.was_tried_within(LONGEST_KEPT)
            && let Err(refusal) = self.reload(Instant::now() + RENEWAL_BUDGET).await
        {
            tracing::warn!(cause = ?refusal, "going on with the last signing secrets");
        }
        match self.secret_of(label) {
            Some(_) => Ok(()),
            None if self.held().is_in_doubt => Err(Refusal::SecretUnavailable {
                cause: GaveUp::Busy,
            }),
            None => Err(Refusal::UnknownPath),
        }
    }

    /// The verified body and the secret that signed it. No other account's secret is tried.
    pub(crate) async fn verify<'a>(
        &self,
        label: &str,
        body: &'a [u8],
        header: Option<&[u8]>,
        deadline: Instant,
    ) -> Result<(Verified<'a>, Secret), Refusal> {
        let signature = Signature::parse(header.ok_or(Refusal::Unsigned)?)?;
        let check = || {
            let secret = self.secret_of(label).ok_or(Refusal::UnknownPath)?;
            Ok((secret.verify(body, &signature)?, secret))
        };
        if let Ok(verified) = check() {
            return Ok(verified);
        }
        self.reload(deadline).await?;
        check()
    }

    async fn reload(&self, deadline: Instant) -> Result<(), Refusal> {
        let unavailable = |cause| Refusal::SecretUnavailable { cause };
        let _alone = timeout_at(deadline, self.reloading.lock())
            .await
            .map_err(|_| unavailable(GaveUp::Busy))?;
        if self.was_tried_within(RELOAD_INTERVAL) {
            return Ok(());
        }
        let loaded = retry::until(deadline, || self.source.load_all()).await;
        let mut held = self.held();
        (held.tried_at, held.is_in_doubt) = (Some(Instant::now()), loaded.is_err());
        held.secrets = loaded.map_err(unavailable)?;
        Ok(())
    }

    fn was_tried_within(&self, time: Duration) -> bool {
        self.held().tried_at.is_some_and(|at| at.elapsed() < time)
    }

    fn secret_of(&self, label: &str) -> Option<Secret> {
        self.held().secrets.get(label).cloned()
    }

    fn held(&self) -> std::sync::MutexGuard<'_, Held> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
