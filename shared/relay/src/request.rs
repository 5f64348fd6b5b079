//! Puts a message in its destination's format, signs it, sends it once, and records how that went.

use mirror_alerts::Message;
use mirror_model::{Alert, RecordKey, Time, json};
use mirror_pipeline::feed::EntryKey;
use mirror_query::Scope;
use mirror_query::text::one_line;
use mirror_signature::Secret;
use serde_json::json;
use sha2::{Digest, Sha256};
use url::Url;

use crate::compose::Content;
use crate::destination::Destination;
use crate::destination_type::DestinationType;
use crate::hidden::Hidden;
use crate::progress::{Attempt, Sample};
use crate::relay::Relay;
use crate::setup::Setup;
use crate::target::{Target, changes, vendor};
use crate::transport::{Answer, Outgoing, Verdict};

const TEST: &str = "test";

const ANSWER_BYTES_KEPT: usize = 200;

/// Shorter parts of a URL or header are not worth hiding, and would be found in ordinary words.
const SHORTEST_SECRET: usize = 6;

const NO_SIGNING_SECRET: &str = "there is no signing secret to sign with: set LISTINGSAPI_WEBHOOK_SECRET, or for a stack run `listings-mirror setup`";

impl Content {
    fn as_alert(&self, setup: &Setup) -> Message {
        match self {
            Self::Alert(notice) => Message::notice(notice),
            Self::Summary(notices) => Message::summary(notices),
            Self::Digest(notices) => {
                let is_weekly = setup.digest.as_ref().is_some_and(|it| it.is_weekly());
                Message::digest(notices, is_weekly)
            }
            Self::Report(report) => Message::report(report),
            Self::Change(_) | Self::Webhook { .. } | Self::Test => Message::test(),
        }
    }

    fn alerted_records(&self) -> Vec<RecordKey> {
        let notices = match self {
            Self::Alert(notice) => std::slice::from_ref(&**notice),
            Self::Summary(notices) | Self::Digest(notices) => notices,
            _ => &[],
        };
        notices
            .iter()
            .filter_map(|notice| notice.record.clone())
            .collect()
    }

    pub(crate) fn remarks(&self) -> Option<&vendor::Remarks> {
        match self {
            Self::Webhook { remarks, .. } => remarks.as_ref(),
            _ => None,
        }
    }

    /// Whether a receiver has good reason to refuse it, and always will.
    pub(crate) fn lacks_an_id(&self) -> bool {
        self.remarks().is_some_and(|it| !it.missing.is_empty())
    }

    pub(crate) fn event(&self) -> String {
        match self {
            Self::Change(change) => format!("{}.{}", change.key.kind, change.action),
            Self::Webhook { event, .. } => event.clone(),
            Self::Alert(notice) => notice.kind.to_string(),
            Self::Summary(_) => "summary".into(),
            Self::Digest(_) => "digest".into(),
            Self::Report(_) => "report".into(),
            Self::Test => TEST.into(),
        }
    }
}

impl Relay {
    /// The same at every attempt and every resend, so that a receiver can drop repeats.
    pub(crate) fn message_id(&self, entry: &EntryKey, index: usize) -> String {
        self.id_for(&format!("{entry}/{index}"))
    }

    pub(crate) fn id_for(&self, unique: &str) -> String {
        let hash = Sha256::digest(format!("{}/{unique}", self.account));
        format!("msg_{}", hex::encode(&hash[..16]))
    }

    /// `only_to` has the recipients of a mail that have yet to get it, or is empty for all.
    pub(crate) async fn attempt(
        &self,
        destination: &Destination,
        message_id: String,
        content: &Content,
        only_to: &[String],
    ) -> (Attempt, Answer) {
        let time = self.now();
        let outgoing = self.outgoing(destination, &message_id, content, only_to, time);
        let mut answer = match outgoing.await {
            Ok(outgoing) => self.send(&destination.setup, outgoing).await,
            Err(lack) => Answer::not_taken(Verdict::Unavailable, lack),
        };
        destination.target().read_answer(&mut answer);
        if answer
            .status
            .is_some_and(|it| destination.setup.accept.contains(&it))
        {
            (answer.verdict, answer.error) = (Verdict::Taken, None);
        }
        let attempt = Attempt {
            time,
            message_id,
            event: content.event(),
            origin: content.remarks().map(|it| it.origin.to_owned()),
            status: answer.status,
            duration_ms: self.now().since(time).as_millis() as u64,
            error: answer.error.as_ref().map(|error| match &answer.detail {
                Some(detail) => format!("{error}: {}", fit_to_keep(detail, destination)),
                None => shortened(error),
            }),
            // No text of a mail server's is kept, so all of this is our own.
            answer: match destination.destination_type() {
                DestinationType::Email => shortened(&answer.text),
                _ => fit_to_keep(&answer.text, destination),
            },
        };
        (attempt, answer)
    }

    async fn send(&self, setup: &Setup, outgoing: Outgoing) -> Answer {
        if !setup.public_only || setup.uses_mail_server() {
            return self.transport.send(outgoing).await;
        }
        match setup.check_reach().await {
            Ok(()) => self.transport.send_to_public(outgoing).await,
            Err(refusal) => Answer::not_taken(Verdict::Unavailable, refusal.0),
        }
    }

