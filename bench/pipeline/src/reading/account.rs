//! A directory that holds a large simulated account.
//!
//! The account is imported in memory and its records are then copied in, which is several times as
//! fast as importing into the directory. So the log lacks the import's changes.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use mirror_model::rules::Write;
use mirror_model::{HOUR, Kind};
use mirror_pipeline::{Clock, Document, Put, Store, SystemClock};
use mirror_server::DataDir;
use mirror_testbed::MemoryStore;
use mirror_web::Grant;
use vendor_simulator::{Config, Plan};

use crate::Rows;
use crate::local::LocalMirror;
use crate::schedule::{Schedule, account};

const SITES: u32 = 40;

pub(super) struct LargeAccount {
    pub(super) mirror: LocalMirror,
    pub(super) dir: DataDir,
    pub(super) records: usize,
    pub(super) a_review: String,
    reconciler_state: Vec<Document>,
}

impl LargeAccount {
    pub(super) async fn import(cli: &Path, locations: usize) -> Result<(Self, Rows)> {
        let config = Config {
            start: (SystemClock.now() - HOUR).millis(),
            sites_per_location: SITES,
            plan: Plan::per_minute(1_000_000),
            ..account(locations)
        };
        let in_memory = |clock| Arc::new(MemoryStore::new(clock, Duration::ZERO)) as _;
        let world = Schedule::imported(config, mirror_model::Pace::Thrifty, in_memory).await?;
        let records = world.all_records().await?;
        let reconciler_state = world.mirror.store().documents("").await?;
        drop(world);

        let mirror = LocalMirror::new(cli)?;
        let dir = DataDir::create(mirror.path(), Default::default()).await?;
        let a_review = records.iter().find(|it| it.key.kind == Kind::Review);
        let account = Self {
            a_review: a_review.map(|it| it.key.id.clone()).unwrap_or_default(),
            records: records.len(),
            mirror,
            dir,
            reconciler_state,
        };
        let store = account.dir.store();
        for mut record in records {
            record.revision = 1;
            let written = store
                .write(&Write {
                    record,
                    change: None,
                })
                .await?;
            ensure!(written == Put::Stored, "a record was there already");
        }
        let started = Instant::now();
        account.mirror.run(&["report", "rebuild"])?;
        let rows = vec![
            ("Records", account.records.to_string()),
            (
                "Building the summaries (s)",
                started.elapsed().as_secs().to_string(),
            ),
        ];
        Ok((account, rows))
    }

    /// So that `status` has a key and sweeps to report, as in a real mirror.
    pub(super) async fn restore_reconciler_state(&self) -> Result<()> {
        let store = self.dir.store();
        for document in &self.reconciler_state {
            let stored = store.document(&document.name).await?;
            let revision = stored.map_or(1, |stored| stored.revision + 1);
            let document = Document {
                revision,
                ..document.clone()
            };
            ensure!(
                store.put_document(&document).await? == Put::Stored,
                "a server is running"
            );
        }
        Ok(())
    }

    /// An admin's key. Each has a rate limit of its own.
    pub(super) async fn new_key(&self) -> Result<String> {
        let keys = self.dir.open_account().await?.keys();
        let name = format!("key-{}", keys.list().await?.len()).parse()?;
        let grant = Grant {
            admin: true,
            ..Grant::default()
        };
        Ok(keys.create(&name, grant).await?)
    }
}
