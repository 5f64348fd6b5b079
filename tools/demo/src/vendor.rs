//! The simulator, as the reconciler's vendor.

use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use mirror_model::{ApiError, Request};
use mirror_pipeline::{Clock, Reply, Vendor};
use mirror_vendor::DEFAULT_TIMEOUT;
use vendor_simulator::Simulator;

/// The simulator behind the real client's request and response handling, with no socket between.
pub struct SimulatedVendor {
    simulator: Mutex<Simulator>,
    /// The account whose key is in use in place of ours, if there is one.
    other_account: Mutex<Option<Simulator>>,
    clock: Arc<dyn Clock>,
    key: String,
}

impl SimulatedVendor {
    /// Calls are made with the key that the simulator accepts now.
    pub fn new(simulator: Simulator, clock: Arc<dyn Clock>) -> Self {
        Self {
            key: simulator.config().api_key.clone(),
            simulator: Mutex::new(simulator),
            other_account: Mutex::default(),
            clock,
        }
    }

    /// The account that this was made with, also while another one's key is in use.
    pub fn simulator(&self) -> MutexGuard<'_, Simulator> {
        lock(&self.simulator)
    }

    /// Makes calls with the key of `other`, which answers them, until [`Self::switch_back`].
    /// `Config::of_another_account` describes such an account.
    pub fn switch_to(&self, other: Simulator) {
        assert_ne!(
            other.config().api_key,
            self.key,
            "two accounts never share a key"
        );
        *lock(&self.other_account) = Some(other);
    }

    /// Goes back to the first key, and returns the other account.
    pub fn switch_back(&self) -> Option<Simulator> {
        lock(&self.other_account).take()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("the simulator panicked earlier")
}

#[async_trait]
impl Vendor for SimulatedVendor {
    async fn get(&self, request: &Request) -> Reply {
        let (now, path) = (
            self.clock.now().millis(),
            mirror_vendor::path_and_query(request),
        );
        let authorization = format!("API {}", self.key_fingerprint());
        let response = match &mut *lock(&self.other_account) {
            Some(other) => other.get(now, &path, Some(&authorization)),
            None => self.simulator().get(now, &path, Some(&authorization)),
        };
        if !response.latency.is_zero() {
            let wait = response.latency.min(DEFAULT_TIMEOUT);
            self.clock.sleep_until(self.clock.now() + wait).await;
        }
        if response.latency > DEFAULT_TIMEOUT {
            let result = Err(ApiError::TimedOut("timed out".into()));
            return Reply {
                limits: [None; 3],
                result,
            };
        }
        let header = |name: &str| response.header(name);
        mirror_vendor::interpret(request, response.status, header, response.body.as_ref())
    }

    /// The key in use. It is no secret, so it serves as its own fingerprint.
    fn key_fingerprint(&self) -> String {
        match &*lock(&self.other_account) {
            Some(other) => other.config().api_key.clone(),
            None => self.key.clone(),
        }
    }
}
