//! Clocks on which waiting takes no real time.

use std::sync::atomic::{AtomicI64, Ordering};

use async_trait::async_trait;
use mirror_model::Time;
use mirror_pipeline::Clock;
use tokio::time::Instant;

/// Tokio's clock, from a chosen start. On a paused runtime it jumps whenever every task sleeps.
pub struct VirtualClock {
    start: Time,
    started: Instant,
}

impl VirtualClock {
    pub fn starting_at(start: Time) -> Self {
        let started = Instant::now();
        Self { start, started }
    }
}

#[async_trait]
impl Clock for VirtualClock {
    fn now(&self) -> Time {
        self.start + self.started.elapsed()
    }

    async fn sleep_until(&self, time: Time) {
        tokio::time::sleep(time.since(self.now())).await;
    }
}

/// Stands still, and jumps to the end of any wait. For one task at a time, on any runtime.
pub struct JumpingClock(AtomicI64);

impl JumpingClock {
    pub fn starting_at(start: Time) -> Self {
        Self(start.millis().into())
    }
}

#[async_trait]
impl Clock for JumpingClock {
    fn now(&self) -> Time {
        Time::from_millis(self.0.load(Ordering::Relaxed))
    }

    async fn sleep_until(&self, time: Time) {
        self.0.fetch_max(time.millis(), Ordering::Relaxed);
    }
}
