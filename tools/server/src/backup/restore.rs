//! Restores a backup into a directory.
//!
//! The backup is unpacked and made ready beside the old files, which are then moved aside. What
//! can still be read of those is used, since it is newer: the webhooks in the queue, the
//! destinations and keys, and which alerts were sent.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use mirror_local::dynamodb::DynamoDb;
use mirror_local::file::{self, Damage, Extent};
use mirror_local::queue::Queue;
use mirror_model::{Account, Time};
use mirror_pipeline::{Clock, ConfigStore, Document, Mirror, SystemClock};
use mirror_relay::Network;
use mirror_web::{KeyName, Keys};

use super::archive;
use crate::data_dir::{
    DATABASE, DataDir, PACKED_TABLES, accounts_in, claim_alone, queue_file, remember_account,
};
use crate::files::{create_private_dir, sync_dir};

/// What a restore did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Restored {
    pub taken_at: Time,
    pub records: u64,
    /// The destinations and keys are those of the directory, and not the backup's.
    pub kept_config: bool,
    pub revoked_keys: Vec<KeyName>,
    /// Where the directory's earlier files now are, if it had any.
    pub set_aside: Option<PathBuf>,
}

/// Nothing in the directory changes unless the backup is whole and no process is using the mirror.
/// Keys that may have been revoked since the backup are revoked, unless `keep_keys`.
pub async fn restore(backup: &Path, path: &Path, keep_keys: bool) -> Result<Restored> {
    let shown = backup.display();
    if !backup.is_file() {
        bail!("there is no file {shown}: name one that `listings-mirror backup` wrote");
    }
    create_private_dir(path).with_context(|| format!("could not create {}", path.display()))?;
    let _alone = claim_alone(path)?;
    let staging = tempfile::Builder::new()
        .prefix("restoring-")
        .tempdir_in(path)?;
    let manifest = archive::unpack(backup, staging.path())?;
    let tables = staging.path().join(DATABASE);
    if let Some(Damage(cause)) = file::damage(&tables, "records", Extent::EveryPage)? {
        bail!("{shown} is damaged ({cause}): use another backup");
    }

    DynamoDb::open(&tables)?.pack(&PACKED_TABLES)?;

    let mut restored = Restored {
        taken_at: manifest.taken_at,
        ..Restored::default()
    };
    let has_old_tables = matches!(
        file::damage(&path.join(DATABASE), "records", Extent::EveryPage),
        Ok(None)
    );
    let mut accounts = accounts_in(staging.path())?;
    if !accounts.contains(&manifest.account) {
        accounts.push(manifest.account.clone());
    }
    {
        let new = DataDir::unclaimed(staging.path(), &manifest.account)?;
        let old = has_old_tables.then(|| DataDir::unclaimed(path, &manifest.account));
        let old = old.transpose()?;
        let added_since = carry_over_registry(&new, old.as_ref(), &accounts).await?;
        accounts.extend(added_since.iter().cloned());
        for account in &accounts {
            let new = new.of_account(account);
            let mut old = old.as_ref().map(|old| old.of_account(account));
            if let Some(dir) = &old
                && !added_since.contains(account)
                && !is_same_mirror(&new, dir).await?
            {
                old = None;
            }
            prepare(&new, old, keep_keys, &mut restored).await?;
            keep_waiting_webhooks(&new.queue()?, &path.join(queue_file(account)));
        }
    }
    let mut names = Vec::from_iter(accounts.iter().map(queue_file));
    names.push(DATABASE.into());
    restored.set_aside = swap_in(staging.path(), path, &names, &manifest.account)?;
    Ok(restored)
}

/// The directory may hold a mirror that was started afresh after the loss. That knows nothing.
async fn is_same_mirror(new: &DataDir, old: &DataDir) -> Result<bool> {
    let began_at = old.feed().began_at().await?;
    Ok(began_at.is_some() && began_at == new.feed().began_at().await?)
}

