//! Secrets, from an environment variable or from Secrets Manager.
//!
//! The further accounts' signing secrets are one secret, a JSON object by label, and their API keys
//! another. So one read serves them all, and a label that nobody has needs no read of its own.

use std::collections::BTreeMap;

use aws_config::SdkConfig;
use aws_sdk_secretsmanager::Client;
use aws_sdk_secretsmanager::operation::get_secret_value::GetSecretValueError;
use secrecy::{ExposeSecret, SecretString};

use crate::{describe, variable};

/// Where a secret comes from. It keeps no copy of a stored one: each load reads it again.
#[derive(Clone, Debug)]
pub struct SecretSource {
    source: Source,
    /// Set if it is one member of a secret that holds several accounts'.
    label: Option<String>,
}

#[derive(Clone, Debug)]
enum Source {
    Fixed(Option<SecretString>),
    Stored { client: Client, arn: String },
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read the secret {arn}: {cause}")]
pub struct SecretError {
    arn: String,
    cause: String,
}

impl SecretSource {
    /// The variable `name` if it is set, else the Secrets Manager secret in `<name>_ARN`.
    pub fn from_env(name: &str, config: &SdkConfig) -> Self {
        match (variable(name), variable(&format!("{name}_ARN"))) {
            (None, Some(arn)) => Self::stored(config, &arn),
            (value, _) => Self::fixed(value),
        }
    }

    /// A secret in Secrets Manager.
    pub fn stored(config: &SdkConfig, arn: &str) -> Self {
        let (client, arn) = (Client::new(config), arn.to_owned());
        Self {
            source: Source::Stored { client, arn },
            label: None,
        }
    }

    /// A secret that never changes.
    pub fn fixed(value: Option<String>) -> Self {
        let source = Source::Fixed(value.as_deref().and_then(trimmed));
        Self {
            source,
            label: None,
        }
    }

    /// The further accounts' secret that the variable `name` names, if the stack sets it.
    pub fn of_further_accounts(name: &str, config: &SdkConfig) -> Option<Self> {
        Some(Self::stored(config, &variable(name)?))
    }

    /// One account's member of the further accounts' secret.
    pub fn of_account(&self, label: &str) -> Self {
        Self {
            source: self.source.clone(),
            label: Some(label.to_owned()),
        }
    }

    /// Every member of the further accounts' secret. There are none until it is first stored.
    pub async fn load_by_account(&self) -> Result<BTreeMap<String, SecretString>, SecretError> {
        let Some(text) = self.load_whole().await? else {
            return Ok(BTreeMap::new());
        };
        // The parser's own message is dropped, because it may quote a secret.
        let members: BTreeMap<String, String> = serde_json::from_str(text.expose_secret())
            .map_err(|_| SecretError {
                arn: "of the further accounts".into(),
                cause: "it is not a JSON object of texts by label".into(),
            })?;
        let member = |(label, value): (String, String)| Some((label, trimmed(&value)?));
        Ok(members.into_iter().filter_map(member).collect())
    }

    /// The secret, trimmed. `None` if it is unset, is blank, or has no value yet.
    pub async fn load(&self) -> Result<Option<SecretString>, SecretError> {
        match &self.label {
            Some(label) => Ok(self.load_by_account().await?.remove(label)),
            None => self.load_whole().await,
        }
    }

    async fn load_whole(&self) -> Result<Option<SecretString>, SecretError> {
        let (client, arn) = match &self.source {
            Source::Fixed(value) => return Ok(value.clone()),
            Source::Stored { client, arn } => (client, arn),
        };
        match client.get_secret_value().secret_id(arn).send().await {
            Ok(stored) => Ok(stored.secret_string().and_then(trimmed)),
            Err(error) => match error.as_service_error() {
                // AWS also answers this for a secret that exists but was never given a value.
                Some(GetSecretValueError::ResourceNotFoundException(_)) => Ok(None),
                Some(error) if awaits_deletion(error) => Ok(None),
                _ => Err(SecretError {
                    arn: arn.clone(),
                    cause: describe(&error),
                }),
            },
        }
    }
}

/// Deleting a secret only schedules that, and its name stays taken for up to 30 days.
pub fn awaits_deletion(error: &GetSecretValueError) -> bool {
    let message = error.meta().message().unwrap_or_default();
    error.is_invalid_request_exception() && message.contains("delet")
}

fn trimmed(text: &str) -> Option<SecretString> {
    let text = text.trim();
    (!text.is_empty()).then(|| text.into())
}
