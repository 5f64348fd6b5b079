//! The function that fills gaps by reading the vendor's REST API.
//!
//! The work itself is [`Mirror::reconcile`]. This crate decides how long one scheduled run stays
//! around. The schedule fires only once a minute, so after doing what is due, the run waits for
//! reads that are about to fall due and makes those too. The consumer starts a run between those,
//! for an early read.

use std::pin::pin;
use std::time::Duration;

use mirror_model::{Pace, Time, Timer};
use mirror_pipeline::{Mirror, RunReport, StoreResult, Vendor, account_span};
use tracing::Instrument;

/// A run waits at least this long, so that reads which fall due close together share calls.
const SHORTEST_WAIT: Duration = Duration::from_secs(10);

/// A run waits this long for the half of a minute in which imports and sweeps have room.
const LONGEST_WAIT_FOR_ROOM: Duration = Duration::from_secs(35);

/// Just over the second in which the consumer starts no other run.
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(1200);

/// Why a run was started.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trigger {
    Schedule,
    Consumer,
}

/// A run waits for reads that fall due this soon after its start. Lambda bills the wait.
fn longest_wait(pace: Pace) -> Duration {
    match pace {
        // A change that a sweep finds gives its webhook 30 s to come. The same run then publishes it.
        Pace::Fast => Duration::from_secs(35),
        // This brings the typical time from a webhook to its read down from a minute to 40 s.
        Pace::Thrifty => Duration::from_secs(22),
    }
}

/// One run for each account, side by side, with the results in the same order. Give the
/// mirrors the same [`Seats`](mirror_pipeline::Seats), which keep that fair and its memory bounded.
pub async fn handle_accounts(
    accounts: &[(&Mirror, Option<&dyn Vendor>)],
    trigger: Trigger,
) -> Vec<StoreResult<RunReport>> {
    let runs = accounts.iter().map(|(mirror, vendor)| {
        let run = async move {
            match trigger {
                Trigger::Schedule => handle(mirror, *vendor).await,
                Trigger::Consumer => handle_wake(mirror, *vendor).await,
            }
        };
        run.instrument(account_span(mirror.account()))
    });
    futures::future::join_all(runs).await
}

/// A run for an early read. It looks once more, for a record that the index did not yet show or that
/// came too soon for a run of its own. It leaves all later reads to the schedule.
pub async fn handle_wake(mirror: &Mirror, vendor: Option<&dyn Vendor>) -> StoreResult<RunReport> {
    let look_again_at = mirror.now() + LOOK_AGAIN_AFTER;
    let report = mirror.reconcile(vendor).await?;
    if report.skipped || look_again_at <= mirror.now() {
        return Ok(report);
    }
    mirror.clock().sleep_until(look_again_at).await;
    Ok(report.followed_by(mirror.reconcile(vendor).await?))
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
    let started_at = mirror.now();
    let mut report = mirror.reconcile(vendor).await?;
    while let Some(start) = next_start(&report, started_at, mirror) {
        tokio::select! {
            biased;
            () = &mut interrupted => break,
            () = mirror.clock().sleep_until(start) => {}
        }
        report = report.followed_by(mirror.follow_up(vendor).await?);
    }
    Ok(report)
}

/// When the run goes on, if that is worth waiting for.
fn next_start(report: &RunReport, started_at: Time, mirror: &Mirror) -> Option<Time> {
    let now = mirror.now();
    let within = |start: Option<Time>, longest| {
        let patience = Timer::new(started_at, longest);
        start.filter(|start| *start <= patience.ends_at() && patience.is_running(now))
    };
    let read = report.next_read_due.map(|due| due.max(now + SHORTEST_WAIT));
    let starts = [
        within(read, longest_wait(mirror.settings().pace)),
        within(report.room_at, LONGEST_WAIT_FOR_ROOM),
    ];
    starts.into_iter().flatten().min()
}
