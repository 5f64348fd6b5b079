//! `doctor`: finds what is misconfigured in a stack, and prints the fix for each. It changes nothing.
//!
//! Each check is a function that returns a [`Finding`]. A check that cannot run, for lack of a
//! permission for example, counts as failed, and the others still run.

mod concurrency;

use std::process::ExitCode;

use anyhow::{Context, Result};
use aws_sdk_eventbridge::types::RuleState;
use reqwest::Url;

use super::Stack;
use super::credential::{Credential, account_problem, vendor_accepts};
use super::endpoint::{Target, handshake};
use crate::output::exit_code;

#[derive(clap::Args)]
#[command(after_help = "Exits 1 if a check fails; warnings leave the status 0.")]
pub(crate) struct Args {
    #[command(flatten)]
    target: Target,
}

/// A warning and a failure each hold the problem, and then its fix.
enum Finding {
    Fine(String),
    Warning(String, String),
    Failure(String, String),
}

fn fine(found: impl Into<String>) -> Result<Finding> {
    Ok(Finding::Fine(found.into()))
}

fn warning(problem: impl Into<String>, fix: impl Into<String>) -> Result<Finding> {
    Ok(Finding::Warning(problem.into(), fix.into()))
}

fn failure(problem: impl Into<String>, fix: impl Into<String>) -> Result<Finding> {
    Ok(Finding::Failure(problem.into(), fix.into()))
}

pub(crate) async fn run(args: Args) -> Result<ExitCode> {
    let (stack, url) = args.target.open().await?;
    let mut passed = vec![
        report("signing secret", signing_secret(&stack).await),
        report("URL", endpoint(&stack, &url).await),
        report("API key", api_key(&stack).await),
        report("account", account(&stack).await),
        report("queue trigger", trigger(&stack, "ConsumerFunction").await),
        report("stream trigger", trigger(&stack, "PublisherFunction").await),
        report("schedule", schedule(&stack).await),
        report("dead letters", unapplied(&stack).await),
        report("publishing", unpublished(&stack).await),
        report("concurrency", concurrency::quota(&stack).await),
        report("alarms", subscribers(&stack).await),
    ];
    if let Some(function) = stack.optional_output("WebFunction") {
        let cap = concurrency::web_cap(&stack, function).await;
        passed.push(report("web concurrency", cap));
    }
    Ok(exit_code(!passed.contains(&false)))
}

/// Prints a check's result, and says whether it passed.
fn report(check: &str, finding: Result<Finding>) -> bool {
    let (verdict, found, fix, passed) = match finding {
        Ok(Finding::Fine(found)) => ("ok", found, None, true),
        Ok(Finding::Warning(problem, fix)) => ("warn", problem, Some(fix), true),
        Ok(Finding::Failure(problem, fix)) => ("FAIL", problem, Some(fix), false),
        Err(error) => ("FAIL", mirror_aws::describe(error.as_ref()), None, false),
    };
    println!("{verdict:<5} {check}: {found}");
    if let Some(fix) = fix {
        println!("      fix: {fix}");
    }
    passed
}

fn command(stack: &Stack, words: &str) -> String {
    format!("`listings-mirror {words} --stack {}`", stack.name)
}

async fn signing_secret(stack: &Stack) -> Result<Finding> {
    match Credential::SigningSecret.stored(stack).await? {
        Some(_) => fine("set"),
        None => failure(
            "not set, so every webhook is refused",
            format!("run {}", command(stack, "setup")),
        ),
    }
}

async fn endpoint(stack: &Stack, url: &Url) -> Result<Finding> {
    let Some(secret) = Credential::SigningSecret.stored(stack).await? else {
        return warning(
            format!("{url} was not tested"),
            "set the signing secret first",
        );
    };
    handshake(url, &secret).await?;
    fine(format!("{url} answers the handshake"))
}

async fn api_key(stack: &Stack) -> Result<Finding> {
    let fix = format!("run {}", command(stack, "secret set --api-key"));
    match Credential::ApiKey.stored(stack).await? {
        None => warning(
            "not set, so nothing is imported, confirmed or recovered",
            fix,
        ),
        Some(key) if vendor_accepts(stack, &key).await? => fine("Listings API accepts it"),
        Some(_) => failure(
            "Listings API rejects it: it was revoked, or the account is unpaid",
            fix,
        ),
    }
}

