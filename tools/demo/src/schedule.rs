//! Triggers a world's functions as AWS would, but skips the idle minutes.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::TryStreamExt;
use mirror_model::{Change, DAY, MINUTE, Origin, SECOND, Time};
use mirror_pipeline::{Settings, Span, SyncScope, pages};
use vendor_simulator::{Config, Webhook};

use crate::clock::JumpingClock;
use crate::forwarding::Forwarding;
use crate::store::MemoryStore;
use crate::world::World;

pub struct Schedule {
    pub world: World,
    /// The webhooks that ingest has taken.
    pub acknowledged: Vec<Webhook>,
    pub receivers: Forwarding,
    is_reconciling: bool,
    /// When the reconciler next has work of any sort, and next has a pending read.
    work_due: Time,
    read_due: Option<Time>,
}

impl Schedule {
    pub async fn new(account: Config) -> Result<Self> {
        let clock = Arc::new(JumpingClock::starting_at(Time::from_millis(account.start)));
        let store = Arc::new(MemoryStore::new(clock.clone(), Duration::ZERO));
        Ok(Self {
            receivers: Forwarding::begin(&account.secret, store.clone(), clock.clone()).await?,
            world: World::new(account, Settings::default(), clock, store),
            acknowledged: Vec::new(),
            is_reconciling: true,
            work_due: Time::MIN,
            read_due: None,
        })
    }

    pub async fn stop_reconciling(&mut self) -> Result<()> {
        self.is_reconciling = false;
        Ok(self.world.mirror.note_key(None).await?)
    }

    /// Does the next thing that happens by `end`, and returns the changes that it recovered.
    pub async fn step(&mut self, end: Time) -> Result<Vec<Change>> {
        let world = &self.world;
        let next_run = if self.is_reconciling {
            next_scheduled_run(self.work_due.max(world.now()))
        } else {
            Time::MAX
        };
        let next_event = Time::from_millis(world.simulator().next_event_at());
        world
            .mirror
            .clock()
            .sleep_until(next_run.min(next_event).min(end))
            .await;
        for webhook in world.arrived() {
            world.deliver(&webhook).await?;
            self.receivers.post_directly(&webhook);
            self.acknowledged.push(webhook);
            let lag = Duration::from_secs(Settings::default().api_lag_seconds);
            self.work_due = self.work_due.min(world.now() + lag);
        }
        self.receivers.publish().await?;
        let started_at = world.now();
        if started_at < next_run {
            return Ok(Vec::new());
        }
        let report = world.mirror.reconcile(Some(&*world.vendor)).await?;
        self.receivers.publish().await?;
        self.work_due = (report.next_due.unwrap_or(Time::MAX)).max(started_at + SECOND);
        self.read_due = report.next_read_due;
        let changes = pages::changes(world.mirror.store(), Span::since(started_at));
        let mut changes: Vec<_> = changes.try_collect().await?;
        changes.retain(|change| change.origin == Origin::Recovered);
        Ok(changes)
    }

    pub async fn run_until(&mut self, end: Time) -> Result<()> {
        while self.world.now() < end {
            self.step(end).await?;
        }
        Ok(())
    }

    /// Gives the relay the minutes that it takes to send any corrections.
    pub async fn let_relay_finish(&mut self) -> Result<()> {
        for _ in 0..4 {
            self.run_until(self.world.now() + MINUTE).await?;
        }
        Ok(())
    }

    /// Does what `sync` asks for, and goes on until that is done and no read is pending.
    pub async fn sweep_everything(&mut self) -> Result<()> {
        let asked = self.world.mirror.request_sync(SyncScope::Everything, false);
        let ticket = asked.await?;
        self.work_due = self.world.now();
        let deadline = self.world.now() + DAY * 3;
        while self.read_due.is_some() || !self.world.mirror.sync_progress(&ticket).await?.finished {
            ensure!(
                self.world.now() < deadline,
                "the reconciler never caught up"
            );
            self.step(deadline).await?;
        }
        Ok(())
    }
}

/// The schedule fires each minute, here in the half of it in which sweeps have their whole share.
fn next_scheduled_run(time: Time) -> Time {
    let phase = SECOND * 31;
    let minutes = (time - phase)
        .since(Time::MIN)
        .as_millis()
        .div_ceil(MINUTE.as_millis());
    Time::from_millis((minutes * MINUTE.as_millis()) as i64) + phase
}
