//! The reconciler imports a quiet account, and then reads all of it again.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use mirror_model::Account;
use mirror_pipeline::{Mirror, SyncScope, SystemClock};

use super::reconciler::{self, Runs, catch_up};
use super::{Rows, peak_memory, seconds};
use crate::aws::Aws;
use crate::lambda::Function;
use crate::schedule::account;

/// The accounts take turns, since a machine's speed drifts. Each is shown by its median round.
const ROUNDS: usize = 3;

struct Case {
    title: String,
    aws: Aws,
    reconciler: Function,
    import: Runs,
    rounds: Vec<Runs>,
    idle_run: String,
}

pub(crate) async fn report(code_dir: &Path) -> Result<()> {
    let mut cases = Vec::new();
    for locations in [100, 1000] {
        cases.push(Case::import(code_dir, locations).await?);
    }
    for _ in 0..ROUNDS {
        for case in &mut cases {
            case.sweep_again().await?;
        }
    }
    let columns: Result<Vec<_>> = cases.into_iter().map(Case::column).collect();
    crate::print_table("Reconciler", &columns?);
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
            rounds: Vec::new(),
            idle_run: String::new(),
        })
    }

    async fn sweep_again(&mut self) -> Result<()> {
        let (aws, reconciler) = (&self.aws, &mut self.reconciler);
        let mirror = Mirror::attach(aws.store(), Arc::new(SystemClock), Account::default()).await?;
        let ticket = mirror.request_sync(SyncScope::Everything, false).await?;
        let round = catch_up(reconciler, aws).await?;
        let progress = mirror.sync_progress(&ticket).await?;
        ensure!(
            progress.finished && progress.failures.is_empty(),
            "{progress:?}"
        );
        ensure!(
            round.changes == 0,
            "a sweep of a quiet account made changes"
        );
        eprintln!("{}: swept in {} s", self.title, seconds(round.time));
        self.rounds.push(round);

        let before = aws.usage();
        let report = reconciler.invoke("{}".into()).await?;
        ensure!(report["calls"] == 0, "the run was not idle");
        let idle = aws.usage() - before;
        self.idle_run = format!(
            "{}, {}, {}",
            idle.requests, idle.read_units, idle.write_units
        );
        Ok(())
    }

    fn column(mut self) -> Result<(String, Rows)> {
        self.rounds.sort_by_key(|round| round.time);
        let (import, again) = (&self.import, &self.rounds[ROUNDS / 2]);
        let rows = vec![
            ("Records", import.changes.to_string()),
            ("Import: seconds", seconds(import.time)),
            ("Import: the reconciler's", seconds(import.processor_time)),
            ("Import: DynamoDB's", seconds(import.usage.dynamodb_time)),
            ("Import: requests", import.usage.requests.to_string()),
            ("Again: seconds", seconds(again.time)),
            ("Again: the reconciler's", seconds(again.processor_time)),
            ("Again: DynamoDB's", seconds(again.usage.dynamodb_time)),
            ("Again: requests", again.usage.requests.to_string()),
            ("Idle run: requests, read units, write units", self.idle_run),
            ("Peak memory (MiB)", peak_memory(&self.reconciler)?),
        ];
        Ok((self.title, rows))
    }
}
