use std::sync::Arc;
use std::time::Duration;

use aws_config::SdkConfig;
use aws_lambda_events::dynamodb::{Event, EventRecord};
use aws_lambda_events::streams::DynamoDbEventResponse;
use lambda_runtime::{Error, LambdaEvent, service_fn};
use mirror_aws::variable;
use mirror_model::Account;
use mirror_pipeline::feed::{Feed, Republished};
use mirror_pipeline::{
    Alerting, Clock, Publisher, Settings, SystemClock, alert_max_rating_from_env,
};
use mirror_store::{DynamoConfig, DynamoStore, Tables, config_table_from_env};
use publisher::{EventBridge, RelayWaker, Sns};
use serde::Deserialize;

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
    let aws = mirror_aws::function_config().await;
    let bus = variable("MIRROR_EVENT_BUS")
        .ok_or("MIRROR_EVENT_BUS is not set: the stack in infra/ sets it")?;
    let publisher = Publisher {
        bus: Arc::new(EventBridge::new(&aws, bus)),
        alerting: None,
    };
    let topic_arn = variable("MIRROR_ALERT_TOPIC_ARN");
    let Some(relay) = variable("MIRROR_RELAY_FUNCTION") else {
        return run_without_relay(&aws, publisher, topic_arn).await;
    };

    let store = &store(&aws)?;
    let table = config_table_from_env()?;
    let first = &Settings::from_env()?.account;
    let registry = &store.registry(&table, first);
    let max_rating = topic_arn.map(|_| alert_max_rating_from_env()).transpose()?;
    let waker = &RelayWaker::new(&aws, relay, DynamoConfig::new(store, table), max_rating);
    let feed_of = &|account: &_| {
        let store = Arc::new(store.of_account(account));
        Feed::new(store.clone(), store, Arc::new(SystemClock))
    };
    let publisher = &publisher;
    lambda_runtime::run(service_fn(|event: LambdaEvent<Invocation>| async move {
        let Some(records) = event.payload.records else {
            let further = registry.active().await?.into_iter().map(|it| it.account);
            let accounts = Vec::from_iter(further.chain([first.clone()]));
            publish_missed(publisher, feed_of, &accounts).await?;
            return Ok(DynamoDbEventResponse::default());
        };
        let mut batch = Event::default();
        batch.records = records;
        let wake = async |entries: &[_]| waker.wake_for(entries).await;
        let answer = publisher::number_and_publish_accounts(publisher, feed_of, wake, batch);
        Ok::<_, Error>(answer.await)
    }))
    .await
}

/// Every account gets its turn, and the invocation then fails if any had trouble.
async fn publish_missed(
    publisher: &Publisher,
    feed_of: impl Fn(&Account) -> Feed,
    accounts: &[Account],
) -> Result<(), Error> {
    let (deadline, mut failures) = (SystemClock.now() + REPAIR_FOR, Vec::new());
    for account in accounts {
        match feed_of(account).publish_missed(publisher, deadline).await {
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

/// For this code on a stack that predates the relay, as after `make deploy-code`. The publisher
/// then sends the alerts itself.
async fn run_without_relay(
    aws: &SdkConfig,
    mut publisher: Publisher,
    topic_arn: Option<String>,
) -> Result<(), Error> {
    if let Some(topic_arn) = topic_arn {
        publisher.alerting = Some(Alerting {
            sink: Arc::new(Sns::new(aws, topic_arn)),
            store: store(aws)?,
            max_rating: alert_max_rating_from_env()?,
        });
    }
    let publisher = &publisher;
    lambda_runtime::run(service_fn(|event: LambdaEvent<Event>| async move {
        Ok::<_, Error>(publisher::handle(publisher, event.payload).await)
    }))
    .await
}

/// Only the repair reads the log, so a stack that has no schedule for it need not name that table.
fn store(aws: &SdkConfig) -> Result<Arc<DynamoStore>, Error> {
    let (mut tables, account) = (Tables::control_from_env()?, Settings::from_env()?.account);
    tables.log = variable("MIRROR_LOG_TABLE").unwrap_or_default();
    Ok(Arc::new(DynamoStore::connect(aws, tables, account)))
}
