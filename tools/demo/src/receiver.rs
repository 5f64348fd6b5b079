//! Lets the relay reach the simulator's strict receiver with no socket between.

use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use mirror_pipeline::Clock;
use mirror_relay::{Answer, Outgoing, Transport};
use vendor_simulator::StrictReceiver;

pub struct Receiver {
    secret: String,
    clock: Arc<dyn Clock>,
    strict: Mutex<StrictReceiver>,
}

impl Receiver {
    pub(crate) fn new(secret: &str, clock: Arc<dyn Clock>) -> Self {
        Self {
            secret: secret.to_owned(),
            clock,
            strict: Mutex::default(),
        }
    }

    pub fn strict(&self) -> MutexGuard<'_, StrictReceiver> {
        self.strict.lock().expect("the receiver panicked earlier")
    }

    /// Takes a request, and returns the HTTP status of the answer.
    pub(crate) fn post(&self, headers: &[(String, String)], body: &[u8]) -> u16 {
        let header = |wanted: &str| {
            let found = headers
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.as_str())
        };
        let now = self.clock.now().millis();
        self.strict().post(now, &self.secret, header, body)
    }
}

#[async_trait]
impl Transport for Receiver {
    async fn send(&self, message: Outgoing) -> Answer {
        match message {
            Outgoing::Post { headers, body, .. } => {
                Answer::of_http_status(self.post(&headers, &body))
            }
            _ => Answer::of_http_status(405),
        }
    }
}
