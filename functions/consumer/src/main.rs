use std::time::{Duration, Instant};

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage};
use consumer::DeadLetterQueue;
use lambda_runtime::{Error, LambdaEvent, service_fn};
use mirror_pipeline::{FurtherAccounts, Mirror};
use serde::Deserialize;

const DEAD_LETTERS: &str = "MIRROR_DEAD_LETTER_QUEUE_URL";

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
    let config = &mirror_aws::function_config().await;
    let first = &mirror_store::mirror_from_env(config)?;
    let further = mirror_store::further_accounts_from_env(config, first)?;
    let further = further.as_ref();
    lambda_runtime::run(service_fn(|event: LambdaEvent<Invocation>| async move {
        let Some(records) = event.payload.records else {
            let url = mirror_aws::variable(DEAD_LETTERS)
                .ok_or_else(|| format!("{DEAD_LETTERS} is not set: the stack in infra/ sets it"))?;
            rescue_all(&DeadLetterQueue::new(config, url), first, further).await?;
            return Ok(SqsBatchResponse::default());
        };
        let mut batch = SqsEvent::default();
        batch.records = records;
        Ok::<_, Error>(match further {
            Some(further) => consumer::handle_accounts(first, further, batch).await,
            None => consumer::handle(first, batch).await,
        })
    }))
    .await
}

async fn rescue_all(
    queue: &DeadLetterQueue,
    first: &Mirror,
    further: Option<&FurtherAccounts>,
) -> Result<(), Error> {
    let rescue = async |letter: &SqsMessage| {
        let rescued = consumer::rescue(first, further, letter).await;
        rescued.unwrap_or_else(|cause| {
            tracing::error!(letter.message_id, %cause, "a dead letter will soon expire, and is not in the log");
            false
        })
    };
    Ok(queue
        .drain(Some(Instant::now() + RESCUE_FOR), rescue)
        .await?)
}
