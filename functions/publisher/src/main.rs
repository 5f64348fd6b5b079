use std::sync::Arc;

use aws_config::SdkConfig;
use aws_lambda_events::dynamodb::Event;
use lambda_runtime::{Error, LambdaEvent, service_fn};
use mirror_aws::variable;
use mirror_pipeline::feed::Feed;
use mirror_pipeline::{Alerting, Publisher, Settings, SystemClock, alert_max_rating_from_env};
use mirror_store::{DynamoConfig, DynamoStore, Tables, config_table_from_env};
use publisher::{EventBridge, RelayWaker, Sns};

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

    let store = control_store(&aws)?;
    let config = DynamoConfig::new(&store, config_table_from_env()?);
    let max_rating = topic_arn.map(|_| alert_max_rating_from_env()).transpose()?;
    let waker = &RelayWaker::new(&aws, relay, config, max_rating);
    let feed_of = &|account: &_| {
        let store = Arc::new(store.of_account(account));
        Feed::new(store.clone(), store, Arc::new(SystemClock))
    };
    let publisher = &publisher;
    lambda_runtime::run(service_fn(|event: LambdaEvent<Event>| async move {
        let wake = async |entries: &[_]| waker.wake_for(entries).await;
        let answer =
            publisher::number_and_publish_accounts(publisher, feed_of, wake, event.payload);
        Ok::<_, Error>(answer.await)
    }))
    .await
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
            store: control_store(aws)?,
            max_rating: alert_max_rating_from_env()?,
        });
    }
    let publisher = &publisher;
    lambda_runtime::run(service_fn(|event: LambdaEvent<Event>| async move {
        Ok::<_, Error>(publisher::handle(publisher, event.payload).await)
    }))
    .await
}

fn control_store(aws: &SdkConfig) -> Result<Arc<DynamoStore>, Error> {
    let (tables, account) = (Tables::control_from_env()?, Settings::from_env()?.account);
    Ok(Arc::new(DynamoStore::connect(aws, tables, account)))
}
