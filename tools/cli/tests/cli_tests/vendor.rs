//! The simulated vendor's REST API, on a loopback port and the real clock.

use std::sync::{Arc, Mutex, MutexGuard};

use tokio::runtime::Runtime;
use vendor_simulator::{Action, Config, Plan, Shared, Simulator};

use crate::support::Sandbox;

pub(crate) fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

pub(crate) struct Vendor {
    /// An agency's three accounts. The sandbox has the first one's key.
    accounts: Vec<Shared>,
    _runtime: Runtime,
}

impl Vendor {
    /// Starts a small, quiet account, and points the sandbox at it.
    pub(crate) fn start(sandbox: &mut Sandbox, families: &str) -> Self {
        let config = Config {
            start: now(),
            locations: 2,
            reviews_per_location: 4,
            quiet: true,
            plan: Plan::per_minute(100_000),
            ..Config::default()
        };
        sandbox
            .env
            .insert("LISTINGSAPI_KEY", config.api_key.clone());
        sandbox.env.insert("MIRROR_FAMILIES", families.into());
        let further = [2, 3].map(|number| config.of_agency_account(number));
        let simulate = |config| Arc::new(Mutex::new(Simulator::new(config)));
        let accounts = Vec::from_iter([config].into_iter().chain(further).map(simulate));
        let runtime = Runtime::new().unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        sandbox.env.insert("LISTINGSAPI_BASE_URL", url);
        runtime.spawn(vendor_simulator::serve_accounts(
            listener,
            accounts.clone(),
            Arc::new(now),
        ));
        Self {
            accounts,
            _runtime: runtime,
        }
    }

    pub(crate) fn simulator(&self) -> MutexGuard<'_, Simulator> {
        self.account(1)
    }

    pub(crate) fn account(&self, number: usize) -> MutexGuard<'_, Simulator> {
        self.accounts[number - 1].lock().unwrap()
    }

    /// Returns the review's id and its webhook, which is lost unless the caller sends it.
    pub(crate) fn add_review(&self, rating: u8, content: &str) -> (String, Vec<u8>) {
        let action = Action::AddReview {
            location: 7001,
            rating,
            content: content.into(),
        };
        let mut simulator = self.simulator();
        let id = simulator.perform(now(), action).unwrap();
        let webhook = simulator.advance_to(now()).pop().unwrap();
        (id, webhook.body)
    }
}
