//! Alert mail: through an SMTP server, or as `.eml` files where there is none.

mod about;
mod error;
mod smtp_url;
mod subject;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lettre::address::Envelope;
use lettre::message::Body;
use lettre::message::header::{ContentTransferEncoding, ContentType, MIME_VERSION_1_0};
use lettre::{AsyncSmtpTransport, AsyncTransport, Tokio1Executor};
use mirror_model::{Alert, InvalidInput};
use tempfile::NamedTempFile;

pub use about::records_in_header;
pub use error::MailError;
pub use lettre::message::Mailbox;
pub use smtp_url::SmtpUrl;

const SMTP_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Mailer {
    from: Mailbox,
    to: Vec<Mailbox>,
    route: Route,
    timeout: Duration,
}

enum Route {
    Outbox(PathBuf),
    Smtp(AsyncSmtpTransport<Tokio1Executor>),
}

/// A message that at least one recipient will get.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Sent {
    /// Its file, if it went to the outbox.
    pub file: Option<PathBuf>,
    /// The recipients that the server would not take it for.
    pub refused: Vec<Mailbox>,
}

/// Reads addresses separated by commas or semicolons, each with or without a name.
pub fn parse_mailboxes(text: &str) -> Result<Vec<Mailbox>, InvalidInput> {
    let not_an_address = |text: &str| {
        InvalidInput(format!(
            "{text:?} is not an email address: give one, as in owner@example.com"
        ))
    };
    // A name in quotes may hold a comma, as in `"Doe, Sam" <sam@example.com>`.
    let mut in_quotes = false;
    let is_separator = |character| {
        in_quotes ^= character == '"';
        !in_quotes && matches!(character, ',' | ';' | '\n')
    };
    let mut mailboxes: Vec<Mailbox> = Vec::new();
    for part in text.split(is_separator).map(str::trim) {
        if part.is_empty() {
            continue;
        }
        let mailbox: Mailbox = part.parse().map_err(|_| not_an_address(part))?;
        if !mailboxes.iter().any(|known| known.email == mailbox.email) {
            mailboxes.push(mailbox);
        }
    }
    if mailboxes.is_empty() {
        return Err(not_an_address(text));
    }
    Ok(mailboxes)
}

impl Mailer {
    pub fn new(from: Mailbox, to: Vec<Mailbox>, server: &SmtpUrl) -> Self {
        Self {
            from,
            to,
            route: Route::Smtp(server.transport()),
            timeout: SMTP_TIMEOUT,
        }
    }

    pub fn outbox(from: Mailbox, to: Mailbox, directory: &Path) -> Self {
        Self {
            from,
            to: vec![to],
            route: Route::Outbox(directory.to_owned()),
            timeout: SMTP_TIMEOUT,
        }
    }

    /// Sets how long a message may take, from connecting to the server's last answer.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sends a plain-text message to every recipient.
    pub async fn deliver(&self, alert: &Alert) -> Result<Sent, MailError> {
        let id = format!(
            "{}-{:08x}",
            jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ"),
            fastrand::u32(..)
        );
        let message = self.compose(&id, alert)?;
        match &self.route {
            Route::Smtp(server) => {
                tokio::time::timeout(self.timeout, self.submit(server, &message))
                    .await
                    .map_err(|_| MailError::TimedOut)?
            }
            Route::Outbox(directory) => write_to_outbox(directory, &id, &message),
        }
    }

    fn compose(&self, id: &str, alert: &Alert) -> Result<Vec<u8>, MailError> {
        let Alert {
            subject,
            body,
            about,
        } = alert;
        let text = match self.route {
            Route::Smtp(_) => Body::new(body.to_owned()),
            // A file has no transport to suit, and then reads as it is in any editor.
            Route::Outbox(_) => {
                Body::new_with_encoding(body.to_owned(), ContentTransferEncoding::Binary)
                    .unwrap_or_else(Body::new)
            }
        };
        let mut message = lettre::Message::builder()
            .message_id(Some(format!("<{id}@{}>", self.from.email.domain())))
            .from(self.from.clone());
        for recipient in &self.to {
            message = message.to(recipient.clone());
        }
        if matches!(self.route, Route::Outbox(_)) {
            message = message.raw_header(about::header(about));
        }
        let message = message
            .raw_header(subject::header(subject))
            .header(MIME_VERSION_1_0)
            .header(ContentType::TEXT_PLAIN)
            .body(text)
            .map_err(|_| MailError::NoRecipient)?;
        Ok(message.formatted())
    }

    async fn submit(
        &self,
        server: &AsyncSmtpTransport<Tokio1Executor>,
        message: &[u8],
    ) -> Result<Sent, MailError> {
        let send_to = async |recipients: &[Mailbox]| {
            let addresses = recipients.iter().map(|to| to.email.clone()).collect();
            let envelope = Envelope::new(Some(self.from.email.clone()), addresses)
                .map_err(|_| MailError::NoRecipient)?;
            let answer = server.send_raw(&envelope, message).await;
            answer.map(drop).map_err(|error| MailError::of_smtp(&error))
        };
        let refusal = match send_to(&self.to).await {
            Ok(()) => return Ok(Sent::default()),
            Err(error) if error.is_refusal() && self.to.len() > 1 => error,
            Err(error) => return Err(error),
        };

        // One address that no longer exists fails the message for all, so try each alone.
        let mut refused = Vec::new();
        for recipient in &self.to {
            match send_to(std::slice::from_ref(recipient)).await {
                Ok(()) => {}
                Err(error) if error.is_refusal() => refused.push(recipient.clone()),
                Err(error) => return Err(error),
            }
        }
        if refused.len() == self.to.len() {
            return Err(refusal);
        }
        Ok(Sent {
            file: None,
            refused,
        })
    }
}

fn write_to_outbox(directory: &Path, id: &str, message: &[u8]) -> Result<Sent, MailError> {
    let file = directory.join(format!("{id}.eml"));
    // Whoever watches the directory never sees half a message.
    let write = || {
        std::fs::create_dir_all(directory)?;
        let mut draft = NamedTempFile::with_suffix_in(".tmp", directory)?;
        draft.write_all(message)?;
        draft.persist(&file)?;
        Ok(())
    };
    match write() {
        Ok(()) => Ok(Sent {
            file: Some(file),
            refused: Vec::new(),
        }),
        Err(source) => Err(MailError::Outbox { file, source }),
    }
}
