//! Makes a backup. A server may be running.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use mirror_local::file::{Extent, snapshot};
use mirror_model::Time;
use mirror_pipeline::feed::MirrorId;
use mirror_pipeline::{Clock, SystemClock};

use super::archive::{self, Manifest};
use crate::data_dir::DataDir;
use crate::files::{folder_of, has_room, is_same_disk, sync_dir};
use crate::layout::{accounts_in, databases_in};
use crate::scratch::Scratch;

const ARCHIVE: &str = "backup.zip";

pub struct Backup {
    dir: DataDir,
    pub scratch: Scratch,
}

impl Backup {
    /// Its copies are kept beside `file`, or without one in the system's temporary folder.
    pub fn of(dir: DataDir, file: Option<&Path>) -> Self {
        let (folder, name) = match file {
            Some(file) => (
                folder_of(file).to_owned(),
                file.file_name().unwrap_or_default().display().to_string(),
            ),
            None => (
                std::env::temp_dir(),
                format!("listings-mirror-{}", std::process::id()),
            ),
        };
        let scratch = Scratch::at(folder.join(format!(".{name}.partial")));
        Self {
            dir: dir.of_account(&dir.first),
            scratch,
        }
    }

    /// Returns a time before which every acknowledged webhook is in the backup. An earlier backup
    /// of this mirror is replaced once the new one is whole, and another mirror's only if `replace`.
    pub async fn write_to_file(&self, file: &Path, replace: bool) -> Result<Time> {
        let shown = file.display();
        ensure!(
            !file.is_dir(),
            "{shown} is a directory: name a file, as in {}",
            file.join("mirror.zip").display()
        );
        let failed = || format!("could not write the backup {shown}");
        let scratch = self.scratch.take().with_context(failed)?;
        self.check(scratch.path())?;

        let id = self.dir.feed().begun_id(&self.dir.account).await?;
        if file
            .metadata()
            .is_ok_and(|it| it.len() > 0 || !it.is_file())
        {
            let earlier = archive::manifest_of(file);
            let earlier = earlier.with_context(|| {
                format!(
                    "{shown} exists and is not a backup, so it was left alone: choose another name"
                )
            })?;
            ensure!(
                replace || id_in(file, earlier, scratch.path()).await.as_ref() == Some(&id),
                "{shown} is a backup of another mirror, so it was left alone. If this directory replaces that mirror, restore it first. Otherwise choose another name, or add --replace"
            );
        }
        let write = || -> Result<Time> {
            let (taken_at, made) = self.make(scratch.path(), id)?;
            fs::rename(made, file)?;
            sync_dir(folder_of(file))?;
            Ok(taken_at)
        };
        write().with_context(failed)
    }

    pub async fn write_to(&self, mut out: impl Write) -> Result<Time> {
        let scratch = self.scratch.take()?;
        self.check(scratch.path())?;
        let id = self.dir.feed().begun_id(&self.dir.account).await?;
        let (taken_at, made) = self.make(scratch.path(), id)?;
        // Half a backup is a failure, even if its reader has merely gone.
        let copied = io::copy(&mut File::open(made)?, &mut out).and_then(|_| out.flush());
        copied.map_err(|error| anyhow::anyhow!("the backup was cut short: {error}"))?;
        Ok(taken_at)
    }

    fn check(&self, scratch: &Path) -> Result<()> {
        if let Some(damage) = self.dir.damage(Extent::EveryPage)? {
            bail!("no backup was made, because {damage}");
        }
        // This names a queue that is damaged, and the remedy.
        for label in accounts_in(self.dir.path())? {
            self.dir.of_account(&label).queue()?;
        }
        let needed = self.dir.tables_bytes() * 2;
        ensure!(
            !is_same_disk(scratch, self.dir.path()) || has_room(scratch, needed),
            "no backup was made, because its {} MiB of copies would leave the mirror's disk too full for webhooks: free some space, or write it to another disk",
            needed.div_ceil(1 << 20)
        );
        Ok(())
    }

    fn make(&self, scratch: &Path, id: MirrorId) -> Result<(Time, PathBuf)> {
        let manifest = Manifest::new(self.dir.account.clone(), id, SystemClock.now());
        // The queues go first. A webhook leaves its queue only once it is in the tables, so each
        // is in one copy or in both, and applying it twice changes nothing.
        let names = databases_in(self.dir.path())?;
        for name in &names {
            snapshot(&self.dir.path().join(name), &scratch.join(name))?;
        }
        archive::pack(&manifest, scratch, &names, &scratch.join(ARCHIVE))?;
        Ok((manifest.taken_at, scratch.join(ARCHIVE)))
    }
}

/// Whose backup it is. One from before there were ids has to be unpacked for that.
async fn id_in(file: &Path, manifest: Manifest, scratch: &Path) -> Option<MirrorId> {
    if manifest.mirror.is_some() {
        return manifest.mirror;
    }
    let unpacked = tempfile::tempdir_in(scratch).ok()?;
    archive::unpack(file, unpacked.path()).ok()?;
    let dir = DataDir::unclaimed(unpacked.path(), &manifest.account).ok()?;
    dir.feed().id(&manifest.account).await.ok()?
}
