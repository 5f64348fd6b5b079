//! One reconciler for many accounts of 25 locations, at the thrifty pace.
//!
//! A day is lived on a virtual clock, with the times that `prices` assumes for each call. Memory is
//! that of the built function, while every account makes its first import at once.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use mirror_model::{Account, DAY, HOUR, MINUTE, Pace, Request, Time};
use mirror_pipeline::{
    Clock, Member, Put, Reply, Seats, Settings, StoreResult, SystemClock, Vendor,
};
use mirror_store::EMBEDDED_CONFIG_TABLE;
use mirror_testbed::{Call, FaultyStore, MemoryStore, Mishaps, VirtualClock, World};
use tokio::net::TcpListener;
use vendor_simulator::{Config, Plan, Simulator};

use crate::Rows;
use crate::aws::Aws;
use crate::lambda::Function;
use crate::prices::{AWS_CALL_SECONDS, VENDOR_CALL_SECONDS};
use crate::schedule::account;

/// Fewer than elsewhere, so that a hundred accounts fit in memory. Pages are still full.
const REVIEWS_PER_LOCATION: usize = 40;
const RUNS_OF_THE_IMPORT: usize = 4;

pub(crate) async fn report(code_dir: &Path) -> Result<()> {
    let mut cases = Vec::new();
    for count in [10, 100] {
        let title = format!("{count} accounts");
        eprintln!("{title}");
        tokio::time::pause();
        let day = a_day(count).await;
        tokio::time::resume();
        cases.push((
            title,
            [day?, import_at_once(code_dir, count).await?].concat(),
        ));
    }
    crate::print_table("The reconciler", &cases);
    Ok(())
}

/// Every tenth has the same history, so that a hundred have exactly ten times the work of ten.
fn client(number: u64) -> Config {
    Config {
        seed: account(25).seed + number % 10,
        reviews_per_location: REVIEWS_PER_LOCATION,
        ..account(25).of_agency_account(number)
    }
}

/// Counts the store's calls, each of which takes time.
struct Slow(Arc<AtomicU64>);

#[async_trait]
impl Mishaps for Slow {
    async fn before(&self, _: Call<'_>) -> StoreResult<()> {
        self.0.fetch_add(1, Ordering::Relaxed);
        tokio::time::sleep(Duration::from_secs_f64(AWS_CALL_SECONDS)).await;
        Ok(())
    }

    async fn after_write(&self, _: Call<'_>, result: StoreResult<Put>) -> StoreResult<Put> {
        result
    }
}

struct Client(World);

#[async_trait]
impl Vendor for Client {
    async fn get(&self, request: &Request) -> Reply {
        tokio::time::sleep(Duration::from_secs_f64(VENDOR_CALL_SECONDS)).await;
        self.0.vendor.get(request).await
    }

    fn key_fingerprint(&self) -> String {
        self.0.vendor.key_fingerprint()
    }
}

async fn a_day(count: u64) -> Result<Rows> {
    let start = Time::from_millis(client(1).start);
    let clock = Arc::new(VirtualClock::starting_at(start));
    let (seats, requests) = (Seats::default(), Arc::<AtomicU64>::default());
    let open = |number| {
        let store = Arc::new(FaultyStore {
            inner: Arc::new(MemoryStore::new(clock.clone(), Duration::ZERO)),
            mishaps: Slow(requests.clone()),
        });
        let mut world = World::new(client(number), Settings::default(), clock.clone(), store)
            .at_pace(Pace::Thrifty);
        world.mirror = world.mirror.sharing(&seats);
        Client(world)
    };
    let clients = Vec::from_iter((1..=count).map(open));

    let mut is_imported = false;
    while !is_imported {
        ensure!(clock.now() < start + DAY * 2, "the import is stuck");
        live(&clients, &*clock, HOUR).await?;
        is_imported = true;
        for Client(world) in &clients {
            is_imported &= world.is_imported().await?;
        }
    }
    clients.iter().for_each(|it| it.0.set_quiet(false));
    let (before, started) = (requests.load(Ordering::Relaxed), Instant::now());
    let day = live(&clients, &*clock, DAY).await?;
    let (requests, took) = (requests.load(Ordering::Relaxed) - before, started.elapsed());
    Ok(vec![
        ("A day: vendor calls", day.calls.to_string()),
        ("A day: store requests", requests.to_string()),
        (
            "A day: seconds of running",
            day.running.as_secs().to_string(),
        ),
        (
            "A day: this benchmark's own seconds",
            format!("{:.1}", took.as_secs_f64()),
        ),
        ("The longest run (s)", day.longest_run.as_secs().to_string()),
        (
            "The longest that due work waited for a run (s)",
            day.longest_wait.as_secs().to_string(),
        ),
    ])
}

