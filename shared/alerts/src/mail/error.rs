//! Why a message was not sent.

use std::error::Error;
use std::io;
use std::path::PathBuf;

use lettre::transport::smtp;

/// The permanent answers that are about the session, and so would meet any message.
const LOGIN_CODES: [u16; 4] = [530, 534, 535, 538];

/// Safe to log and to store. It keeps only the code of a server's answer, since the text may
/// repeat the login or the review.
#[derive(Debug, thiserror::Error)]
pub enum MailError {
    #[error(
        "the SMTP server refused the message with {code}: check the sender, the recipients and the server's content filter"
    )]
    Refused { code: u16 },
    #[error(
        "the SMTP server refused the login with {code}: check the user and password in the SMTP URL"
    )]
    Login { code: u16 },
    #[error("the SMTP server cannot take mail now, and answered {code}")]
    Busy { code: u16 },
    #[error("the SMTP server did not answer: check the SMTP URL")]
    TimedOut,
    #[error("the SMTP server cannot be reached ({0}): check the host and port in the SMTP URL")]
    Unreachable(io::ErrorKind),
    #[error(
        "no SMTP session could be set up: check the server's certificate, and that the SMTP URL has smtps:// for port 465 or ?tls=required for port 587"
    )]
    NoSession,
    #[error("the message has no recipient")]
    NoRecipient,
    #[error("could not write {}", file.display())]
    Outbox { file: PathBuf, source: io::Error },
}

impl MailError {
    /// Whether the server turned this message down for good. Any other error is an outage: it
    /// would meet the next message too, and may end.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Refused { .. })
    }

    /// The server's reply code, if it gave one.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code } | Self::Login { code } | Self::Busy { code } => Some(*code),
            _ => None,
        }
    }

    pub(super) fn of_smtp(error: &smtp::Error) -> Self {
        if let Some(code) = error.status().map(u16::from) {
            return match code {
                _ if LOGIN_CODES.contains(&code) => Self::Login { code },
                500.. => Self::Refused { code },
                _ => Self::Busy { code },
            };
        }
        if error.is_timeout() {
            return Self::TimedOut;
        }
        let io_error = error
            .source()
            .and_then(|cause| cause.downcast_ref::<io::Error>());
        match io_error.map(io::Error::kind) {
            // A failed TLS handshake is reported as invalid data.
            Some(io::ErrorKind::InvalidData) | None => Self::NoSession,
            Some(kind) => Self::Unreachable(kind),
        }
    }
}
