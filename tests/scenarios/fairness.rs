//! One run of the reconciler serves many accounts, and none of them delays another.
//!
//! The clock is virtual, so these times are counts of turns and no measure of speed.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use mirror_model::{ApiError, MINUTE, Request, SECOND, Time};
use mirror_pipeline::{Clock, Mirror, Put, Reply, RunReport, Seats, Settings, StoreResult, Vendor};
use mirror_testbed::{Call, FaultyStore, MemoryStore, Mishaps, SimulatedVendor, VirtualClock};
use vendor_simulator::{Config, Plan, Simulator};

use crate::harness::account;

#[derive(Clone, Copy, PartialEq)]
enum Temper {
    Usual,
    Huge,
    Throttled,
    /// On the smallest plan, with calls as slow as the benchmarks assume.
    Distant,
    Slow,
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
        let milliseconds = match self.temper {
            Temper::Distant => 300,
            Temper::Slow => 2000,
            _ => 100,
        };
        tokio::time::sleep(Duration::from_millis(milliseconds)).await;
        *self.last_call_at.lock().unwrap() = self.mirror.now();
        self.vendor.get(request).await
    }

    fn key_fingerprint(&self) -> String {
        self.vendor.key_fingerprint()
    }
}

/// Has each write of a record take a moment, and counts how many are under way at once.
#[derive(Clone, Default)]
struct Writes {
    under_way: Arc<AtomicUsize>,
    most_at_once: Arc<AtomicUsize>,
}

#[async_trait]
impl Mishaps for Writes {
    async fn before(&self, call: Call<'_>) -> StoreResult<()> {
        if let Call::WriteRecord(_) = call {
            let under_way = self.under_way.fetch_add(1, Relaxed) + 1;
            self.most_at_once.fetch_max(under_way, Relaxed);
            tokio::time::sleep(Duration::from_millis(1)).await;
            self.under_way.fetch_sub(1, Relaxed);
        }
        Ok(())
    }

    async fn after_write(&self, _: Call<'_>, result: StoreResult<Put>) -> StoreResult<Put> {
        result
    }
}

/// Accounts that have yet to be imported, and that share some seats.
struct Agency {
    start: Time,
    clock: Arc<VirtualClock>,
    clients: Vec<Client>,
    writes: Writes,
}

impl Agency {
    fn new(tempers: &[Temper], seats: &Seats) -> Self {
        // In the half of a minute in which sweeps have their whole share.
        let start = Time::from_millis(account().start) + MINUTE / 2;
        let (clock, writes) = (
            Arc::new(VirtualClock::starting_at(start)),
            Writes::default(),
        );
        let client = |temper: &Temper| {
            let config = Config {
                locations: if *temper == Temper::Huge { 300 } else { 1 },
                plan: match temper {
                    Temper::Throttled => Plan::per_minute(4),
                    Temper::Distant => Plan::LAUNCH,
                    _ => Plan::per_minute(100_000),
                },
                ..account()
            };
            let vendor = SimulatedVendor::new(Simulator::new(config), clock.clone());
            if *temper == Temper::Revoked {
                vendor.simulator().set_api_key("another");
            }
            let store = Arc::new(FaultyStore {
                inner: Arc::new(MemoryStore::new(clock.clone(), Duration::ZERO)),
                mishaps: writes.clone(),
            });
            Client {
                mirror: Mirror::new(store, clock.clone(), Settings::default()).sharing(seats),
                vendor,
                temper: *temper,
                last_call_at: Mutex::new(start),
            }
        };
        let clients = Vec::from_iter(tempers.iter().map(client));
        Self {
            start,
            clock,
            clients,
            writes,
        }
    }

    async fn run(&self) -> Vec<RunReport> {
        let accounts = self.clients.iter();
        let accounts = Vec::from_iter(accounts.map(|it| (&it.mirror, Some(it as &dyn Vendor))));
        let reports = reconciler::handle_accounts(&accounts, reconciler::Trigger::Schedule).await;
        Vec::from_iter(reports.into_iter().map(Result::unwrap))
    }

    fn last_call(&self, client: &Client) -> Duration {
        client.last_call_at.lock().unwrap().since(self.start)
    }
}

/// How long into one run a small account's import ends, beside these others, with two seats.
async fn import_beside(others: &[Temper]) -> Duration {
    let agency = Agency::new(&[others, &[Temper::Usual]].concat(), &Seats::new(2));
    let reports = agency.run().await;
    assert!(
        agency.clock.now() < agency.start + MINUTE * 3,
        "the function would time out"
    );
    for (client, report) in agency.clients.iter().zip(reports) {
        assert_eq!(report.key_rejected, client.temper == Temper::Revoked);
    }

    let small = agency.clients.last().unwrap();
    let families = small.mirror.status().await.unwrap().families;
    assert!(families.iter().all(|it| it.last_complete_at.is_some()));
    agency.last_call(small)
}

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

#[tokio::test(start_paused = true)]
async fn pages_from_a_slow_vendor_are_applied_only_by_those_with_a_seat() {
    let agency = Agency::new(&[Temper::Slow; 6], &Seats::new(2));
    agency.run().await;
    assert_eq!(agency.writes.most_at_once.load(Relaxed), 2);
}

#[tokio::test(start_paused = true)]
async fn a_hundred_accounts_make_a_minutes_calls_too_soon_for_a_sweep_to_slip() {
    let agency = Agency::new(&[Temper::Distant; 100], &Seats::default());
    let reports = agency.run().await;
    for (client, report) in agency.clients.iter().zip(reports) {
        assert!(report.calls >= 4, "{report:?}");
        assert!(agency.last_call(client) < SECOND * 10);
    }
}

#[tokio::test(start_paused = true)]
async fn an_account_with_nothing_to_do_waits_for_no_seat() {
    let mut agency = Agency::new(&[Temper::Usual], &Seats::default());
    agency.run().await;
    let client = agency.clients.remove(0);
    let mirror = client.mirror.sharing(&Seats::new(0));
    let run = tokio::time::timeout(MINUTE, mirror.follow_up(Some(&client.vendor))).await;
    assert_eq!(run.expect("it waited for a seat").unwrap().calls, 0);
}
