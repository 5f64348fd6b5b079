//! Restores a backup into a directory. Nothing there changes until the restored mirror is whole.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use mirror_local::file::{self, Damage, Extent};
use mirror_model::Account;
use mirror_pipeline::removals::{Redactor, TextHolder};
use mirror_pipeline::{Clock, SystemClock};

use super::archive;
use super::merge::{RestoreOptions, Restored, merge};
use crate::data_dir::DataDir;
use crate::files::{create_private_dir, write_private};
use crate::layout::{ACCOUNT, DATABASE, accounts_in, claim_alone, databases_in, keep_private};
use crate::removal_file;
use crate::scratch::{SCRATCH, Scratch, clear_abandoned};
use crate::swap::{self, NEW, Plan};
use crate::text::{DirectoryText, clear_bus_of_unlisted_accounts};

pub struct Restore {
    path: PathBuf,
    pub scratch: Scratch,
    options: RestoreOptions,
}

impl Restore {
    pub fn into_directory(path: &Path, options: RestoreOptions) -> Self {
        Self {
            path: path.to_owned(),
            scratch: Scratch::at(path.join(SCRATCH)),
            options,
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
        let merged = merge(self.options, &manifest, path, &unpacked, &staged).await?;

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
    write_private(&new.join(ACCOUNT), first)?;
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