async fn account(stack: &Stack) -> Result<Finding> {
    let key = Credential::ApiKey.stored(stack).await?;
    let problem = match key {
        None => return fine("not checked without an API key"),
        Some(key) => account_problem(stack, &key).await?,
    };
    match problem.or(stack.mirror().await?.webhook_problem().await?) {
        Some(problem) => Err(anyhow::anyhow!(problem)),
        None => fine("the key, the records and the webhooks are one account's"),
    }
}

async fn trigger(stack: &Stack, function_output: &str) -> Result<Finding> {
    let function = stack.output(function_output)?;
    let listed = aws_sdk_lambda::Client::new(&stack.config)
        .list_event_source_mappings()
        .function_name(function)
        .send()
        .await
        .context("could not list it (needs lambda:ListEventSourceMappings)")?;
    let Some(mapping) = listed.event_source_mappings().first() else {
        return failure(
            format!("{function} has none"),
            "detect drift on the stack in CloudFormation, and add the trigger again as it shows",
        );
    };
    let state = mapping.state().unwrap_or("unknown");
    match (state, mapping.last_processing_result()) {
        ("Enabled", Some(result)) if result.starts_with("PROBLEM") => {
            failure(result, format!("read the log group /aws/lambda/{function}"))
        }
        ("Enabled", _) => fine("enabled"),
        (state, _) => failure(
            format!("its state is {state}"),
            format!(
                "run `aws lambda update-event-source-mapping --enabled --uuid {}`",
                mapping.uuid().unwrap_or_default()
            ),
        ),
    }
}

async fn schedule(stack: &Stack) -> Result<Finding> {
    let name = stack.output("ScheduleRule")?;
    let rule = aws_sdk_eventbridge::Client::new(&stack.config)
        .describe_rule()
        .name(name)
        .send()
        .await
        .context("could not read it (needs events:DescribeRule)")?;
    if rule.state() == Some(&RuleState::Disabled) {
        return failure(
            "disabled, so the reconciler does not run",
            format!("run `aws events enable-rule --name {name}`"),
        );
    }
    fine("enabled")
}

async fn unapplied(stack: &Stack) -> Result<Finding> {
    match stack.queue_depth("DeadLetterQueueUrl").await? {
        0 => fine("none"),
        count => failure(
            format!("{count} waiting, for 14 days at most"),
            format!(
                "find the cause in the log group /aws/lambda/{}, then run {}",
                stack.output("ConsumerFunction")?,
                command(stack, "replay --dead-letters")
            ),
        ),
    }
}

async fn unpublished(stack: &Stack) -> Result<Finding> {
    let queue = stack.output("PublisherFailureQueueUrl")?;
    match stack.queue_depth("PublisherFailureQueueUrl").await? {
        0 => fine("nothing has failed"),
        count => failure(
            format!("batches that did not reach the bus, or failed runs of the relay: {count}"),
            format!(
                "run {}, then `aws sqs purge-queue --queue-url {queue}`",
                command(stack, "changes --republish --since 1d")
            ),
        ),
    }
}

async fn subscribers(stack: &Stack) -> Result<Finding> {
    let listed = aws_sdk_sns::Client::new(&stack.config)
        .list_subscriptions_by_topic()
        .topic_arn(stack.output("AlarmTopicArn")?)
        .send()
        .await
        .context("could not list the subscribers (needs sns:ListSubscriptionsByTopic)")?;
    let subscriptions = listed.subscriptions();
    let pending = subscriptions
        .iter()
        .find(|one| one.subscription_arn() == Some("PendingConfirmation"));
    match pending {
        Some(pending) => warning(
            format!(
                "{} has not confirmed, and gets nothing yet",
                pending.endpoint().unwrap_or("a subscriber")
            ),
            "open the link in the email \"AWS Notification - Subscription Confirmation\"",
        ),
        None if subscriptions.is_empty() => warning(
            "nobody is subscribed to them",
            format!(
                "set alertEmail in infra/stacks/{0}.json and run `make deploy STACK={0}`",
                stack.name
            ),
        ),
        None => fine("the topic has a subscriber"),
    }
}
