//! Alert mail: through an SMTP server, or as `.eml` files where there is none.

mod about;
mod addresses;
mod error;
mod session;
mod smtp_url;
mod subject;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lettre::Address;
use lettre::message::header::{
    ContentTransferEncoding, ContentType, HeaderName, HeaderValue, MIME_VERSION_1_0,
};
use lettre::message::{Body, MultiPart};
use mirror_model::Alert;
use tempfile::NamedTempFile;
use tokio::time::{Instant, timeout, timeout_at};

pub use about::records_in_header;
pub use addresses::parse_mailboxes;
pub use error::MailError;
pub use lettre::message::Mailbox;
use session::Session;
pub use session::Unreached;
pub use smtp_url::SmtpUrl;

const SMTP_TIMEOUT: Duration = Duration::from_secs(20);
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Mailer {
    from: Mailbox,
    to: Vec<Mailbox>,
    route: Route,
    timeout: Duration,
}

enum Route {
    Outbox(PathBuf),
    Smtp(SmtpUrl),
}

/// What came of a message that the server was willing to take.
#[derive(Debug, Default)]
pub struct Sent {
    /// Its file, if it went to the outbox.
    pub file: Option<PathBuf>,
    /// How many recipients will get it.
    pub reached: usize,
    pub unreached: Vec<Unreached>,
}

impl Mailer {
    /// `to` is not empty. The sender is by default the login, or else the first recipient.
    pub fn new(from: Option<Mailbox>, to: Vec<Mailbox>, server: SmtpUrl) -> Self {
        Self {
            from: (from.or(server.own_mailbox())).unwrap_or_else(|| to[0].clone()),
            to,
            route: Route::Smtp(server),
            timeout: SMTP_TIMEOUT,
        }
    }

    pub fn outbox(from: Option<Mailbox>, to: Vec<Mailbox>, directory: &Path) -> Self {
        Self {
            from: from.unwrap_or_else(|| to[0].clone()),
            to,
            route: Route::Outbox(directory.to_owned()),
            timeout: SMTP_TIMEOUT,
        }
    }

    /// Sets how long a message may take, from connecting to the server's last answer.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sends the message to every recipient, or to those that `alert.only_to` names.
    pub async fn deliver(&self, alert: &Alert) -> Result<Sent, MailError> {
        let unique = format!(
            "{}-{:08x}",
            jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ"),
            fastrand::u32(..)
        );
        let message = self.compose(alert.id.as_ref().unwrap_or(&unique), alert)?;
        let is_meant = |address: &Address| {
            alert.only_to.is_empty() || alert.only_to.contains(&address.to_string())
        };
        let to = self.to.iter().map(|mailbox| mailbox.email.clone());
        match &self.route {
            Route::Smtp(server) => {
                (self.submit(server, to.filter(is_meant).collect(), &message)).await
            }
            Route::Outbox(directory) => Ok(Sent {
                file: Some(write_to_outbox(directory, &unique, &message)?),
                reached: self.to.len(),
                unreached: Vec::new(),
            }),
        }
    }

    fn compose(&self, id: &str, alert: &Alert) -> Result<Vec<u8>, MailError> {
        let text = match self.route {
            Route::Smtp(_) => Body::new(alert.body.clone()),
            // A file has no transport to suit, and then reads as it is in any editor.
            Route::Outbox(_) => {
                Body::new_with_encoding(alert.body.clone(), ContentTransferEncoding::Binary)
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
            message = message.raw_header(about::header(&alert.about));
        }
        // This keeps out-of-office replies away.
        let automatic = HeaderName::new_from_ascii_str("Auto-Submitted");
        let message = message
            .raw_header(HeaderValue::new(automatic, "auto-generated".into()))
            .raw_header(subject::header(&alert.subject));
        let message = match alert.html.clone() {
            Some(html) => message.multipart(MultiPart::alternative_plain_html(text, html)),
            None => (message.header(MIME_VERSION_1_0))
                .header(ContentType::TEXT_PLAIN)
                .body(text),
        };
        Ok(message.map_err(|_| MailError::NoRecipient)?.formatted())
    }

    async fn submit(
        &self,
        server: &SmtpUrl,
        mut waiting: Vec<Address>,
        message: &[u8],
    ) -> Result<Sent, MailError> {
        let (from, deadline) = (&self.from.email, Instant::now() + self.timeout);
        let opened = timeout_at(deadline, Session::open(server, from)).await;
        let mut session = opened.unwrap_or(Err(MailError::TimedOut))?;
        let (mut sent, mut deferred) = (Sent::default(), Vec::new());
        // A server that takes only a few recipients at a time defers the rest to another round.
        while !waiting.is_empty() {
            let round = timeout_at(deadline, session.send(from, &waiting, message)).await;
            let unreached = match round.unwrap_or(Err(MailError::TimedOut)) {
                Ok(unreached) => unreached,
                Err(_) if sent.reached > 0 => break,
                Err(error) => return Err(error),
            };
            let reached = waiting.len() - unreached.len();
            sent.reached += reached;
            deferred = unreached;
            (sent.unreached).extend(deferred.extract_if(.., |(_, error)| error.is_final()));
            waiting = Vec::from_iter(deferred.iter().map(|(address, _)| address.clone()));
            if reached == 0 {
                break;
            }
        }
        sent.unreached.append(&mut deferred);
        let _ = timeout(GOODBYE_TIMEOUT, session.close()).await;
        Ok(sent)
    }
}

fn write_to_outbox(directory: &Path, name: &str, message: &[u8]) -> Result<PathBuf, MailError> {
    let file = directory.join(format!("{name}.eml"));
    // Whoever watches the directory never sees half a message.
    let write = || {
        std::fs::create_dir_all(directory)?;
        let mut draft = NamedTempFile::with_suffix_in(".tmp", directory)?;
        draft.write_all(message)?;
        draft.persist(&file)?;
        Ok(())
    };
    match write() {
        Ok(()) => Ok(file),
        Err(source) => Err(MailError::Outbox { file, source }),
    }
}
