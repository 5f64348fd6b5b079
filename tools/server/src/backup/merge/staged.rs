//! The mirror that a restore is building, and the steps that it takes whatever its base.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use mirror_deployment::{Deployment, Settled};
use mirror_local::dynamodb::DynamoDb;
use mirror_local::file::{self, Extent};
use mirror_model::{Account, Time};
use mirror_pipeline::feed::MirrorId;
use mirror_pipeline::{Clock, SystemClock};

use crate::data_dir::DataDir;
use crate::layout::{DATABASE, PACKED_TABLES, queue_file};
use crate::layout::{FURTHER_ACCOUNTS, OWN_FILES};
use crate::removal_file;

/// What a restore did.
#[derive(Debug, Default)]
pub struct Restored {
    pub taken_at: Time,
    pub records: u64,
    /// The directory's tables went on from the backup, and all that is newer in them was kept.
    pub kept_newer: bool,
    /// Some items of the directory's tables could not be read.
    pub has_gaps: bool,
    /// Nothing newer than the backup says what has been removed since.
    pub lacks_removals: bool,
    pub settled: Vec<(Account, Settled)>,
    /// The backup's accounts that had been purged, and so were left out.
    pub left_out: BTreeSet<Account>,
    /// Accounts that were added after the backup, of which only the secrets were left.
    pub emptied: Vec<Account>,
    /// Where the directory's earlier files now are, if they hold what could not be kept.
    pub set_aside: Option<PathBuf>,
}

pub(crate) struct Merged {
    pub(crate) restored: Restored,
    pub(crate) first: Account,
    /// Paths in the directory that belong to what is replaced.
    pub(crate) retired: Vec<String>,
    /// The directory holds something that could not be kept.
    pub(crate) sets_aside: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Sources<'a> {
    /// The one that is being restored.
    pub(super) directory: &'a Path,
    /// The backup's files.
    pub(super) unpacked: &'a Path,
    pub(super) taken_at: Time,
}

pub(super) struct Staged<'a> {
    pub(super) sources: Sources<'a>,
    dir: DataDir,
    pub(super) deployment: Deployment,
    pub(super) merged: Merged,
}

impl<'a> Staged<'a> {
    /// Begins in `folder` with the tables of `base`, and the directory's lists of removals.
    pub(super) async fn copy_of(
        base: &Path,
        first: &Account,
        sources: Sources<'a>,
        folder: &Path,
    ) -> Result<Self> {
        file::snapshot(&base.join(DATABASE), &folder.join(DATABASE))?;
        DynamoDb::open(&folder.join(DATABASE))?.pack(&PACKED_TABLES)?;
        removal_file::copy_all(sources.directory, folder)?;
        let dir = DataDir::unclaimed(folder, first)?;
        let merged = Merged {
            restored: Restored {
                taken_at: sources.taken_at,
                ..Restored::default()
            },
            first: first.clone(),
            retired: Vec::new(),
            sets_aside: false,
        };
        Ok(Self {
            sources,
            deployment: dir.deployment().await?,
            dir,
            merged,
        })
    }

    /// Has the directory's earlier files kept, because some of what they hold is not restored.
    pub(super) fn set_old_files_aside(&mut self) {
        self.merged.sets_aside = true;
    }

    /// Takes a label's queue and secrets out of the directory, because they are another life's.
    pub(super) fn retire(&mut self, label: &Account) {
        self.merged.retired.push(queue_file(label));
        if *label != self.merged.first {
            let own = OWN_FILES.map(|name| format!("{FURTHER_ACCOUNTS}/{label}/{name}"));
            self.merged.retired.extend(own);
        }
    }

    pub(super) fn is_retired(&self, label: &Account) -> bool {
        self.merged.retired.contains(&queue_file(label))
    }

    pub(super) async fn leave_out(&mut self, label: &Account) -> Result<()> {
        self.deployment.discard(label).await?;
        self.merged.restored.left_out.insert(label.clone());
        Ok(())
    }

    pub(super) async fn adopt_id(&self, label: &Account, id: Option<MirrorId>) -> Result<()> {
        if let Some(id) = id {
            let account = self.deployment.open(label).await?;
            account.feed().adopt_id(&id).await?;
        }
        Ok(())
    }

    /// Each further account has a folder, which has its secrets unless it has been removed.
    pub(super) async fn follow_secrets(&mut self) -> Result<()> {
        let directory = self.sources.directory;
        for folder in fs::read_dir(directory.join(FURTHER_ACCOUNTS))
            .into_iter()
            .flatten()
        {
            let folder = folder?;
            let Ok(label) = folder.file_name().to_string_lossy().parse::<Account>() else {
                continue;
            };
            if label == self.merged.first || self.is_retired(&label) {
                continue;
            }
            let has_secret = folder.path().join("secrets/signing-secret").exists();
            let now = SystemClock.now();
            let was_missing = self
                .deployment
                .follow_secret(&label, has_secret, now)
                .await?;
            if was_missing {
                // Its id went with the tables, but names its list of removals too.
                let id = removal_file::latest_id(directory, &label);
                self.adopt_id(&label, id).await?;
                self.merged.restored.emptied.push(label);
            }
        }
        Ok(())
    }

    /// Adds the webhooks that wait in a folder's queue. Returns false if that cannot be read, which
    /// is no reason to refuse: it may be why there is a restore.
    pub(super) fn add_queue(&mut self, label: &Account, folder: &Path) -> Result<bool> {
        let queue = self.dir.of_account(label).queue()?;
        let file = folder.join(queue_file(label));
        let is_sound = matches!(file::damage(&file, "messages", Extent::Schema), Ok(None));
        let is_added = is_sound && queue.take_over(&file).is_ok();
        if !is_added && file.exists() {
            self.set_old_files_aside();
        }
        Ok(is_added)
    }
}