    /// Sends a test message. A database is asked whether it would take the tables, and is left as
    /// it was.
    pub(crate) async fn attempt_test(&self, destination: &Destination, sample: Sample) -> Attempt {
        let Target::Postgres(database) = destination.target() else {
            let content = match self.content_of(destination, sample).await {
                Ok(content) => content,
                Err(cause) => {
                    let answer = Answer::not_taken(Verdict::Unavailable, cause);
                    return self.attempt_without_message(self.now(), TEST, &answer);
                }
            };
            let id = self.id_for(&hex::encode(self.random_bytes::<16>()));
            let (mut attempt, answer) = self.attempt(destination, id, &content, &[]).await;
            attempt.event = TEST.into();
            // A test is to show that everyone is reached.
            if answer.rejection.is_some() || !answer.deferred.is_empty() {
                attempt.error.get_or_insert(attempt.answer.clone());
            }
            return attempt;
        };
        let time = self.now();
        let answer = self.test_tables(&destination.name, &database).await;
        self.attempt_without_message(time, TEST, &answer)
    }

    async fn content_of(
        &self,
        destination: &Destination,
        sample: Sample,
    ) -> Result<Content, String> {
        if sample == Sample::Plain {
            return Ok(Content::Test);
        }
        let report = async {
            let zone = self.queries.seen_by(Scope::Account).time_zone().await?;
            let cadence = destination.setup.report.unwrap_or_default();
            let period = cadence.period_at(self.now(), &zone).previous();
            self.report_for(destination, period).await
        };
        let report = report.await.map_err(|error| error.to_string())?;
        report.ok_or("its groups have no store to report on".into())
    }

    /// The record of a `postgres` destination's turn, or of a test that sent no message. No such
    /// error holds a URL, so there is nothing to hide.
    pub(crate) fn attempt_without_message(
        &self,
        time: Time,
        event: &str,
        answer: &Answer,
    ) -> Attempt {
        Attempt {
            time,
            message_id: self.id_for(&format!("tables/{time}")),
            event: event.into(),
            origin: None,
            status: None,
            duration_ms: self.now().since(time).as_millis() as u64,
            error: answer.error.as_deref().map(shortened),
            answer: answer.text.clone(),
        }
    }

    /// The error says what the mirror lacks to send it.
    async fn outgoing(
        &self,
        destination: &Destination,
        id: &str,
        content: &Content,
        only_to: &[String],
        now: Time,
    ) -> Result<Outgoing, &'static str> {
        let alert = || {
            let message = content.as_alert(&destination.setup);
            match self.further_label() {
                Some(account) => message.of_account(account),
                None => message,
            }
        };
        let email = || Alert {
            about: content.alerted_records(),
            id: Some(id.to_owned()),
            only_to: only_to.to_vec(),
            ..alert().email()
        };
        let bytes = |body: serde_json::Value| body.to_string().into_bytes();
        Ok(match destination.target() {
            Target::Changes(endpoint) => {
                let (data, timestamp) = match content {
                    Content::Change(change) => (json!(change), change.changed_at),
                    _ => (json!({}), now),
                };
                let body = json!({ "type": content.event(), "timestamp": timestamp, "data": data });
                changes::message(&endpoint, &destination.secrets, id, now, bytes(body))
            }
            Target::Vendor(endpoint) => {
                let body = match content {
                    Content::Webhook { body, .. } => body.clone(),
                    _ => vendor::verification(id, now),
                };
                let secret = match &destination.setup.secret {
                    Some(own) => Secret::new(own.expose()).ok(),
                    None => self.signing_secret.current().await,
                };
                let secret = secret.ok_or(NO_SIGNING_SECRET)?;
                vendor::message(&endpoint, &secret, body, content.remarks())
            }
            Target::Slack(endpoint) => endpoint.post(Vec::new(), bytes(alert().slack())),
            Target::Teams(endpoint) => endpoint.post(Vec::new(), bytes(alert().teams())),
            Target::Email(mail) => mail.message(email(), &self.mail_server).await?,
            Target::AlertEmail => Outgoing::AlertEmail(email()),
            Target::Postgres(_) => unreachable!("tables are filled by turns of their own"),
        })
    }
}

fn shortened(own_words: &str) -> String {
    json::cut(&one_line(own_words), 2 * ANSWER_BYTES_KEPT)
}

/// The start of an answer or of a library's error, on one line. An error page often repeats the path that was
/// asked for, so whatever it quotes of the URL, the headers or the secrets is taken out.
fn fit_to_keep(text: &str, destination: &Destination) -> String {
    if text.is_empty() {
        return String::new();
    }
    let setup = &destination.setup;
    let url = Url::parse(setup.url.expose()).ok();
    let mut secrets = vec![setup.url.expose()];
    if let Some(url) = &url {
        secrets.extend([url.path(), url.username()]);
        secrets.extend(
            [url.host_str(), url.password(), url.query()]
                .into_iter()
                .flatten(),
        );
        secrets.extend(url.path().split('/'));
        secrets.extend(url.query().unwrap_or_default().split(['&', '=']));
    }
    secrets.extend(
        setup
            .headers
            .values()
            .flat_map(|value| value.expose().split(' ')),
    );
    secrets.extend(setup.secret.iter().map(Hidden::expose));
    secrets.extend(destination.secrets.iter().map(|one| one.secret.expose()));

    let mut text = text.replace(char::is_control, " ");
    for secret in secrets
        .iter()
        .filter(|secret| secret.len() >= SHORTEST_SECRET)
    {
        text = text.replace(secret, "[hidden]");
    }
    json::cut(text.trim(), ANSWER_BYTES_KEPT)
}
