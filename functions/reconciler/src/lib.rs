//! One scheduled run of the reconciler.

use std::time::Duration;

use mirror_pipeline::{Mirror, RunReport, StoreResult, Vendor};

/// A read that falls due this soon after the schedule fires is waited for. Otherwise the typical
/// read would come a minute after its webhook, rather than 40 s. Waiting is billed, so it is short.
const WAIT_UP_TO: Duration = Duration::from_secs(22);

/// Reads that fall due close together are made together, so that they share calls.
const SHORTEST_WAIT: Duration = Duration::from_secs(10);

pub async fn handle(mirror: &Mirror, vendor: Option<&dyn Vendor>) -> StoreResult<RunReport> {
    let last_start = mirror.now() + WAIT_UP_TO;
    let mut report = mirror.reconcile(vendor).await?;
    while let Some(due) = report
        .next_read_due
        .map(|due| due.max(mirror.now() + SHORTEST_WAIT))
        && due <= last_start
    {
        mirror.clock().sleep_until(due).await;
        report = report.followed_by(mirror.follow_up(vendor).await?);
    }
    Ok(report)
}
