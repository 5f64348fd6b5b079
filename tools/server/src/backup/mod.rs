//! Backups of a directory, and restoring one.
//!
//! A backup is a zip file with a checksum. It holds a manifest, the tables, and
//! each account's queue.

mod archive;
mod restore;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use mirror_local::file::{Extent, snapshot};
use mirror_model::Time;
use mirror_pipeline::{Clock, SystemClock};

pub use restore::{Restored, restore, revoke_keys_not_in};

use crate::data_dir::{DATABASE, DataDir, accounts_in, queue_file};
use crate::files::folder_of;
use archive::Manifest;

/// Writes a backup that has every webhook acknowledged before the time that it returns. A server
/// may be running. An earlier backup in `file` is replaced only once the new one is whole.
pub fn backup(dir: &DataDir, file: &Path) -> Result<Time> {
    let shown = file.display();
    ensure!(
        !file.is_dir(),
        "{shown} is a directory: name a file, as in {}",
        file.join("mirror.zip").display()
    );
    ensure!(
        archive::may_replace(file),
        "{shown} exists and is not a backup, so it was left alone: choose another name"
    );
    if let Some(damage) = dir.damage(Extent::EveryPage)? {
        bail!("no backup was made, because {damage}");
    }
    let write = || -> Result<Time> {
        let copies = tempfile::tempdir_in(folder_of(file))?;
        let manifest = Manifest::new(dir.first.clone(), SystemClock.now());
        // The queues go first. A webhook leaves its queue only once it is in the tables, so each
        // is in one copy or in both, and applying it twice changes nothing.
        let mut names = Vec::from_iter(accounts_in(dir.path())?.iter().map(queue_file));
        names.push(DATABASE.into());
        for name in &names {
            snapshot(&dir.path().join(name), &copies.path().join(name))?;
        }
        archive::pack(&manifest, copies.path(), &names, file)?;
        Ok(manifest.taken_at)
    };
    write().with_context(|| format!("could not write the backup {shown}"))
}
