//! Tells the listener and every trigger that the server is stopping.

use std::time::Duration;

use tokio::sync::watch;

/// Clones share one flag.
#[derive(Clone, Default)]
pub(crate) struct Shutdown(watch::Sender<bool>);

impl Shutdown {
    pub(crate) fn request(&self) {
        self.0.send_replace(true);
    }

    pub(crate) async fn requested(&self) {
        let _ = self.0.subscribe().wait_for(|requested| *requested).await;
    }

    /// Sleeps for `time`. Returns false, at once, if the server is stopping.
    pub(crate) async fn sleep(&self, time: Duration) -> bool {
        self.sleep_or(time, std::future::pending::<()>()).await
    }

    /// The same, but returns true early when `new_work` completes. New work takes precedence over
    /// a shutdown, so that what was queued just before it is still handled.
    pub(crate) async fn sleep_or(&self, time: Duration, new_work: impl Future) -> bool {
        tokio::select! {
            biased;
            _ = new_work => true,
            () = self.requested() => false,
            () = tokio::time::sleep(time) => true,
        }
    }
}
