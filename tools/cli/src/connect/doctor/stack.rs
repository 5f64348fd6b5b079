//! The checks that only a stack needs: its triggers, queues, bus and topics.

use anyhow::{Context, Result};
use aws_sdk_eventbridge::types::RuleState;
use mirror_deployment::stack::Stack;

use super::concurrency;
use super::finding::{Finding, failure, fine, report, warning};
use crate::target::Target;

/// Prints each check, and returns whether all passed.
pub(super) async fn check(stack: &Stack, target: &Target) -> bool {
    let mut passed = vec![
        report("queue trigger", trigger(stack, "ConsumerFunction").await),
        report("stream trigger", trigger(stack, "PublisherFunction").await),
        report("schedule", schedule(stack).await),
        report("dead letters", unapplied(stack, target).await),
        report("bus", bus(stack, target).await),
        report("concurrency", concurrency::quota(stack).await),
        report(
            "alarms",
            subscribers(stack, "AlarmTopicArn", "AlarmEmail").await,
        ),
    ];
    let alert_topic = stack.setting("AlertTopicArn");
    if alert_topic.is_some() && alert_topic != stack.setting("AlarmTopicArn") {
        passed.push(report(
            "alerts",
            subscribers(stack, "AlertTopicArn", "AlertEmail").await,
        ));
    }
    if let Some(function) = stack.setting("WebFunction") {
        let cap = concurrency::web_cap(stack, function).await;
        passed.push(report("web concurrency", cap));
    }
    !passed.contains(&false)
}

async fn trigger(stack: &Stack, function_output: &str) -> Result<Finding> {
    let function = stack.output(function_output)?;
    let listed = aws_sdk_lambda::Client::new(&stack.aws)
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
    let rule = aws_sdk_eventbridge::Client::new(&stack.aws)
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

async fn unapplied(stack: &Stack, target: &Target) -> Result<Finding> {
    match stack.queue_depth("DeadLetterQueueUrl").await? {
        0 => fine("none"),
        count => failure(
            format!("{count} waiting, and moved to the log after 12 days"),
            format!(
                "find the cause in the log group /aws/lambda/{}, then run {}",
                stack.output("ConsumerFunction")?,
                target.command("replay --dead-letters")
            ),
        ),
    }
}

/// EventBridge reports success for events that are put on a bus which does not exist.
async fn bus(stack: &Stack, target: &Target) -> Result<Finding> {
    let name = stack.output("EventBusName")?;
    let client = aws_sdk_eventbridge::Client::new(&stack.aws);
    match client.describe_event_bus().name(name).send().await {
        Ok(_) => fine(format!("{name} exists")),
        Err(error)
            if error
                .as_service_error()
                .is_some_and(|it| it.is_resource_not_found_exception()) =>
        {
            failure(
                format!("{name} does not exist, so every event is dropped without an error"),
                format!(
                    "correct the setting eventBusName, or run `aws events create-event-bus --name {name}`. Then run {}",
                    target.command("changes --republish --since 30d")
                ),
            )
        }
        Err(error) => Err(error).context("could not read it (needs events:DescribeEventBus)"),
    }
}

/// Whether a topic reaches anyone, and the address in the stack's settings in particular.
///
/// SNS lists a subscription as `PendingConfirmation` and drops it after two days, and as `Deleted`
/// once its owner has unsubscribed. CloudFormation notices neither, so a deploy mends nothing.
async fn subscribers(stack: &Stack, topic_output: &str, email_output: &str) -> Result<Finding> {
    let topic = stack.output(topic_output)?;
    let client = aws_sdk_sns::Client::new(&stack.aws);
    let pages = client
        .list_subscriptions_by_topic()
        .topic_arn(topic)
        .into_paginator();
    let all = pages.items().send().try_collect().await;
    let all = all.context("could not list the subscribers (needs sns:ListSubscriptionsByTopic)")?;
    let in_state = |state: &str| {
        let is_in_it = |arn: &str| arn.starts_with(state);
        let found = all
            .iter()
            .filter(|one| one.subscription_arn().is_some_and(is_in_it));
        Vec::from_iter(found.map(|one| one.endpoint().unwrap_or("a subscriber")))
    };
    let confirmed = in_state("arn:");
    let is_unreached =
        |address: &&str| !confirmed.iter().any(|it| it.eq_ignore_ascii_case(address));
    // A topic that reaches nobody is as good as none.
    let finding = |problem: String, fix: String| match confirmed.is_empty() {
        true => failure(problem, fix),
        false => warning(problem, fix),
    };

    if let Some(address) = in_state("PendingConfirmation")
        .into_iter()
        .find(is_unreached)
    {
        return finding(
            format!("{address} has not confirmed, and gets nothing yet"),
            "open the link in the email \"AWS Notification - Subscription Confirmation\"".into(),
        );
    }
    let mut expected = Vec::from_iter(stack.setting(email_output));
    if confirmed.is_empty() {
        expected.extend(in_state("Deleted"));
    }
    if let Some(address) = expected.into_iter().find(is_unreached) {
        return finding(
            format!("{address} gets nothing: it has unsubscribed, or did not confirm in time"),
            format!(
                "run `aws sns subscribe --topic-arn {topic} --protocol email --notification-endpoint {address}`, and open the link that it sends"
            ),
        );
    }
    if confirmed.is_empty() {
        return failure(
            "nobody is subscribed to them",
            format!(
                "set alertEmail in infra/stacks/{0}.json and run `make deploy STACK={0}`",
                stack.name
            ),
        );
    }
    fine("the topic has a confirmed subscriber")
}
