//! Checks one request, queues it, and builds the answer.

use std::time::Duration;

use http::header::{ALLOW, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use mirror_queue::Message;
use tokio::time::{Instant, timeout_at};

use crate::keeper::Keeper;
use crate::refusal::{MAX_BODY_BYTES, Refusal};
use crate::{Queue, Secrets, retry};

// A cold start uses both budgets. Together they stay under four seconds, which leaves one of the
// vendor's five for the network and for Lambda itself.
const INIT_BUDGET: Duration = Duration::from_millis(1000);
const ANSWER_BUDGET: Duration = Duration::from_millis(2800);

/// The webhook endpoint of one account.
pub struct Ingest<Q, S> {
    account: String,
    queue: Q,
    keeper: Keeper<S>,
}

impl<Q: Queue, S: Secrets> Ingest<Q, S> {
    pub fn new(account: &str, queue: Q, secrets: S) -> Self {
        Self {
            account: account.trim().to_owned(),
            queue,
            keeper: Keeper::new(secrets),
        }
    }

    /// Loads the secret while the queue's connection opens. This only saves time: the first
    /// request does whatever is left undone.
    pub async fn warm_up(&self) {
        let deadline = Instant::now() + INIT_BUDGET;
        let (loaded, _) = tokio::join!(
            self.keeper.load(deadline),
            timeout_at(deadline, self.queue.warm_up())
        );
        if let Err(cause) = loaded {
            tracing::warn!(%cause, "the signing secret could not be read during init");
        }
    }

    /// Answers one request, which arrived at Unix time `received_at_ms`.
    pub async fn handle(
        &self,
        request: Request<impl AsRef<[u8]>>,
        received_at_ms: i64,
    ) -> Response<String> {
        let (head, body) = request.into_parts();
        match self.accept(&head, body.as_ref(), received_at_ms).await {
            Ok(text) => plain_text(StatusCode::OK, text),
            Err(refusal) => refuse(&refusal),
        }
    }

    async fn accept(
        &self,
        head: &http::request::Parts,
        body: &[u8],
        received_at_ms: i64,
    ) -> Result<String, Refusal> {
        let deadline = Instant::now() + ANSWER_BUDGET;
        let label = head.uri.path().trim_matches('/');
        if !label.is_empty() && !label.eq_ignore_ascii_case(&self.account) {
            return Err(Refusal::UnknownPath);
        }
        if head.method != Method::POST {
            return Err(Refusal::NotPost);
        }
        if body.len() > MAX_BODY_BYTES {
            return Err(Refusal::TooLarge);
        }

        let header = head.headers.get(mirror_signature::HEADER);
        let header = header.map(HeaderValue::as_bytes);
        let (verified, secret) = self.keeper.verify(body, header, deadline).await?;
        if let Some(answer) = secret.handshake_answer(verified) {
            tracing::info!(status = 200, "answered the verification handshake");
            return Ok(answer);
        }

        let message = Message::new(verified, received_at_ms);
        retry::until(deadline, || self.queue.send(&message))
            .await
            .map_err(|cause| Refusal::QueueUnavailable { cause })?;
        let (hash, bytes) = (message.hash(), body.len());
        tracing::info!(status = 200, hash, bytes, "queued");
        Ok("queued\n".to_owned())
    }
}

pub(crate) fn refuse(refusal: &Refusal) -> Response<String> {
    refusal.record();
    let mut response = plain_text(refusal.status(), format!("{refusal}\n"));
    if let Refusal::NotPost = refusal {
        let post = HeaderValue::from_static("POST");
        response.headers_mut().insert(ALLOW, post);
    }
    response
}

fn plain_text(status: StatusCode, text: String) -> Response<String> {
    let mut response = Response::new(text);
    *response.status_mut() = status;
    let plain = HeaderValue::from_static("text/plain");
    response.headers_mut().insert(CONTENT_TYPE, plain);
    response
}
