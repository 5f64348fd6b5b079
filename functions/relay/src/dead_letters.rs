//! Counts the messages in the stack's dead-letter queue.

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sqs::types::QueueAttributeName;
use mirror_model::InvalidInput;
use mirror_pipeline::{DeadLetters, StoreError, StoreResult};

const VARIABLE: &str = "MIRROR_DEAD_LETTER_QUEUE_URL";

pub struct SqsDeadLetters {
    client: aws_sdk_sqs::Client,
    queue_url: String,
}

impl SqsDeadLetters {
    pub fn new(config: &SdkConfig, queue_url: &str) -> Self {
        Self {
            client: aws_sdk_sqs::Client::new(config),
            queue_url: queue_url.to_owned(),
        }
    }

    pub fn from_env(config: &SdkConfig) -> Result<Self, InvalidInput> {
        let unset = || {
            InvalidInput(format!(
                "{VARIABLE} is not set: the stack in infra/ sets it"
            ))
        };
        let queue_url = mirror_aws::variable(VARIABLE).ok_or_else(unset)?;
        Ok(Self::new(config, &queue_url))
    }
}

#[async_trait]
impl DeadLetters for SqsDeadLetters {
    async fn count(&self) -> StoreResult<u64> {
        let depth = queue_depth(&self.client, &self.queue_url).await;
        depth.map_err(|error| StoreError::Unavailable(mirror_aws::describe(&error)))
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
