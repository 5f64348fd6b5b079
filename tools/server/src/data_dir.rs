//! The directory that holds a local mirror.
//!
//! Any number of processes may use it at once, because SQLite orders their writes. They coordinate
//! through files: locks show that the mirror is open, served or being compacted, and a marker asks
//! the server to run its reconciler.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use mirror_deployment::Config;
use mirror_local::bus::Bus;
use mirror_local::dynamodb::DynamoDb;
use mirror_local::file::{self, Damage, Extent};
use mirror_local::queue::Queue;
use mirror_model::Account;
use mirror_pipeline::feed::Feed;
use mirror_pipeline::{Heartbeat, Mirror, Settings, SystemClock};
use mirror_store::{DynamoStore, Tables};
use tokio::time::sleep;

use crate::files::{create_private_dir, write_private};
use crate::layout::{
    ACCOUNT, COMPACT_LOCK, DATABASE, OPEN_LOCK, PACKED_TABLES, SERVE_LOCK, WAKE, folder_of_further,
    is_locked, keep_private, queue_file,
};
use crate::{heartbeat, swap};

#[derive(Clone)]
pub struct DataDir {
    path: PathBuf,
    pub account: Account,
    /// The same as `account`, unless that is a further one.
    pub(crate) first: Account,
    pub config: Arc<Config>,
    pub dynamodb: DynamoDb,
    _open: Option<Arc<File>>,
}

impl DataDir {
    /// Opens a mirror that exists, for the account that the config names or else the first.
    pub fn open(path: &Path, config: Config) -> Result<Self> {
        let shown = path.display();
        swap::finish_interrupted(path)?;
        let unreadable = || format!("could not look in {shown}: check --data-dir");
        ensure!(
            path.join(ACCOUNT).try_exists().with_context(unreadable)?,
            "there is no mirror in {shown}: check --data-dir, or start one with `listings-mirror serve --data-dir {shown}`"
        );
        Self::connect(path, config)?.of_named_account()
    }

    /// Opens a mirror, and creates whatever it lacks.
    pub async fn create(path: &Path, config: Config) -> Result<Self> {
        let shown = path.display();
        let failed = || format!("could not set up a mirror in {shown}: check --data-dir");
        create_private_dir(path).with_context(failed)?;
        swap::finish_interrupted(path)?;
        // If two processes create the mirror at once, the second waits here for the first.
        let setting_up = File::create(path.join("setup.lock")).with_context(failed)?;
        setting_up.lock().with_context(failed)?;

        let dir = Self::connect(path, config)?;
        mirror_store::create_tables(&dir.dynamodb.client(), &Tables::embedded()).await?;
        dir.feed().begin().await?;
        dir.queue()?;
        // This file is written last, because `open` takes it to mean that the mirror is ready.
        if !path.join(ACCOUNT).exists() {
            // Only a new mirror is packed here. An older release may be serving one that exists,
            // and rewriting a large one would keep webhooks out for too long.
            dir.dynamodb.pack(&PACKED_TABLES).with_context(failed)?;
            dir.prepare().await?;
            write_private(&path.join(ACCOUNT), &dir.first).with_context(failed)?;
        }
        dir.of_named_account()
    }

    /// A label that the directory does not have would open as an empty mirror, and hide the real one.
    fn of_named_account(self) -> Result<Self> {
        let Some(named) = self.config.account.clone() else {
            return Ok(self);
        };
        let is_here = named == self.first
            || self.path.join(queue_file(&named)).exists()
            || folder_of_further(&self.path, &named).exists();
        ensure!(
            is_here,
            "MIRROR_ACCOUNT is {named}, but the mirror in {} was made as {}, and a label cannot change: unset MIRROR_ACCOUNT, or choose another --data-dir. `account add` adds a further account",
            self.path.display(),
            self.first
        );
        Ok(self.of_account(&named))
    }

    fn connect(path: &Path, config: Config) -> Result<Self> {
        let first = first_account(path, &config)?;
        let shown = path.display();
        let open = File::create(path.join(OPEN_LOCK))
            .with_context(|| format!("could not open {shown}: check its permissions"))?;
        if let Err(TryLockError::WouldBlock) = open.try_lock_shared() {
            bail!("{shown} is being restored: try again when that has ended");
        }
        keep_private(path);
        // The engine would replace missing tables with empty ones, and all would seem well.
        if path.join(ACCOUNT).exists()
            && let Some(damage) = damage_in(path, Extent::Schema)?
        {
            bail!(damage);
        }
        Ok(Self {
            config: Arc::new(config),
            _open: Some(Arc::new(open)),
            ..Self::unclaimed(path, &first)?
        })
    }

    /// For a restore, which has the directory to itself.
    pub(crate) fn unclaimed(path: &Path, account: &Account) -> Result<Self> {
        Ok(Self {
            path: path.to_owned(),
            account: account.clone(),
            first: account.clone(),
            dynamodb: DynamoDb::open(&path.join(DATABASE))?,
            config: Arc::default(),
            _open: None,
        })
    }

    /// The same directory, for another of its accounts.
    pub fn of_account(&self, account: &Account) -> Self {
        Self {
            account: account.clone(),
            ..self.clone()
        }
    }

