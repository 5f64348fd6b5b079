//! Checks one request, queues it, and builds the answer.

use std::time::Duration;

use http::header::{ALLOW, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use mirror_queue::Message;
use mirror_signature::Signature;
use tokio::time::{Instant, timeout_at};
use tracing::Instrument;

use crate::further::{FurtherKeeper, FurtherSecrets};
use crate::keeper::Keeper;
use crate::refusal::{MAX_BODY_BYTES, Refusal};
use crate::{Queue, Secrets, retry};

// A cold start uses both budgets. Together they stay under four seconds, which leaves one of the
// vendor's five for the network and for Lambda itself.
const INIT_BUDGET: Duration = Duration::from_millis(1000);
const ANSWER_BUDGET: Duration = Duration::from_millis(2800);

const LONGEST_LABEL: usize = 64;

/// The webhook endpoint. The path says whose webhook it is.
pub struct Ingest<Q, S> {
    account: String,
    queue: Q,
    keeper: Keeper<S>,
    further: Option<FurtherKeeper>,
}

/// The account label that a request's path names, if it can be one. `/` names none.
pub fn label_in(path: &str) -> Option<String> {
    let label = path.trim_matches('/');
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    let is_label = (1..=LONGEST_LABEL).contains(&label.len()) && label.chars().all(is_plain);
    is_label.then(|| label.to_ascii_lowercase())
}

impl<Q: Queue, S: Secrets> Ingest<Q, S> {
    /// The endpoint of the first account, at `/` and at its label.
    pub fn new(account: &str, queue: Q, secrets: S) -> Self {
        Self {
            account: account.trim().to_owned(),
            queue,
            keeper: Keeper::new(secrets),
            further: None,
        }
    }

    /// Serves these accounts too, each at its label. Their secrets are read when first needed.
    pub fn with_further_accounts(self, secrets: impl FurtherSecrets + 'static) -> Self {
        Self {
            further: Some(FurtherKeeper::new(secrets)),
            ..self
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
        let deadline = Instant::now() + ANSWER_BUDGET;
        let further = match self.further_account_at(head.uri.path(), deadline).await {
            Ok(further) => further,
            Err(refusal) => return self.refuse(&refusal, &head, body.as_ref()),
        };
        let span = match &further {
            Some((account, _)) => tracing::error_span!("account", account),
            None => tracing::Span::none(),
        };
        let accepted = self.accept(&head, body.as_ref(), further, received_at_ms, deadline);
        match accepted.instrument(span.clone()).await {
            Ok(text) => plain_text(StatusCode::OK, text),
            Err(refusal) => span.in_scope(|| self.refuse(&refusal, &head, body.as_ref())),
        }
    }

    /// `None` if the path is the first account's.
    async fn further_account_at(
        &self,
        path: &str,
        deadline: Instant,
    ) -> Result<Option<(String, &FurtherKeeper)>, Refusal> {
        let bare = path.trim_matches('/');
        if bare.is_empty() || bare.eq_ignore_ascii_case(&self.account) {
            return Ok(None);
        }
        let further = label_in(path).zip(self.further.as_ref());
        let (label, keeper) = further.ok_or(Refusal::UnknownPath)?;
        keeper.find(&label, deadline).await?;
        Ok(Some((label, keeper)))
    }

    async fn accept(
        &self,
        head: &http::request::Parts,
        body: &[u8],
        further: Option<(String, &FurtherKeeper)>,
        received_at_ms: i64,
        deadline: Instant,
    ) -> Result<String, Refusal> {
        if head.method != Method::POST {
            return Err(Refusal::NotPost);
        }
        if body.len() > MAX_BODY_BYTES {
            return Err(Refusal::TooLarge);
        }

        let header = head.headers.get(mirror_signature::HEADER);
        let header = header.map(HeaderValue::as_bytes);
        let (verified, secret) = match &further {
            Some((label, keeper)) => keeper.verify(label, body, header, deadline).await?,
            None => self.keeper.verify(body, header, deadline).await?,
        };
        if let Some(answer) = secret.handshake_answer(verified) {
            tracing::info!(status = 200, "answered the verification handshake");
            return Ok(answer);
        }

        let mut message = Message::new(verified, received_at_ms);
        if let Some((label, _)) = &further {
            message = message.for_account(label);
        }
        retry::until(deadline, || self.queue.send(&message))
            .await
            .map_err(|cause| Refusal::QueueUnavailable { cause })?;
        let (hash, bytes) = (message.hash(), body.len());
        tracing::info!(status = 200, hash, bytes, "queued");
        Ok("queued\n".to_owned())
    }

    /// Anyone can ask for a wrong path or send too much. With an account's signature, it is a
    /// lost webhook.
    fn refuse(
        &self,
        refusal: &Refusal,
        head: &http::request::Parts,
        body: &[u8],
    ) -> Response<String> {
        if matches!(refusal, Refusal::UnknownPath | Refusal::TooLarge)
            && let Some(Ok(signature)) = head
                .headers
                .get(mirror_signature::HEADER)
                .map(Signature::parse)
        {
            let further = self.further.iter().flat_map(FurtherKeeper::secrets);
            let mut secrets = self.keeper.held().into_iter().chain(further);
            if secrets.any(|secret| secret.verify(body, &signature).is_ok()) {
                refusal.count_as_lost();
            }
        }
        refuse(refusal)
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
