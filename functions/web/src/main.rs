//! The function behind the web's Function URL. The routes are in `mirror-web`.

mod event;

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use lambda_http::{Error, LambdaEvent, lambda_runtime, service_fn};
use mirror_deployment::{AWAITS_RESTORE, Deployment};
use mirror_web::WebOptions;
use tokio::sync::OnceCell;
use tower::ServiceExt;

/// Within the function's 30 seconds.
const LONGEST_WAIT: Duration = Duration::from_secs(25);

/// Lambda refuses an answer over 6 MB, and counts it in base64.
const LARGEST_DOWNLOAD_BYTES: usize = 4 << 20;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    mirror_aws::init_logs();
    let (deployment, _) = &Deployment::from_env().await?;
    // A waiting request holds a unit of concurrency. Without a cap, enough of them would have
    // ingest throttled, and the vendor does not send a webhook again.
    let is_capped = mirror_aws::variable("MIRROR_WEB_CAPPED").is_some_and(|it| it == "true");
    let options = &WebOptions {
        longest_wait: if is_capped {
            LONGEST_WAIT
        } else {
            Duration::ZERO
        },
        longest_download: LONGEST_WAIT,
        largest_download_bytes: LARGEST_DOWNLOAD_BYTES,
        ..WebOptions::default()
    };
    let router = &OnceCell::new();
    let respond = &async |request| {
        if !router.initialized() && deployment.awaits_restore().await? {
            return Ok((StatusCode::SERVICE_UNAVAILABLE, AWAITS_RESTORE).into_response());
        }
        let open = async || {
            let first = deployment.open(deployment.first()).await?;
            Ok::<_, Error>(first.site(options.clone()).into_router())
        };
        let router = router.get_or_try_init(open).await?.clone();
        Ok::<_, Error>(router.oneshot(request).await?)
    };
    lambda_runtime::run(service_fn(|event: LambdaEvent<_>| async move {
        let response = match event::request_in(event.payload) {
            Ok(request) => respond(request).await?,
            Err(refusal) => refusal.into_response(),
        };
        Ok::<_, Error>(event::answer_of(response).await?)
    }))
    .await
}
