//! How long a lost webhook stays lost, against the calls that it takes: for the mirror at each pace,
//! and for a poller on the vendor's suggested schedule. All of them live through the same days.
//!
//! Each location has 400 reviews and 3.4 webhooks a day, pages hold 100, and the budget share is a
//! half. Calls leave out Social. With under twenty losses, the p95 is the longest delay. A change
//! that is later taken back is left out, since REST may never show it.
//!
//! The poller has no figure for a new reply, since it counts one while it is still queued, before
//! any webhook is due.

mod losses;
mod plot;
mod poller;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use mirror_model::{DAY, HOUR, Pace, Time};
use mirror_pipeline::Span;
use mirror_testbed::MemoryStore;
use serde_json::{Value, json};
use vendor_simulator::{Config, Faults, Millis, Plan, Simulator};

use self::losses::{Delays, KINDS};
use self::poller::{Poller, Routes};
use crate::Rows;
use crate::schedule::{Schedule, account};

const LOST: f64 = 0.1;

/// Calls are counted over one week, so that work which is done weekly counts once.
const DAYS_COUNTED: u32 = 7;

struct Outcome {
    name: String,
    /// By route. Social is left out.
    calls_a_day: BTreeMap<&'static str, f64>,
    delays: Delays,
}

impl Outcome {
    fn total(&self) -> f64 {
        self.calls_a_day.values().sum()
    }

    fn to_json(&self) -> Value {
        json!({
            "calls_a_day": self.total().round(),
            "p95_seconds": BTreeMap::from(KINDS.map(|kind| (kind, self.delays.p95_seconds(kind)))),
            "lost": BTreeMap::from(KINDS.map(|kind| (kind, self.delays.count(kind)))),
            "calls_by_route": self.calls_a_day,
        })
    }

    fn column(&self) -> (String, Rows) {
        let delay = |kind| {
            let p95 = self.delays.p95_seconds(kind);
            let p95 = p95.map_or("never".into(), |seconds| seconds.to_string());
            (kind, format!("{p95} ({})", self.delays.count(kind)))
        };
        let calls = ("Calls a day", format!("{:.0}", self.total()));
        let rows = [calls].into_iter().chain(KINDS.map(delay));
        (self.name.clone(), rows.collect())
    }
}

/// The days of one account, from the end of its import.
#[derive(Clone)]
struct Story {
    account: Config,
    /// A small account loses few webhooks, so it has to be watched for longer.
    days_of_losses: u32,
}

impl Story {
    fn of(locations: usize) -> Self {
        let mut account = Config {
            faults: Faults {
                drop: LOST,
                ..Faults::default()
            },
            keep_history: true,
            ..account(locations)
        };
        let mut days_of_losses = DAYS_COUNTED;
        if locations <= 25 {
            (account.plan, days_of_losses) = (Plan::GROWTH, 42);
        }
        Self {
            account,
            days_of_losses,
        }
    }

    /// The account is quiet until every import has ended.
    fn busy_from(&self) -> Time {
        Time::from_millis(self.account.start) + DAY * 2
    }

    fn counted_from(&self) -> Time {
        self.busy_from() + DAY
    }

    fn losses(&self) -> std::ops::Range<Millis> {
        let from = self.counted_from();
        from.millis()..(from + DAY * self.days_of_losses).millis()
    }

    fn after_losses(&self, wait: Duration) -> Time {
        Time::from_millis(self.losses().end) + wait
    }
}

pub(crate) async fn report(sizes: &[usize], out_dir: &Path) -> Result<()> {
    // Each size has a thread of its own.
    let runtime = tokio::runtime::Handle::current();
    let runs = sizes.iter().map(|&locations| {
        let runtime = runtime.clone();
        tokio::task::spawn_blocking(move || runtime.block_on(of_size(locations)))
    });
    let mut outcomes = Vec::new();
    for of_size in futures::future::try_join_all(runs).await? {
        outcomes.extend(of_size?);
    }
    let columns = Vec::from_iter(outcomes.iter().map(Outcome::column));
    crate::print_table("p95 in seconds (webhooks lost)", &columns);

    let by_name = BTreeMap::from_iter(outcomes.iter().map(|it| (&it.name, it.to_json())));
    std::fs::create_dir_all(out_dir)?;
    std::fs::write(
        out_dir.join("recovery.json"),
        serde_json::to_string_pretty(&by_name)?,
    )?;
    std::fs::write(out_dir.join("recovery.svg"), plot::draw(&outcomes))?;
    Ok(())
}

