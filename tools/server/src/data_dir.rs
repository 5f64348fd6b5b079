//! The directory that holds a local mirror.
//!
//! Any number of processes may use it at once, because SQLite orders their writes. They coordinate
//! through files: a lock shows that a server is running, and a marker asks that server to run its
//! reconciler. `docs/local.md` lists the files that a user may care about.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use mirror_local::bus::Bus;
use mirror_local::dynamodb::DynamoDb;
use mirror_local::queue::Queue;
use mirror_model::{Account, Time};
use mirror_pipeline::feed::Feed;
use mirror_pipeline::{DeadLetters, Mirror, Settings, SystemClock};
use mirror_query::{Queries, SummarySettings};
use mirror_relay::{Network, Relay};
use mirror_signature::Secret;
use mirror_store::{DynamoConfig, DynamoStore, EMBEDDED_CONFIG_TABLE, Tables};
use tokio::time::sleep;

use crate::outputs::{LocalBus, LocalDeadLetters};

const DATABASE: &str = "tables.sqlite";
/// Holds the label of the account last served, so that other commands need not be told it.
const ACCOUNT: &str = "account";
const SERVE_LOCK: &str = "serve.lock";
/// Exists from when there is new work for the reconciler until the server notices it.
const WAKE: &str = "wake";

#[derive(Clone)]
pub struct DataDir {
    path: PathBuf,
    pub account: Account,
    pub dynamodb: DynamoDb,
}

impl DataDir {
    /// Opens a mirror that exists.
    pub fn open(path: &Path) -> Result<Self> {
        let shown = path.display();
        let unreadable = || format!("could not look in {shown}: check --data-dir");
        ensure!(
            path.join(ACCOUNT).try_exists().with_context(unreadable)?,
            "there is no mirror in {shown}: check --data-dir, or start one with `listings-mirror serve --data-dir {shown}`"
        );
        Self::connect(path)
    }

    /// Opens a mirror, and creates whatever it lacks.
    pub async fn create(path: &Path) -> Result<Self> {
        let shown = path.display();
        let failed = || format!("could not set up a mirror in {shown}: check --data-dir");
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(path).with_context(failed)?;
        // If two processes create the mirror at once, the second waits here for the first.
        let setting_up = File::create(path.join("setup.lock")).with_context(failed)?;
        setting_up.lock().with_context(failed)?;

        let dir = Self::connect(path)?;
        mirror_store::create_tables(&dir.dynamodb.client(), &Tables::embedded()).await?;
        dir.feed().begin().await?;
        // This file is written last, because `open` takes it to mean that the mirror is ready.
        if !path.join(ACCOUNT).exists() {
            dir.remember_account().with_context(failed)?;
        }
        Ok(dir)
    }

    fn connect(path: &Path) -> Result<Self> {
        let remembered = || fs::read_to_string(path.join(ACCOUNT)).ok();
        let label = mirror_aws::variable("MIRROR_ACCOUNT").or_else(remembered);
        let account = label.map(|label| label.parse()).transpose();
        Ok(Self {
            path: path.to_owned(),
            account: account.context("MIRROR_ACCOUNT")?.unwrap_or_default(),
            dynamodb: DynamoDb::open(&path.join(DATABASE))?,
        })
    }

    fn remember_account(&self) -> std::io::Result<()> {
        let draft = self.path.join(ACCOUNT).with_extension("new");
        fs::write(&draft, format!("{}\n", self.account))?;
        File::open(&draft)?.sync_all()?;
        fs::rename(draft, self.path.join(ACCOUNT))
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

    pub async fn queries(&self) -> Result<Queries> {
        let (account, store) = (self.account.clone(), self.store());
        Ok(Queries::attach(account, store, Arc::new(SystemClock)).await?)
    }

    /// A directory from before there were destinations gets its `config` table here.
    pub async fn config(&self) -> Result<Arc<DynamoConfig>> {
        mirror_store::create_config_table(&self.dynamodb.client(), EMBEDDED_CONFIG_TABLE).await?;
        let config = DynamoConfig::new(&self.store(), EMBEDDED_CONFIG_TABLE);
        Ok(Arc::new(config))
    }

    /// Does what a server would have done: numbers the log's new entries, and brings the summaries
    /// up to date. It does nothing while a server is running.
    pub async fn catch_up(&self, settings: &SummarySettings) -> Result<()> {
        if self.is_served() {
            return Ok(());
        }
        if !self.dynamodb.read_stream("log", 1)?.records.is_empty() {
            self.feed().repair(Time::MAX).await?;
        }
        let queries = self.queries().await?;
        queries.keep_summaries(settings, Time::MAX).await?;
        Ok(())
    }

    pub fn dead_letters(&self) -> Result<Arc<dyn DeadLetters>> {
        Ok(Arc::new(LocalDeadLetters(self.queue()?)))
    }

    /// The relay of this directory's account.
    pub async fn relay(&self, network: Network, signing_secret: Option<&str>) -> Result<Relay> {
        let (account, store, config) = (self.account.clone(), self.store(), self.config().await?);
        let secret = signing_secret.and_then(|text| Secret::new(text).ok());
        let relay = Relay::new(
            account,
            store,
            config,
            Arc::new(SystemClock),
            Arc::new(network),
        );
        Ok(relay.with_signing_secret(Arc::new(secret)))
    }

    /// Each account has its own queue, because a message does not name its account.
    pub fn queue(&self) -> Result<Queue> {
        Queue::open(&self.path.join(format!("queue.{}.sqlite", self.account)))
    }

    /// Rewrites the database files, so that removed text is not left in their unused space.
    pub fn compact(&self) -> Result<()> {
        self.dynamodb.compact()?;
        self.queue()?.compact()
    }

    pub fn bus_file(&self) -> PathBuf {
        self.path.join("bus.jsonl")
    }

    pub(crate) fn bus(&self) -> Bus {
        Bus::new(&self.bus_file())
    }

    /// The bus file, as a publisher uses it.
    pub fn event_bus(&self) -> Arc<dyn mirror_pipeline::Bus> {
        Arc::new(LocalBus(self.bus()))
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
                Ok(()) => {
                    self.remember_account()?;
                    return Ok(lock);
                }
                Err(TryLockError::WouldBlock) => sleep(Duration::from_millis(50)).await,
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
        let shown = self.path.display();
        bail!("another `serve` is using {shown}: stop it, or choose another --data-dir")
    }

    /// Whether a server is running on this directory.
    pub fn is_served(&self) -> bool {
        let lock = File::open(self.path.join(SERVE_LOCK));
        lock.is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Asks the server to run its reconciler now. This only saves time, so a failure is ignored:
    /// the server looks for work every minute anyway.
    pub fn wake_serve(&self) {
        let _ = File::create(self.path.join(WAKE));
    }

    pub(crate) fn has_wake_up(&self) -> bool {
        self.path.join(WAKE).exists()
    }

    /// Clears the wake-up, and says whether there was one.
    pub(crate) fn take_wake_up(&self) -> bool {
        fs::remove_file(self.path.join(WAKE)).is_ok()
    }
}
