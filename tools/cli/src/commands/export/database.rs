//! `export --to`: brings a database's tables up to date, and with `--follow` keeps them so.
//!
//! Every step is a transaction that also saves its place, so stopping needs no signal handler.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use mirror_sql::{Address, Export, SqlError, Step};
use tokio::time::sleep;

use crate::output::{count, note};
use crate::target::Target;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const RETRY_INTERVAL: Duration = Duration::from_secs(5);

pub(super) async fn run(target: &Target, address: &Address, follow: bool) -> Result<()> {
    ensure!(
        target.has_relay(),
        "this stack has no cursors yet: upgrade it with `make deploy`"
    );
    let mut tally = Tally::default();
    loop {
        match connect_and_write(target, address, follow, &mut tally).await {
            // A database that has never answered is more likely mistyped than down.
            Err(error) if follow && error.is_transient() && tally.has_connected => {
                note(format!("warning: {error}; trying again"));
                sleep(RETRY_INTERVAL).await;
            }
            ended => return Ok(ended?),
        }
    }
}

async fn connect_and_write(
    target: &Target,
    address: &Address,
    follow: bool,
    tally: &mut Tally,
) -> Result<(), SqlError> {
    let feed = target.feed();
    let mut export = Export::open(address, target.account(), &target.mirror, &feed).await?;
    tally.has_connected = true;
    target.number_pending().await?;
    catch_up(&mut export, tally, ProgressBar::new_spinner()).await?;
    note(format!(
        "The tables are up to date: {} written, {} removed.",
        count(tally.written, "row"),
        tally.removed
    ));
    if !follow {
        export.close().await;
        return Ok(());
    }
    note("Following the changes. Stop at any time: the next run goes on from there.");
    loop {
        sleep(POLL_INTERVAL).await;
        target.number_pending().await?;
        catch_up(&mut export, tally, ProgressBar::hidden()).await?;
    }
}

async fn catch_up(
    export: &mut Export<'_>,
    tally: &mut Tally,
    spinner: ProgressBar,
) -> Result<(), SqlError> {
    loop {
        let step = export.step().await?;
        spinner.suspend(|| tally.add(&step));
        spinner.set_message(count(tally.written, "row"));
        if !step.more {
            spinner.finish_and_clear();
            return Ok(());
        }
    }
}

/// What has been done since the command started.
#[derive(Default)]
struct Tally {
    has_connected: bool,
    written: u64,
    removed: u64,
    misfits: BTreeSet<String>,
}

impl Tally {
    /// Tells the user whatever is new to them.
    fn add(&mut self, step: &Step) {
        self.written += step.written;
        self.removed += step.removed;
        if let Some(reason) = step.began_copy {
            note(format!("Copying every record, because {reason}."));
        }
        for column in &step.misfits {
            if self.misfits.insert(column.clone()) {
                note(format!(
                    "warning: {column} is NULL where the vendor gave a value of another type"
                ));
            }
        }
    }
}