    /// The same directory, with its tables written as [`DynamoDb::in_batches`] says.
    pub(crate) fn in_batches(&self) -> Self {
        Self {
            dynamodb: self.dynamodb.in_batches(),
            ..self.clone()
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What is wrong with the tables' file, if anything, with the remedy.
    pub fn damage(&self, extent: Extent) -> Result<Option<String>> {
        damage_in(&self.path, extent)
    }

    /// What the latest server on this directory last said of itself.
    pub fn heartbeat(&self) -> Result<Option<Heartbeat>> {
        heartbeat::read(&self.own_folder()).context("could not read the heartbeat")
    }

    /// The same, if that server is still running.
    pub(crate) fn running_server(&self) -> Result<Option<Heartbeat>> {
        Ok(self.heartbeat()?.filter(|_| self.is_served()))
    }

    pub(crate) fn write_heartbeat(&self, beat: &Heartbeat) -> Result<()> {
        let shown = self.path.display();
        heartbeat::write(&self.own_folder(), beat)
            .with_context(|| format!("could not write to {shown}"))
    }

    pub fn store(&self) -> Arc<DynamoStore> {
        let (client, account) = (self.dynamodb.client(), self.account.clone());
        Arc::new(DynamoStore::new(client, Tables::embedded(), account))
    }

    /// The mirror of this directory's account, with the other settings as given.
    pub fn mirror(&self, settings: &Settings) -> Mirror {
        let mut settings = settings.clone();
        settings.account = self.account.clone();
        Mirror::new(self.store(), Arc::new(SystemClock), settings)
    }

    pub fn feed(&self) -> Feed {
        Feed::new(self.store(), self.store(), Arc::new(SystemClock))
    }

    /// Each account has its own queue, so that one's backlog holds up no other.
    pub fn queue(&self) -> Result<Queue> {
        let path = self.path.join(queue_file(&self.account));
        Queue::open(&path).map_err(|error| match file::damage(&path, "messages", Extent::Schema) {
            Ok(Some(Damage(cause))) if path.metadata().is_ok_and(|file| file.len() > 0) => anyhow!(
                "{} is damaged ({cause}): stop `serve`, move the file away, and start it again. Only webhooks that were still waiting are lost, and sweeps make up for them",
                path.display()
            ),
            _ => error,
        })
    }

    /// Rewrites the tables' file. Webhooks are still queued meanwhile.
    pub(crate) fn compact(&self) -> Result<()> {
        let compacting = File::create(self.path.join(COMPACT_LOCK))?;
        compacting.lock()?;
        self.dynamodb.compact()
    }

    /// The size of the tables' file and its journal.
    pub(crate) fn tables_bytes(&self) -> u64 {
        let size = |suffix| fs::metadata(self.path.join(format!("{DATABASE}{suffix}")));
        ["", "-wal"]
            .into_iter()
            .flat_map(size)
            .map(|file| file.len())
            .sum()
    }

    pub(crate) fn is_being_compacted(&self) -> bool {
        is_locked(&self.path.join(COMPACT_LOCK))
    }

    pub(crate) fn bus_file(&self) -> Bus {
        Bus::new(&self.path.join("bus.jsonl"))
    }

    /// Where alerts are written when there is no mail server.
    pub fn outbox(&self) -> PathBuf {
        self.path.join("outbox")
    }

    /// Makes this process the directory's only server for as long as the returned file is open.
    /// The operating system releases the lock if the process dies.
    pub(crate) async fn claim_for_serve(&self) -> Result<File> {
        let lock = File::create(self.path.join(SERVE_LOCK))?;
        // Several attempts, because `is_served` in another process holds the lock for an instant.
        for _ in 0..10 {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::WouldBlock) => sleep(Duration::from_millis(50)).await,
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
        let shown = self.path.display();
        bail!("another `serve` is using {shown}: stop it, or choose another --data-dir")
    }

    /// Whether a server is running on this directory.
    pub fn is_served(&self) -> bool {
        is_locked(&self.path.join(SERVE_LOCK))
    }

    /// Asks the server to run its reconciler now. This only saves time, so a failure is ignored:
    /// the server looks for work every minute anyway.
    pub fn wake_serve(&self) {
        let _ = File::create(self.own_folder().join(WAKE));
    }

    pub(crate) fn has_wake_up(&self) -> bool {
        self.own_folder().join(WAKE).exists()
    }

    /// Clears the wake-up, and says whether there was one.
    pub(crate) fn take_wake_up(&self) -> bool {
        fs::remove_file(self.own_folder().join(WAKE)).is_ok()
    }
}

/// The label that the mirror was made with, or is about to be.
fn first_account(path: &Path, config: &Config) -> Result<Account> {
    let file = path.join(ACCOUNT);
    if !file.exists() {
        return Ok(config.settings.account.clone());
    }
    let unreadable = || format!("could not read the account's label in {}", file.display());
    let label = fs::read_to_string(&file).with_context(unreadable)?;
    label.parse().with_context(unreadable)
}

fn damage_in(path: &Path, extent: Extent) -> Result<Option<String>> {
    let (database, shown) = (path.join(DATABASE), path.display());
    Ok(file::damage(&database, "records", extent)?.map(|Damage(cause)| {
        format!(
            "the database {} is lost or damaged ({cause}): stop `serve` and run `listings-mirror restore BACKUP --data-dir {shown}`. Without a backup, move {shown} away and start a new mirror there",
            database.display()
        )
    }))
}
