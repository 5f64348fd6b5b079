//! The checks of Lambda's concurrency.
//!
//! All of an account's functions share one quota. When it is used up, Lambda turns away a webhook,
//! which the vendor does not send again.

use anyhow::{Context, Result};
use aws_sdk_lambda::Client;
use mirror_deployment::stack::Stack;

use super::finding::{Finding, failure, fine, warning};

/// The other functions use up to about 10 of these between them. The rest lets
/// ingest take a burst of webhooks.
const COMFORTABLE_CONCURRENCY: i32 = 50;

/// Lambda refuses a reservation that leaves less than this for the account's other functions.
const ALWAYS_UNRESERVED: i32 = 100;

const RAISE_THE_QUOTA: &str =
    "raise the Lambda quota \"Concurrent executions\" in Service Quotas, which costs nothing";

pub(super) async fn quota(stack: &Stack) -> Result<Finding> {
    let lambda = Client::new(&stack.aws);
    let mut functions = Vec::new();
    for role in ["Ingest", "Consumer", "Reconciler", "Publisher", "Relay"] {
        functions.push(stack.output(&format!("{role}Function"))?);
    }
    functions.extend(stack.setting("WebFunction"));
    for function in functions {
        if reserved(&lambda, function).await? == Some(0) {
            return failure(
                format!("{function} is throttled to zero"),
                format!("run `aws lambda delete-function-concurrency --function-name {function}`"),
            );
        }
    }
    let available = unreserved(&lambda).await?;
    if available < COMFORTABLE_CONCURRENCY {
        return warning(
            format!("only {available} functions can run at once, and a throttled webhook is lost"),
            RAISE_THE_QUOTA,
        );
    }
    fine(format!("{available} functions can run at once"))
}

/// Whether requests to the HTTP API are kept from using up the quota.
pub(super) async fn web_cap(stack: &Stack, function: &str) -> Result<Finding> {
    let lambda = Client::new(&stack.aws);
    if let Some(cap) = reserved(&lambda, function).await? {
        return fine(format!("capped at {cap}"));
    }
    let deploy = format!("run `make deploy STACK={}`", stack.name);
    let fix = if unreserved(&lambda).await? <= ALWAYS_UNRESERVED {
        format!("{RAISE_THE_QUOTA}, then {deploy}")
    } else if let Some(cap) = stack.setting("WebConcurrency") {
        // The cap was removed outside CloudFormation, so a deploy would see nothing to change.
        format!(
            "run `aws lambda put-function-concurrency --function-name {function} \
             --reserved-concurrent-executions {cap}`"
        )
    } else {
        format!(
            "in infra/stacks/{}.json, leave webConcurrency out or set it to a number, then {deploy}",
            stack.name
        )
    };
    warning(
        "not capped, so a flood of API requests can throttle ingest, and a throttled webhook is lost",
        fix,
    )
}

async fn reserved(lambda: &Client, function: &str) -> Result<Option<i32>> {
    let answer = lambda
        .get_function_concurrency()
        .function_name(function)
        .send()
        .await
        .context("could not read it (needs lambda:GetFunctionConcurrency)")?;
    Ok(answer.reserved_concurrent_executions())
}

/// How many copies of the functions that reserve nothing can run at once.
async fn unreserved(lambda: &Client) -> Result<i32> {
    let settings = lambda
        .get_account_settings()
        .send()
        .await
        .context("could not read the quota (needs lambda:GetAccountSettings)")?;
    settings
        .account_limit()
        .and_then(|limit| limit.unreserved_concurrent_executions())
        .context("Lambda did not state the quota")
}
