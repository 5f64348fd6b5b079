//! Keeps the signing secrets of the further accounts.
//!
//! One read gets them all. So however many labels a stranger tries, they cause a read every two
//! seconds at most, and keep no real account's secret from being read.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use futures::future::BoxFuture;
use mirror_aws::SecretSource;
use mirror_signature::{Secret, Signature, Verified};
use secrecy::ExposeSecret;
use tokio::time::{Instant, timeout_at};

use crate::BoxError;
use crate::keeper::RELOAD_INTERVAL;
use crate::refusal::Refusal;
use crate::renewal::Renewal;
use crate::retry::{self, GaveUp};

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
    renewal: Renewal,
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
            renewal: Renewal::default(),
        }
    }

    /// Fails unless there is an account with this label.
    pub(crate) async fn find(&self, label: &str, deadline: Instant) -> Result<(), Refusal> {
        if self.secret_of(label).is_none() {
            self.reload(deadline).await?;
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
        match check() {
            Ok(_) if self.renewal.if_due(|by| self.load(by)).await => {}
            Ok(verified) => return Ok(verified),
            Err(_) => self.reload(deadline).await?,
        }
        check()
    }

    async fn reload(&self, deadline: Instant) -> Result<(), Refusal> {
        let unavailable = |cause| Refusal::SecretUnavailable { cause };
        let _alone = timeout_at(deadline, self.reloading.lock())
            .await
            .map_err(|_| unavailable(GaveUp::Busy))?;
        let tried_at = self.held().tried_at;
        if tried_at.is_some_and(|at| at.elapsed() < RELOAD_INTERVAL) {
            return Ok(());
        }
        let loaded = self.load(deadline).await;
        let mut held = self.held();
        (held.tried_at, held.is_in_doubt) = (Some(Instant::now()), loaded.is_err());
        loaded.map_err(unavailable)
    }

    async fn load(&self, deadline: Instant) -> Result<(), GaveUp> {
        let began_at = Instant::now();
        let secrets = retry::until(deadline, || self.source.load_all()).await?;
        self.held().secrets = secrets;
        self.renewal.note_read(began_at);
        Ok(())
    }

    pub(crate) fn secrets(&self) -> Vec<Secret> {
        self.held().secrets.values().cloned().collect()
    }

    fn secret_of(&self, label: &str) -> Option<Secret> {
        self.held().secrets.get(label).cloned()
    }

    fn held(&self) -> std::sync::MutexGuard<'_, Held> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
