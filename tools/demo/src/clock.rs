//! Clocks on which waiting takes no real time.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use async_trait::async_trait;
use mirror_model::Time;
use mirror_pipeline::{Clock, SystemClock};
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

/// Jumps through the past, and runs as the real clock does once it has reached the present.
pub(crate) struct CatchingUpClock {
    past: JumpingClock,
    has_caught_up: AtomicBool,
}

impl CatchingUpClock {
    pub(crate) fn starting_at(start: Time) -> Self {
        Self {
            past: JumpingClock::starting_at(start),
            has_caught_up: AtomicBool::new(false),
        }
    }

    pub(crate) fn catch_up(&self) {
        self.has_caught_up.store(true, Ordering::Relaxed);
    }

    fn current(&self) -> &dyn Clock {
        if self.has_caught_up.load(Ordering::Relaxed) {
            &SystemClock
        } else {
            &self.past
        }
    }
}

#[async_trait]
impl Clock for CatchingUpClock {
    fn now(&self) -> Time {
        self.current().now()
    }

    async fn sleep_until(&self, time: Time) {
        self.current().sleep_until(time).await;
    }
}
