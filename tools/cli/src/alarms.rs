//! The problems of a stack that only its CloudWatch alarms can see.
//!
//! A webhook that is refused or still queued leaves nothing in the tables, and nor does an event
//! that missed the bus. The stack's other alarms are about things that the tables show sooner.

use anyhow::Result;
use aws_sdk_cloudwatch::types::StateValue;
use mirror_pipeline::Problem;
use mirror_relay::Checkup;

use crate::stack::Stack;

struct Alarm {
    /// As in `infra/lib/monitoring.ts`, which puts the stack's name before it.
    name: &'static str,
    id: &'static str,
    /// The id of a problem that says the same, or names the cause.
    covered_by: Option<&'static str>,
    text: String,
}

/// In the order in which a webhook would meet them.
fn alarms(stack: &Stack) -> [Alarm; 5] {
    let doctor = stack.command("doctor");
    let logs = |function| format!("the log group /aws/lambda/{}-{function}", stack.name);
    [
        Alarm {
            name: "IngestThrottled",
            id: "ingest_throttled",
            covered_by: None,
            text: format!(
                "webhooks are turned away and lost, because the AWS account has run out of Lambda concurrency: run {doctor}, and raise the quota \"Concurrent executions\" in Service Quotas"
            ),
        },
        Alarm {
            name: "BadSignatures",
            id: "wrong_secret",
            covered_by: Some("no_secret"),
            text: format!(
                "signed webhooks are answered 401 and lost, because their signatures do not match the signing secret: copy it from the vendor's Webhooks page into {}. If {} shows recent deliveries, the refused ones came from someone else",
                stack.command("secret set"),
                stack.command("deliveries")
            ),
        },
        Alarm {
            name: "IngestErrors",
            id: "ingest_errors",
            covered_by: Some("no_secret"),
            text: format!(
                "webhooks are answered with an error and lost: run {doctor}, and find the cause in {}",
                logs("ingest")
            ),
        },
        Alarm {
            name: "QueueAge",
            id: "backlog",
            covered_by: Some("backlog"),
            text: format!(
                "a webhook has waited 15 minutes to be applied, so the records are behind: run {doctor}, and find the cause in {}",
                logs("consumer")
            ),
        },
        Alarm {
            name: "PublisherFailures",
            id: "publishing",
            covered_by: None,
            text: format!(
                "events did not reach the bus, or a run of the relay failed: find the cause in {} or {}, run {}, and then purge the queue in the stack's output PublisherFailureQueueUrl",
                logs("publisher"),
                logs("relay"),
                stack.command("changes --republish --since 1d")
            ),
        },
    ]
}

/// Adds a problem for each alarm that is in the state `ALARM`, unless the checkup has it already.
pub(crate) async fn add_problems(stack: &Stack, checkup: &mut Checkup) -> Result<()> {
    let alarms = alarms(stack);
    let full_name = |alarm: &Alarm| format!("{}-{}", stack.name, alarm.name);
    let request = aws_sdk_cloudwatch::Client::new(&stack.config)
        .describe_alarms()
        .set_alarm_names(Some(alarms.iter().map(full_name).collect()))
        .state_value(StateValue::Alarm);
    let described = request.send().await?;
    let raised =
        Vec::from_iter((described.metric_alarms().iter()).filter_map(|it| it.alarm_name()));

    let mut problems = Vec::new();
    for alarm in &alarms {
        let name = full_name(alarm);
        let is_cover = |problem: &Problem| Some(problem.id.as_str()) == alarm.covered_by;
        if raised.contains(&name.as_str()) && !checkup.problems.iter().any(is_cover) {
            let text = format!("{} (alarm {name})", alarm.text);
            problems.push(Problem::new(alarm.id, text));
        }
    }
    // They go first, since they are causes of what the tables show and never its effects.
    let texts = problems.iter().map(|problem| problem.text.clone());
    checkup.status.problems.splice(..0, texts);
    checkup.status.healthy &= problems.is_empty();
    checkup.problems.splice(..0, problems);
    Ok(())
}
