//! Why a message was not sent.

use std::error::Error;
use std::path::PathBuf;
use std::{fmt, io};

use lettre::transport::smtp;

use crate::tls;

/// Safe to log and to store. It keeps only the codes of a server's answer, since the text may
/// repeat the login or the review.
#[derive(Debug, thiserror::Error)]
pub enum MailError {
    #[error("the SMTP server refused the address with {0}: correct it, or take it out")]
    Recipient(Code),
    #[error(
        "the SMTP server refused the message with {0}: check its content filter and size limit"
    )]
    Content(Code),
    #[error(
        "the SMTP server refused the sender with {0}: give --from an address that this login may send as"
    )]
    Sender(Code),
    #[error(
        "the SMTP server refused the login with {0}: check the user and password in the SMTP URL"
    )]
    Login(Code),
    #[error(
        "the SMTP server has password login switched off, and answered {0}: have it allowed for this mailbox, or use another server"
    )]
    PasswordsOff(Code),
    #[error(
        "the SMTP server will not relay this mail, and answered {0}: put a user and password in the SMTP URL, or have it allow this machine"
    )]
    NoRelay(Code),
    #[error("the SMTP server's sending limit has been reached, and it answered {0}")]
    Quota(Code),
    #[error("the SMTP server demands STARTTLS: add ?tls=required to the SMTP URL")]
    DemandsTls,
    #[error(
        "the SMTP server does not offer STARTTLS on that port: use smtps:// for port 465, or ?tls=required for port 587"
    )]
    OffersNoTls,
    #[error(
        "the SMTP server offers no password login: take the user and password out of the SMTP URL, or use its port 587 or 465"
    )]
    OffersNoLogin,
    #[error("no secure session with the SMTP server could be set up, because {0}")]
    Tls(String),
    #[error("the SMTP server turned the connection away with {0}: have it allow this machine")]
    Unwelcome(Code),
    #[error("the SMTP server cannot take mail now, and answered {0}")]
    Busy(Code),
    #[error(
        "the SMTP server did not answer: check the SMTP URL, which needs smtps:// for port 465"
    )]
    TimedOut,
    #[error("the SMTP server cannot be reached ({0}): check the host and port in the SMTP URL")]
    Unreachable(io::ErrorKind),
    #[error("the server's answer is not SMTP, or it hung up: check the port in the SMTP URL")]
    NotSmtp,
    #[error("the message has no recipient")]
    NoRecipient,
    #[error("could not write {}", file.display())]
    Outbox { file: PathBuf, source: io::Error },
}

/// A reply code, with the enhanced one that may follow it, as in `550 5.1.1`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Code {
    basic: u16,
    enhanced: String,
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.basic, self.enhanced).trim_end())
    }
}

/// The part of a session that a server has objected to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Greeting,
    Login,
    Sender,
    Recipient,
    Content,
}

impl MailError {
    /// Whether no later attempt could succeed. Any other error is an outage, which may end.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Recipient(_) | Self::Content(_))
    }

    /// The server's reply code, if it gave one.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Recipient(code)
            | Self::Content(code)
            | Self::Sender(code)
            | Self::Login(code)
            | Self::PasswordsOff(code)
            | Self::NoRelay(code)
            | Self::Quota(code)
            | Self::Unwelcome(code)
            | Self::Busy(code) => Some(code.basic),
            _ => None,
        }
    }

    pub(super) fn at(stage: Stage, error: &smtp::Error) -> Self {
        if let Some(basic) = error.status().map(u16::from) {
            let text = error.source().map(ToString::to_string).unwrap_or_default();
            return Self::of_answer(stage, basic, &text.to_lowercase());
        }
        if let Some(fault) = tls::fault_in(error) {
            return Self::Tls(fault);
        }
        match error.source().and_then(|it| it.downcast_ref::<io::Error>()) {
            _ if error.is_timeout() => Self::TimedOut,
            Some(cause) => Self::Unreachable(cause.kind()),
            None => Self::NotSmtp,
        }
    }

    /// The stage alone does not say what is at fault. Postfix objects to a sender once it has the
    /// recipients, and SES and Microsoft 365 once they have the message.
    fn of_answer(stage: Stage, basic: u16, text: &str) -> Self {
        let is_enhanced = |word: &&str| {
            let is_number = |part: &str| part.len() <= 3 && part.parse::<u16>().is_ok();
            word.split('.').count() == 3 && word.split('.').all(is_number)
        };
        let enhanced = text.split(' ').next().filter(is_enhanced).unwrap_or("");
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        let code = Code {
            basic,
            enhanced: enhanced.to_owned(),
        };
        match (stage, basic, enhanced) {
            (_, ..500, _) => Self::Busy(code),
            (_, 538, _) | (_, _, "5.7.10" | "5.7.11") => Self::DemandsTls,
            _ if stage != Stage::Content && says(&["starttls"]) => Self::DemandsTls,
            (_, _, "5.7.30" | "5.7.139") => Self::PasswordsOff(code),
            (Stage::Greeting, ..) => Self::Unwelcome(code),
            (Stage::Login, ..) | (_, 534 | 535, _) => Self::Login(code),
            (_, 530, _) | (_, _, "5.7.57") => Self::NoRelay(code),
            (_, _, "5.4.5") => Self::Quota(code),
            (Stage::Sender | Stage::Content, ..) if says(&["quota"]) => Self::Quota(code),
            (Stage::Sender | Stage::Recipient, ..)
                if says(&[
                    "relay access",
                    "relay not",
                    "relaying",
                    "to relay",
                    "relay denied",
                ]) =>
            {
                Self::NoRelay(code)
            }
            (Stage::Sender, ..) | (_, _, "5.1.7" | "5.1.8" | "5.7.60") => Self::Sender(code),
            _ if says(&["sender", "sendas", "from address", "not verified"]) => Self::Sender(code),
            (Stage::Recipient, ..) => Self::Recipient(code),
            (Stage::Content, ..) => Self::Content(code),
        }
    }
}
