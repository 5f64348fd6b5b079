//! The reconciler imports a quiet account, and then reads all of it again.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::TryStreamExt;
use mirror_model::{Account, Kind};
use mirror_pipeline::{Mirror, Span, SyncScope, SystemClock, pages};

use super::reconciler::{self, Runs, catch_up};
use super::{peak_memory, seconds};
use crate::Rows;
use crate::aws::Aws;
use crate::lambda::Function;
use crate::schedule::account;

const SMALL: usize = 100;
const LARGE: usize = 1000;

/// The accounts take turns, since a machine's speed drifts. In a round they do the same work: the
/// small one is swept ten times. Otherwise it would mostly miss what comes only now and then, such
/// as the reconciler's pause at the end of each minute.
const ROUNDS: usize = 3;

struct Case {
    title: String,
    aws: Aws,
    reconciler: Function,
    import: Runs,
    /// All the sweeps after the import, and how many there were.
    again: Runs,
    sweeps: u32,
    idle_run: String,
}

pub(crate) async fn report(code_dir: &Path) -> Result<()> {
    let mut small = Case::import(code_dir, SMALL).await?;
    let mut large = Case::import(code_dir, LARGE).await?;
    for round in 1..=ROUNDS {
        let mut small_time = Duration::ZERO;
        for _ in 0..LARGE / SMALL {
            small_time += small.sweep_again().await?;
        }
        let large_time = large.sweep_again().await?;
        let growth = large_time.div_duration_f64(small_time) * (LARGE / SMALL) as f64;
        eprintln!("Round {round}: the large account took {growth:.2} times as long");
    }
    crate::print_table("Reconciler", &[small.column()?, large.column()?]);
    Ok(())
}

impl Case {
    async fn import(code_dir: &Path, locations: usize) -> Result<Self> {
        let (title, aws) = (format!("{locations} locations"), Aws::start().await?);
        let mut reconciler = reconciler::start(code_dir, &aws, account(locations)).await?;
        let import = catch_up(&mut reconciler, &aws).await?;
        eprintln!("{title}: imported in {} s", seconds(import.time));
        Ok(Self {
            title,
            aws,
            reconciler,
            import,
            again: Runs::default(),
            sweeps: 0,
            idle_run: String::new(),
        })
    }

    async fn sweep_again(&mut self) -> Result<Duration> {
        let (aws, reconciler) = (&self.aws, &mut self.reconciler);
        let mirror = Mirror::attach(aws.store(), Arc::new(SystemClock), Account::default()).await?;
        let started_at = mirror.now();
        let ticket = mirror.request_sync(SyncScope::Everything, false).await?;
        let runs = catch_up(reconciler, aws).await?;
        let progress = mirror.sync_progress(&ticket).await?;
        ensure!(
            progress.finished && progress.failures.is_empty(),
            "{progress:?}"
        );
        let mut changes = pages::changes(mirror.store(), Span::since(started_at));
        while let Some(change) = changes.try_next().await? {
            // Even in a quiet account, these fall due each morning.
            let is_expected = change.key.kind == Kind::ReviewStats;
            ensure!(
                is_expected,
                "a sweep of a quiet account changed {}",
                change.key
            );
        }
        let time = runs.time;
        self.again += runs;
        self.sweeps += 1;

        let before = aws.usage();
        let report = reconciler.invoke("{}".into()).await?;
        ensure!(report["calls"] == 0, "the run was not idle");
        let idle = aws.usage() - before;
        self.idle_run = format!(
            "{}, {}, {}",
            idle.requests, idle.read_units, idle.write_units
        );
        Ok(time)
    }

    fn column(self) -> Result<(String, Rows)> {
        let (import, again) = (&self.import, &self.again);
        let mean = |total: Duration| format!("{:.2}", (total / self.sweeps).as_secs_f64());
        let mean_requests = again.usage.requests / u64::from(self.sweeps);
        let rows = vec![
            ("Records", import.changes.to_string()),
            ("Import: seconds", seconds(import.time)),
            ("Import: the reconciler's", seconds(import.processor_time)),
            ("Import: DynamoDB's", seconds(import.usage.dynamodb_time)),
            ("Import: requests", import.usage.requests.to_string()),
            ("Again: seconds", mean(again.time)),
            ("Again: the reconciler's", mean(again.processor_time)),
            ("Again: DynamoDB's", mean(again.usage.dynamodb_time)),
            ("Again: requests", mean_requests.to_string()),
            ("Idle run: requests, read units, write units", self.idle_run),
            ("Peak memory (MiB)", peak_memory(&self.reconciler)?),
        ];
        Ok((self.title, rows))
    }
}
