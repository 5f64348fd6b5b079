//! One run of the reconciler serves many accounts, and none of them delays another.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use mirror_model::{ApiError, MINUTE, Request, SECOND, Time};
use mirror_pipeline::{Clock, Mirror, Reply, Seats, Settings, Vendor};
use mirror_testbed::{MemoryStore, SimulatedVendor, VirtualClock};
use vendor_simulator::{Config, Plan, Simulator};

use crate::harness::account;

const USUAL_CALL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
enum Temper {
    Usual,
    Huge,
    Throttled,
    Hanging,
    Revoked,
}

struct Client {
    mirror: Mirror,
    vendor: SimulatedVendor,
    temper: Temper,
    last_call_at: Mutex<Time>,
}

#[async_trait]
impl Vendor for Client {
    async fn get(&self, request: &Request) -> Reply {
        // The first call, which checks the key, is answered.
        let has_answered = self.vendor.simulator().calls().total > 0;
        if self.temper == Temper::Hanging && has_answered {
            tokio::time::sleep(SECOND * 10).await;
            let result = Err(ApiError::Failed("timed out".into()));
            return Reply {
                limits: [None; 3],
                result,
            };
        }
        tokio::time::sleep(USUAL_CALL).await;
        *self.last_call_at.lock().unwrap() = self.mirror.now();
        self.vendor.get(request).await
    }

    fn key_fingerprint(&self) -> String {
        self.vendor.key_fingerprint()
    }
}

/// How long into one run a small account's import ends, beside these others, with two seats.
async fn import_beside(others: &[Temper]) -> Duration {
    let start = Time::from_millis(account().start);
    let (clock, seats) = (Arc::new(VirtualClock::starting_at(start)), Seats::new(2));
    let client = |temper: &Temper| {
        let config = Config {
            locations: if *temper == Temper::Huge { 300 } else { 1 },
            plan: Plan::per_minute(if *temper == Temper::Throttled {
                4
            } else {
                100_000
            }),
            ..account()
        };
        let vendor = SimulatedVendor::new(Simulator::new(config), clock.clone());
        if *temper == Temper::Revoked {
            vendor.simulator().set_api_key("another");
        }
        let store = Arc::new(MemoryStore::new(clock.clone(), Duration::ZERO));
        Client {
            mirror: Mirror::new(store, clock.clone(), Settings::default()).sharing(&seats),
            vendor,
            temper: *temper,
            last_call_at: Mutex::new(start),
        }
    };
    let clients = Vec::from_iter(others.iter().chain([&Temper::Usual]).map(client));
    let accounts = Vec::from_iter(
        clients
            .iter()
            .map(|it| (&it.mirror, Some(it as &dyn Vendor))),
    );
    let reports = reconciler::handle_accounts(&accounts).await;
    assert!(
        clock.now() < start + MINUTE * 3,
        "the function would time out"
    );
    for (client, report) in clients.iter().zip(reports) {
        assert_eq!(
            report.unwrap().key_rejected,
            client.temper == Temper::Revoked
        );
    }

    let small = clients.last().unwrap();
    let families = small.mirror.status().await.unwrap().families;
    assert!(families.iter().all(|it| it.last_complete_at.is_some()));
    small.last_call_at.lock().unwrap().since(start)
}

/// The clock is virtual, so these are counts of turns and no measure of speed.
#[tokio::test(start_paused = true)]
async fn an_account_that_is_huge_throttled_hanging_or_revoked_delays_no_other() {
    let alone = import_beside(&[]).await;
    assert_eq!(import_beside(&[Temper::Huge]).await, alone);
    // More of them than there are seats.
    for temper in [Temper::Throttled, Temper::Hanging, Temper::Revoked] {
        let beside = import_beside(&[temper; 3]).await;
        assert!(beside <= alone + SECOND * 2, "{alone:?} became {beside:?}");
    }
    // Busy ones share the seats evenly, whatever their size.
    assert!(import_beside(&[Temper::Huge; 3]).await <= alone * 2 + SECOND);
}
