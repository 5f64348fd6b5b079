//! A directory's evidence of whether webhooks are getting in.

use anyhow::Result;
use async_trait::async_trait;
use mirror_local::file::Extent;
use mirror_model::Time;
use mirror_pipeline::{Heartbeat, Intake, IntakeReport, SecretState, StoreError, StoreResult};
use tokio::task::spawn_blocking;

use crate::data_dir::DataDir;
use crate::files::free_bytes;
use crate::layout::LOG_TABLE;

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
    let (mut server, is_server_running) = (dir.heartbeat()?, dir.is_served());
    // A running server goes on writing to a file that has been removed, and notices nothing.
    if let Some(server) = &mut server {
        server.damage = dir.damage(Extent::Schema)?.or(server.damage.take());
    }
    let has_secret = |server: &Heartbeat| server.secret != SecretState::Missing;
    // A connection of its own, so that counting a long queue holds up no webhook.
    let queue = dir.queue()?;
    let depth = queue.depth()?;
    let unpublished = dir.dynamodb.read_stream(LOG_TABLE, 1)?.records.pop();
    let written_at = unpublished.map(|record| record.change.approximate_creation_date_time);
    Ok(IntakeReport {
        waiting: depth.waiting,
        oldest_waiting_at: queue.oldest_sent_at()?.map(Time::from_millis),
        dead_letters: depth.dead_letters,
        oldest_unpublished_at: written_at.map(|at| Time::from_millis(at.timestamp_millis())),
        free_disk_bytes: free_bytes(dir.path()),
        is_server_running,
        is_on_demand: server.is_none() && !is_server_running,
        expects_webhooks: server.as_ref().is_some_and(has_secret),
        server,
        ..IntakeReport::default()
    })
}
