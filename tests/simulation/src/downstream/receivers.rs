//! The users' receivers, which refuse messages, hang and go down.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use async_trait::async_trait;
use mirror_model::{HOUR, SECOND, Time};
use mirror_relay::{Answer, Outgoing, Transport, Verdict};
use tokio::time::sleep;

use super::worker::Worker;

/// When the relay gives up on an answer.
const TIMEOUT: Duration = SECOND.saturating_mul(20);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Receiver {
    Changes,
    Vendor,
    Chat,
}

impl Receiver {
    /// Also the name of its destination.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Changes => "changes",
            Self::Vendor => "vendor",
            Self::Chat => "chat",
        }
    }

    pub(super) fn url(self) -> String {
        format!("https://receiver.example/{}", self.name())
    }
}

pub(crate) struct Request {
    pub(crate) to: Receiver,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) body: String,
}

/// What is wrong with a receiver. The calm mends all of it.
#[derive(Default)]
pub(super) struct Condition {
    down_until: Time,
    is_gone: bool,
    /// Whether it refuses a message every time, by the hash of each that it has seen.
    is_poison: BTreeMap<u64, bool>,
}

impl Worker {
    /// The answer of a receiver that does not take the request.
    fn objection_to(&self, request: &Request) -> Option<Answer> {
        let (side, now) = (&self.side, self.side.world.now());
        if !side.is_stormy() {
            return None;
        }
        let goes_down_until = side
            .happens(|odds| odds.outage)
            .then(|| now + side.up_to(HOUR * 3));
        let goes_away = side.happens(|odds| odds.gone);
        let would_be_poison = side.happens(|odds| odds.poison);
        let is_refused = side.happens(|odds| odds.refusal);
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&request.body);

        let mut state = side.state();
        let status = [302, 400, 404, 429, 500, 503][state.rng.usize(..6)];
        let condition = state.receivers.entry(request.to).or_default();
        condition.is_gone |= goes_away;
        if let Some(until) = goes_down_until.filter(|_| now >= condition.down_until) {
            side.count(|totals| totals.receiver_outages += 1);
            condition.down_until = until;
        }
        if now < condition.down_until {
            // Behind a proxy an outage is a 503, which could also be about this one message.
            Some(match condition.down_until.millis() % 2 {
                0 => Answer::of_http_status(503),
                _ => Answer::not_taken(Verdict::Unavailable, "the connection was refused"),
            })
        } else if condition.is_gone {
            Some(Answer::of_http_status(410))
        } else if *condition.is_poison.entry(hash).or_insert(would_be_poison) {
            side.count(|totals| totals.refusals_of_poison += 1);
            Some(Answer::of_http_status(422))
        } else if is_refused {
            side.count(|totals| totals.receiver_refusals += 1);
            Some(Answer::of_http_status(status))
        } else {
            None
        }
    }
}

#[async_trait]
impl Transport for Worker {
    async fn send(&self, message: Outgoing) -> Answer {
        let Outgoing::Post { url, headers, body } = message else {
            panic!("no destination is a mailbox");
        };
        let mut all = [Receiver::Changes, Receiver::Vendor, Receiver::Chat].into_iter();
        let to = all.find(|receiver| url.expose().ends_with(receiver.name()));
        let request = Request {
            to: to.expect("the URL is a receiver's"),
            headers: headers.into_iter().collect(),
            body: String::from_utf8(body).expect("the vendor sends only text"),
        };
        let side = &self.side;
        let trace =
            |what: &str| self.trace(|| format!("{:?} {what}: {}", request.to, request.body));
        let secret = side.world.state().secret.clone();
        sleep(side.up_to(Duration::from_millis(100))).await;

        if let Some(answer) = self.objection_to(&request) {
            trace(answer.error.as_deref().unwrap_or_default());
            if answer.status.is_some() && request.headers.contains_key("x-mirror-missing") {
                side.seen().refused_without_id.push(request);
            }
            return answer;
        }
        if request.to == Receiver::Vendor && side.world.plan.has_strict_receiver() {
            let (now, body) = (side.world.now().millis(), request.body.as_bytes());
            let header = |name: &str| request.headers.get(name).map(String::as_str);
            let status = side.seen().strict.post(now, &secret, header, body);
            if status != 200 {
                trace("finds fault with");
                side.seen().refused_without_id.push(request);
                return Answer::of_http_status(status);
            }
        }
        // In these two cases the receiver has kept the message. The relay cannot
        // know, so the message counts only once it has been sent again.
        if side.happens(|odds| odds.crash_mid_send) {
            side.count(|totals| totals.relay_crashes_mid_send += 1);
            trace("is being sent this as the relay crashes");
            return self.life.end().await;
        }
        if side.happens(|odds| odds.timeout) {
            side.count(|totals| totals.receiver_timeouts += 1);
            trace("never answers");
            sleep(TIMEOUT).await;
            return Answer::not_taken(Verdict::Failed, "no answer came in time");
        }
        trace("takes");
        side.count(|totals| totals.messages_taken += 1);
        side.seen().taken.push(request);
        Answer::of_http_status(200)
    }
}
