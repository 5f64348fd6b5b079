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
use crate::reception::{Reception, Receptions};

#[derive(Clone)]
pub(crate) struct Receiver {
    pub(crate) receptions: Arc<Receptions>,
    pub(crate) metrics: Arc<Metrics>,
}

impl Receiver {
    /// For a request that the listener has refused before it came here.
    pub(crate) fn note_refusal(&self, head: &Parts, status: StatusCode) {
        self.metrics.count_answer(status);
        if status == StatusCode::PAYLOAD_TOO_LARGE && signature_in(head).is_some() {
            self.reception_for(head).vitals.note_too_large();
        }
    }

    /// The first account's also answers for a path that names none.
    fn reception_for(&self, head: &Parts) -> Arc<Reception> {
        let named =
            label_in(head.uri.path()).and_then(|label| self.receptions.of(&label.parse().ok()?));
        named.unwrap_or_else(|| self.receptions.first())
    }

    /// A removed account's webhooks get 404 too, so only an account's own signature is evidence.
    fn note_wrong_path(&self, body: &[u8], signature: &Signature) {
        for reception in self.receptions.all() {
            let secret = reception
                .vitals
                .secret()
                .and_then(|it| Secret::new(it.expose_secret()).ok());
            if secret.is_some_and(|secret| secret.verify(body, signature).is_ok()) {
                reception.vitals.note_wrong_path();
            }
        }
    }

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
    let mut obstacle = receiver.receptions.first().vitals.obstacle().await;
    for reception in receiver.receptions.all() {
        if obstacle.is_some() && reception.vitals.obstacle().await.is_none() {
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
    let (first, reception) = (receiver.receptions.first(), receiver.reception_for(&head));
    let (vitals, signature) = (&reception.vitals, signature_in(&head));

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
    let request = Request::from_parts(head, body.clone());
    let response = ingest.handle(request, received_at.as_millisecond()).await;
    match (response.status(), signature) {
        (StatusCode::OK, _) => vitals.note_accepted(),
        (StatusCode::UNAUTHORIZED, Some(_)) => vitals.note_wrong_signature(),
        (StatusCode::NOT_FOUND, Some(signature)) => receiver.note_wrong_path(&body, &signature),
        _ => {}
    }
    receiver.metrics.count_answer(response.status());
    timer.observe_duration();
    response.into_response()
}

fn signature_in(head: &Parts) -> Option<Signature> {
    Signature::parse(head.headers.get(HEADER)?).ok()
}
