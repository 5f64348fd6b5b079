//! One run of the reconciler, from taking the lease to releasing it.

use std::time::Duration;

use mirror_model::{MINUTE, SECOND, Timer};

use super::{Scheduler, Worker};
use crate::ledger::Ledger;
use crate::state::health::Health;
use crate::state::set_back;
use crate::{RunReport, StoreResult, Vendor};

/// No step starts later than this into a run, so that it ends before the next is due.
const RUN_TIME: Duration = Duration::from_secs(50);
const FOLLOW_UP_TIME: Duration = Duration::from_secs(10);
/// A run with nothing to do still takes the lease this often, so that `status` sees it running.
const HEARTBEAT: Duration = MINUTE.saturating_mul(3);
/// How often a run looks at whether webhooks have stopped coming.
const SILENCE_CHECK_SECONDS: i64 = 600;

pub(crate) async fn run(ledger: &Ledger, vendor: Option<&dyn Vendor>) -> StoreResult<RunReport> {
    let (store, started_at) = (ledger.store(), ledger.now());
    let (mut scheduler, mut noted) = Scheduler::load_for_run(ledger, vendor).await?;
    if scheduler.is_ahead() {
        tracing::warn!(
            "the clock has been set back, so stored times that are ahead of it are redated"
        );
        set_back::redate_everything(ledger).await?;
        (scheduler, noted) = Scheduler::load_for_run(ledger, vendor).await?;
    }
    let last_run_at = noted.last_run_at.unwrap_or_default();
    let is_up_to_date = noted == scheduler.health.value && started_at < last_run_at + HEARTBEAT;
    if is_up_to_date && scheduler.is_idle().await? {
        return scheduler.finish().await;
    }

    if !scheduler.take_lease(vendor, started_at).await? {
        return Ok(RunReport {
            skipped: true,
            next_due: Some(started_at + SECOND * 2),
            ..scheduler.report()
        });
    }
    let [slot, last_slot] =
        [started_at, last_run_at].map(|at| at.seconds() / SILENCE_CHECK_SECONDS);
    if slot != last_slot {
        scheduler.hurry_if_silent().await?;
    }
    let report = scheduler.work(Timer::new(started_at, RUN_TIME)).await;
    // Even after a store error, or one that lasts would have the same calls made in every run.
    let saved = scheduler.sweeps.save_all(store).await;
    scheduler.release_lease().await?;
    saved.and(report)
}

pub(crate) async fn follow_up(
    ledger: &Ledger,
    vendor: Option<&dyn Vendor>,
) -> StoreResult<RunReport> {
    let (health, started_at) = (Health::load(ledger.store()).await?, ledger.now());
    let noted = health.value.clone();
    let mut scheduler = Scheduler::load(ledger, vendor, health, &noted).await?;
    let is_leased = scheduler.health.value.lease.is_taken(started_at);
    if is_leased
        || scheduler.is_ahead()
        || scheduler
            .other_work_due()
            .is_some_and(|due| due <= started_at)
    {
        return run(ledger, vendor).await;
    }
    while Timer::new(started_at, FOLLOW_UP_TIME).is_running(ledger.now())
        && scheduler.may_read()
        && scheduler.step(Worker::PendingReads).await?
    {}
    scheduler.finish().await
}
