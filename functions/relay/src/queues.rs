//! The stack's queue of webhooks and its dead letters, as evidence of the mirror's health.

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sqs::types::QueueAttributeName;
use mirror_aws::{describe, variable};
use mirror_model::InvalidInput;
use mirror_pipeline::{Intake, IntakeReport, StoreError, StoreResult};

const DEAD_LETTERS: &str = "MIRROR_DEAD_LETTER_QUEUE_URL";

pub struct SqsIntake {
    client: aws_sdk_sqs::Client,
    queue_url: Option<String>,
    dead_letters_url: String,
}

impl SqsIntake {
    /// Without `queue_url`, only the dead letters are counted.
    pub fn new(config: &SdkConfig, queue_url: Option<&str>, dead_letters_url: &str) -> Self {
        Self {
            client: aws_sdk_sqs::Client::new(config),
            queue_url: queue_url.map(str::to_owned),
            dead_letters_url: dead_letters_url.to_owned(),
        }
    }

    pub fn from_env(config: &SdkConfig) -> Result<Self, InvalidInput> {
        let unset = || {
            InvalidInput(format!(
                "{DEAD_LETTERS} is not set: the stack in infra/ sets it"
            ))
        };
        let dead_letters_url = variable(DEAD_LETTERS).ok_or_else(unset)?;
        let queue_url = variable("MIRROR_QUEUE_URL");
        Ok(Self::new(config, queue_url.as_deref(), &dead_letters_url))
    }

    async fn depth(&self, url: &str) -> StoreResult<u64> {
        let depth = queue_depth(&self.client, url).await;
        depth.map_err(|error| StoreError::Unavailable(describe(&error)))
    }
}

#[async_trait]
impl Intake for SqsIntake {
    async fn report(&self) -> StoreResult<IntakeReport> {
        let mut report = IntakeReport::default();
        report.dead_letters = self.depth(&self.dead_letters_url).await?;
        if let Some(url) = &self.queue_url {
            report.waiting = self.depth(url).await?;
        }
        Ok(report)
    }
}

/// How many messages a queue holds. SQS's figure can trail by a minute.
pub async fn queue_depth(
    client: &aws_sdk_sqs::Client,
    queue_url: &str,
) -> Result<u64, aws_sdk_sqs::Error> {
    let counted = (client.get_queue_attributes().queue_url(queue_url))
        .attribute_names(QueueAttributeName::ApproximateNumberOfMessages)
        .attribute_names(QueueAttributeName::ApproximateNumberOfMessagesNotVisible)
        .send()
        .await?;
    let counts = counted.attributes.unwrap_or_default().into_values();
    Ok(counts.filter_map(|count| count.parse::<u64>().ok()).sum())
}