/// Keeps the directory's list of accounts. Returns those of them that are not `in_backup`.
async fn carry_over_registry(
    new: &DataDir,
    old: Option<&DataDir>,
    in_backup: &[Account],
) -> Result<Vec<Account>> {
    let Some(old) = old else {
        return Ok(Vec::new());
    };
    if !is_same_mirror(new, old).await? {
        return Ok(Vec::new());
    }
    let registry = new.registry().await?;
    registry.catch_up_with(&old.registry().await?).await?;
    let accounts = registry
        .all()
        .await?
        .into_iter()
        .map(|member| member.account);
    let added_since = Vec::from_iter(accounts.filter(|account| !in_backup.contains(account)));
    for account in &added_since {
        new.of_account(account).feed().begin().await?;
    }
    Ok(added_since)
}

async fn prepare(
    new: &DataDir,
    old: Option<DataDir>,
    keep_keys: bool,
    restored: &mut Restored,
) -> Result<()> {
    let (config, clock) = (new.config().await?, Arc::new(SystemClock));
    let mut old_relay = None;
    if let Some(old) = &old {
        replace_config(&*config, &*old.config().await?).await?;
        restored.kept_config = true;
        old_relay = Some(old.relay(Network::new(None)).await?);
    } else if !keep_keys {
        let keys = Keys::new(config, clock.clone());
        restored
            .revoked_keys
            .extend(revoke_keys_not_in(&keys, None).await?);
    }
    let relay = new.relay(Network::new(None)).await?;
    relay
        .carry_over(restored.taken_at, old_relay.as_ref())
        .await?;
    let mirror = Mirror::attach(new.store(), clock, new.account.clone()).await?;
    restored.records += mirror.republish_restored().await?;
    Ok(())
}

/// Revokes each restored key that the newer table lacks. Without that table, any of them may have
/// been revoked since the backup, so all are. Returns their names.
pub async fn revoke_keys_not_in(restored: &Keys, newer: Option<&Keys>) -> Result<Vec<KeyName>> {
    let live = match newer {
        Some(newer) => newer.list().await?,
        None => Vec::new(),
    };
    let mut revoked = Vec::new();
    for key in restored.list().await? {
        if !live.contains(&key) {
            restored.revoke(&key.name).await?;
            revoked.push(key.name);
        }
    }
    Ok(revoked)
}

async fn replace_config(config: &dyn ConfigStore, with: &dyn ConfigStore) -> Result<()> {
    for document in config.configs("").await? {
        config.delete_config(&document.name).await?;
    }
    for document in with.configs("").await? {
        // Nobody else can be writing, so there is no conflict.
        let _ = config
            .put_config(&Document {
                revision: 1,
                ..document
            })
            .await?;
    }
    Ok(())
}

/// An old queue that cannot be read is no reason to refuse: it may be why there is a restore.
fn keep_waiting_webhooks(queue: &Queue, old: &Path) {
    if matches!(file::damage(old, "messages", Extent::Schema), Ok(None)) {
        let _ = queue.take_over(old);
    }
}

/// If this is interrupted, the directory lacks its tables, and so is refused until it is restored
/// again. Returns where the old files went.
fn swap_in(
    staging: &Path,
    path: &Path,
    names: &[String],
    account: &Account,
) -> Result<Option<PathBuf>> {
    // A copy is one file with no journal, whatever is still open on the original.
    let ready = staging.join("ready");
    fs::create_dir(&ready)?;
    for name in names {
        file::snapshot(&staging.join(name), &ready.join(name))?;
        fs::File::options()
            .write(true)
            .open(ready.join(name))?
            .sync_all()?;
    }
    let aside = path.join(format!("before-restore-{}", SystemClock.now().millis()));
    for name in names.iter().rev() {
        for name in ["", "-wal", "-shm"].map(|suffix| format!("{name}{suffix}")) {
            if path.join(&name).exists() {
                create_private_dir(&aside)?;
                fs::rename(path.join(&name), aside.join(&name))?;
            }
        }
    }
    remember_account(path, account)?;
    for name in names {
        fs::rename(ready.join(name), path.join(name))?;
    }
    sync_dir(path)?;
    Ok(aside.exists().then_some(aside))
}
