//! Secrets, from an environment variable or from Secrets Manager.

use aws_config::SdkConfig;
use aws_sdk_secretsmanager::Client;
use aws_sdk_secretsmanager::operation::get_secret_value::GetSecretValueError;
use secrecy::SecretString;

use crate::{describe, variable};

/// Where a secret comes from. It keeps no copy of a stored one: each load reads it again.
#[derive(Clone, Debug)]
pub struct SecretSource(Source);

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
        Self(Source::Stored { client, arn })
    }

    /// A secret that never changes.
    pub fn fixed(value: Option<String>) -> Self {
        Self(Source::Fixed(value.as_deref().and_then(trimmed)))
    }

    /// The secret, trimmed. `None` if it is unset, is blank, or has no value yet.
    pub async fn load(&self) -> Result<Option<SecretString>, SecretError> {
        let (client, arn) = match &self.0 {
            Source::Fixed(value) => return Ok(value.clone()),
            Source::Stored { client, arn } => (client, arn),
        };
        match client.get_secret_value().secret_id(arn).send().await {
            Ok(stored) => Ok(stored.secret_string().and_then(trimmed)),
            Err(error) => match error.as_service_error() {
                // AWS also answers this for a secret that exists but was never given a value.
                Some(GetSecretValueError::ResourceNotFoundException(_)) => Ok(None),
                _ => Err(SecretError {
                    arn: arn.clone(),
                    cause: describe(&error),
                }),
            },
        }
    }
}

fn trimmed(text: &str) -> Option<SecretString> {
    let text = text.trim();
    (!text.is_empty()).then(|| text.into())
}
