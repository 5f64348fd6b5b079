//! Keeps the signing secret, and reloads it when it is old or a signature suggests a rotation.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use mirror_aws::SecretSource;
use mirror_signature::{Secret, Signature, Verified};
use secrecy::ExposeSecret;
use tokio::time::{Instant, timeout_at};

use crate::BoxError;
use crate::refusal::Refusal;
use crate::renewal::Renewal;
use crate::retry::{self, GaveUp};

/// The least time between reloads. Anyone can send a wrong signature, and each reload is billed.
pub(crate) const RELOAD_INTERVAL: Duration = Duration::from_secs(2);

/// Where the signing secret is stored.
pub trait Secrets: Sync {
    /// The current secret, or `None` if none is set.
    fn load(&self) -> impl Future<Output = Result<Option<Secret>, BoxError>> + Send;
}

impl Secrets for SecretSource {
    async fn load(&self) -> Result<Option<Secret>, BoxError> {
        let text = SecretSource::load(self).await?;
        Ok(text.and_then(|text| Secret::new(text.expose_secret()).ok()))
    }
}

/// A secret that never changes.
impl Secrets for Secret {
    async fn load(&self) -> Result<Option<Secret>, BoxError> {
        Ok(Some(self.clone()))
    }
}

pub(crate) struct Keeper<S> {
    source: S,
    held: Mutex<Option<Secret>>,
    /// Locked during a reload, so that concurrent requests share it. A request signed with the
    /// held secret never waits here.
    last_reload: tokio::sync::Mutex<Option<Instant>>,
    renewal: Renewal,
}

impl<S: Secrets> Keeper<S> {
    pub(crate) fn new(source: S) -> Self {
        Self {
            source,
            held: Mutex::default(),
            last_reload: tokio::sync::Mutex::default(),
            renewal: Renewal::default(),
        }
    }

    /// The verified body and the secret that signed it.
    pub(crate) async fn verify<'a>(
        &self,
        body: &'a [u8],
        header: Option<&[u8]>,
        deadline: Instant,
    ) -> Result<(Verified<'a>, Secret), Refusal> {
        let check = || {
            let secret = self.held().ok_or(Refusal::NoSecret)?;
            let signature = Signature::parse(header.ok_or(Refusal::Unsigned)?)?;
            Ok((secret.verify(body, &signature)?, secret))
        };
        match check() {
            Err(Refusal::NoSecret | Refusal::Mismatch(_)) => {}
            Ok(_) if self.renewal.if_due(|by| self.load(by)).await => return check(),
            settled => return settled,
        }
        self.reload(deadline)
            .await
            .map_err(|cause| Refusal::SecretUnavailable { cause })?;
        check()
    }

    /// Reads the secret. This alone does not start the pause between reloads, so a rotation just
    /// after start-up is noticed at once.
    pub(crate) async fn load(&self, deadline: Instant) -> Result<(), GaveUp> {
        let began_at = Instant::now();
        let secret = retry::until(deadline, || self.source.load()).await?;
        self.renewal.note_read(began_at);
        *self.held.lock().unwrap_or_else(PoisonError::into_inner) = secret;
        Ok(())
    }

    async fn reload(&self, deadline: Instant) -> Result<(), GaveUp> {
        let mut last_reload = timeout_at(deadline, self.last_reload.lock())
            .await
            .map_err(|_| GaveUp::Busy)?;
        if last_reload.is_some_and(|at| at.elapsed() < RELOAD_INTERVAL) {
            return Ok(());
        }
        let had_secret = self.held().is_some();
        let outcome = self.load(deadline).await;
        let pause = match outcome {
            // Finding the first secret only finishes what start-up began, so it starts no pause.
            Ok(()) => had_secret || self.held().is_none(),
            // Without any secret every event is being lost, so the next request tries again.
            Err(_) => had_secret,
        };
        *last_reload = pause.then(Instant::now);
        outcome
    }

    pub(crate) fn held(&self) -> Option<Secret> {
        let held = self.held.lock().unwrap_or_else(PoisonError::into_inner);
        held.clone()
    }
}
