//! Sending webhooks: suppression, the rate limit, loss, delay, repeats and the signature.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use fastrand::Rng;
use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use serde_json::{Value, json};
use sha2::Sha256;

use crate::{
    Config, Millis, WebhookTally,
    change::Event,
    ids::uuid,
    sample::chance,
    time::{self, DAY, MINUTE, SECOND},
};

pub const SIGNATURE_HEADER: &str = "X-ListingsAPI-Signature";

/// One POST to the customer's endpoint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Webhook {
    pub arrives_at: Millis,
    pub event: &'static str,
    pub body: Vec<u8>,
    /// The value of [`SIGNATURE_HEADER`].
    pub signature: String,
}

/// What became of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Sent {
        arrives_at: Millis,
    },
    Dropped,
    RateLimited,
    /// The endpoint had not passed verification.
    Unverified,
    /// It fell within a minute of another `profile.updated` for its location.
    Suppressed,
}

/// An event that the vendor owed, whatever became of it.
#[derive(Clone, Debug)]
pub struct Made {
    pub at: Millis,
    pub body: Value,
    /// Empty if it was lost. A second is a repeat.
    pub arrivals: Vec<Millis>,
}

#[derive(Debug)]
pub(crate) struct Outbox {
    rng: Rng,
    /// By arrival, then by order of sending.
    in_flight: BTreeMap<(Millis, u64), Webhook>,
    sequence: u64,
    last_profile_update: BTreeMap<u64, Millis>,
    /// The start of the current minute and day, and the webhooks sent in each.
    windows: [(Millis, u32); 2],
    nonce: Option<String>,
    pub verified: bool,
    pub drop_next: usize,
    pub tally: WebhookTally,
    /// Filled only if the history is kept.
    pub made: Vec<Made>,
}

impl Outbox {
    pub(crate) fn new(rng: Rng) -> Self {
        Self {
            rng,
            in_flight: BTreeMap::new(),
            sequence: 0,
            last_profile_update: BTreeMap::new(),
            windows: [(0, 0); 2],
            nonce: None,
            verified: true,
            drop_next: 0,
            tally: WebhookTally::default(),
            made: Vec::new(),
        }
    }

    pub(crate) fn send(&mut self, now: Millis, mut event: Event, config: &Config) -> Fate {
        let fate = self.decide(now, &event, config);
        let (mut repeated, mut arrivals) = (false, Vec::new());
        if let Fate::Sent { arrives_at } = fate {
            arrivals.push(arrives_at);
        }
        if event.name != "listing.submission" {
            event.body["account_id"] =
                json!(config.webhook_account_id.unwrap_or(config.account_id));
            // The time of sending, which says nothing about the order of changes.
            event.body["timestamp"] = json!(time::seconds(*arrivals.first().unwrap_or(&now)));
            if let Some(agency) = config.agency_account_id {
                event.body["agency_account_id"] = json!(agency);
            }
        }
        if let Fate::Sent { arrives_at } = fate {
            let webhook = signed(arrives_at, event.name, &event.body, &config.secret);
            repeated = chance(&mut self.rng, config.faults.repeat);
            if repeated {
                let later = self.rng.i64(1..=config.faults.max_delay_ms.max(SECOND));
                arrivals.push(arrives_at + later);
                self.enqueue(Webhook {
                    arrives_at: arrives_at + later,
                    ..webhook.clone()
                });
            }
            self.enqueue(webhook);
        }
        if config.keep_history && fate != Fate::Suppressed {
            let body = event.body;
            self.made.push(Made {
                at: now,
                body,
                arrivals,
            });
        }
        for counts in [
            &mut self.tally.all,
            self.tally.by_event.entry(event.name).or_default(),
        ] {
            counts.repeated += u64::from(repeated);
            *match fate {
                Fate::Sent { .. } => &mut counts.sent,
                Fate::Dropped => &mut counts.dropped,
                Fate::RateLimited => &mut counts.rate_limited,
                Fate::Unverified => &mut counts.unverified,
                Fate::Suppressed => &mut counts.suppressed,
            } += 1;
        }
        fate
    }

    pub(crate) fn next_arrival(&self) -> Option<Millis> {
        self.in_flight.keys().next().map(|(time, _)| *time)
    }

    pub(crate) fn take_arrived(&mut self, now: Millis) -> Vec<Webhook> {
        let arrived = self.in_flight.extract_if(..=(now, u64::MAX), |_, _| true);
        arrived.map(|(_, webhook)| webhook).collect()
    }

    pub(crate) fn challenge(&mut self, now: Millis, secret: &str) -> Webhook {
        let event = "endpoint.verification";
        let nonce = self.nonce.insert(uuid(&mut self.rng));
        let body = json!({"event": event, "nonce": nonce, "timestamp": time::seconds(now)});
        signed(now, event, &body, secret)
    }

    pub(crate) fn check_answer(&mut self, answer: &[u8], secret: &str) -> bool {
        let passed = self.nonce.take().is_some_and(|nonce| {
            let digest = hex::encode(hmac(secret, nonce.as_bytes()));
            answer == digest.as_bytes() || answer == json!(digest).to_string().as_bytes()
        });
        self.verified |= passed;
        passed
    }

    fn decide(&mut self, now: Millis, event: &Event, config: &Config) -> Fate {
        let faults = &config.faults;
        if let ("profile.updated", Some(location)) = (event.name, event.location) {
            if self
                .last_profile_update
                .get(&location)
                .is_some_and(|last| now < last + MINUTE)
            {
                return Fate::Suppressed;
            }
            self.last_profile_update.insert(location, now);
        }
        if !self.verified {
            return Fate::Unverified;
        }
        if faults.webhook_rate_limit && !self.take_allowance(now, config) {
            return Fate::RateLimited;
        }
        if self.drop_next > 0 || chance(&mut self.rng, faults.drop) {
            self.drop_next = self.drop_next.saturating_sub(1);
            return Fate::Dropped;
        }
        let late = chance(&mut self.rng, faults.delay);
        let delay = if late {
            self.rng.i64(0..=faults.max_delay_ms.max(0))
        } else {
            0
        };
        Fate::Sent {
            arrives_at: now + delay,
        }
    }

    fn take_allowance(&mut self, now: Millis, config: &Config) -> bool {
        for (window, length) in self.windows.iter_mut().zip([MINUTE, DAY]) {
            if window.0 != time::floor(now, length) {
                *window = (time::floor(now, length), 0);
            }
        }
        let [(_, this_minute), (_, today)] = &mut self.windows;
        let allowed = *this_minute < config.plan.per_minute && *today < config.plan.per_day;
        *this_minute += u32::from(allowed);
        *today += u32::from(allowed);
        allowed
    }

    fn enqueue(&mut self, webhook: Webhook) {
        self.sequence += 1;
        self.in_flight
            .insert((webhook.arrives_at, self.sequence), webhook);
    }
}

fn signed(arrives_at: Millis, event: &'static str, body: &Value, secret: &str) -> Webhook {
    let body = body.to_string().into_bytes();
    let signature = signature_of(secret, &body);
    Webhook {
        arrives_at,
        event,
        body,
        signature,
    }
}

pub(crate) fn signature_of(secret: &str, body: &[u8]) -> String {
    format!("sha256={}", STANDARD.encode(hmac(secret, body)))
}

fn hmac(secret: &str, message: &[u8]) -> Vec<u8> {
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes any key");
    mac.chain_update(message).finalize().into_bytes().to_vec()
}
