//! The ingest handler behind an HTTP server, in place of a Function URL.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::body::Body;
use axum::extract::Request;
use axum::response::IntoResponse;
use axum::serve::ListenerExt;
use futures::TryStreamExt;
use http::StatusCode;
use ingest::{Ingest, MAX_BODY_BYTES};
use mirror_aws::SecretSource;
use tokio::net::TcpListener;

use crate::shutdown::Shutdown;
use crate::triggers::QueueTrigger;

/// Up to this much of an oversized body is read and thrown away. A sender that is cut off in
/// mid-body would see a connection reset instead of the 413. The figure is Lambda's own limit.
const DRAINED_BYTES: usize = 6 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// Passes every request to `ingest`, until the server stops.
pub(crate) async fn serve(
    listener: TcpListener,
    ingest: Ingest<QueueTrigger, SecretSource>,
    shutdown: Shutdown,
) -> Result<()> {
    let ingest = Arc::new(ingest);
    ingest.warm_up().await;
    let answer = async move |request: Request| {
        let received_at_ms = jiff::Timestamp::now().as_millisecond();
        let (head, body) = request.into_parts();
        match tokio::time::timeout(BODY_TIMEOUT, read(body)).await {
            Ok(Ok(body)) => ingest
                .handle(Request::from_parts(head, body), received_at_ms)
                .await
                .into_response(),
            _ => (StatusCode::BAD_REQUEST, "the body did not arrive whole\n").into_response(),
        }
    };
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    axum::serve(listener, axum::Router::new().fallback(answer))
        .with_graceful_shutdown(async move { shutdown.requested().await })
        .await?;
    Ok(())
}

/// Reads a body. Of an oversized one it keeps just enough for the handler to see that it is.
async fn read(body: Body) -> Result<Vec<u8>, axum::Error> {
    let (mut chunks, mut kept, mut seen) = (body.into_data_stream(), Vec::new(), 0);
    while seen < DRAINED_BYTES
        && let Some(chunk) = chunks.try_next().await?
    {
        seen += chunk.len();
        if kept.len() <= MAX_BODY_BYTES {
            kept.extend_from_slice(&chunk);
        }
    }
    Ok(kept)
}
