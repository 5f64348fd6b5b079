//! Triggers the demo's world as AWS would, idle minutes included, and counts what that takes.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use mirror_model::{DAY, HOUR, MINUTE, Pace, SECOND, Time};
use mirror_pipeline::{Clock, Settings, Store};
use mirror_testbed::{JumpingClock, World};
use vendor_simulator::{Config, Plan};

/// The simulator's rate of actions at which a location sends three webhooks a day.
pub(crate) const USUAL_PACE: f64 = 2.5;

/// An account of 400 reviews a location, on a plan that lets every sweep keep its interval.
pub(crate) fn account(locations: usize) -> Config {
    Config {
        locations,
        reviews_per_location: 400,
        events_per_location_per_day: USUAL_PACE,
        plan: match locations {
            ..=25 => Plan::LAUNCH,
            _ => Plan::per_minute(200),
        },
        quiet: true,
        ..Config::default()
    }
}

/// What happened over a stretch of time.
#[derive(Default)]
pub(crate) struct Activity {
    pub(crate) webhooks: u64,
    /// Runs of the reconciler.
    pub(crate) runs: u64,
    pub(crate) relay_runs: u64,
    pub(crate) calls: u64,
    /// How long reconciler runs slept, waiting for a read to fall due.
    pub(crate) waited: Duration,
}

impl std::ops::AddAssign for Activity {
    fn add_assign(&mut self, more: Self) {
        self.webhooks += more.webhooks;
        self.runs += more.runs;
        self.relay_runs += more.relay_runs;
        self.calls += more.calls;
        self.waited += more.waited;
    }
}

pub(crate) struct Schedule {
    world: World,
    pub(crate) clock: Arc<dyn Clock>,
    next_run: Time,
    /// Webhooks that are sent together arrive this far apart.
    pub(crate) least_gap_ms: i64,
}

impl std::ops::Deref for Schedule {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Schedule {
    /// Imports the account, which stays quiet until it is told otherwise.
    pub(crate) async fn imported(
        account: Config,
        pace: Pace,
        store: impl FnOnce(Arc<dyn Clock>) -> Arc<dyn Store>,
    ) -> Result<Self> {
        let start = Time::from_millis(account.start);
        let clock = Arc::new(JumpingClock::starting_at(start));
        let mut world = Self {
            world: World::new(
                account,
                Settings::default(),
                clock.clone(),
                store(clock.clone()),
            )
            .at_pace(pace),
            clock,
            // A schedule's phase is arbitrary. This one is clear of the rate limit's boundaries.
            next_run: start + SECOND * 10,
            least_gap_ms: 0,
        };
        loop {
            world.run_for(HOUR).await?;
            if world.is_imported().await? {
                return Ok(world);
            }
            ensure!(world.mirror.now() < start + DAY * 30, "the import is stuck");
        }
    }

    pub(crate) async fn run_for(&mut self, duration: Duration) -> Result<Activity> {
        let (end, mut activity) = (self.next_run + duration, Activity::default());
        while self.next_run < end {
            activity += self.deliver_until(self.next_run).await?;
            self.mirror.clock().sleep_until(self.next_run).await;
            let report = reconciler::handle(&self.mirror, Some(&*self.vendor)).await?;
            activity.runs += 1;
            activity.calls += u64::from(report.calls);
            activity.waited += self.mirror.now().since(self.next_run);
            self.next_run = self.next_run + MINUTE;
        }
        Ok(activity)
    }

    /// Stops short of `end` by less than a minute.
    pub(crate) async fn run_until(&mut self, end: Time) -> Result<Activity> {
        self.run_for(end.since(self.next_run)).await
    }

    /// Each webhook is a batch of its own, as on a queue that keeps up.
    async fn deliver_until(&self, time: Time) -> Result<Activity> {
        let mut webhooks = self.vendor.simulator().advance_to(time.millis());
        let (mut earliest, mut activity) = (0, Activity::default());
        for webhook in &mut webhooks {
            webhook.arrives_at = webhook.arrives_at.max(earliest);
            earliest = webhook.arrives_at + self.least_gap_ms;
            let arrives_at = Time::from_millis(webhook.arrives_at);
            self.mirror.clock().sleep_until(arrives_at).await;
            self.deliver(webhook).await?;
            activity.webhooks += 1;
            if self.mirror.awaits_run().await? {
                let started_at = self.mirror.now();
                let report = reconciler::handle_wake(&self.mirror, Some(&*self.vendor)).await?;
                activity.runs += 1;
                activity.calls += u64::from(report.calls);
                activity.waited += self.mirror.now().since(started_at);
            }
        }
        Ok(activity)
    }
}
