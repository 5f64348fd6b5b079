//! Puts a message in its destination's format, signs it, sends it once, and records how that went.

use mirror_alerts::Message;
use mirror_model::{Alert, RecordKey, Time, json};
use mirror_pipeline::feed::EntryKey;
use mirror_query::text::one_line;
use reqwest::Url;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::compose::Content;
use crate::destination::{Destination, DestinationType, Setup};
use crate::progress::Attempt;
use crate::relay::Relay;
use crate::signing::signatures;
use crate::transport::{Answer, Outgoing, Verdict};

const ANSWER_BYTES_KEPT: usize = 200;

/// Shorter parts of a URL or header are not worth hiding, and would be found in ordinary words.
const SHORTEST_SECRET: usize = 6;

const NO_SIGNING_SECRET: &str = "there is no signing secret to sign with: set LISTINGSAPI_WEBHOOK_SECRET, or for a stack run `listings-mirror setup`";

impl Content {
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

    fn event(&self) -> String {
        match self {
            Self::Change(change) => format!("{}.{}", change.key.kind, change.action),
            Self::Webhook { event, .. } => event.clone(),
            Self::Alert(notice) => notice.kind.to_string(),
            Self::Summary(_) => "summary".into(),
            Self::Digest(_) => "digest".into(),
            Self::Test => "test".into(),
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

    pub(crate) async fn attempt(
        &self,
        destination: &Destination,
        message_id: String,
        content: &Content,
    ) -> (Attempt, Answer) {
        let time = self.now();
        let answer = match self.outgoing(destination, &message_id, content, time).await {
            Some(outgoing) => self.send(&destination.setup, outgoing).await,
            None => Answer::not_taken(Verdict::Unavailable, NO_SIGNING_SECRET),
        };
        let attempt = Attempt {
            time,
            message_id,
            event: content.event(),
            status: answer.status,
            duration_ms: self.now().since(time).as_millis() as u64,
            error: answer
                .error
                .as_deref()
                .map(|error| fit_to_keep(error, destination)),
            answer: fit_to_keep(&answer.text, destination),
        };
        (attempt, answer)
    }

    async fn send(&self, setup: &Setup, outgoing: Outgoing) -> Answer {
        if !setup.public_only {
            return self.transport.send(outgoing).await;
        }
        match setup.check_reach().await {
            Ok(()) => self.transport.send_to_public(outgoing).await,
            Err(refusal) => Answer::not_taken(Verdict::Unavailable, refusal.0),
        }
    }

    /// Sends a test message. A database is asked whether it would take the tables, and is left as
    /// it was.
    pub(crate) async fn attempt_test(&self, destination: &Destination) -> Attempt {
        if !destination.keeps_tables() {
            let id = self.id_for(&hex::encode(self.random_bytes::<16>()));
            return self.attempt(destination, id, &Content::Test).await.0;
        }
        let time = self.now();
        let answer = self.test_tables(destination).await;
        self.attempt_on_tables(time, "test", &answer)
    }

    /// The record of a turn or a test of a `postgres` destination. `mirror-sql` keeps the URL out of
    /// its errors, so there is nothing to hide.
    pub(crate) fn attempt_on_tables(&self, time: Time, event: &str, answer: &Answer) -> Attempt {
        let shortened = |error| json::cut(&one_line(error), 2 * ANSWER_BYTES_KEPT);
        Attempt {
            time,
            message_id: self.id_for(&format!("tables/{time}")),
            event: event.into(),
            status: None,
            duration_ms: self.now().since(time).as_millis() as u64,
            error: answer.error.as_deref().map(shortened),
            answer: answer.text.clone(),
        }
    }

    /// `None` if it needs the signing secret and there is none.
    async fn outgoing(
        &self,
        destination: &Destination,
        id: &str,
        content: &Content,
        now: Time,
    ) -> Option<Outgoing> {
        let signed_change = |data, timestamp: Time| {
            let body = json!({ "type": content.event(), "timestamp": timestamp, "data": data });
            standard_webhook(destination, id, now, body.to_string().into_bytes())
        };
        let alert = |message: Message| match self.is_further {
            true => alert(destination, &message.of_account(&self.account), content),
            false => alert(destination, &message, content),
        };
        Some(match (content, destination.destination_type()) {
            (Content::Change(change), _) => signed_change(json!(change), change.changed_at),
            (Content::Webhook { body, rebuilt, .. }, _) => {
                self.vendor_webhook(destination, body.clone(), *rebuilt)
                    .await?
            }
            (Content::Alert(notice), _) => alert(Message::notice(notice)),
            (Content::Summary(notices), _) => alert(Message::summary(notices)),
            (Content::Digest(notices), _) => alert(Message::digest(notices)),
            (Content::Test, DestinationType::Changes) => signed_change(json!({}), now),
            // The vendor's own check of an endpoint, which every receiver answers and none stores.
            (Content::Test, DestinationType::Vendor) => {
                let body =
                    json!({ "event": "endpoint.verification", "nonce": id, "timestamp": now });
                self.vendor_webhook(destination, body.to_string().into_bytes(), false)
                    .await?
            }
            (Content::Test, _) => alert(Message::test()),
        })
    }

    async fn vendor_webhook(
        &self,
        destination: &Destination,
        body: Vec<u8>,
        rebuilt: bool,
    ) -> Option<Outgoing> {
        let signature = self.signing_secret.current().await?.sign(&body);
        let mut headers = vec![(mirror_signature::HEADER, signature)];
        if rebuilt {
            headers.push(("x-mirror-origin", "recovered".into()));
        }
        Some(post(destination, headers, body))
    }
}

fn standard_webhook(destination: &Destination, id: &str, now: Time, body: Vec<u8>) -> Outgoing {
    let headers = vec![
        ("webhook-id", id.to_owned()),
        ("webhook-timestamp", now.seconds().to_string()),
        (
            "webhook-signature",
            signatures(&destination.secrets, id, now, &body),
        ),
    ];
    post(destination, headers, body)
}

fn alert(destination: &Destination, message: &Message, content: &Content) -> Outgoing {
    let setup = &destination.setup;
    let chat =
        |body: serde_json::Value| post(destination, Vec::new(), body.to_string().into_bytes());
    match destination.destination_type() {
        DestinationType::Slack => chat(message.slack()),
        DestinationType::Teams => chat(message.teams()),
        _ if destination.name.is_alert_email() => Outgoing::AlertEmail(Alert {
            about: content.alerted_records(),
            ..message.email()
        }),
        _ => Outgoing::Mail {
            server: setup.url.clone(),
            from: setup.from.clone(),
            to: setup.to.clone().unwrap_or_default(),
            alert: message.email(),
        },
    }
}

fn post(destination: &Destination, ours: Vec<(&str, String)>, body: Vec<u8>) -> Outgoing {
    let mut headers = vec![("content-type".to_owned(), "application/json".to_owned())];
    for (name, value) in ours {
        headers.push((name.to_owned(), value));
    }
    for (name, value) in &destination.setup.headers {
        headers.push((name.clone(), value.expose().to_owned()));
    }
    let url = destination.setup.url.clone();
    Outgoing::Post { url, headers, body }
}

/// The start of an answer or an error, on one line. An error page often repeats the path that was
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
