//! `export --to`: brings a database's tables up to date, and with `--follow` keeps them so.
//!
//! Every step is a transaction that also saves its place, so stopping needs no signal handler.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use mirror_deployment::{Deployment, OpenAccount};
use mirror_model::Account;
use mirror_pipeline::feed::MirrorId;
use mirror_pipeline::{Standing, StoreError};
use mirror_sql::{Address, Export, SqlError, Step};
use tokio::time::sleep;

use crate::output::{count, note};
use crate::target::TargetArgs;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const RETRY_INTERVAL: Duration = Duration::from_secs(5);

const OR_REPLACE: &str = "use another database or schema, or add --replace to overwrite them";

pub(super) struct Job {
    pub address: Address,
    pub all_accounts: bool,
    pub follow: bool,
    pub replace: bool,
}

impl Job {
    pub(super) async fn run(&self, args: &TargetArgs) -> Result<()> {
        let deployment = &args.mirror.find().await?.deployment;
        let mut tally = Tally::default();
        let account = &match args.open().await {
            Ok(account) => account,
            Err(error) => {
                let purged = deployment.purged_accounts().await?;
                if !purged
                    .iter()
                    .any(|(label, ..)| Some(label) == args.account.as_ref())
                {
                    return Err(error);
                }
                return self.remove_purged(deployment, &mut tally).await;
            }
        };
        loop {
            let written = match self.all_accounts {
                true => self.write_accounts(deployment, &mut tally).await,
                false => self.write_account(account, &mut tally).await,
            };
            let Err(error) = written else {
                return Ok(());
            };
            if let Some(SqlError::AnotherMirror(_)) = error.downcast_ref() {
                bail!("{error}: {OR_REPLACE}");
            }
            let is_transient = matches!(error.downcast_ref(), Some(StoreError::Unavailable(_)))
                || error.downcast_ref().is_some_and(SqlError::is_transient);
            // A database that has never answered is more likely mistyped than down.
            if !(self.follow && is_transient && tally.has_connected) {
                return Err(error);
            }
            note(format!("warning: {error}; trying again"));
            sleep(RETRY_INTERVAL).await;
        }
    }

    async fn write_account(&self, account: &OpenAccount, tally: &mut Tally) -> Result<()> {
        self.remove_purged(&account.deployment, tally).await?;
        let id = account.feed().id(account.label()).await?;
        account.number_pending().await?;
        let mut export = self.open(account, tally).await?;
        self.replace_if_asked(&mut export, account, tally).await?;
        catch_up(&mut export, tally, ProgressBar::new_spinner()).await?;
        tally.report(self.follow);
        if !self.follow {
            export.close().await;
            return Ok(());
        }
        loop {
            sleep(POLL_INTERVAL).await;
            if account.further_label().is_some() {
                self.remove_purged(&account.deployment, tally).await?;
                if id.as_ref().is_some_and(|id| tally.purged.contains(id)) {
                    return Ok(());
                }
            }
            account.number_pending().await?;
            catch_up(&mut export, tally, ProgressBar::hidden()).await?;
        }
    }

    /// One account at a time, so that any number of them take one connection. An account is opened
    /// again only when its feed has grown.
    async fn write_accounts(&self, deployment: &Deployment, tally: &mut Tally) -> Result<()> {
        let mut written_to = BTreeMap::new();
        for round in 0_u64.. {
            self.remove_purged(deployment, tally).await?;
            let mut members = deployment.members().await?;
            members.retain(|member| member.standing != Standing::Purging);
            // An account whose rows are another mirror's does not hold up the rest.
            let mut refusals = Vec::new();
            for member in members {
                let account = deployment.open(&member.account).await?;
                account.number_pending().await?;
                let (label, end) = (account.label(), account.feed().end().await?);
                if written_to.insert(label.clone(), end) == Some(end) {
                    continue;
                }
                let mut export = self.open(&account, tally).await?;
                // A removed account gets no new copy, but erasures must reach one that it has.
                if member.is_active() || export.has_copy().await? {
                    if round == 0 {
                        note(format!("Account {label}:"));
                    }
                    self.replace_if_asked(&mut export, &account, tally).await?;
                    match catch_up(&mut export, tally, ProgressBar::new_spinner()).await {
                        Err(refusal @ SqlError::AnotherMirror(_)) => refusals.push(refusal),
                        other => other?,
                    }
                }
                export.close().await;
            }
            if let Some(last) = refusals.pop() {
                for refusal in refusals {
                    note(format!("error: {refusal}"));
                }
                return Err(last.into());
            }
            if round == 0 {
                tally.report(self.follow);
            }
            if !self.follow {
                break;
            }
            sleep(POLL_INTERVAL * 4).await;
        }
        Ok(())
    }

    /// Deletes the rows of each account that has been purged, once in a run.
    async fn remove_purged(&self, deployment: &Deployment, tally: &mut Tally) -> Result<()> {
        for (label, id, _) in deployment.purged_accounts().await? {
            if tally.purged.contains(&id) {
                continue;
            }
            let removed = mirror_sql::remove_account(&self.address, &label, &id).await?;
            if removed > 0 {
                note(format!(
                    "Removed {} of the account {label}, which was purged.",
                    count(removed, "row")
                ));
            }
            tally.purged.insert(id);
        }
        Ok(())
    }

    async fn open<'a>(&self, account: &'a OpenAccount, tally: &mut Tally) -> Result<Export<'a>> {
        let export = Export::open(
            &self.address,
            account.label(),
            account.mirror(),
            account.feed(),
        )
        .await?;
        tally.has_connected = true;
        Ok(export)
    }

    /// Only at the start, so that two followers cannot go on taking the tables from each other.
    async fn replace_if_asked(
        &self,
        export: &mut Export<'_>,
        account: &OpenAccount,
        tally: &mut Tally,
    ) -> Result<()> {
        if self.replace && !tally.has_caught_up && !tally.taken_over.contains(account.label()) {
            export.take_over().await?;
            tally.taken_over.insert(account.label().clone());
        }
        Ok(())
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
    has_caught_up: bool,
    /// The purged accounts whose rows have been deleted.
    purged: BTreeSet<MirrorId>,
    /// The accounts that `--replace` has been used for.
    taken_over: BTreeSet<Account>,
    written: u64,
    removed: u64,
    misfits: BTreeSet<String>,
}

impl Tally {
    fn report(&mut self, follow: bool) {
        self.has_caught_up = true;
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
