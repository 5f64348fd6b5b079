//! The files of a directory, and the locks among them. `docs/server.md` lists those that a user may
//! care about.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use mirror_model::Account;

use crate::files::{make_private, make_tree_private};

pub(crate) const DATABASE: &str = "tables.sqlite";
pub(crate) const LOG_TABLE: &str = "log";
/// The tables that grow with the account, and so are worth packing.
pub(crate) const PACKED_TABLES: [&str; 3] = ["records", "log", "control"];
/// Holds the first account's label, which is fixed when the mirror is made.
pub(crate) const ACCOUNT: &str = "account";
pub(crate) const SERVE_LOCK: &str = "serve.lock";
/// Shared by every process that has the mirror open. A restore takes it for itself.
pub(crate) const OPEN_LOCK: &str = "open.lock";
/// Held while the tables are being rewritten, during which they take no write.
pub(crate) const COMPACT_LOCK: &str = "compact.lock";
/// Exists from when there is new work for the reconciler until the server notices it.
pub(crate) const WAKE: &str = "wake";
/// How the name of each of the mirror's own files and folders starts.
const OWN_NAMES: [&str; 14] = [
    DATABASE,
    "queue.",
    "bus.jsonl",
    "outbox",
    "secrets",
    "heartbeat",
    ACCOUNT,
    REMOVALS,
    "before-restore-",
    SERVE_LOCK,
    OPEN_LOCK,
    COMPACT_LOCK,
    "setup.lock",
    WAKE,
];
pub(crate) const REMOVALS: &str = "removed";
pub(crate) const FURTHER_ACCOUNTS: &str = "accounts";
/// All that the mirror keeps in a further account's folder.
pub(crate) const OWN_FILES: [&str; 5] = [
    "secrets/signing-secret",
    "secrets/signing-secret.sha256",
    "secrets/api-key",
    "heartbeat",
    "wake",
];

pub(crate) fn folder_of_further(path: &Path, account: &Account) -> PathBuf {
    path.join(FURTHER_ACCOUNTS).join(account.to_string())
}

pub(crate) fn queue_file(account: &Account) -> String {
    format!("queue.{account}.sqlite")
}

pub(crate) fn account_of_queue(file: &str) -> Option<Account> {
    file.strip_prefix("queue.")?
        .strip_suffix(".sqlite")?
        .parse()
        .ok()
}

/// The names of its SQLite files: each account's queue, and last the tables.
pub(crate) fn databases_in(path: &Path) -> Result<Vec<String>> {
    let mut names = Vec::from_iter(accounts_in(path)?.iter().map(queue_file));
    names.push(DATABASE.into());
    Ok(names)
}

/// The accounts that have a queue there.
pub(crate) fn accounts_in(path: &Path) -> Result<Vec<Account>> {
    let mut accounts = Vec::new();
    for entry in fs::read_dir(path)? {
        accounts.extend(entry?.file_name().to_str().and_then(account_of_queue));
    }
    Ok(accounts)
}

/// Whoever made the directory, or an earlier release, may have left it open to other users. One that
/// also holds other files is not the mirror's to close, so then only its own files are.
pub(crate) fn keep_private(path: &Path) {
    let mut is_all_its_own = true;
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_own = OWN_NAMES.iter().any(|own| match name.strip_prefix(own) {
            Some(rest) => {
                own.ends_with(['.', '-']) || ["", "s", ".1", "-wal", "-shm"].contains(&rest)
            }
            None => false,
        });
        if is_own {
            make_tree_private(&entry.path());
        }
        is_all_its_own &= is_own;
    }
    if is_all_its_own {
        make_private(path);
    }
}

pub(crate) fn is_locked(path: &Path) -> bool {
    let lock = File::open(path);
    lock.is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Keeps every other process out of the mirror for as long as the returned files are open.
pub(crate) fn claim_alone(path: &Path) -> Result<[File; 2]> {
    let claim = |name: &str| {
        let lock = File::create(path.join(name))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!(
                "{} is in use: stop `serve` and any other command on it first",
                path.display()
            ),
            locked => Ok(locked.map(|()| lock)?),
        }
    };
    Ok([claim(SERVE_LOCK)?, claim(OPEN_LOCK)?])
}

/// Refuses root, if the mirror in `path` is another user's.
pub fn ensure_owned(path: &Path) -> anyhow::Result<()> {
    #[cfg(unix)]
    if let Ok(label_file) = path.join(ACCOUNT).metadata() {
        let owner = std::os::unix::fs::MetadataExt::uid(&label_file);
        anyhow::ensure!(
            owner == 0 || !rustix::process::geteuid().is_root(),
            "the mirror in {} belongs to the user with id {owner}, who could not read the files that root would write: run this again after `sudo -u '#{owner}'`",
            path.display()
        );
    }
    Ok(())
}
