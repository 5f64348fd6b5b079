//! `export --to`: brings a database's tables up to date, and with `--follow` keeps them so.
//!
//! Every step is a transaction that also saves its place, so stopping needs no signal handler.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use indicatif::ProgressBar;
use mirror_model::Account;
use mirror_pipeline::feed::{Feed, MirrorId};
use mirror_pipeline::{Standing, StoreError};
use mirror_sql::{Address, Export, SqlError, Step};
use tokio::time::sleep;

use crate::output::{count, note};
use crate::target::{Place, Target, TargetArgs};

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
        let place = args.mirror.place().await?;
        ensure!(
            Target::at(place.clone()).await?.has_relay(),
            "this stack has no cursors yet: upgrade it with `make deploy`"
        );
        let mut tally = Tally::default();
        let target = &match args.open().await {
            Ok(target) => target,
            Err(error) => {
                let purged = place.deployment().await?.purged_accounts().await?;
                if !purged
                    .iter()
                    .any(|(label, ..)| Some(label) == args.account.as_ref())
                {
                    return Err(error);
                }
                return self.remove_purged(&place, &mut tally).await;
            }
        };
        loop {
            let written = match self.all_accounts {
                true => self.write_accounts(target, &mut tally).await,
                false => self.write_account(target, &mut tally).await,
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

    async fn write_account(&self, target: &Target, tally: &mut Tally) -> Result<()> {
        let feed = target.feed();
        self.remove_purged(&target.place, tally).await?;
        let id = feed.id(target.account()).await?;
        target.number_pending().await?;
        let mut export = self.open(target, &feed, tally).await?;
        self.replace_if_asked(&mut export, target, tally).await?;
        catch_up(&mut export, tally, ProgressBar::new_spinner()).await?;
        tally.report(self.follow);
        if !self.follow {
            export.close().await;
            return Ok(());
        }
        loop {
            sleep(POLL_INTERVAL).await;
            if target.place.is_further() {
                self.remove_purged(&target.place, tally).await?;
                if id.as_ref().is_some_and(|id| tally.purged.contains(id)) {
                    return Ok(());
                }
            }
            target.number_pending().await?;
            catch_up(&mut export, tally, ProgressBar::hidden()).await?;
        }
    }

    /// One account at a time, so that any number of them take one connection. An account is opened
    /// again only when its feed has grown.
    async fn write_accounts(&self, first: &Target, tally: &mut Tally) -> Result<()> {
        let mut written_to = BTreeMap::new();
        for round in 0_u64.. {
            self.remove_purged(&first.place, tally).await?;
            let mut accounts = vec![(first.place.of_first_account(), true)];
            for member in first.place.members().await? {
                if member.standing != Standing::Purging {
                    accounts.push((first.place.of_account(&member.account)?, member.is_active()));
                }
            }
            // An account whose rows are another mirror's does not hold up the rest.
            let mut refusals = Vec::new();
            for (place, is_served) in accounts {
                let target = Target::at(place).await?;
                target.number_pending().await?;
                let (feed, account) = (target.feed(), target.account());
                let end = feed.end().await?;
                if written_to.insert(account.clone(), end) == Some(end) {
                    continue;
                }
                let mut export = self.open(&target, &feed, tally).await?;
                // A removed account gets no new copy, but erasures must reach one that it has.
                if is_served || export.has_copy().await? {
                    if round == 0 {
                        note(format!("Account {account}:"));
                    }
                    self.replace_if_asked(&mut export, &target, tally).await?;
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
    async fn remove_purged(&self, place: &Place, tally: &mut Tally) -> Result<()> {
        for (label, id, _) in place.deployment().await?.purged_accounts().await? {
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

    async fn open<'a>(
        &self,
        target: &'a Target,
        feed: &'a Feed,
        tally: &mut Tally,
    ) -> Result<Export<'a>> {
        let export = Export::open(&self.address, target.account(), &target.mirror, feed).await?;
        tally.has_connected = true;
        Ok(export)
    }

    /// Only at the start, so that two followers cannot go on taking the tables from each other.
    async fn replace_if_asked(
        &self,
        export: &mut Export<'_>,
        target: &Target,
        tally: &mut Tally,
    ) -> Result<()> {
        if self.replace && !tally.has_caught_up && !tally.taken_over.contains(target.account()) {
            export.take_over().await?;
            tally.taken_over.insert(target.account().clone());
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