async fn of_size(locations: usize) -> Result<Vec<Outcome>> {
    let (story, mut outcomes) = (Story::of(locations), Vec::new());
    // Reading each location's reviews every 15 minutes fits only a small account's allowance.
    if locations <= 25 {
        outcomes.push(of_mirror(&story, Pace::Fast).await?);
        outcomes.push(of_poller(&story, Routes::PerLocation)?);
    }
    outcomes.push(of_mirror(&story, Pace::Thrifty).await?);
    outcomes.push(of_poller(&story, Routes::AccountWide)?);
    Ok(outcomes)
}

async fn of_mirror(story: &Story, pace: Pace) -> Result<Outcome> {
    let name = format!("{pace}-{}", story.account.locations);
    eprintln!("{name}");
    let mut world = Schedule::imported(story.account.clone(), pace, |clock| {
        Arc::new(MemoryStore::new(clock, Duration::ZERO))
    })
    .await?;
    ensure!(world.now() < story.busy_from(), "the import took too long");
    world.run_until(story.busy_from()).await?;
    (world.simulator()).set_quiet(story.busy_from().millis(), false);
    world.run_until(story.counted_from()).await?;

    let before = world.simulator().calls().by_route.clone();
    world.run_for(DAY * DAYS_COUNTED).await?;
    let calls_a_day = calls_a_day(&world.simulator(), &before)?;
    let status = world.mirror.status().await?;
    ensure!(status.healthy, "{name} is unhealthy: {:?}", status.problems);
    let sweeps = status.families.iter().flat_map(|family| &family.sweeps);
    let slowest = sweeps.map(|sweep| sweep.every_seconds).max().unwrap_or(0);
    let end = story.after_losses(Duration::from_secs(slowest) + HOUR * 2);
    world.run_until(end).await?;

    let since = Span::since(story.counted_from());
    let changes = world
        .mirror
        .store()
        .changes(since, None, usize::MAX)
        .await?;
    let delays = Delays::in_feed(&world.simulator(), story.losses(), changes.items)?;
    Ok(Outcome {
        name,
        calls_a_day,
        delays,
    })
}

fn of_poller(story: &Story, routes: Routes) -> Result<Outcome> {
    let name = format!("{}-{}", routes.name(), story.account.locations);
    eprintln!("{name}");
    let mut poller = Poller::new(story.account.clone(), routes, story.busy_from());
    poller.run_until(story.counted_from())?;
    let before = poller.vendor.calls().by_route.clone();
    poller.run_until(story.counted_from() + DAY * DAYS_COUNTED)?;
    let calls_a_day = calls_a_day(&poller.vendor, &before)?;
    // What it has not found in a day, it never will.
    poller.run_until(story.after_losses(DAY))?;
    let delays = Delays::by_poller(&poller.vendor, story.losses(), &poller.noticed);
    Ok(Outcome {
        name,
        calls_a_day,
        delays,
    })
}

fn calls_a_day(
    vendor: &Simulator,
    before: &BTreeMap<&str, u64>,
) -> Result<BTreeMap<&'static str, f64>> {
    ensure!(vendor.calls().rate_limited == 0, "the vendor answered 429");
    let routes = vendor.calls().by_route.iter();
    let a_day = |(route, calls): (&&'static str, &u64)| {
        let calls = calls - before.get(route).unwrap_or(&0);
        (
            *route,
            (calls as f64 / f64::from(DAYS_COUNTED) * 10.0).round() / 10.0,
        )
    };
    let routes = routes.filter(|(route, _)| !route.starts_with("/social/"));
    Ok(routes.map(a_day).collect())
}
