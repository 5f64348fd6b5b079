//! Where a stack's parts are.
//!
//! Each part goes by the name of its CloudFormation output. The command line reads the outputs, and
//! a function is given those that it needs as variables.

use std::collections::HashMap;
use std::sync::Arc;

use super::alarms::RaisedAlarms;
use crate::host::Credential;
use anyhow::{Context, Result, anyhow};
use aws_config::SdkConfig;
use aws_sdk_sqs::types::QueueAttributeName;
use mirror_aws::{SecretSource, variable};
use mirror_model::Account;

const VARIABLES: [(&str, &str); 14] = [
    ("RecordsTable", "MIRROR_RECORDS_TABLE"),
    ("LogTable", "MIRROR_LOG_TABLE"),
    ("ControlTable", "MIRROR_CONTROL_TABLE"),
    ("ConfigTable", "MIRROR_CONFIG_TABLE"),
    ("QueueUrl", "MIRROR_QUEUE_URL"),
    ("DeadLetterQueueUrl", "MIRROR_DEAD_LETTER_QUEUE_URL"),
    ("EventBusName", "MIRROR_EVENT_BUS"),
    ("AlertTopicArn", "MIRROR_ALERT_TOPIC_ARN"),
    ("ReconcilerFunction", "MIRROR_RECONCILER_FUNCTION"),
    ("RelayFunction", "MIRROR_RELAY_FUNCTION"),
    ("WebhookSecretArn", "LISTINGSAPI_WEBHOOK_SECRET_ARN"),
    ("ApiKeySecretArn", "LISTINGSAPI_KEY_ARN"),
    ("SigningSecretsName", "MIRROR_SIGNING_SECRETS"),
    ("ApiKeysName", "MIRROR_API_KEYS"),
];

/// A stack of listings-mirror, and the credentials to reach it.
#[derive(Clone)]
pub struct Stack {
    pub name: String,
    pub aws: SdkConfig,
    pub(super) first: Account,
    outputs: Arc<HashMap<String, String>>,
    /// Whether this process is one of its functions.
    is_function: bool,
    pub(super) raised_alarms: Arc<RaisedAlarms>,
}

impl Stack {
    pub fn with_outputs(
        name: String,
        aws: SdkConfig,
        outputs: HashMap<String, String>,
    ) -> Result<Self> {
        let first = outputs
            .get("Account")
            .context("the stack has no output Account")?
            .parse()?;
        Ok(Self {
            name,
            aws,
            first,
            outputs: Arc::new(outputs),
            is_function: false,
            raised_alarms: Arc::default(),
        })
    }

    /// The stack of the function that this process is.
    pub(super) async fn from_env(first: &Account) -> Self {
        let output = |(key, name): (&str, &str)| Some((key.to_owned(), variable(name)?));
        Self {
            name: variable("MIRROR_STACK").unwrap_or_default(),
            aws: mirror_aws::function_config().await,
            first: first.clone(),
            outputs: Arc::new(VARIABLES.into_iter().filter_map(output).collect()),
            is_function: true,
            raised_alarms: Arc::default(),
        }
    }

    /// An output that every stack has.
    pub fn output(&self, key: &str) -> Result<&str> {
        self.setting(key).ok_or_else(|| {
            match VARIABLES.iter().find(|(output, _)| *output == key) {
                Some((_, name)) if self.is_function => anyhow!("{name} is not set: the stack in infra/ sets it"),
                _ => anyhow!(
                    "the stack {:?} has no output {key}, so it is older than this program: upgrade it with `make deploy`",
                    self.name
                ),
            }
        })
    }

    /// An output that depends on the stack's settings, such as `AlertTopicArn`.
    pub fn setting(&self, key: &str) -> Option<&str> {
        self.outputs.get(key).map(String::as_str)
    }

    /// How many messages are in the queue that an output names. SQS's figure can trail by a minute.
    pub async fn queue_depth(&self, key: &str) -> Result<u64> {
        let request = aws_sdk_sqs::Client::new(&self.aws)
            .get_queue_attributes()
            .queue_url(self.output(key)?)
            .attribute_names(QueueAttributeName::ApproximateNumberOfMessages)
            .attribute_names(QueueAttributeName::ApproximateNumberOfMessagesNotVisible);
        let counted = request.send().await;
        let counted =
            counted.context("could not count the messages (needs sqs:GetQueueAttributes)")?;
        let counts = counted.attributes.unwrap_or_default().into_values();
        Ok(counts.filter_map(|count| count.parse::<u64>().ok()).sum())
    }

    /// Where the first account has a credential. Fails in a function that may not read it.
    pub(super) fn first_secret(&self, credential: Credential) -> Result<SecretSource> {
        // Under `cargo lambda watch` it is in a variable.
        if self.is_function
            && let Some(value) = variable(credential.variable())
        {
            return Ok(SecretSource::fixed(Some(value)));
        }
        Ok(SecretSource::stored(
            &self.aws,
            self.first_secret_arn(credential)?,
        ))
    }

    pub(super) fn first_secret_arn(&self, credential: Credential) -> Result<&str> {
        self.output(match credential {
            Credential::ApiKey => "ApiKeySecretArn",
            Credential::SigningSecret => "WebhookSecretArn",
        })
    }

    /// The one secret that has this credential for every further account.
    pub(super) fn shared_secret_name(&self, credential: Credential) -> Result<&str> {
        self.output(match credential {
            Credential::ApiKey => "ApiKeysName",
            Credential::SigningSecret => "SigningSecretsName",
        })
    }

    pub fn shared_secret(&self, credential: Credential) -> Result<SecretSource> {
        Ok(SecretSource::stored(
            &self.aws,
            self.shared_secret_name(credential)?,
        ))
    }

    pub fn secret_source(&self, account: &Account, credential: Credential) -> Result<SecretSource> {
        if *account == self.first {
            return self.first_secret(credential);
        }
        Ok(self
            .shared_secret(credential)?
            .of_account(&account.to_string()))
    }
}
