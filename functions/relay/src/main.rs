use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use lambda_runtime::{Error, LambdaEvent, service_fn};
use mirror_aws::{SecretSource, variable};
use mirror_model::{MINUTE, Time};
use mirror_pipeline::{Clock, Settings, SystemClock, alert_max_rating_from_env};
use mirror_query::{Queries, SummarySettings, time_zone_from_env};
use mirror_relay::{AlertEmail, AlertSettings, Network, Relay, RelayReport};
use mirror_store::{DynamoConfig, DynamoStore, Tables, config_table_from_env};
use relay::{AlertTopic, CachedSecret, SqsIntake};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::Mutex;

/// A turn that the store interrupts is tried again within the run. More than this many are a
/// lasting fault, such as a missing permission, and fail the invocation so that its alarm fires.
const TOLERATED_STORE_FAILURES: u64 = 5;

/// A build that takes longer goes on in the next minute's run.
const SUMMARIZE_FOR: Duration = Duration::from_secs(50);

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
    let queries = Queries::attach(account.clone(), store.clone(), Arc::new(SystemClock)).await?;
    let mut relay = Relay::new(account, store, config, Arc::new(SystemClock), network)
        .with_signing_secret(Arc::new(secret));
    // A stack whose code alone has been upgraded does not name the queue.
    if let Ok(intake) = SqsIntake::from_env(&aws) {
        relay = relay.watching(queries.clone(), Arc::new(intake));
    }
    relay.start_with(alerts).await?;

    let repaired_at = Mutex::new(Time::MIN);
    let time_zone = time_zone_from_env()?.unwrap_or(TimeZone::UTC);
    let settings = SummarySettings::new(Some(time_zone), Some(alerts.max_rating));
    lambda_runtime::run(service_fn(|event: LambdaEvent<Invocation>| {
        let summarized = summarize(&queries, &settings, event.payload);
        let relayed = run(&relay, &repaired_at);
        async {
            let (summarized, report) = tokio::join!(summarized, relayed);
            summarized?;
            report
        }
    }))
    .await
}

/// The schedule's event has a `source`. The publisher's is empty.
#[derive(Deserialize)]
struct Invocation {
    source: Option<IgnoredAny>,
}

/// Once a minute is enough, and is far fewer writes: a reader applies what came since.
async fn summarize(
    queries: &Queries,
    settings: &SummarySettings,
    invocation: Invocation,
) -> Result<(), Error> {
    if invocation.source.is_some() {
        let deadline = queries.now() + SUMMARIZE_FOR;
        queries.keep_summaries(settings, deadline).await?;
    }
    Ok(())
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
