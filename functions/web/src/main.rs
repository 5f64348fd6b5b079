//! The function behind the web's Function URL. The routes are in `mirror-web`.

use std::sync::Arc;
use std::time::Duration;

use lambda_http::Error;
use mirror_model::Account;
use mirror_pipeline::{Intake, IntakeReport, StoreResult, SystemClock};
use mirror_relay::Network;
use mirror_web::{Keys, Site, WebOptions};
use relay::{SqsIntake, Stores};

/// Within the function's 30 seconds.
const LONGEST_WAIT: Duration = Duration::from_secs(25);

/// Lambda refuses an answer over 6 MB, and counts it after escaping it once more.
const LARGEST_DOWNLOAD_BYTES: usize = 4 << 20;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    mirror_aws::init_logs();
    let aws = mirror_aws::function_config().await;
    let (stores, queues) = (Stores::from_env(&aws)?, SqsIntake::from_env(&aws)?);

    let mut options = WebOptions::default();
    // A waiting request holds a unit of concurrency. Without a cap, enough of them would have
    // ingest throttled, and the vendor does not send a webhook again.
    options.longest_wait = match mirror_aws::variable("MIRROR_WEB_CAPPED").as_deref() {
        Some("true") => LONGEST_WAIT,
        _ => Duration::ZERO,
    };
    options.longest_download = LONGEST_WAIT;
    options.largest_download_bytes = LARGEST_DOWNLOAD_BYTES;
    let first = site(&stores, &stores.first, Arc::new(queues), options.clone()).await?;
    let site = first.with_further_accounts(stores.registry(), move |account| {
        let (stores, options) = (stores.clone(), options.clone());
        // The queues are shared, so their figures are no further account's to see.
        let no_queues = Arc::new(IntakeReport::default());
        async move { site(&stores, &account, no_queues, options).await }
    });
    lambda_http::run(site.into_router()).await
}

async fn site(
    stores: &Stores,
    account: &Account,
    intake: Arc<dyn Intake>,
    options: WebOptions,
) -> StoreResult<Site> {
    Ok(Site::new(
        stores.queries(account).await?,
        Keys::new(stores.config(account), Arc::new(SystemClock)),
        stores.relay(account, Arc::new(Network::new(None))),
        intake,
        options,
    ))
}
