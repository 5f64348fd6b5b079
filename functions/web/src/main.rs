//! The function behind the web's Function URL. The routes are in `mirror-web`.

use std::sync::Arc;
use std::time::Duration;

use lambda_http::Error;
use mirror_pipeline::{Settings, SystemClock};
use mirror_query::Queries;
use mirror_relay::{Network, Relay};
use mirror_store::{DynamoConfig, DynamoStore, Tables, config_table_from_env};
use mirror_web::{Keys, Site, WebOptions};
use relay::SqsIntake;

/// Within the function's 30 seconds.
const LONGEST_WAIT: Duration = Duration::from_secs(25);

/// Lambda refuses an answer over 6 MB, and counts it after escaping it once more.
const LARGEST_DOWNLOAD_BYTES: usize = 4 << 20;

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
    let clock = Arc::new(SystemClock);

    let mut options = WebOptions::default();
    // A waiting request holds a unit of concurrency. Without a cap, enough of them would have
    // ingest throttled, and the vendor does not send a webhook again.
    options.longest_wait = match mirror_aws::variable("MIRROR_WEB_CAPPED").as_deref() {
        Some("true") => LONGEST_WAIT,
        _ => Duration::ZERO,
    };
    options.longest_download = LONGEST_WAIT;
    options.largest_download_bytes = LARGEST_DOWNLOAD_BYTES;
    let site = Site::new(
        Queries::attach(account.clone(), store.clone(), clock.clone()).await?,
        Keys::new(config.clone(), clock.clone()),
        Relay::new(account, store, config, clock, Arc::new(Network::new(None))),
        Arc::new(SqsIntake::from_env(&aws)?),
        options,
    );
    lambda_http::run(site.into_router()).await
}
