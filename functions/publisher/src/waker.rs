//! Starts the relay when there is something for it to send.

use std::collections::BTreeSet;

use aws_config::SdkConfig;
use aws_sdk_lambda::types::InvocationType;
use mirror_aws::describe;
use mirror_model::{Account, Alert};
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
        let mut accounts = Vec::new();
        for account in BTreeSet::from_iter(entries.iter().map(LogEntry::account)) {
            if self.has_work(account, entries).await {
                accounts.push(account);
            }
        }
        if accounts.is_empty() {
            return;
        }
        let payload = serde_json::json!({ "accounts": accounts }).to_string();
        let request = self.lambda.invoke().function_name(&self.function);
        let request = request.payload(payload.into_bytes().into());
        if let Err(error) = request.invocation_type(InvocationType::Event).send().await {
            tracing::warn!(
                cause = describe(&error),
                "the relay was not started, and will run on its schedule"
            );
        }
    }

    async fn has_work(&self, account: &Account, entries: &[LogEntry]) -> bool {
        let is_alert = |entry: &LogEntry| match (entry, self.alert_max_rating) {
            (LogEntry::Change(change), Some(rating)) => Alert::for_change(change, rating).is_some(),
            _ => false,
        };
        let mut its_entries = entries.iter().filter(|entry| entry.account() == account);
        its_entries.any(is_alert)
            || mirror_relay::has_destinations(&self.config.of_account(account))
                .await
                .unwrap_or(true)
    }
}
