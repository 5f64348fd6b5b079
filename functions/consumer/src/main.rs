use std::sync::Mutex;
use std::time::{Duration, Instant};

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage};
use consumer::Wakes;
use lambda_runtime::{Error, LambdaEvent, service_fn};
use mirror_deployment::Deployment;
use mirror_pipeline::{FurtherAccounts, Member, Mirror};
use serde::Deserialize;

/// Within the function's 30 seconds.
const RESCUE_FOR: Duration = Duration::from_secs(20);

/// The queue's event has records, and the schedule's has none.
#[derive(Deserialize)]
struct Invocation {
    #[serde(rename = "Records")]
    records: Option<Vec<SqsMessage>>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    mirror_aws::init_logs();
    let (deployment, _) = &Deployment::from_env().await?;
    let first = &deployment.worker_mirror(&Member::first(deployment.first()));
    let further = &deployment.accounts_beside(first);
    let wakes = &Mutex::new(Wakes::default());
    lambda_runtime::run(service_fn(|event: LambdaEvent<Invocation>| async move {
        let Some(records) = event.payload.records else {
            rescue_all(deployment, first, further).await?;
            return Ok::<_, Error>(SqsBatchResponse::default());
        };
        let mut batch = SqsEvent::default();
        batch.records = records;
        let handled = consumer::handle_accounts(first, further, batch).await;
        let due = (wakes.lock().expect("a panic ends the function"))
            .take_due(handled.awaiting_run, first.now());
        if !due.is_empty() {
            deployment.host().start_reconciler(&due).await;
        }
        Ok(handled.response)
    }))
    .await
}

async fn rescue_all(
    deployment: &Deployment,
    first: &Mirror,
    further: &FurtherAccounts,
) -> Result<(), String> {
    let rescue = async |letter: &SqsMessage| {
        let rescued = consumer::rescue(first, further, letter).await;
        rescued.unwrap_or_else(|cause| {
            tracing::error!(letter.message_id, %cause, "a dead letter will soon expire, and is not in the log");
            false
        })
    };
    let deadline = Some(Instant::now() + RESCUE_FOR);
    let drained = deployment.drain_dead_letters(first.account(), deadline, rescue);
    drained.await.map_err(|error| mirror_aws::describe(&*error))
}
