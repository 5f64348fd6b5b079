//! Puts a restore's finished files in place of a directory's own, so that it can be killed at any point.
//!
//! The files and a plan are first moved, in one step, to a folder in the directory. Before that, nothing
//! has changed. After it, whichever command next opens the directory carries the plan out.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use mirror_model::Time;
use serde::{Deserialize, Serialize};

use crate::files::{create_private_dir, folder_of, sync_dir, unless_missing};
use crate::layout::claim_alone;

const COMMITTED: &str = ".listings-mirror-restored";
const PLAN: &str = "plan.json";
/// Within that folder, the files that come in and those that have gone out.
pub(crate) const NEW: &str = "new";
const OLD: &str = "old";
const SET_ASIDE: &str = "before-restore-";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// Paths within the directory that get a new version, and those that only go.
    pub(crate) replaced: Vec<String>,
    pub(crate) retired: Vec<String>,
    /// The folder in which the old versions are kept, if they are.
    pub(crate) set_aside: Option<String>,
}

pub(crate) fn set_aside_name(now: Time) -> String {
    format!("{SET_ASIDE}{}", now.millis())
}

/// When a restore made the folder of this name, if one did.
pub(crate) fn set_aside_at(name: &str) -> Option<Time> {
    let millis = name
        .strip_prefix(SET_ASIDE)
        .filter(|digits| digits.len() == 13)?;
    millis.parse().ok().map(Time::from_millis)
}

/// `ready` holds the folder [`NEW`].
pub(crate) fn commit(ready: &Path, plan: &Plan, path: &Path) -> Result<()> {
    fs::write(ready.join(PLAN), serde_json::to_vec(plan)?)?;
    sync_tree(ready)?;
    fs::rename(ready, path.join(COMMITTED))?;
    sync_dir(path)?;
    carry_out(path)
}

/// Carries out the plan of a restore that was killed after its commit, if there is one.
pub(crate) fn finish_interrupted(path: &Path) -> Result<()> {
    if !path.join(COMMITTED).join(PLAN).exists() {
        return Ok(());
    }
    let _alone = claim_alone(path)?;
    carry_out(path).with_context(|| format!("could not finish the restore of {}", path.display()))
}

/// Each step leaves a sign that it was done, so this can be run again from the start.
fn carry_out(path: &Path) -> Result<()> {
    let committed = path.join(COMMITTED);
    let plan: Plan = serde_json::from_slice(&fs::read(committed.join(PLAN))?)?;
    let (new, old) = (committed.join(NEW), committed.join(OLD));
    let move_out = |name: &String| -> io::Result<()> {
        // A database goes after its journal, which must never meet another database.
        for name in ["-wal", "-shm", ""].map(|suffix| format!("{name}{suffix}")) {
            if path.join(&name).exists() {
                create_private_dir(folder_of(&old.join(&name)))?;
                fs::rename(path.join(&name), old.join(&name))?;
            }
        }
        Ok(())
    };
    plan.retired.iter().try_for_each(move_out)?;
    for name in plan.replaced.iter().filter(|name| new.join(name).exists()) {
        move_out(name)?;
        create_private_dir(folder_of(&path.join(name)))?;
        fs::rename(new.join(name), path.join(name))?;
    }
    sync_dir(path)?;

    match &plan.set_aside {
        Some(name) => unless_missing(fs::rename(&old, path.join(name)))?,
        None => unless_missing(fs::remove_dir_all(&old))?,
    }
    Ok(fs::remove_dir_all(&committed)?)
}

fn sync_tree(path: &Path) -> io::Result<()> {
    if !path.is_dir() {
        return File::options().write(true).open(path)?.sync_all();
    }
    for entry in fs::read_dir(path)? {
        sync_tree(&entry?.path())?;
    }
    sync_dir(path)
}
