//! The [`Host`] that a stack on AWS is. Its functions find it by their variables, and the command
//! line by the stack's outputs.

mod alarms;
mod intake;
mod secret;

use std::sync::Arc;
use std::time::Duration;

use aws_config::SdkConfig;
use mirror_aws::{SecretSource, describe, variable};
use mirror_model::{Account, InvalidInput};
use mirror_pipeline::{Intake, Settings, StoreResult};
use mirror_relay::SigningSecret;
use mirror_store::{DynamoStore, config_table_from_env};
use tokio::sync::Mutex;
use tokio::time::Instant;

use self::intake::StackIntake;
pub use self::intake::queue_depth;
use self::secret::CachedSecret;
use crate::deployment::{Deployment, Host};

/// Every account's health asks for the alarms, which change only once a minute.
const ALARMS_FRESH_FOR: Duration = Duration::from_secs(5);

/// Where a stack's parts are. A secret is unset in a process that may not read it.
pub struct Wiring {
    pub name: String,
    pub first: Account,
    pub store: DynamoStore,
    pub config_table: String,
    pub queue_url: String,
    pub dead_letter_queue_url: String,
    pub first_secret: Option<SecretSource>,
    pub further_secrets: Option<SecretSource>,
}

/// The names of the raised alarms, and when they were read.
type RaisedAlarms = (Vec<String>, Instant);

#[derive(Clone)]
pub struct StackHost {
    wiring: Arc<Wiring>,
    sqs: aws_sdk_sqs::Client,
    cloudwatch: aws_sdk_cloudwatch::Client,
    raised: Arc<Mutex<Option<RaisedAlarms>>>,
}

impl Wiring {
    /// A function is given only the variables that it needs, and the rest stay empty.
    pub fn from_env(aws: &SdkConfig) -> Result<Self, InvalidInput> {
        let text = |name| variable(name).unwrap_or_default();
        let alarm_prefix = text("MIRROR_ALARM_PREFIX");
        Ok(Self {
            name: alarm_prefix
                .strip_suffix('-')
                .unwrap_or_default()
                .to_owned(),
            first: Settings::from_env()?.account,
            store: DynamoStore::from_env(aws)?,
            config_table: config_table_from_env()?,
            queue_url: text("MIRROR_QUEUE_URL"),
            dead_letter_queue_url: text("MIRROR_DEAD_LETTER_QUEUE_URL"),
            first_secret: None,
            further_secrets: None,
        })
    }
}

impl StackHost {
    pub fn new(aws: &SdkConfig, wiring: Wiring) -> Self {
        Self {
            wiring: Arc::new(wiring),
            sqs: aws_sdk_sqs::Client::new(aws),
            cloudwatch: aws_sdk_cloudwatch::Client::new(aws),
            raised: Arc::default(),
        }
    }

    pub fn deployment(&self) -> Deployment {
        let Wiring {
            first,
            store,
            config_table,
            ..
        } = &*self.wiring;
        Deployment::new(first.clone(), store, config_table, Arc::new(self.clone()))
    }

    /// Notes whether the account has a signing secret, for the web function, which may not read it.
    /// Once this has returned true, there is no need to call it again.
    pub async fn note_secret(&self, account: &Account) -> StoreResult<bool> {
        self.intake_of(account).note_secret().await
    }

    fn secret_of(&self, account: &Account) -> Option<SecretSource> {
        if *account == self.wiring.first {
            return self.wiring.first_secret.clone();
        }
        Some(
            self.wiring
                .further_secrets
                .as_ref()?
                .of_account(&account.to_string()),
        )
    }

    fn intake_of(&self, account: &Account) -> StackIntake {
        StackIntake {
            stack: self.clone(),
            is_first: *account == self.wiring.first,
            store: Arc::new(self.wiring.store.of_account(account)),
            secret: self.secret_of(account),
            has_secret: false.into(),
        }
    }

    async fn raised_alarms(&self) -> Result<Vec<String>, String> {
        let mut last = self.raised.lock().await;
        if let Some((raised, _)) = last
            .as_ref()
            .filter(|(_, at)| at.elapsed() < ALARMS_FRESH_FOR)
        {
            return Ok(raised.clone());
        }
        if self.wiring.name.is_empty() {
            return Err("MIRROR_ALARM_PREFIX is not set: run `make deploy`".into());
        }
        let raised = alarms::raised(&self.cloudwatch, &self.wiring.name).await;
        let raised = raised.map_err(|error| describe(&error))?;
        *last = Some((raised.clone(), Instant::now()));
        Ok(raised)
    }
}

impl Host for StackHost {
    fn signing_secret(&self, account: &Account) -> StoreResult<Arc<dyn SigningSecret>> {
        let source = self.secret_of(account).unwrap_or(SecretSource::fixed(None));
        Ok(Arc::new(CachedSecret::new(source)))
    }

    fn intake(&self, account: &Account) -> Arc<dyn Intake> {
        Arc::new(self.intake_of(account))
    }
}
