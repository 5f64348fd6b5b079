//! The account's signing secret, read only when a `vendor` destination needs it.

use async_trait::async_trait;
use mirror_aws::SecretSource;
use mirror_model::MINUTE;
use mirror_relay::SigningSecret;
use mirror_signature::Secret;
use secrecy::ExposeSecret;
use tokio::sync::Mutex;
use tokio::time::Instant;

/// Reads the secret at most once a minute, so a rotation reaches the relay within that.
pub(super) struct CachedSecret {
    source: SecretSource,
    last: Mutex<Option<(Secret, Instant)>>,
}

impl CachedSecret {
    pub(super) fn new(source: SecretSource) -> Self {
        let last = Mutex::default();
        Self { source, last }
    }
}

#[async_trait]
impl SigningSecret for CachedSecret {
    async fn current(&self) -> Option<Secret> {
        let mut last = self.last.lock().await;
        if last
            .as_ref()
            .is_none_or(|(_, read_at)| read_at.elapsed() >= MINUTE)
        {
            let secret = match self.source.load().await {
                Ok(stored) => stored.and_then(|text| Secret::new(text.expose_secret()).ok()),
                Err(error) => {
                    tracing::warn!(%error, "going on with the last signing secret, if there is one");
                    last.take().map(|(secret, _)| secret)
                }
            };
            *last = secret.map(|secret| (secret, Instant::now()));
        }
        last.as_ref().map(|(secret, _)| secret.clone())
    }
}
