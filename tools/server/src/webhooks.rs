//! The routes of the webhook listener: the ingest handler, in place of a Function URL, and `/healthz`.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::request::Parts;
use http::{Request, StatusCode};
use ingest::Ingest;
use mirror_aws::SecretSource;
use mirror_model::Account;
use mirror_signature::{HEADER, Signature};
use secrecy::ExposeSecret;

use crate::metrics::Metrics;
use crate::triggers::QueueTrigger;
use crate::vitals::Vitals;

pub(crate) struct Receiver {
    pub(crate) account: Account,
    pub(crate) queue: QueueTrigger,
    pub(crate) vitals: Arc<Vitals>,
    pub(crate) metrics: Arc<Metrics>,
}

impl Receiver {
    pub(crate) fn into_router(self) -> Router {
        Router::new()
            // An account may be labelled `healthz`.
            .route("/healthz", get(healthz).fallback(receive))
            .fallback(receive)
            .with_state(Arc::new(self))
    }
}

async fn healthz(State(receiver): State<Arc<Receiver>>) -> (StatusCode, String) {
    match receiver.vitals.obstacle().await {
        None => (StatusCode::OK, "ok\n".into()),
        Some(obstacle) => (StatusCode::SERVICE_UNAVAILABLE, format!("{obstacle}\n")),
    }
}

async fn receive(State(receiver): State<Arc<Receiver>>, head: Parts, body: Bytes) -> Response {
    let (received_at, timer) = (jiff::Timestamp::now(), receiver.metrics.time_answer());
    let vitals = &receiver.vitals;
    let signature = head.headers.get(HEADER);
    let is_signed = signature.is_some_and(|it| Signature::parse(it).is_ok());
    // A handler keeps the secret that it has loaded. With one for each request, a secret that has
    // been replaced stops working at once.
    let secret = vitals.secret().map(|it| it.expose_secret().to_owned());
    let (account, queue) = (receiver.account.to_string(), receiver.queue.clone());
    let ingest = Ingest::new(&account, queue, SecretSource::fixed(secret));
    let request = Request::from_parts(head, body);
    let response = ingest.handle(request, received_at.as_millisecond()).await;
    match response.status() {
        StatusCode::OK => vitals.note_accepted(),
        StatusCode::UNAUTHORIZED if is_signed => vitals.note_wrong_signature(),
        _ => {}
    }
    receiver.metrics.count_answer(response.status());
    timer.observe_duration();
    response.into_response()
}
