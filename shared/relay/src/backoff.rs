//! How long to wait after a failure.

use std::time::Duration;

use mirror_model::{MINUTE, SECOND};

const FIRST_WAIT: Duration = SECOND.saturating_mul(2);

/// On AWS a wait may end up to a minute late, at the next scheduled run. This keeps the total
/// within five minutes.
const LONGEST_WAIT: Duration = MINUTE.saturating_mul(4);

/// No wait is longer than this.
pub(crate) const LONGEST_RETRY_AFTER: Duration = MINUTE.saturating_mul(5);

/// Jitter only shortens a wait, and by little enough that a day's outage costs under 400 attempts.
const JITTER: f64 = 1.0 / 16.0;

/// The wait after `failures` failures in a row. `chance` is between 0 and 1.
pub(crate) fn wait(failures: u32, retry_after: Option<Duration>, chance: f64) -> Duration {
    let doubled = FIRST_WAIT.saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1)));
    let own = doubled.min(LONGEST_WAIT).mul_f64(1.0 - JITTER * chance);
    own.max(retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER))
}