#[derive(Default)]
struct Lived {
    calls: u64,
    running: Duration,
    longest_run: Duration,
    longest_wait: Duration,
}

/// A run starts each minute, or when the last has ended.
async fn live(clients: &[Client], clock: &dyn Clock, length: Duration) -> Result<Lived> {
    let accounts = Vec::from_iter(
        clients
            .iter()
            .map(|it| (&it.0.mirror, Some(it as &dyn Vendor))),
    );
    let (end, mut lived) = (clock.now() + length, Lived::default());
    let mut due_since = vec![None; clients.len()];
    while clock.now() < end {
        let tick = clock.now();
        let deliveries = clients.iter().map(async |Client(world)| {
            for webhook in world.arrived() {
                world.deliver(&webhook).await?;
            }
            anyhow::Ok(())
        });
        futures::future::try_join_all(deliveries).await?;

        let started = clock.now();
        for (report, due) in reconciler::handle_accounts(&accounts, reconciler::Trigger::Schedule)
            .await
            .into_iter()
            .zip(&mut due_since)
        {
            let report = report?;
            lived.calls += u64::from(report.calls);
            lived.longest_wait = (lived.longest_wait).max(started.since(due.unwrap_or(started)));
            *due = report.next_due;
            ensure!(
                length < DAY || report.sweeps_behind == 0,
                "a sweep is behind"
            );
        }
        let ran_for = clock.now().since(started);
        lived.running += ran_for;
        lived.longest_run = lived.longest_run.max(ran_for);
        clock.sleep_until(tick + MINUTE).await;
    }
    for Client(world) in clients.iter().filter(|_| length >= DAY) {
        let status = world.mirror.status().await?;
        let mut sweeps = status.families.iter().flat_map(|family| &family.sweeps);
        ensure!(
            sweeps.all(|it| !it.stretched),
            "a sweep cannot keep its interval"
        );
    }
    Ok(lived)
}

async fn import_at_once(code_dir: &Path, count: u64) -> Result<Rows> {
    let (aws, mut keys, mut simulators) = (Aws::start().await?, BTreeMap::new(), Vec::new());
    let registry = aws
        .store()
        .registry(EMBEDDED_CONFIG_TABLE, &Account::default());
    for number in 1..=count {
        let config = Config {
            start: SystemClock.now().millis(),
            plan: Plan::per_minute(1_000_000),
            ..client(number)
        };
        if number > 1 {
            let member = Member::new(format!("client-{number}").parse()?, SystemClock.now());
            registry.add(&member).await?;
            keys.insert(member.account, config.api_key.clone());
        }
        simulators.push(Arc::new(Mutex::new(Simulator::new(config))));
    }
    aws.set_secret(serde_json::to_string(&keys)?);
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let clock = Arc::new(|| SystemClock.now().millis());
    tokio::spawn(vendor_simulator::serve_accounts(
        listener,
        simulators.clone(),
        clock,
    ));

    let settings = [
        ("LISTINGSAPI_BASE_URL", url.as_str()),
        ("LISTINGSAPI_KEY", &client(1).api_key),
        ("MIRROR_API_KEYS", "keys"),
        ("MIRROR_CONFIG_TABLE", EMBEDDED_CONFIG_TABLE),
        ("MIRROR_PACE", "thrifty"),
    ];
    let mut reconciler = Function::start(code_dir, "reconciler", &aws, &settings).await?;
    for _ in 0..RUNS_OF_THE_IMPORT {
        reconciler.invoke("{}".into()).await?;
    }
    let calls = simulators
        .iter()
        .filter_map(|it| Some(it.lock().ok()?.calls().total));
    let (fewest, most) = (calls.clone().min().unwrap_or(0), calls.max().unwrap_or(0));
    ensure!(fewest > 0, "an account was never read");
    Ok(vec![
        (
            "Importing at once: calls of each account",
            format!("{fewest} to {most}"),
        ),
        (
            "Importing at once: peak memory (MiB)",
            format!("{:.1}", reconciler.process.peak_mib()?),
        ),
    ])
}
