//! A deployed stack, and the commands that only make sense for one.
//!
//! A user gives only the stack's name. Its tables, queues and secrets are then found through its
//! CloudFormation outputs, so nothing about a stack is kept on the user's machine.

mod credential;
pub(crate) mod doctor;
mod endpoint;
pub(crate) mod secret;
pub(crate) mod setup;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use aws_config::{BehaviorVersion, SdkConfig};
use aws_sdk_cloudformation::error::ProvideErrorMetadata;
use aws_sdk_lambda::types::InvocationType;
use mirror_model::Account;
use mirror_pipeline::{Mirror, SystemClock};
use mirror_store::{DynamoStore, Tables};

/// A CloudFormation stack of listings-mirror, and the credentials to reach it.
pub(crate) struct Stack {
    pub name: String,
    pub config: SdkConfig,
    outputs: HashMap<String, String>,
}

impl Stack {
    /// Finds the stack with the profile and region that the AWS CLI would use.
    pub(crate) async fn open(name: &str) -> Result<Self> {
        let name = name.trim();
        let config = aws_config::defaults(BehaviorVersion::latest())
            .http_client(mirror_aws::http_client())
            .load()
            .await;
        let region = config.region().context(
            "no AWS region is set: set AWS_REGION, or AWS_PROFILE to a profile that has one",
        )?;

        let described = aws_sdk_cloudformation::Client::new(&config)
            .describe_stacks()
            .stack_name(name)
            .send()
            .await;
        let described = match described {
            Ok(described) => described,
            Err(error) if error.code() == Some("ValidationError") => bail!(
                "there is no stack named {name:?} in {region}: check the name (letter case counts), \
                 AWS_REGION and AWS_PROFILE, or create it with `make deploy`"
            ),
            Err(error) => {
                return Err(anyhow!(error).context(format!(
                    "could not look up the stack {name:?} in {region}: check that you are signed in \
                     (AWS_PROFILE, `aws sso login`) and allowed cloudformation:DescribeStacks"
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
            name: name.to_owned(),
            config,
            outputs,
        })
    }

    /// How many messages are in the queue that an output names. SQS's figure can trail by a minute.
    pub(crate) async fn queue_depth(&self, output: &str) -> Result<u64> {
        let client = aws_sdk_sqs::Client::new(&self.config);
        let counted = relay::queue_depth(&client, self.output(output)?).await;
        counted.context("could not count the messages (needs sqs:GetQueueAttributes)")
    }

    /// The stack's account, and that account's part of its tables.
    pub(crate) fn store(&self) -> Result<(Account, Arc<DynamoStore>)> {
        let account: Account = self.output("Account")?.parse()?;
        let tables = Tables {
            records: self.output("RecordsTable")?.into(),
            log: self.output("LogTable")?.into(),
            control: self.output("ControlTable")?.into(),
        };
        let store = DynamoStore::connect(&self.config, tables, account.clone());
        Ok((account, Arc::new(store)))
    }

    pub(crate) async fn mirror(&self) -> Result<Mirror> {
        let (account, store) = self.store()?;
        Ok(Mirror::attach(store, Arc::new(SystemClock), account).await?)
    }

    /// This only saves time, so a failure is ignored: the relay also runs every minute.
    pub(crate) async fn wake_relay(&self) {
        let invoke = aws_sdk_lambda::Client::new(&self.config).invoke();
        let invoke =
            invoke.set_function_name(self.optional_output("RelayFunction").map(Into::into));
        let invoke = invoke.payload(b"{}".to_vec().into());
        let _ = invoke.invocation_type(InvocationType::Event).send().await;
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
