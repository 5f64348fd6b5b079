//! A deployed stack.
//!
//! A user gives only the stack's name. Its tables, queues and secrets are then found through its
//! CloudFormation outputs, so nothing about a stack is kept on the user's machine.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, bail};
use aws_config::credential_process::CredentialProcessProvider;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_sdk_cloudformation::error::ProvideErrorMetadata;
use aws_sdk_lambda::types::InvocationType;
use mirror_aws::SecretSource;
use mirror_deployment::Deployment;
use mirror_deployment::stack::{StackHost, Wiring, queue_depth};
use mirror_model::Account;
use mirror_store::{DynamoStore, Tables};

/// The SDK is built without the feature that reads an `aws login` session, and names it when it
/// meets one. The AWS CLI, which made the session, is then asked for its credentials.
const LOGIN_FEATURE: &str = "credentials-login";
const EXPORT_CREDENTIALS: &str = "aws configure export-credentials --format process";

/// A CloudFormation stack of listings-mirror, and the credentials to reach it.
#[derive(Clone)]
pub(crate) struct Stack {
    pub name: String,
    pub config: SdkConfig,
    outputs: HashMap<String, String>,
    /// Made when it is first needed, and shared by the accounts.
    deployment: Arc<OnceLock<Deployment>>,
    /// The account that a command is about, unless that is the first.
    pub further: Option<Account>,
}

/// What a command line needs in order to be about a further account.
pub(crate) fn account_flag(further: Option<&Account>) -> String {
    further.map_or_else(String::new, |account| format!(" --account {account}"))
}

impl Stack {
    /// Finds the stack with the profile and region that the AWS CLI would use.
    pub(crate) async fn open(name: &str) -> Result<Self> {
        let name = name.trim();
        mirror_aws::check_ca_bundle().map_err(anyhow::Error::msg)?;
        let loader = || {
            aws_config::defaults(BehaviorVersion::latest()).http_client(mirror_aws::http_client())
        };
        let mut config = loader().load().await;
        let region = config.region().cloned().context(
            "no AWS region is set: set AWS_REGION, or AWS_PROFILE to a profile that has one",
        )?;

        let describe = |config: &SdkConfig| {
            let client = aws_sdk_cloudformation::Client::new(config);
            client.describe_stacks().stack_name(name).send()
        };
        let mut described = describe(&config).await;
        if let Err(error) = &described
            && mirror_aws::describe(error).contains(LOGIN_FEATURE)
        {
            let session = CredentialProcessProvider::new(EXPORT_CREDENTIALS.into());
            config = loader().credentials_provider(session).load().await;
            described = describe(&config).await;
        }
        let described = match described {
            Ok(described) => described,
            Err(error) if error.code() == Some("ValidationError") => bail!(
                "there is no stack named {name:?} in {region}: check the name (letter case counts), \
                 AWS_REGION and AWS_PROFILE, or create it with `make deploy`"
            ),
            Err(error) => {
                return Err(anyhow!(error).context(format!(
                    "could not look up the stack {name:?} in {region}: check that you are signed in \
                     (AWS_PROFILE, `aws login`, `aws sso login`) and allowed cloudformation:DescribeStacks"
                )));
            }
        };

        let stack = described.stacks.into_iter().flatten().next();
        let stack = stack.context("CloudFormation described no stack")?;
        let outputs = stack.outputs.into_iter().flatten();
        let outputs =
            HashMap::from_iter(outputs.filter_map(|it| it.output_key.zip(it.output_value)));
        if !outputs.contains_key("WebhookUrl") {
            let status = stack.stack_status.as_ref();
            let status = status.map_or("unknown", |status| status.as_str());
            bail!(
                "the stack {name:?} (status {status}) holds no listings-mirror: check the name, \
                 or let `make deploy` finish"
            );
        }
        Ok(Self {
            // The user may have given the stack's id, and its alarms go by its name.
            name: stack.stack_name.unwrap_or_else(|| name.to_owned()),
            config,
            outputs,
            deployment: Arc::default(),
            further: None,
        })
    }

