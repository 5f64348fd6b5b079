//! Puts a stack's parts together as a [`Host`].

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use aws_sdk_lambda::types::InvocationType;
use mirror_model::{Account, MINUTE};
use mirror_pipeline::{Bus, Intake};
use mirror_store::{DynamoStore, Tables};

use super::bus::EventBridge;
use super::dead_letters::DeadLetterQueue;
use super::intake::StackIntake;
use super::parts::Stack;
use crate::config::Config;
use crate::deployment::Deployment;
use crate::host::{Credential, DeadLetters, Host, Secrets};

/// The reconciler's timeout.
const LONGEST_RUN: Duration = MINUTE.saturating_mul(3);

struct StackHost {
    stack: Stack,
    store: DynamoStore,
}

impl Deployment {
    /// For a Lambda function.
    pub async fn from_env() -> Result<(Self, Stack)> {
        let config = Config::load()?;
        let stack = Stack::from_env(&config.settings.account).await;
        let alert_email = stack.alert_email();
        Ok((
            Self::on_stack(&stack, config)?.with_alert_email(alert_email),
            stack,
        ))
    }

    pub fn on_stack(stack: &Stack, mut config: Config) -> Result<Self> {
        config.settings.account = stack.first.clone();
        config.vendor_url = config
            .vendor_url
            .or(stack.setting("VendorBaseUrl").map(Into::into));
        if let (None, Some(text)) = (config.rate_limit, stack.setting("RateLimit")) {
            config.rate_limit = Some(text.parse()?);
        }
        if let (None, Some(text)) = (config.vendor_timeout, stack.setting("VendorTimeoutSeconds")) {
            config.vendor_timeout = Some(Duration::from_secs(text.parse()?));
        }
        let tables = Tables {
            records: stack.output("RecordsTable")?.into(),
            log: stack.output("LogTable")?.into(),
            control: stack.output("ControlTable")?.into(),
        };
        let store = DynamoStore::connect(&stack.aws, tables, stack.first.clone());
        let host = StackHost {
            stack: stack.clone(),
            store: store.clone(),
        };
        Ok(Self::new(
            config,
            store,
            stack.output("ConfigTable")?,
            Arc::new(host),
        ))
    }
}

impl StackHost {
    /// Invokes the function that an output names, and does not wait for it.
    async fn start(&self, output: &str, accounts: &[Account]) {
        // Under `cargo lambda watch` there is no function to invoke.
        let Some(function) = self.stack.setting(output) else {
            return;
        };
        let payload = serde_json::json!({ "accounts": accounts }).to_string();
        let request = aws_sdk_lambda::Client::new(&self.stack.aws)
            .invoke()
            .function_name(function)
            .invocation_type(InvocationType::Event)
            .payload(payload.into_bytes().into());
        if let Err(error) = request.send().await {
            let cause = mirror_aws::describe(&error);
            tracing::warn!(
                function,
                cause,
                "it was not started, and will run on its schedule"
            );
        }
    }
}

#[async_trait]
impl Host for StackHost {
    fn flag(&self) -> String {
        format!("--stack {}", self.stack.name)
    }

    fn is_running(&self) -> bool {
        true
    }

    fn may_deny_access(&self) -> bool {
        true
    }

    fn runs_elsewhere(&self) -> bool {
        true
    }

    fn webhook_url(&self) -> Result<Option<String>> {
        Ok(Some(self.stack.output("WebhookUrl")?.to_owned()))
    }

    fn secrets(&self) -> &dyn Secrets {
        &self.stack
    }

    fn intake(&self, account: &Account) -> Arc<dyn Intake> {
        Arc::new(StackIntake::new(
            &self.stack,
            account,
            self.store.of_account(account),
        ))
    }

    fn bus(&self) -> Result<Arc<dyn Bus>> {
        let name = self.stack.output("EventBusName")?;
        Ok(Arc::new(EventBridge::new(&self.stack.aws, name)))
    }

    fn queue_owner(&self, _account: &Account) -> Account {
        self.stack.first.clone()
    }

    fn dead_letters(&self, _account: &Account) -> Result<Box<dyn DeadLetters>> {
        Ok(Box::new(DeadLetterQueue::of(&self.stack)?))
    }

    async fn start_reconciler(&self, accounts: &[Account]) {
        self.start("ReconcilerFunction", accounts).await;
    }

    async fn wake_relay(&self, accounts: &[Account]) {
        self.start("RelayFunction", accounts).await;
    }

    async fn close_account(&self, account: &Account) -> Result<()> {
        self.stack
            .set_further_secret(account, Credential::SigningSecret, None)
            .await?;
        self.stack
            .set_further_secret(account, Credential::ApiKey, None)
            .await
    }

    fn lingers_for(&self) -> Duration {
        LONGEST_RUN
    }

    fn keeps_of_purged_account(&self) -> Option<&'static str> {
        Some("point-in-time recovery, for 35 days")
    }

    fn out_of_reach(&self) -> &'static [&'static str] {
        &[
            "the log table's stream, for 24 hours, and dead letters, for 14 days. The mirror sends it from neither",
            "point-in-time recovery, for 35 days, and any backups of the tables",
        ]
    }
}
