use std::sync::Arc;

use lambda_runtime::{Error, LambdaEvent, service_fn};
use mirror_aws::{SecretSource, variable};
use mirror_model::{MINUTE, Time};
use mirror_pipeline::{Clock, Settings, SystemClock, alert_max_rating_from_env};
use mirror_relay::{AlertEmail, AlertSettings, Network, Relay, RelayReport};
use mirror_store::{DynamoConfig, DynamoStore, Tables, config_table_from_env};
use relay::{AlertTopic, CachedSecret};
use serde::de::IgnoredAny;
use tokio::sync::Mutex;

/// A turn that the store interrupts is tried again within the run. More than this many are a
/// lasting fault, such as a missing permission, and fail the invocation so that its alarm fires.
const TOLERATED_STORE_FAILURES: u64 = 5;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    mirror_aws::init_logs();
    let (account, aws) = (
        Settings::from_env()?.account,
        mirror_aws::function_config().await,
    );
    let store = Arc::new(DynamoStore::connect(
        &aws,
        Tables::from_env()?,
        account.clone(),
    ));
    let config = Arc::new(DynamoConfig::new(&store, config_table_from_env()?));
    let topic = variable("MIRROR_ALERT_TOPIC_ARN")
        .map(|arn| Arc::new(AlertTopic::new(&aws, arn)) as Arc<dyn AlertEmail>);
    let alerts = AlertSettings {
        max_rating: alert_max_rating_from_env()?,
        // The first invocation after a deploy may be for an alert that is already in the feed.
        alert_email_since: topic.is_some().then(|| SystemClock.now() - MINUTE * 2),
    };
    let secret = CachedSecret::new(SecretSource::from_env("LISTINGSAPI_WEBHOOK_SECRET", &aws));
    let network = Arc::new(Network::new(topic));
    let relay = Relay::new(account, store, config, Arc::new(SystemClock), network)
        .with_signing_secret(Arc::new(secret));
    relay.start_with(alerts).await?;

    let repaired_at = Mutex::new(Time::MIN);
    lambda_runtime::run(service_fn(|_: LambdaEvent<IgnoredAny>| {
        run(&relay, &repaired_at)
    }))
    .await
}

async fn run(relay: &Relay, repaired_at: &Mutex<Time>) -> Result<RelayReport, Error> {
    let report = relay.run_once(&mut *repaired_at.lock().await).await?;
    if report.taken + report.failed > 0 {
        tracing::info!(report.taken, report.failed, "relayed");
    }
    // A custom metric is billed for the hours in which it is written.
    if report.destinations_failing > 0 {
        mirror_aws::emit_metrics(&[("DestinationsFailing", report.destinations_failing)]);
    }
    if report.turns_failed > TOLERATED_STORE_FAILURES {
        return Err("sending kept being interrupted: the lines before this one say why".into());
    }
    Ok(report)
}