    /// How many messages are in the queue that an output names. SQS's figure can trail by a minute.
    pub(crate) async fn queue_depth(&self, output: &str) -> Result<u64> {
        let client = aws_sdk_sqs::Client::new(&self.config);
        let counted = queue_depth(&client, self.output(output)?).await;
        counted.context("could not count the messages (needs sqs:GetQueueAttributes)")
    }

    pub(crate) fn first_account(&self) -> Result<Account> {
        Ok(self.output("Account")?.parse()?)
    }

    pub(crate) fn account(&self) -> Result<Account> {
        self.further
            .clone()
            .map_or_else(|| self.first_account(), Ok)
    }

    pub(crate) fn signing_secret(&self) -> Result<SecretSource> {
        self.secret("WebhookSecretArn", "SigningSecretsName")
    }

    pub(crate) fn api_key(&self) -> Result<SecretSource> {
        self.secret("ApiKeySecretArn", "ApiKeysName")
    }

    fn secret(&self, output_of_first: &str, output_of_further: &str) -> Result<SecretSource> {
        let stored = |output| anyhow::Ok(SecretSource::stored(&self.config, self.output(output)?));
        match &self.further {
            Some(account) => Ok(stored(output_of_further)?.of_account(&account.to_string())),
            None => stored(output_of_first),
        }
    }

    pub(crate) fn further_secrets(&self) -> Option<SecretSource> {
        let name = self.optional_output("SigningSecretsName")?;
        Some(SecretSource::stored(&self.config, name))
    }

    pub(crate) fn deployment(&self) -> Result<Deployment> {
        if let Some(deployment) = self.deployment.get() {
            return Ok(deployment.clone());
        }
        let wiring = Wiring {
            name: self.name.clone(),
            first: self.first_account()?,
            store: (*self.store()?.1).clone(),
            config_table: self
                .optional_output("ConfigTable")
                .unwrap_or_default()
                .into(),
            queue_url: self.output("QueueUrl")?.into(),
            dead_letter_queue_url: self.output("DeadLetterQueueUrl")?.into(),
            first_secret: Some(SecretSource::stored(
                &self.config,
                self.output("WebhookSecretArn")?,
            )),
            further_secrets: self.further_secrets(),
        };
        let deployment = StackHost::new(&self.config, wiring).deployment();
        Ok(self.deployment.get_or_init(|| deployment).clone())
    }

    /// The account, and its part of the stack's tables.
    pub(crate) fn store(&self) -> Result<(Account, Arc<DynamoStore>)> {
        let account = self.account()?;
        let tables = Tables {
            records: self.output("RecordsTable")?.into(),
            log: self.output("LogTable")?.into(),
            control: self.output("ControlTable")?.into(),
        };
        let store = DynamoStore::connect(&self.config, tables, account.clone());
        Ok((account, Arc::new(store)))
    }

    /// This only saves time, so a failure is ignored: the relay also runs every minute.
    pub(crate) async fn wake_relay(&self) {
        let invoke = aws_sdk_lambda::Client::new(&self.config).invoke();
        let invoke =
            invoke.set_function_name(self.optional_output("RelayFunction").map(Into::into));
        let accounts = Vec::from_iter(self.account().ok());
        let payload = serde_json::json!({ "accounts": accounts }).to_string();
        let invoke = invoke.payload(payload.into_bytes().into());
        let _ = invoke.invocation_type(InvocationType::Event).send().await;
    }

    /// A command line for this stack, to show to the user.
    pub(crate) fn command(&self, words: &str) -> String {
        let flag = account_flag(self.further.as_ref());
        format!("`listings-mirror {words} --stack {}{flag}`", self.name)
    }

    /// An output that every stack has.
    pub(crate) fn output(&self, key: &str) -> Result<&str> {
        self.optional_output(key).with_context(|| {
            format!(
                "the stack {:?} has no output {key}, so it is older than this program: upgrade it with `make deploy`",
                self.name
            )
        })
    }

    /// An output that depends on the stack's settings, such as `AlertTopicArn`.
    pub(crate) fn optional_output(&self, key: &str) -> Option<&str> {
        self.outputs.get(key).map(String::as_str)
    }
}
