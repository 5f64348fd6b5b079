//! The function that fills gaps by reading the vendor's REST API.
//!
//! The work itself is [`Mirror::reconcile`]. This crate decides how long one scheduled run stays
//! around. The schedule fires only once a minute, so after doing what is due, the run waits for
//! reads that are about to fall due and makes those too.

use std::pin::pin;
use std::time::Duration;

use mirror_model::{Pace, Timer};
use mirror_pipeline::{Mirror, RunReport, StoreResult, Vendor, account_span};
use tracing::Instrument;

/// A run waits at least this long, so that reads which fall due close together share calls.
const SHORTEST_WAIT: Duration = Duration::from_secs(10);

/// A run waits for reads that fall due this soon after its start. Lambda bills the wait.
fn longest_wait(pace: Pace) -> Duration {
    match pace {
        // A change that a sweep finds gives its webhook 30 s to come. The same run then publishes it.
        Pace::Fast => Duration::from_secs(35),
        // This brings the typical time from a webhook to its read down from a minute to 40 s.
        Pace::Thrifty => Duration::from_secs(22),
    }
}

/// One scheduled run for each account, side by side, with the results in the same order. Give the
/// mirrors the same [`Seats`](mirror_pipeline::Seats), which keep that fair and its memory bounded.
pub async fn handle_accounts(
    accounts: &[(&Mirror, Option<&dyn Vendor>)],
) -> Vec<StoreResult<RunReport>> {
    let runs = accounts
        .iter()
        .map(|(mirror, vendor)| handle(mirror, *vendor).instrument(account_span(mirror.account())));
    futures::future::join_all(runs).await
}

/// One scheduled run. `vendor` is `None` when there is no API key.
pub async fn handle(mirror: &Mirror, vendor: Option<&dyn Vendor>) -> StoreResult<RunReport> {
    handle_until(mirror, vendor, std::future::pending()).await
}

/// The same run, but it stops waiting for more reads once `interrupted` completes.
///
/// Work under way is never cut short. Dropping the future of [`handle`] could do that, and would
/// keep other runs out until the abandoned lease expired.
pub async fn handle_until(
    mirror: &Mirror,
    vendor: Option<&dyn Vendor>,
    interrupted: impl Future<Output = ()>,
) -> StoreResult<RunReport> {
    let mut interrupted = pin!(interrupted);
    let patience = Timer::new(mirror.now(), longest_wait(mirror.settings().pace));
    let mut report = mirror.reconcile(vendor).await?;
    while let Some(due) = report.next_read_due {
        let start = due.max(mirror.now() + SHORTEST_WAIT);
        if start > patience.ends_at() || !patience.is_running(mirror.now()) {
            break;
        }
        tokio::select! {
            biased;
            () = &mut interrupted => break,
            () = mirror.clock().sleep_until(start) => {}
        }
        report = report.followed_by(mirror.follow_up(vendor).await?);
    }
    Ok(report)
}
