//! A machine's clock, which a test can set wrong.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use async_trait::async_trait;
use mirror_model::Time;
use mirror_pipeline::Clock;

/// As on a real machine, setting it does not make a sleep that has begun shorter or longer.
pub struct SettableClock {
    truth: Arc<dyn Clock>,
    error_ms: AtomicI64,
}

impl SettableClock {
    pub fn showing(truth: Arc<dyn Clock>) -> Self {
        let error_ms = AtomicI64::new(0);
        Self { truth, error_ms }
    }

    /// How far it is ahead of the true time, or if negative, behind.
    pub fn error_ms(&self) -> i64 {
        self.error_ms.load(Ordering::Relaxed)
    }

    pub fn set_error_ms(&self, error_ms: i64) {
        self.error_ms.store(error_ms, Ordering::Relaxed);
    }
}

#[async_trait]
impl Clock for SettableClock {
    fn now(&self) -> Time {
        Time::from_millis(self.truth.now().millis() + self.error_ms())
    }

    async fn sleep_until(&self, time: Time) {
        let end = self.truth.now() + time.since(self.now());
        self.truth.sleep_until(end).await;
    }
}
