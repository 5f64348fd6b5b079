//! A stack's API keys and signing secrets, in Secrets Manager.

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use aws_sdk_secretsmanager::Client;
use mirror_aws::SecretSource;
use mirror_model::{Account, MINUTE};
use mirror_relay::SigningSecret;
use mirror_signature::Secret;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::parts::Stack;
use super::shared_secret;
use crate::host::{Credential, Secrets};

#[async_trait]
impl Secrets for Stack {
    async fn secret(
        &self,
        account: &Account,
        credential: Credential,
    ) -> Result<Option<SecretString>> {
        let loaded = self.secret_source(account, credential)?.load().await;
        loaded.with_context(|| {
            format!("could not read the {credential} (needs secretsmanager:GetSecretValue)")
        })
    }

    async fn store_secret(
        &self,
        account: &Account,
        credential: Credential,
        value: &SecretString,
    ) -> Result<()> {
        if *account != self.first {
            return self
                .set_further_secret(account, credential, Some(value.expose_secret()))
                .await;
        }
        let request = Client::new(&self.aws)
            .put_secret_value()
            .secret_id(self.first_secret_arn(credential)?)
            .secret_string(value.expose_secret());
        let stored = request.send().await.map(drop);
        stored.with_context(|| {
            format!("could not store the {credential} (needs secretsmanager:PutSecretValue)")
        })
    }

    async fn has_signing_secret(&self, account: &Account, value: &SecretString) -> Result<bool> {
        let its = self.secret(account, Credential::SigningSecret).await?;
        Ok(its.is_some_and(|its| its.expose_secret() == value.expose_secret()))
    }

    fn signer(&self, account: &Account) -> Arc<dyn SigningSecret> {
        let source = self.secret_source(account, Credential::SigningSecret);
        Arc::new(CachedSecret {
            source: source.unwrap_or(SecretSource::fixed(None)),
            last: Mutex::default(),
        })
    }
}

impl Stack {
    /// With `None`, it removes the value.
    pub(super) async fn set_further_secret(
        &self,
        account: &Account,
        credential: Credential,
        value: Option<&str>,
    ) -> Result<()> {
        let name = self.shared_secret_name(credential)?;
        let set = shared_secret::set(&Client::new(&self.aws), name, account, value).await;
        set.with_context(|| {
            format!("could not change the {credential} (needs secretsmanager:CreateSecret, GetSecretValue, PutSecretValue and UpdateSecretVersionStage)")
        })
    }

    pub(crate) async fn further_accounts_with_secret(&self) -> Result<Vec<Account>> {
        let secrets = self
            .shared_secret(Credential::SigningSecret)?
            .load_by_account()
            .await;
        let secrets = secrets.context("could not read which accounts have a signing secret (needs secretsmanager:GetSecretValue)")?;
        Ok(secrets
            .keys()
            .filter_map(|label| label.parse().ok())
            .collect())
    }
}

/// Reads the secret at most once a minute, so a rotation reaches the relay within that.
struct CachedSecret {
    source: SecretSource,
    last: Mutex<Option<(Secret, Instant)>>,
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
