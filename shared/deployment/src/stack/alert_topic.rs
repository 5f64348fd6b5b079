//! The SNS topic behind the stack's `alertEmail`.

use std::sync::Arc;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sns::operation::publish::PublishError;
use mirror_aws::describe;
use mirror_model::Alert;
use mirror_relay::{AlertEmail, Answer, Verdict};

use super::parts::Stack;

pub struct AlertTopic {
    client: aws_sdk_sns::Client,
    arn: String,
}

impl AlertTopic {
    pub fn new(config: &SdkConfig, arn: impl Into<String>) -> Self {
        Self {
            client: aws_sdk_sns::Client::new(config),
            arn: arn.into(),
        }
    }
}

impl Stack {
    /// `None` unless the stack has an `alertEmail`.
    pub fn alert_email(&self) -> Option<Arc<dyn AlertEmail>> {
        let arn = self.setting("AlertTopicArn")?;
        Some(Arc::new(AlertTopic::new(&self.aws, arn)))
    }
}

#[async_trait]
impl AlertEmail for AlertTopic {
    async fn send_alert(&self, alert: &Alert) -> Answer {
        let request = self.client.publish().topic_arn(&self.arn);
        let sent = request.subject(&alert.subject).message(&alert.body).send();
        let Err(error) = sent.await else {
            return Answer::taken();
        };
        let verdict = match error.as_service_error() {
            Some(
                PublishError::InvalidParameterException(_)
                | PublishError::InvalidParameterValueException(_),
            ) => Verdict::Refused,
            _ => Verdict::Unavailable,
        };
        Answer::not_taken(verdict, describe(&error))
    }
}
