//! The routes of the webhook listener: the ingest handler, in place of a Function URL, and `/healthz`.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::request::Parts;
use http::{Request, StatusCode};
use ingest::{Ingest, SecretsByLabel, label_in};
use mirror_aws::SecretSource;
use mirror_signature::{HEADER, Secret, Signature};
use secrecy::ExposeSecret;

use crate::metrics::Metrics;
use crate::reception::Receptions;

pub(crate) struct Receiver {
    pub(crate) receptions: Arc<Receptions>,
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

/// One account's trouble must not take the server out of a load balancer while others are served.
async fn healthz(State(receiver): State<Arc<Receiver>>) -> (StatusCode, String) {
    let mut obstacle = receiver.receptions.first.vitals.obstacle().await;
    for further in receiver.receptions.further() {
        if obstacle.is_some() && further.vitals.obstacle().await.is_none() {
            obstacle = None;
        }
    }
    match obstacle {
        None => (StatusCode::OK, "ok\n".into()),
        Some(obstacle) => (StatusCode::SERVICE_UNAVAILABLE, format!("{obstacle}\n")),
    }
}

async fn receive(State(receiver): State<Arc<Receiver>>, head: Parts, body: Bytes) -> Response {
    let (received_at, timer) = (jiff::Timestamp::now(), receiver.metrics.time_answer());
    let (label, first) = (label_in(head.uri.path()), &receiver.receptions.first);
    let named = label.and_then(|label| receiver.receptions.of(&label.parse().ok()?));
    let reception = named.as_ref().unwrap_or(first);
    let vitals = &reception.vitals;
    let signature = head.headers.get(HEADER);
    let is_signed = signature.is_some_and(|it| Signature::parse(it).is_ok());
    // A handler keeps the secret that it has loaded. With one for each request, a secret that has
    // been replaced stops working at once.
    let secret = vitals.secret().map(|it| it.expose_secret().to_owned());
    let (first_label, queue) = (first.dir.account.to_string(), reception.queue.clone());
    let ingest = if reception.dir.is_further() {
        let secret = secret.and_then(|text| Secret::new(&text).ok());
        let only = secret.map(|secret| (reception.dir.account.to_string(), secret));
        Ingest::new(&first_label, queue, SecretSource::fixed(None))
            .with_further_accounts(SecretsByLabel::from_iter(only))
    } else {
        Ingest::new(&first_label, queue, SecretSource::fixed(secret))
    };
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
