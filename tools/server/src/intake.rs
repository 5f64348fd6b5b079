//! A directory's evidence of whether webhooks are getting in.

use anyhow::Result;
use async_trait::async_trait;
use mirror_local::file::Extent;
use mirror_model::Time;
use mirror_pipeline::{Heartbeat, Intake, IntakeReport, SecretState, StoreError, StoreResult};
use tokio::task::spawn_blocking;

use crate::data_dir::DataDir;
use crate::files::free_bytes;

#[async_trait]
impl Intake for DataDir {
    async fn report(&self) -> StoreResult<IntakeReport> {
        let dir = self.clone();
        let gathered = spawn_blocking(move || gather(&dir)).await;
        let report = gathered.unwrap_or_else(|panic| Err(panic.into()));
        report.map_err(|error| StoreError::Unavailable(format!("{error:#}")))
    }
}

fn gather(dir: &DataDir) -> Result<IntakeReport> {
    let mut report = IntakeReport::default();
    report.is_server_running = dir.is_served();
    report.server = dir.heartbeat()?;
    let has_secret = |server: &Heartbeat| server.secret != SecretState::Missing;
    report.expects_webhooks = report.server.as_ref().is_some_and(has_secret);
    report.is_on_demand = report.server.is_none() && !report.is_server_running;
    // A running server goes on writing to a file that has been removed, and notices nothing.
    if let Some(server) = &mut report.server {
        server.damage = dir.damage(Extent::Schema)?.or(server.damage.take());
    }
    // A connection of its own, so that counting a long queue holds up no webhook.
    let queue = dir.queue()?;
    let depth = queue.depth()?;
    (report.waiting, report.dead_letters) = (depth.waiting, depth.dead_letters);
    report.oldest_waiting_at = queue.oldest_sent_at()?.map(Time::from_millis);
    let oldest = dir.dynamodb.read_stream("log", 1)?.records.pop();
    let written_at = oldest.map(|record| record.change.approximate_creation_date_time);
    report.oldest_unpublished_at = written_at.map(|at| Time::from_millis(at.timestamp_millis()));
    report.free_disk_bytes = free_bytes(dir.path());
    Ok(report)
}
