//! Every reason to turn a request away, with its status and how it is logged.

use http::StatusCode;
use mirror_signature::{MalformedSignature, Mismatch};

use crate::retry::GaveUp;

/// Larger bodies get 413. A body of this size fits in an SQS message even as base64.
pub const MAX_BODY_BYTES: usize = 256 * 1024;

/// Why a request was turned away. The message is sent to the caller, who could be anyone. So the
/// cause of an outage is kept out of it, and goes only to the log.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("the body is flagged as base64, but is not")]
    NotBase64,
    #[error("no such path: post to / or to /<account label>")]
    UnknownPath,
    #[error("this URL receives webhooks: use POST")]
    NotPost,
    #[error("the body is over the limit of {} KiB", MAX_BODY_BYTES / 1024)]
    TooLarge,
    #[error("the X-ListingsAPI-Signature header is missing")]
    Unsigned,
    #[error(transparent)]
    Malformed(#[from] MalformedSignature),
    #[error("{0}: check that sender and receiver have the same signing secret")]
    Mismatch(#[from] Mismatch),
    #[error(
        "no signing secret is set: run `listings-mirror secret set`, \
         or set LISTINGSAPI_WEBHOOK_SECRET for a local run"
    )]
    NoSecret,
    #[error("the signing secret could not be read: the cause is in the receiver's log")]
    SecretUnavailable { cause: GaveUp },
    #[error("the webhook could not be queued: the cause is in the receiver's log")]
    QueueUnavailable { cause: GaveUp },
}

impl Refusal {
    pub(crate) fn status(&self) -> StatusCode {
        match self {
            Self::NotBase64 => StatusCode::BAD_REQUEST,
            Self::UnknownPath => StatusCode::NOT_FOUND,
            Self::NotPost => StatusCode::METHOD_NOT_ALLOWED,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Unsigned | Self::Malformed(_) | Self::Mismatch(_) => StatusCode::UNAUTHORIZED,
            Self::NoSecret | Self::SecretUnavailable { .. } | Self::QueueUnavailable { .. } => {
                StatusCode::SERVICE_UNAVAILABLE
            }
        }
    }

    /// It shares the metric of bad signatures, and so their alarm.
    pub(crate) fn count_as_lost(&self) {
        tracing::warn!(
            status = self.status().as_u16(),
            "a signed webhook is lost: {self}"
        );
        mirror_aws::emit_metrics(&[("BadSignatures", 1)]);
    }

    /// Logs at the level that the refusal deserves, and counts a bad signature.
    pub(crate) fn record(&self) {
        let status = self.status().as_u16();
        match self {
            Self::SecretUnavailable { cause } | Self::QueueUnavailable { cause } => {
                tracing::error!(status, %cause, "{self}");
            }
            Self::NoSecret | Self::TooLarge => tracing::warn!(status, "{self}"),
            Self::Malformed(_) | Self::Mismatch(_) => {
                tracing::warn!(status, "{self}");
                mirror_aws::emit_metrics(&[("BadSignatures", 1)]);
            }
            // Every public URL gets such traffic. It must not raise an alarm.
            Self::NotBase64 | Self::UnknownPath | Self::NotPost | Self::Unsigned => {
                tracing::info!(status, "{self}");
            }
        }
    }
}
