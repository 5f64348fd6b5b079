//! `export --to`: brings a database's tables up to date, and with `--follow` keeps them so.
//!
//! Every step is a transaction that also saves its place, so stopping needs no signal handler.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use mirror_pipeline::StoreError;
use mirror_sql::{Address, Export, SqlError, Step};
use tokio::time::sleep;

use crate::output::{count, note};
use crate::target::Target;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const RETRY_INTERVAL: Duration = Duration::from_secs(5);

pub(super) async fn run(
    target: &Target,
    all_accounts: bool,
    address: &Address,
    follow: bool,
) -> Result<()> {
    ensure!(
        target.has_relay(),
        "this stack has no cursors yet: upgrade it with `make deploy`"
    );
    let mut tally = Tally::default();
    loop {
        let written = match all_accounts {
            true => write_accounts(target, address, follow, &mut tally).await,
            false => connect_and_write(target, address, follow, &mut tally).await,
        };
        let is_transient = |error: &anyhow::Error| {
            let is_unavailable = matches!(error.downcast_ref(), Some(StoreError::Unavailable(_)));
            is_unavailable || error.downcast_ref().is_some_and(SqlError::is_transient)
        };
        match written {
            // A database that has never answered is more likely mistyped than down.
            Err(error) if follow && is_transient(&error) && tally.has_connected => {
                note(format!("warning: {error}; trying again"));
                sleep(RETRY_INTERVAL).await;
            }
            ended => return ended,
        }
    }
}

/// One account at a time, so that any number of them take one connection. An account is opened
/// again only when its feed has grown.
async fn write_accounts(
    first: &Target,
    address: &Address,
    follow: bool,
    tally: &mut Tally,
) -> Result<()> {
    let mut written_to = BTreeMap::new();
    for round in 0_u64.. {
        for place in first.place.every_account().await? {
            let target = Target::at(place).await?;
            target.number_pending().await?;
            let (feed, account) = (target.feed(), target.account());
            let end = feed.end().await?;
            if written_to.insert(account.clone(), end) != Some(end) {
                let mut export = Export::open(address, account, &target.mirror, &feed).await?;
                tally.has_connected = true;
                if round == 0 {
                    note(format!("Account {account}:"));
                }
                catch_up(&mut export, tally, ProgressBar::new_spinner()).await?;
                export.close().await;
            }
        }
        if round == 0 {
            tally.report(follow);
        }
        if !follow {
            break;
        }
        sleep(POLL_INTERVAL * 4).await;
    }
    Ok(())
}

async fn connect_and_write(
    target: &Target,
    address: &Address,
    follow: bool,
    tally: &mut Tally,
) -> Result<()> {
    let feed = target.feed();
    let mut export = Export::open(address, target.account(), &target.mirror, &feed).await?;
    tally.has_connected = true;
    target.number_pending().await?;
    catch_up(&mut export, tally, ProgressBar::new_spinner()).await?;
    tally.report(follow);
    if !follow {
        export.close().await;
        return Ok(());
    }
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
    fn report(&self, follow: bool) {
        let (written, removed) = (count(self.written, "row"), self.removed);
        note(format!(
            "The tables are up to date: {written} written, {removed} removed."
        ));
        if follow {
            note("Following the changes. Stop at any time: the next run goes on from there.");
        }
    }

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
