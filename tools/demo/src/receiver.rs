//! A user's own receiver, written from the vendor's documentation. It knows nothing of the mirror.

use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use mirror_model::Time;
use mirror_pipeline::Clock;
use mirror_relay::{Answer, Outgoing, Transport};
use sha2::Sha256;
use vendor_simulator::SIGNATURE_HEADER;

/// A request whose signature was good.
#[derive(Clone)]
pub struct Received {
    pub at: Time,
    pub body: Vec<u8>,
}

#[derive(Clone, Default)]
pub struct Inbox {
    pub accepted: Vec<Received>,
    /// How many requests were answered 401.
    pub refused: u64,
}

pub(crate) struct Receiver {
    secret: String,
    clock: Arc<dyn Clock>,
    inbox: Mutex<Inbox>,
}

impl Receiver {
    pub(crate) fn new(secret: &str, clock: Arc<dyn Clock>) -> Self {
        Self {
            secret: secret.to_owned(),
            clock,
            inbox: Mutex::default(),
        }
    }

    /// Takes a request, and returns the HTTP status of the answer.
    pub(crate) fn post(&self, signature: Option<&str>, body: &[u8]) -> u16 {
        if !signature.is_some_and(|signature| self.verifies(signature, body)) {
            self.inbox().refused += 1;
            return 401;
        }
        let (at, body) = (self.clock.now(), body.to_vec());
        self.inbox().accepted.push(Received { at, body });
        200
    }

    pub(crate) fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.lock().expect("the receiver panicked earlier")
    }

    /// The header is `sha256=` and the Base64 of the raw body's HMAC-SHA256. The mirror's own
    /// signing code is not used here, so that a mistake in it would show.
    fn verifies(&self, signature: &str, body: &[u8]) -> bool {
        let encoded = signature.strip_prefix("sha256=");
        let Some(digest) = encoded.and_then(|text| STANDARD.decode(text).ok()) else {
            return false;
        };
        let mac = Hmac::<Sha256>::new_from_slice(self.secret.as_bytes());
        let mac = mac.expect("HMAC takes any key").chain_update(body);
        mac.verify_slice(&digest).is_ok()
    }
}

/// The relay reaches the receiver with no socket between.
#[async_trait]
impl Transport for Receiver {
    async fn send(&self, message: Outgoing) -> Answer {
        let Outgoing::Post { headers, body, .. } = message else {
            return Answer::of_http_status(405);
        };
        let signature = headers
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(SIGNATURE_HEADER))
            .map(|(_, value)| value.as_str());
        Answer::of_http_status(self.post(signature, &body))
    }
}
