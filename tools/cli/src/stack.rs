//! Finds a stack by its name, so that nothing about it is kept on the user's machine.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail};
use aws_config::credential_process::CredentialProcessProvider;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_sdk_cloudformation::error::ProvideErrorMetadata;
use mirror_deployment::stack::Stack;

/// The SDK is built without the feature that reads an `aws login` session, and names it when it
/// meets one. The AWS CLI, which made the session, is then asked for its credentials.
const LOGIN_FEATURE: &str = "credentials-login";
const EXPORT_CREDENTIALS: &str = "aws configure export-credentials --format process";

/// Uses the profile and region that the AWS CLI would use.
pub(crate) async fn find(name: &str) -> Result<Stack> {
    let name = name.trim();
    mirror_aws::check_ca_bundle().map_err(anyhow::Error::msg)?;
    let loader =
        || aws_config::defaults(BehaviorVersion::latest()).http_client(mirror_aws::http_client());
    let mut aws = loader().load().await;
    let region = aws.region().cloned().context(
        "no AWS region is set: set AWS_REGION, or AWS_PROFILE to a profile that has one",
    )?;

    let describe = |aws: &SdkConfig| {
        let client = aws_sdk_cloudformation::Client::new(aws);
        client.describe_stacks().stack_name(name).send()
    };
    let mut described = describe(&aws).await;
    if let Err(error) = &described
        && mirror_aws::describe(error).contains(LOGIN_FEATURE)
    {
        let session = CredentialProcessProvider::new(EXPORT_CREDENTIALS.into());
        aws = loader().credentials_provider(session).load().await;
        described = describe(&aws).await;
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
    let outputs = HashMap::from_iter(outputs.filter_map(|it| it.output_key.zip(it.output_value)));
    if !outputs.contains_key("WebhookUrl") {
        let status = stack.stack_status.as_ref();
        let status = status.map_or("unknown", |status| status.as_str());
        bail!(
            "the stack {name:?} (status {status}) holds no listings-mirror: check the name, \
                 or let `make deploy` finish"
        );
    }
    // The user may have given the stack's id, and its alarms go by its name.
    let name = stack.stack_name.unwrap_or_else(|| name.to_owned());
    Stack::with_outputs(name, aws, outputs)
}
