//! The function behind the web's Function URL. The routes are in `mirror-web`.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use lambda_http::{Error, Request, service_fn};
use mirror_deployment::AWAITS_RESTORE;
use mirror_deployment::stack::{StackHost, Wiring};
use mirror_web::WebOptions;
use tokio::sync::OnceCell;
use tower::ServiceExt;

/// Within the function's 30 seconds.
const LONGEST_WAIT: Duration = Duration::from_secs(25);

/// Lambda refuses an answer over 6 MB, and counts it after escaping it once more.
const LARGEST_DOWNLOAD_BYTES: usize = 4 << 20;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    mirror_aws::init_logs();
    let aws = mirror_aws::function_config().await;
    let deployment = StackHost::new(&aws, Wiring::from_env(&aws)?).deployment();

    let mut options = WebOptions::default();
    // A waiting request holds a unit of concurrency. Without a cap, enough of them would have
    // ingest throttled, and the vendor does not send a webhook again.
    options.longest_wait = match mirror_aws::variable("MIRROR_WEB_CAPPED").as_deref() {
        Some("true") => LONGEST_WAIT,
        _ => Duration::ZERO,
    };
    options.longest_download = LONGEST_WAIT;
    options.largest_download_bytes = LARGEST_DOWNLOAD_BYTES;

    let (router, deployment, options) = (&OnceCell::new(), &deployment, &options);
    lambda_http::run(service_fn(|request: Request| async move {
        if !router.initialized() && deployment.awaits_restore().await? {
            return Ok((StatusCode::SERVICE_UNAVAILABLE, AWAITS_RESTORE).into_response());
        }
        let open = async || {
            let site = deployment.site(deployment.first(), options.clone()).await?;
            Ok::<_, Error>(site.into_router())
        };
        let router = router.get_or_try_init(open).await?.clone();
        Ok::<_, Error>(router.oneshot(request).await?)
    }))
    .await
}
