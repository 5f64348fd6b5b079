//! The alert topic on AWS.

use async_trait::async_trait;
use aws_config::SdkConfig;
use mirror_aws::describe;
use mirror_model::Alert;
use mirror_pipeline::AlertSink;

pub struct Sns {
    client: aws_sdk_sns::Client,
    topic_arn: String,
}

impl Sns {
    pub fn new(config: &SdkConfig, topic_arn: impl Into<String>) -> Self {
        Self {
            client: aws_sdk_sns::Client::new(config),
            topic_arn: topic_arn.into(),
        }
    }
}

#[async_trait]
impl AlertSink for Sns {
    async fn send(&self, alert: &Alert) -> Result<(), String> {
        let request = self.client.publish().topic_arn(&self.topic_arn);
        let request = request.subject(&alert.subject).message(&alert.body);
        let sent = request.send().await;
        sent.map(drop).map_err(|error| describe(&error))
    }
}
