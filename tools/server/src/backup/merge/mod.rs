//! Builds the restored mirror from a backup and from what is left in the directory.
//!
//! All that is newer than the backup and can still be read is kept. So if the directory's tables
//! went on from the backup and are whole, they are the base, and the backup only fills their gaps:
//! that is `onto_directory`. Otherwise the backup is the base, and `onto_backup` adds whatever can
//! be read of the directory. Both work on a `staged` mirror, and match accounts by id, never by
//! label alone.

mod onto_backup;
mod onto_directory;
mod staged;

use std::path::Path;

use anyhow::Result;

pub use self::staged::Restored;
use self::staged::{Merged, Sources, Staged};
use super::archive::Manifest;
use super::old::{Condition, Old, Relation, refuse_if_another};
use crate::data_dir::DataDir;
use crate::layout::DATABASE;

#[derive(Debug, Clone, Copy, Default)]
pub struct RestoreOptions {
    /// Keys stay even if they may have been revoked since the backup.
    pub keep_keys: bool,
    /// The directory may hold another mirror.
    pub replace: bool,
}

/// Leaves the restored mirror in `folder`.
pub(super) async fn merge(
    options: RestoreOptions,
    manifest: &Manifest,
    directory: &Path,
    unpacked: &Path,
    folder: &Path,
) -> Result<Merged> {
    let (label, taken_at) = (&manifest.account, manifest.taken_at);
    let backup = DataDir::unclaimed(unpacked, label)?.deployment().await?;
    backup.open(label).await?.feed().begin().await?;
    let spare = tempfile::tempdir_in(folder)?;
    let old = Old::open(directory, spare.path(), &backup, taken_at).await?;
    if !options.replace {
        refuse_if_another(old.as_ref(), directory, &backup).await?;
    }

    let sources = Sources {
        directory,
        unpacked,
        taken_at,
    };
    if let Some(old) = &old
        && old.relation == Relation::Newer
        && old.condition == Condition::Whole
    {
        let mut staged =
            Staged::copy_of(directory, old.deployment.first(), sources, folder).await?;
        onto_directory::fill_gaps(&mut staged, &backup).await?;
        return Ok(staged.merged);
    }

    let mut staged = Staged::copy_of(unpacked, label, sources, folder).await?;
    let condition = old.as_ref().map(|old| old.condition);
    let has_tables = directory
        .join(DATABASE)
        .metadata()
        .is_ok_and(|file| file.len() > 0);
    if has_tables && condition != Some(Condition::Whole) {
        staged.set_old_files_aside();
    }
    staged.merged.restored.has_gaps = condition == Some(Condition::WithGaps);
    onto_backup::add_what_is_left(&mut staged, old.as_ref(), options.keep_keys).await?;
    Ok(staged.merged)
}
