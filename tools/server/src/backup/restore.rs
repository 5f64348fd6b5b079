//! Restores a backup into a directory. Nothing there changes until the restored mirror is whole.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use mirror_deployment::Settled;
use mirror_local::file::{self, Damage, Extent};
use mirror_model::{Account, Time};
use mirror_pipeline::removals::{Redactor, TextHolder};
use mirror_pipeline::{Clock, SystemClock};

use super::archive;
use super::merge::Merge;
use super::scratch::Scratch;
use super::swap::{self, NEW, Plan};
use crate::data_dir::{
    ACCOUNT, DATABASE, DataDir, accounts_in, claim_alone, databases_in, keep_private,
    remember_account,
};
use crate::files::create_private_dir;
use crate::removal_file;
use crate::text::{DirectoryText, clear_bus_of_unlisted_accounts};

const SCRATCH: &str = ".listings-mirror-restoring";

pub struct Restore {
    path: PathBuf,
    pub scratch: Scratch,
    /// Keys stay even if they may have been revoked since the backup.
    pub keep_keys: bool,
    /// The directory may hold another mirror.
    pub replace: bool,
}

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

/// Removes the copies that a killed restore has left.
pub(crate) fn clear_abandoned(path: &Path) -> Result<()> {
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_of_earlier_release = name
            .strip_prefix("restoring-")
            .is_some_and(|random| random.len() == 6)
            && entry.path().join(DATABASE).exists();
        if name == SCRATCH || is_of_earlier_release {
            Scratch::at(entry.path()).clear_if_abandoned()?;
        }
    }
    Ok(())
}

impl Restore {
    pub fn into_directory(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            scratch: Scratch::at(path.join(SCRATCH)),
            keep_keys: false,
            replace: false,
        }
    }

    pub async fn from(&self, backup: &Path) -> Result<Restored> {
        let (path, shown) = (&self.path, backup.display());
        ensure!(
            backup.is_file(),
            "there is no file {shown}: name one that `listings-mirror backup` wrote"
        );
        create_private_dir(path).with_context(|| format!("could not create {}", path.display()))?;
        swap::finish_interrupted(path)?;
        let _alone = claim_alone(path)?;
        clear_abandoned(path)?;
        let scratch = self.scratch.take()?;

        let [unpacked, staged, ready] =
            ["backup", "staged", "ready"].map(|name| scratch.path().join(name));
        for folder in [&unpacked, &staged, &ready.join(NEW)] {
            create_private_dir(folder)?;
        }
        let manifest = archive::unpack(backup, &unpacked)?;
        if let Some(Damage(cause)) =
            file::damage(&unpacked.join(DATABASE), "records", Extent::EveryPage)?
        {
            bail!("{shown} is damaged ({cause}): use another backup");
        }
        let merged = Merge::run(self, &manifest, path, &unpacked, &staged).await?;

        let now = SystemClock.now();
        let plan = Plan {
            replaced: gather(&staged, &merged.first, &ready.join(NEW))?,
            retired: merged.retired,
            set_aside: merged.sets_aside.then(|| swap::set_aside_name(now)),
        };
        let undisturbed = self.scratch.undisturbed();
        swap::commit(&ready, &plan, path)?;
        drop(undisturbed);
        drop(scratch);
        keep_private(path);
        clear_other_files(DataDir::unclaimed(path, &merged.first)?).await?;

        let set_aside = plan.set_aside.map(|name| path.join(name));
        Ok(Restored {
            set_aside,
            ..merged.restored
        })
    }
}

/// Puts the staged mirror's files in `new`, and returns their names.
fn gather(staged: &Path, first: &Account, new: &Path) -> Result<Vec<String>> {
    let mut names = databases_in(staged)?;
    for name in &names {
        // A copy is one file with no journal and no unused space, whatever is still open on the original.
        file::snapshot(&staged.join(name), &new.join(name))?;
    }
    names.extend(removal_file::copy_all(staged, new)?);
    remember_account(new, first)?;
    names.push(ACCOUNT.into());
    Ok(names)
}

/// The files that no restore replaces may hold what an earlier release removed.
async fn clear_other_files(dir: DataDir) -> Result<()> {
    clear_bus_of_unlisted_accounts(&dir).await?;
    for label in accounts_in(dir.path())? {
        let dir = dir.of_account(&label);
        let redactor = Redactor::load(&*dir.store()).await?;
        // If this fails, so does the pass that `serve` makes, which `status` then reports.
        let _ = DirectoryText(dir).clear(&redactor, false).await;
    }
    Ok(())
}
