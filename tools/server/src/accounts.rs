//! What a directory keeps for each further account.
//!
//! Its items are in the shared tables, and its queue is beside the first account's. Its secrets and
//! its heartbeat are in a folder of its own, `accounts/<label>`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mirror_deployment::Credential;
use mirror_model::SECOND;
use tokio::time::{Instant, sleep};

use crate::data_dir::DataDir;
use crate::files::{create_private_dir, unless_missing};
use crate::layout::{OWN_FILES, folder_of_further, queue_file};
use crate::removal_file;
use crate::secrets::LocalSecret;
use crate::shutdown::GRACE;

const UNDELETED: &str = "could not delete the account's files";

impl DataDir {
    pub fn is_further(&self) -> bool {
        self.account != self.first
    }

    pub(crate) fn own_folder(&self) -> PathBuf {
        match self.is_further() {
            true => folder_of_further(self.path(), &self.account),
            false => self.path().to_owned(),
        }
    }

    pub(crate) fn local_secret(&self, credential: Credential) -> Result<LocalSecret> {
        match self.is_further() {
            true => LocalSecret::of_further_account(&self.own_folder(), credential),
            false => LocalSecret::of_first_account(self.path(), credential),
        }
    }

    /// Creates whatever this account lacks.
    pub(crate) async fn prepare(&self) -> Result<()> {
        let folder = self.own_folder();
        create_private_dir(&folder)
            .with_context(|| format!("could not create {}", folder.display()))?;
        self.queue()?;
        self.feed().begin().await?;
        // An account that has records gets its list from the worker, which has time to read them.
        if self.feed().end().await? == self.feed().start().await? {
            let account = self.open_account().await?;
            account.mirror().begin_removals(account.feed()).await?;
        }
        Ok(())
    }

    /// Waits until a running server has let go of a further account that was removed, and then
    /// deletes the account's secrets and heartbeat.
    pub(crate) async fn close(&self) -> Result<()> {
        let deadline = Instant::now() + GRACE * 3;
        while self.is_served()
            && self.heartbeat()?.is_some_and(|beat| !beat.stopped)
            && Instant::now() < deadline
        {
            sleep(SECOND / 10).await;
        }
        let folder = folder_of_further(self.path(), &self.account);
        empty(&folder)?;
        // The empty folder still says that the label is a further account's.
        Ok(create_private_dir(&folder)?)
    }

    /// Deletes the files of a further account that is closed.
    pub(crate) fn delete_account_files(&self) -> Result<()> {
        for suffix in ["-wal", "-shm", ""] {
            let name = queue_file(&self.account) + suffix;
            unless_missing(fs::remove_file(self.path().join(name))).context(UNDELETED)?;
        }
        for list in removal_file::all_of(self.path(), &self.account) {
            fs::remove_file(list).context(UNDELETED)?;
        }
        let folder = folder_of_further(self.path(), &self.account);
        empty(&folder)?;
        // It stays if it holds files that are not the mirror's.
        let _ = fs::remove_dir(folder);
        Ok(())
    }
}

fn empty(folder: &Path) -> Result<()> {
    for name in OWN_FILES {
        unless_missing(fs::remove_file(folder.join(name))).context(UNDELETED)?;
    }
    let _ = fs::remove_dir(folder.join("secrets"));
    Ok(())
}
