//! The real transport: HTTP and SMTP, each bounded in time and in how much it reads.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use http::Response;
use http::header::RETRY_AFTER;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use mirror_alerts::mail::{MailError, Mailer, Sent, SmtpUrl, Unreached, parse_mailboxes};
use mirror_alerts::tls;
use mirror_model::{Alert, InvalidInput};
use tokio::sync::OnceCell;

use crate::http_client::{self, HttpClient, Reach};
use crate::public;
use crate::transport::{Answer, Outgoing, Transport, Verdict};

const TIMEOUT: Duration = Duration::from_secs(15);

/// An answer that is read to its end leaves the connection fit for the next request. A longer or
/// slower one is dropped with its connection.
const MAX_ANSWER_BYTES: usize = 16 * 1024;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(1);

/// Where `--alert-email` or `alertEmail` leads: a mail server, a directory or an SNS topic.
#[async_trait]
pub trait AlertEmail: Send + Sync {
    async fn send_alert(&self, alert: &Alert) -> Answer;
}

#[async_trait]
impl AlertEmail for Mailer {
    async fn send_alert(&self, alert: &Alert) -> Answer {
        match self.deliver(alert).await {
            Ok(sent) => answer_of_recipients(&sent),
            Err(error) => answer_of_failure(&error),
        }
    }
}

fn answer_of_failure(error: &MailError) -> Answer {
    let verdict = match error.code() {
        _ if error.is_final() => Verdict::Rejected,
        Some(_) => Verdict::Failed,
        None => Verdict::Unavailable,
    };
    Answer {
        status: error.code(),
        rejection: error.is_final().then(|| error.to_string()),
        ..Answer::not_taken(verdict, error.to_string())
    }
}

fn answer_of_recipients(sent: &Sent) -> Answer {
    let (rejected, deferred): (Vec<_>, Vec<_>) =
        (sent.unreached.iter()).partition(|(_, error)| error.is_final());
    let addresses = |all: &[&Unreached]| Vec::from_iter(all.iter().map(|it| it.0.to_string()));
    let cause =
        |all: &[&Unreached]| Some(format!("{}: {}", addresses(all).join(", "), all.first()?.1));
    let mut answer = match deferred.first().or(rejected.first()) {
        Some((_, error)) if sent.reached == 0 => answer_of_failure(error),
        _ => Answer::taken(),
    };
    answer.rejection = cause(&rejected);
    if answer.verdict == Verdict::Taken {
        let causes = answer.rejection.clone().into_iter().chain(cause(&deferred));
        answer.text = Vec::from_iter(causes.map(|it| format!("not taken for {it}"))).join("; ");
    }
    answer.deferred = addresses(&deferred);
    answer
}

pub struct Network {
    /// Each is built at its first use, since loading the trusted roots takes longer than an idle
    /// run does.
    anywhere: OnceCell<HttpClient>,
    public_only: OnceCell<HttpClient>,
    timeout: Duration,
    alert_email: Option<Arc<dyn AlertEmail>>,
}

impl Network {
    pub fn new(alert_email: Option<Arc<dyn AlertEmail>>) -> Self {
        Self {
            anywhere: OnceCell::new(),
            public_only: OnceCell::new(),
            timeout: TIMEOUT,
            alert_email,
        }
    }

    /// How long a receiver has to answer. It is 15 seconds by default.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    async fn post(
        &self,
        url: &str,
        reach: Reach,
        headers: Vec<(String, String)>,
        body: Vec<u8>,
    ) -> Answer {
        let Ok(request) = http_client::post(url, headers, body) else {
            return Answer::not_taken(Verdict::Unavailable, "the URL cannot be read");
        };
        let client = match reach {
            Reach::Anywhere => &self.anywhere,
            Reach::Public => &self.public_only,
        };
        let client = match client.get_or_try_init(|| HttpClient::new(reach)).await {
            Ok(client) => client,
            Err(error) => {
                let answer =
                    Answer::not_taken(Verdict::Unavailable, "the HTTP client cannot start");
                return answer.with_detail(root_cause(&*error));
            }
        };
        match tokio::time::timeout(self.timeout, client.send(request)).await {
            Ok(Ok(response)) => read_answer(response).await,
            Ok(Err(error)) if let Some(fault) = tls::fault_in(&error) => Answer::not_taken(
                Verdict::Unavailable,
                format!("could not connect, because {fault}"),
            ),
            Ok(Err(error)) if error.is_connect() => {
                Answer::not_taken(Verdict::Unavailable, "could not connect")
                    .with_detail(root_cause(&error))
            }
            Ok(Err(error)) => Answer::not_taken(Verdict::Failed, "the request failed")
                .with_detail(root_cause(&error)),
            Err(_) => Answer::not_taken(
                Verdict::Failed,
                format!("no answer within {:?}", self.timeout),
            ),
        }
    }

    async fn mailer(
        &self,
        reach: Reach,
        server: &str,
        from: Option<&str>,
        to: &str,
    ) -> Result<Mailer, InvalidInput> {
        let sender = from.map(parse_mailboxes).transpose()?;
        let mut url: SmtpUrl = server.parse()?;
        if reach == Reach::Public {
            url.connect_at(public::address_of(url.host()).await?);
        }
        let mailer = Mailer::new(
            sender.and_then(|mut it| it.pop()),
            parse_mailboxes(to)?,
            url,
        );
        Ok(mailer.with_timeout(self.timeout))
    }

    async fn send_within(&self, reach: Reach, message: Outgoing) -> Answer {
        match message {
            Outgoing::Post { url, headers, body } => {
                self.post(url.expose(), reach, headers, body).await
            }
            Outgoing::Mail {
                server,
                from,
                to,
                alert,
            } => match self
                .mailer(reach, server.expose(), from.as_deref(), &to)
                .await
            {
                Ok(mailer) => mailer.send_alert(&alert).await,
                Err(error) => Answer::not_taken(Verdict::Unavailable, error.to_string()),
            },
            Outgoing::AlertEmail(alert) => match &self.alert_email {
                Some(recipient) => recipient.send_alert(&alert).await,
                None => Answer::not_taken(Verdict::Unavailable, "no alert email is set"),
            },
        }
    }
}

#[async_trait]
impl Transport for Network {
    async fn send(&self, message: Outgoing) -> Answer {
        self.send_within(Reach::Anywhere, message).await
    }

    async fn send_to_public(&self, message: Outgoing) -> Answer {
        self.send_within(Reach::Public, message).await
    }
}

/// The status alone decides the verdict, whatever becomes of the body.
async fn read_answer(mut response: Response<Incoming>) -> Answer {
    let mut answer = Answer::of_http_status(response.status().as_u16());
    let retry_after = response.headers().get(RETRY_AFTER);
    answer.retry_after = retry_after.and_then(|value| parse_retry_after(value.to_str().ok()?));
    let mut body = Vec::new();
    let read = async {
        while body.len() < MAX_ANSWER_BYTES
            && let Some(Ok(frame)) = response.frame().await
        {
            body.extend(frame.into_data().unwrap_or_default());
        }
    };
    let _ = tokio::time::timeout(ANSWER_TIMEOUT, read).await;
    body.truncate(MAX_ANSWER_BYTES);
    answer.text = String::from_utf8_lossy(&body).into_owned();
    answer
}

/// A number of seconds, or an HTTP date.
fn parse_retry_after(text: &str) -> Option<Duration> {
    if let Ok(seconds) = text.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let until = DateTimeParser::new().parse_timestamp(text.trim()).ok()?;
    until.duration_since(Timestamp::now()).try_into().ok()
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    causes.last().unwrap_or(error).to_string()
}
