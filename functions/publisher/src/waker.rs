//! Starts the relay when there is something for it to send.

use aws_config::SdkConfig;
use aws_sdk_lambda::types::InvocationType;
use mirror_aws::describe;
use mirror_model::Alert;
use mirror_pipeline::LogEntry;
use mirror_store::DynamoConfig;

pub struct RelayWaker {
    lambda: aws_sdk_lambda::Client,
    function: String,
    config: DynamoConfig,
    /// Set if the stack has an alert email.
    alert_max_rating: Option<u8>,
}

impl RelayWaker {
    pub fn new(
        aws: &SdkConfig,
        function: String,
        config: DynamoConfig,
        alert_max_rating: Option<u8>,
    ) -> Self {
        Self {
            lambda: aws_sdk_lambda::Client::new(aws),
            function,
            config,
            alert_max_rating,
        }
    }

    /// This only saves time, so a failure is no error: the relay also runs every minute.
    pub async fn wake_for(&self, entries: &[LogEntry]) {
        if !self.has_work(entries).await {
            return;
        }
        let request = self.lambda.invoke().function_name(&self.function);
        let request = request.payload(b"{}".to_vec().into());
        if let Err(error) = request.invocation_type(InvocationType::Event).send().await {
            tracing::warn!(
                cause = describe(&error),
                "the relay was not started, and will run on its schedule"
            );
        }
    }

    async fn has_work(&self, entries: &[LogEntry]) -> bool {
        let is_alert = |entry: &LogEntry| match (entry, self.alert_max_rating) {
            (LogEntry::Change(change), Some(rating)) => Alert::for_change(change, rating).is_some(),
            _ => false,
        };
        entries.iter().any(is_alert)
            || mirror_relay::has_destinations(&self.config)
                .await
                .unwrap_or(true)
    }
}
