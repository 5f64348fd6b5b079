//! The folder in which a backup or a restore keeps its copies of the tables.
//!
//! Those hold review text, so none may be left behind. The folder has a fixed name, so that what a
//! killed process leaves is found again, and it is locked while it is in use.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, bail};

use crate::files::{create_private_dir, folder_of, unless_missing};
use crate::layout::DATABASE;

pub(crate) const SCRATCH: &str = ".listings-mirror-restoring";

/// Clones share the folder.
#[derive(Clone)]
pub struct Scratch {
    pub(crate) path: PathBuf,
    /// Held during a step that must not be stopped half way.
    undisturbed: Arc<Mutex<()>>,
}

/// The folder is removed when this is dropped.
pub(crate) struct InUse<'a> {
    scratch: &'a Scratch,
    _lock: File,
}

impl Scratch {
    pub(crate) fn at(path: PathBuf) -> Self {
        Self {
            path,
            undisturbed: Arc::default(),
        }
    }

    /// Makes the folder anew, unless another process is using it.
    pub(crate) fn take(&self) -> Result<InUse<'_>> {
        let shown = self.path.display();
        if !self.clear_if_abandoned()? {
            bail!("another command is using {shown}: try again when it has ended");
        }
        let create = || -> std::io::Result<File> {
            let _undisturbed = self.undisturbed();
            fs::metadata(folder_of(&self.path))?;
            create_private_dir(&self.path)?;
            let lock = File::create(self.path.join("lock"))?;
            lock.lock()?;
            Ok(lock)
        };
        let _lock = create().with_context(|| format!("could not create {shown}"))?;
        Ok(InUse {
            scratch: self,
            _lock,
        })
    }

    /// Returns false if it is in use.
    pub(crate) fn clear_if_abandoned(&self) -> Result<bool> {
        let lock = File::open(self.path.join("lock"));
        if lock.is_ok_and(|lock| matches!(lock.try_lock(), Err(TryLockError::WouldBlock))) {
            return Ok(false);
        }
        let removed = unless_missing(fs::remove_dir_all(&self.path));
        removed.with_context(|| format!("could not remove {}", self.path.display()))?;
        Ok(true)
    }

    pub(crate) fn undisturbed(&self) -> MutexGuard<'_, ()> {
        self.undisturbed
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Removes the folder under the work that is using it, and then calls `exit`.
    pub fn abandon(&self, exit: impl FnOnce()) {
        let _undisturbed = self.undisturbed();
        // The work may add a file while the others are being removed.
        for _ in 0..100 {
            if unless_missing(fs::remove_dir_all(&self.path)).is_ok() && !self.path.exists() {
                break;
            }
        }
        exit();
    }
}

impl InUse<'_> {
    pub(crate) fn path(&self) -> &Path {
        &self.scratch.path
    }
}

impl Drop for InUse<'_> {
    fn drop(&mut self) {
        let _undisturbed = self.scratch.undisturbed();
        let _ = fs::remove_dir_all(self.path());
    }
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
