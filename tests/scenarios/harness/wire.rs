//! The way to the simulated vendor, on which a test can slow or alter the answers.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use mirror_model::Request;
use mirror_pipeline::{Reply, Vendor};
use mirror_testbed::SimulatedVendor;
use vendor_simulator::{Config, Simulator};

pub(crate) struct Wire {
    vendor: Arc<SimulatedVendor>,
    conditions: Mutex<Conditions>,
}

#[derive(Clone, Default)]
struct Conditions {
    latency: Duration,
    /// The end of a path, and a text to replace in its answers.
    rewrites: Vec<[String; 3]>,
    keys_issued: u32,
}

impl Wire {
    pub(super) fn new(vendor: Arc<SimulatedVendor>) -> Self {
        Self {
            vendor,
            conditions: Mutex::default(),
        }
    }

    fn simulator(&self) -> MutexGuard<'_, Simulator> {
        self.vendor.simulator()
    }

    /// An answer is decided when the call starts, and arrives this much later.
    pub(crate) fn set_latency(&self, latency: Duration) {
        self.conditions().latency = latency;
    }

    pub(crate) fn rewrite(&self, path_end: &str, from: &str, to: &str) {
        let rewrite = [path_end, from, to].map(str::to_owned);
        self.conditions().rewrites.push(rewrite);
    }

    pub(crate) fn stop_rewriting(&self) {
        self.conditions().rewrites.clear();
    }

    pub(crate) fn reject_key(&self) {
        self.simulator().set_api_key("another-key");
    }

    pub(crate) fn accept_key(&self) {
        self.simulator().set_api_key(&self.vendor.key_fingerprint());
    }

    /// To the mirror, a key that it has not seen before.
    pub(crate) fn issue_new_key(&self) {
        self.accept_key();
        self.conditions().keys_issued += 1;
    }

    /// Makes calls with the key of another account, until [`Self::switch_back`].
    pub(crate) fn switch_to(&self, account: Config) {
        self.vendor.switch_to(Simulator::new(account));
    }

    pub(crate) fn switch_back(&self) {
        self.vendor.switch_back();
    }

    fn conditions(&self) -> MutexGuard<'_, Conditions> {
        self.conditions.lock().unwrap()
    }
}

#[async_trait]
impl Vendor for Wire {
    async fn get(&self, request: &Request) -> Reply {
        let conditions = self.conditions().clone();
        let mut reply = self.vendor.get(request).await;
        for [path_end, from, to] in &conditions.rewrites {
            if let (true, Ok(answer)) = (request.path.ends_with(path_end), &mut reply.result) {
                *answer = serde_json::from_str(&answer.to_string().replace(from, to)).unwrap();
            }
        }
        if !conditions.latency.is_zero() {
            tokio::time::sleep(conditions.latency).await;
        }
        reply
    }

    fn key_fingerprint(&self) -> String {
        format!(
            "{} {}",
            self.vendor.key_fingerprint(),
            self.conditions().keys_issued
        )
    }
}
