mod waker;

use std::time::Duration;

use aws_lambda_events::dynamodb::{Event, EventRecord};
use aws_lambda_events::streams::DynamoDbEventResponse;
use lambda_runtime::{Error, LambdaEvent, service_fn};
use mirror_deployment::Deployment;
use mirror_pipeline::feed::Republished;
use mirror_pipeline::{Clock, Member, Publisher, SystemClock};
use serde::Deserialize;

use crate::waker::wake_relay;

/// Within the function's 60 seconds.
const REPAIR_FOR: Duration = Duration::from_secs(30);

/// The stream's event has records, and the schedule's has none.
#[derive(Deserialize)]
struct Invocation {
    #[serde(rename = "Records")]
    records: Option<Vec<EventRecord>>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    mirror_aws::init_logs();
    let (deployment, _) = &Deployment::from_env().await?;
    let publisher = &Publisher {
        bus: deployment.host().bus()?,
    };
    lambda_runtime::run(service_fn(|event: LambdaEvent<Invocation>| async move {
        let Some(records) = event.payload.records else {
            publish_missed(deployment, publisher).await?;
            return Ok(DynamoDbEventResponse::default());
        };
        let mut batch = Event::default();
        batch.records = records;
        let feed_of = |account: &_| deployment.feed(account);
        let wake = async |entries: &[_]| wake_relay(deployment, entries).await;
        let answer = publisher::number_and_publish(publisher, feed_of, wake, batch);
        Ok::<_, Error>(answer.await)
    }))
    .await
}

/// Every account gets its turn, and the invocation then fails if any had trouble.
async fn publish_missed(deployment: &Deployment, publisher: &Publisher) -> Result<(), Error> {
    let (deadline, mut failures) = (SystemClock.now() + REPAIR_FOR, Vec::new());
    for Member { account, .. } in deployment.registry().served().await? {
        match deployment
            .feed(&account)
            .publish_missed(publisher, deadline)
            .await
        {
            Ok(Republished { entries, refused }) => {
                if entries > 0 {
                    tracing::info!(%account, entries, "published what the stream had not");
                }
                if refused > 0 {
                    failures.push(format!("account {account}: the bus refused {refused}"));
                }
            }
            Err(error) => failures.push(format!("account {account}: {error}")),
        }
    }
    if failures.is_empty() {
        return Ok(());
    }
    Err(failures.join("; ").into())
}
