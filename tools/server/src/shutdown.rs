//! How a loop of the server waits, so that a stop ends the wait.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

/// How long requests and other work under way get to finish once they are told to stop.
pub(crate) const GRACE: Duration = Duration::from_secs(4);

/// Sleeps for `time`. Returns false, at once, if the server is stopping.
pub(crate) async fn pause(shutdown: &CancellationToken, time: Duration) -> bool {
    pause_until(shutdown, time, std::future::pending::<()>()).await
}

/// The same, but returns true early when `new_work` completes. New work takes precedence over
/// a shutdown, so that what was queued just before it is still handled.
pub(crate) async fn pause_until(
    shutdown: &CancellationToken,
    time: Duration,
    new_work: impl Future,
) -> bool {
    tokio::select! {
        biased;
        _ = new_work => true,
        () = shutdown.cancelled() => false,
        () = tokio::time::sleep(time) => true,
    }
}
