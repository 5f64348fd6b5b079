//! A lively account for the console to show: a month of history, and then the present.
//!
//! The month passes on a clock that jumps. From then on the same loop runs on the real clock, so
//! webhooks keep arriving and the console's actions take effect. It is all in memory.

mod receivers;
mod script;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use mirror_model::{Account, DAY, HOUR, MINUTE, Pace, SECOND, Time};
use mirror_pipeline::{Clock, IntakeReport, Settings, SystemClock};
use mirror_query::{Queries, SummarySettings};
use mirror_relay::{Relay, Signals};
use mirror_signature::Secret;
use mirror_web::{Keys, Site, WebOptions};
use vendor_simulator::{Config, Faults, Plan};

use self::receivers::Receivers;
use self::script::Script;
use crate::clock::CatchingUpClock;
use crate::store::MemoryStore;
use crate::world::World;

const DAYS_OF_HISTORY: u32 = 29;

/// In the past the reconciler runs only after a webhook, or at this interval, which saves time.
const QUIET_RUN_EVERY: Duration = HOUR.saturating_mul(3);

pub struct Showcase {
    world: World,
    clock: Arc<CatchingUpClock>,
    store: Arc<MemoryStore>,
    queries: Queries,
    relay: Arc<Relay>,
    script: Script,
    /// How many entries of the log's stream have been numbered.
    streamed: usize,
}

impl Showcase {
    /// Imports the account, a month ago. `drop` is the share of webhooks that is lost.
    pub async fn begin(seed: u64, locations: usize, drop: f64) -> Result<Self> {
        let start = SystemClock.now() - DAY * DAYS_OF_HISTORY - HOUR;
        let account = Config {
            seed,
            start: start.millis(),
            locations,
            reviews_per_location: 0,
            posts_per_location: 1,
            quiet: true,
            plan: Plan::per_minute(1000),
            faults: Faults {
                drop,
                ..Faults::default()
            },
            ..Config::default()
        };
        let clock = Arc::new(CatchingUpClock::starting_at(start));
        let store = Arc::new(MemoryStore::new(clock.clone(), Duration::ZERO));
        let secret = Arc::new(Some(Secret::new(&account.secret)?));
        // A month of sweeps at the fast pace would keep the user waiting for minutes.
        let world = World::new(account, Settings::default(), clock.clone(), store.clone())
            .at_pace(Pace::Thrifty);
        let queries = Queries::attach(Account::default(), store.clone(), clock.clone()).await?;
        let relay = Arc::new(relay_of(&queries, &store).with_signing_secret(secret));
        relay.feed().begin().await?;
        let script = Script::set_the_scene(&world);
        world.mirror.note_key(Some(&*world.vendor)).await?;
        let mut showcase = Self {
            world,
            clock,
            store,
            queries,
            relay,
            script,
            streamed: 0,
        };
        showcase.live_until(start + HOUR).await?;
        Ok(showcase)
    }

    /// Lives through the month, and calls `on_day` with the days that have passed and their total.
    pub async fn catch_up(&mut self, on_day: impl Fn(u32, u32)) -> Result<()> {
        let start = self.world.now();
        for day in 1..DAYS_OF_HISTORY {
            self.live_until(start + DAY * day).await?;
            on_day(day, DAYS_OF_HISTORY);
        }
        receivers::add_to(&self.relay).await?;
        self.script.make_trouble(&self.world);
        self.live_until(SystemClock.now() - MINUTE * 5).await?;
        self.clock.catch_up();
        self.turn().await?;
        self.summarize().await
    }

    pub fn site(&self) -> Site {
        let options = WebOptions {
            allow_private_destinations: true,
            ..WebOptions::default()
        };
        Site::new(
            self.queries.clone(),
            Keys::new(
                self.store.clone(),
                self.queries.mirror().removals(),
                self.clock.clone(),
            ),
            relay_of(&self.queries, &self.store),
            no_queue(),
            options,
        )
    }

    /// Goes on in the present, with something new every few seconds. It ends only with an error.
    pub async fn run(mut self) -> Result<()> {
        self.world = self.world.at_pace(Pace::Fast);
        let relay = self.relay.clone();
        tokio::spawn(async move { relay.run_until_stopped(&Signals::default()).await });
        self.script.hurry(self.world.now());
        loop {
            self.clock.sleep_until(self.world.now() + SECOND).await;
            self.turn().await?;
            self.summarize().await?;
        }
    }

    async fn live_until(&mut self, end: Time) -> Result<()> {
        let mut run_at = self.world.now();
        while self.world.now() < end {
            self.clock
                .sleep_until(run_at.min(self.script.next_at()).min(end))
                .await;
            if self.deliver().await? {
                let lag = Duration::from_secs(Settings::default().api_lag_seconds);
                run_at = run_at.min(self.world.now() + lag + SECOND);
            }
            if run_at <= self.world.now() {
                let report = self
                    .world
                    .mirror
                    .reconcile(Some(&*self.world.vendor))
                    .await?;
                let soon = report
                    .next_due
                    .filter(|due| *due <= self.world.now() + MINUTE);
                let next = soon.or(report.next_read_due).unwrap_or(Time::MAX);
                run_at = next.clamp(
                    self.world.now() + SECOND,
                    self.world.now() + QUIET_RUN_EVERY,
                );
                self.publish().await?;
                self.relay.run_once(&mut self.world.now()).await?;
            }
        }
        Ok(())
    }

    async fn turn(&mut self) -> Result<()> {
        self.deliver().await?;
        self.world
            .mirror
            .reconcile(Some(&*self.world.vendor))
            .await?;
        self.publish().await
    }

    /// Returns whether any webhook arrived.
    async fn deliver(&mut self) -> Result<bool> {
        self.script.play(&self.world);
        let webhooks = self.world.arrived();
        for webhook in &webhooks {
            self.world.deliver(webhook).await?;
        }
        Ok(!webhooks.is_empty())
    }

    async fn publish(&mut self) -> Result<()> {
        let entries = self.store.stream(self.streamed, usize::MAX);
        if !entries.is_empty() {
            self.relay.feed().append(&entries).await?;
        }
        self.streamed += entries.len();
        Ok(())
    }

    async fn summarize(&self) -> Result<()> {
        let settings = SummarySettings::default();
        self.queries.keep_summaries(&settings, Time::MAX).await?;
        Ok(())
    }
}

fn relay_of(queries: &Queries, store: &Arc<MemoryStore>) -> Relay {
    Relay::new(
        queries.clone(),
        no_queue(),
        store.clone(),
        Arc::new(Receivers::new()),
    )
}

/// A world has no queue: it hands each webhook straight to the consumer.
fn no_queue() -> Arc<IntakeReport> {
    Arc::default()
}
