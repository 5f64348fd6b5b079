//! The problems of a stack that only its CloudWatch alarms can see.
//!
//! A webhook that is refused or still queued leaves nothing in the tables, and nor does an event
//! that missed the bus. The stack's other alarms are about things that the tables show sooner.

use aws_sdk_cloudwatch::types::StateValue;
use mirror_pipeline::Problem;

struct Alarm {
    /// As in `infra/lib/monitoring.ts`, which puts the stack's name before it.
    name: &'static str,
    id: &'static str,
    /// The id of a problem that says the same, or names the cause.
    covered_by: Option<&'static str>,
    text: String,
    /// It means the same for every account. The others are told to the first alone.
    hits_every_account: bool,
}

/// In the order in which a webhook would meet them.
fn alarms(stack: &str) -> [Alarm; 5] {
    let command = |words| format!("`listings-mirror {words} --stack {stack}`");
    let doctor = command("doctor");
    let logs = |function| format!("the log group /aws/lambda/{stack}-{function}");
    [
        Alarm {
            name: "IngestThrottled",
            hits_every_account: true,
            id: "ingest_throttled",
            covered_by: None,
            text: format!(
                "webhooks are turned away and lost, because the AWS account has run out of Lambda concurrency: run {doctor}, and raise the quota \"Concurrent executions\" in Service Quotas"
            ),
        },
        Alarm {
            name: "BadSignatures",
            hits_every_account: false,
            id: "wrong_secret",
            covered_by: Some("no_secret"),
            text: format!(
                "signed webhooks are answered 401 and lost, because their signatures do not match the signing secret: copy it from the vendor's Webhooks page into {}. If {} shows recent deliveries, the refused ones came from someone else, or {} shows a wrong path or a body that is too large",
                command("secret set"),
                command("deliveries"),
                logs("ingest")
            ),
        },
        Alarm {
            name: "IngestErrors",
            hits_every_account: true,
            id: "ingest_errors",
            covered_by: Some("no_secret"),
            text: format!(
                "webhooks are answered with an error and lost: run {doctor}, and find the cause in {}",
                logs("ingest")
            ),
        },
        Alarm {
            name: "QueueAge",
            hits_every_account: true,
            id: "backlog",
            covered_by: Some("backlog"),
            text: format!(
                "a webhook has waited 15 minutes to be applied, so the records are behind: run {doctor}, and find the cause in {}",
                logs("consumer")
            ),
        },
        Alarm {
            name: "PublisherFailures",
            hits_every_account: false,
            id: "publishing",
            covered_by: None,
            text: format!(
                "events did not reach the bus, or a run of the relay failed: find the cause in {} or {}. Both catch up by themselves once it is mended. Then purge the queue in the stack's output PublisherFailureQueueUrl",
                logs("publisher"),
                logs("relay")
            ),
        },
    ]
}

/// The names of those that are in the state `ALARM`.
pub(super) async fn raised(
    client: &aws_sdk_cloudwatch::Client,
    stack: &str,
) -> Result<Vec<String>, aws_sdk_cloudwatch::Error> {
    let names = alarms(stack).map(|alarm| format!("{stack}-{}", alarm.name));
    let request = client.describe_alarms().set_alarm_names(Some(names.into()));
    let described = request.state_value(StateValue::Alarm).send().await?;
    let raised = described.metric_alarms.into_iter().flatten();
    Ok(raised.filter_map(|alarm| alarm.alarm_name).collect())
}

/// An account's problem for each alarm that is raised, with the id of one that would say the same.
pub(super) fn problems(
    stack: &str,
    raised: &[String],
    is_first: bool,
) -> Vec<(Problem, Option<&'static str>)> {
    let mut problems = Vec::new();
    for alarm in alarms(stack) {
        let name = format!("{stack}-{}", alarm.name);
        if raised.contains(&name) && (is_first || alarm.hits_every_account) {
            let text = format!("{} (alarm {name})", alarm.text);
            problems.push((Problem::new(alarm.id, text), alarm.covered_by));
        }
    }
    problems
}
