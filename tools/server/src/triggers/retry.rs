//! When a trigger looks again: after finding nothing, and after a failure.

use std::time::Duration;

/// How often an idle trigger checks for work that another process has made.
pub(super) const POLL: Duration = Duration::from_millis(200);

/// Logs a failure that will be retried, and returns `retry_in`.
pub(super) fn log_failure(what: &str, error: &anyhow::Error, retry_in: Duration) -> Duration {
    let cause = format!("{error:#}");
    tracing::error!(cause, retry_in_seconds = retry_in.as_secs(), "{what}");
    retry_in
}
