//! What the relay needs from the network.

use std::time::Duration;

use async_trait::async_trait;
use mirror_model::Alert;

use crate::hidden::Hidden;

/// One message, ready to leave. It has no `Debug`, since it holds secrets and reviews.
#[derive(Clone)]
pub enum Outgoing {
    Post {
        url: Hidden,
        headers: Vec<(String, String)>,
        body: Vec<u8>,
    },
    Mail {
        server: Hidden,
        from: Option<String>,
        to: String,
        alert: Alert,
    },
    /// For the recipient of `--alert-email` or `alertEmail`.
    AlertEmail(Alert),
}

/// What an attempt says about the message and about the receiver.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Taken,
    /// The receiver objects to this message, and may well take others.
    Refused,
    /// The receiver will never take this message, so it is not tried again.
    Rejected,
    /// It may be this message or it may be the receiver.
    Failed,
    /// No other message would have done better.
    Unavailable,
    /// The receiver wants no more: HTTP 410, or a Slack webhook that has been removed.
    Gone,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Answer {
    pub verdict: Verdict,
    /// The HTTP status or SMTP code, if one came.
    pub status: Option<u16>,
    /// Why it was not taken, in our own words.
    pub error: Option<String>,
    /// What a library has to add to that. It may quote the URL.
    pub detail: Option<String>,
    /// The recipients of a mail that were refused for good, and why.
    pub rejection: Option<String>,
    /// The recipients of a mail that are worth another attempt, if that is not all of them.
    pub deferred: Vec<String>,
    /// The start of what the receiver said.
    pub text: String,
    pub retry_after: Option<Duration>,
}

impl Answer {
    pub fn taken() -> Self {
        Self {
            verdict: Verdict::Taken,
            status: None,
            error: None,
            detail: None,
            rejection: None,
            deferred: Vec::new(),
            text: String::new(),
            retry_after: None,
        }
    }

    pub fn not_taken(verdict: Verdict, error: impl Into<String>) -> Self {
        Self {
            verdict,
            error: Some(error.into()),
            ..Self::taken()
        }
    }

    pub(crate) fn with_detail(self, detail: String) -> Self {
        let detail = Some(detail);
        Self { detail, ..self }
    }

    /// Whether the message is done with, but for any recipients that are deferred.
    pub(crate) fn is_settled(&self) -> bool {
        matches!(self.verdict, Verdict::Taken | Verdict::Rejected)
    }

    pub fn of_http_status(status: u16) -> Self {
        let failure = |verdict| Self::not_taken(verdict, format!("HTTP {status}"));
        let answer = match status {
            200..=299 => Self::taken(),
            300..=399 => Self::not_taken(
                Verdict::Failed,
                format!(
                    "HTTP {status}, a redirect, which is not followed: if the receiver has done its work by then, add --accept {status} to the destination"
                ),
            ),
            400 | 413 | 422 => failure(Verdict::Refused),
            410 => failure(Verdict::Gone),
            429 => failure(Verdict::Unavailable),
            _ => failure(Verdict::Failed),
        };
        Self {
            status: Some(status),
            ..answer
        }
    }
}

#[async_trait]
pub trait Transport: Send + Sync {
    /// Makes one attempt, and gives up on it within 20 seconds.
    async fn send(&self, message: Outgoing) -> Answer;

    /// The same for a destination that has just resolved to public addresses. A transport that looks
    /// the name up again should connect to no other kind.
    async fn send_to_public(&self, message: Outgoing) -> Answer {
        self.send(message).await
    }
}
