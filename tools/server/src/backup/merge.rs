//! Builds the restored mirror from a backup and from what is left in the directory.
//!
//! All that is newer than the backup and can still be read is kept. So if the directory's tables
//! went on from the backup and are whole, they are the base, and the backup only fills their gaps.
//! Otherwise the backup is the base, and whatever can be read of the directory is added to it.
//! Accounts are matched by id, never by label alone.

use std::fs;
use std::path::Path;

use anyhow::Result;
use mirror_deployment::{Deployment, OpenAccount, RestoredConfig};
use mirror_local::dynamodb::DynamoDb;
use mirror_local::file::{self, Extent};
use mirror_model::{Account, Kind, Time};
use mirror_pipeline::removals::Removed;
use mirror_pipeline::{Clock, ConfigStore, Member, Standing, SystemClock};

use super::archive::Manifest;
use super::old::{Old, are_anothers_files, labels_of, refuse_if_another};
use super::restore::{Restore, Restored};
use super::salvage;
use crate::accounts::{FURTHER_ACCOUNTS, OWN_FILES};
use crate::data_dir::{DATABASE, DataDir, PACKED_TABLES, queue_file};
use crate::removal_file;

pub(super) struct Merged {
    pub(super) restored: Restored,
    pub(super) first: Account,
    /// Paths in the directory that belong to what is replaced.
    pub(super) retired: Vec<String>,
    /// The directory holds something that could not be kept.
    pub(super) sets_aside: bool,
}

pub(super) struct Merge<'a> {
    options: &'a Restore,
    taken_at: Time,
    path: &'a Path,
    unpacked: &'a Path,
    staged: DataDir,
    deployment: Deployment,
    merged: Merged,
}

impl<'a> Merge<'a> {
    /// Leaves the restored mirror in `staged`.
    pub(super) async fn run(
        options: &'a Restore,
        manifest: &Manifest,
        path: &'a Path,
        unpacked: &'a Path,
        staged: &Path,
    ) -> Result<Merged> {
        let (label, taken_at) = (&manifest.account, manifest.taken_at);
        let backup = DataDir::unclaimed(unpacked, label)?.deployment().await?;
        backup.open(label).await?.feed().begin().await?;
        let spare = tempfile::tempdir_in(staged)?;
        let old = Old::open(path, spare.path(), &backup, taken_at).await?;
        let base = old.as_ref().filter(|old| old.is_newer && old.is_whole);
        if !options.replace {
            refuse_if_another(old.as_ref(), path, &backup).await?;
        }

        let source = if base.is_some() { path } else { unpacked };
        file::snapshot(&source.join(DATABASE), &staged.join(DATABASE))?;
        DynamoDb::open(&staged.join(DATABASE))?.pack(&PACKED_TABLES)?;
        removal_file::copy_all(path, staged)?;

        let first = base.map_or(label, |old| old.deployment.first()).clone();
        let staged = DataDir::unclaimed(staged, &first)?;
        let has_tables = path
            .join(DATABASE)
            .metadata()
            .is_ok_and(|file| file.len() > 0);
        let mut merge = Merge {
            options,
            taken_at,
            path,
            unpacked,
            deployment: staged.deployment().await?,
            staged,
            merged: Merged {
                restored: Restored {
                    taken_at,
                    kept_newer: base.is_some(),
                    has_gaps: old.as_ref().is_some_and(|old| old.has_gaps),
                    ..Restored::default()
                },
                first,
                retired: Vec::new(),
                sets_aside: has_tables && !old.as_ref().is_some_and(|old| old.is_whole),
            },
        };
        match base {
            Some(_) => merge.fill_gaps_from(&backup).await?,
            None => merge.add_to_backup(old.as_ref()).await?,
        }
        Ok(merge.merged)
    }

    /// An account that has been added since the backup is left as it is.
    async fn fill_gaps_from(&mut self, backup: &Deployment) -> Result<()> {
        // Even whole tables may be an earlier copy, with less on their list than the spare one has.
        let first = self.deployment.open(self.deployment.first()).await?;
        first.complete_removals().await?;
        self.leave_out_purged(None).await?;
        if !self.merged.restored.left_out.is_empty() {
            self.follow_secrets().await?;
        }

        let kept = labels_of(&self.deployment, self.path).await?;
        for label in labels_of(backup, self.unpacked).await? {
            if !kept.contains(&label)
                || self.deployment.id_of(&label).await? != backup.id_of(&label).await?
            {
                self.merged.restored.left_out.insert(label);
                continue;
            }
            let (from, account) = (
                backup.open(&label).await?,
                self.deployment.open(&label).await?,
            );
            account.complete_removals().await?;
            account.relay().settle_restored(Time::MAX, true).await?;
            for kind in Kind::ALL {
                salvage::records(&from, &account, *kind, false).await?;
            }
            if !self.stage_queue(&label, self.path)? {
                self.stage_queue(&label, self.unpacked)?;
            }
            self.merged.restored.records += account.republish(self.taken_at, None).await?;
        }
        Ok(())
    }

    async fn add_to_backup(&mut self, old: Option<&Old>) -> Result<()> {
        let first = self.merged.first.clone();
        // The first account's list says which further ones have been purged, so it goes first.
        self.restore_account(&first, true, old).await?;
        self.leave_out_purged(old).await?;

        let in_backup = labels_of(&self.deployment, self.unpacked).await?;
        if let Some(old) = old {
            for member in &old.members {
                self.keep_member(member, in_backup.contains(&member.account), old)
                    .await?;
            }
        }
        if !old.is_some_and(|old| old.is_newer) {
            self.follow_secrets().await?;
        }
        let labels = labels_of(&self.deployment, self.unpacked).await?;
        for label in labels.iter().filter(|it| **it != first) {
            self.restore_account(label, in_backup.contains(label), old)
                .await?;
        }
        Ok(())
    }

    async fn leave_out_purged(&mut self, old: Option<&Old>) -> Result<()> {
        let purged = self.deployment.purged_ids().await?;
        for member in self.deployment.registry().further().await? {
            let (label, id) = (
                &member.account,
                self.deployment.id_of(&member.account).await?,
            );
            let is_listed = |id: &Option<_>| id.as_ref().is_some_and(|id| purged.contains(id));
            let mut is_purged = is_listed(&id);
            // An earlier release kept no list, but the label's next life shows the same.
            match old {
                Some(old) if old.is_newer => {
                    is_purged |= !old
                        .members
                        .iter()
                        .any(|it| it.account == *label && it.added_at == member.added_at);
                }
                None if !self.merged.restored.kept_newer
                    && are_anothers_files(self.path, label, id.as_ref()) =>
                {
                    let first = &self.merged.first;
                    let is_same_mirror = !are_anothers_files(
                        self.path,
                        first,
                        self.deployment.id_of(first).await?.as_ref(),
                    );
                    let is_earlier_life = is_listed(&removal_file::latest_id(self.path, label));
                    match is_same_mirror && !is_earlier_life {
                        true => is_purged = true,
                        false => self.retire(label, !is_earlier_life),
                    }
                }
                _ => {}
            }
            let is_unfinished = member.standing == Standing::Purging;
            // A purge that the directory's own tables have under way is left for its command to finish.
            if (is_purged || is_unfinished) && !(is_unfinished && self.merged.restored.kept_newer) {
                self.deployment.discard(label).await?;
                self.merged.restored.left_out.insert(member.account);
            }
        }
        Ok(())
    }

    /// Takes a label's queue and secrets out of the directory, because they are another life's.
    fn retire(&mut self, label: &Account, sets_aside: bool) {
        self.merged.retired.push(queue_file(label));
        if *label != self.merged.first {
            let own = OWN_FILES.map(|name| format!("{FURTHER_ACCOUNTS}/{label}/{name}"));
            self.merged.retired.extend(own);
        }
        self.merged.sets_aside |= sets_aside;
    }

    /// Keeps the directory's entry for a further account, or else retires the account's files.
    async fn keep_member(&mut self, member: &Member, is_in_backup: bool, old: &Old) -> Result<()> {
        let (label, id) = (&member.account, old.id_of(&member.account).await);
        let purged = self.deployment.purged_ids().await?;
        let is_purged = id.as_ref().is_some_and(|id| purged.contains(id));
        let is_kept = match is_in_backup {
            _ if is_purged => false,
            true => old.is_part_of(&self.deployment.open(label).await?).await,
            false if old.is_same_mirror => old.is_newer || member.added_at > self.taken_at,
            false => old.is_empty(label).await,
        };
        if !is_kept {
            self.retire(label, !is_purged);
        } else if old.is_newer || !is_in_backup {
            self.deployment.registry().restore(member).await?;
        }
        if is_kept
            && !is_in_backup
            && let Some(id) = id
        {
            self.deployment
                .open(label)
                .await?
                .feed()
                .adopt_id(&id)
                .await?;
        }
        Ok(())
    }

    /// Each further account has a folder, which has its secrets unless it has been removed.
    async fn follow_secrets(&mut self) -> Result<()> {
        for folder in fs::read_dir(self.path.join(FURTHER_ACCOUNTS))
            .into_iter()
            .flatten()
        {
            let folder = folder?;
            let Ok(label) = folder.file_name().to_string_lossy().parse::<Account>() else {
                continue;
            };
            if label == self.merged.first || self.merged.retired.contains(&queue_file(&label)) {
                continue;
            }
            let has_secret = folder.path().join("secrets/signing-secret").exists();
            if !self
                .deployment
                .follow_secret(&label, has_secret, SystemClock.now())
                .await?
            {
                continue;
            }
            // Its id went with the tables, but names its list of removals too.
            if let Some(id) = removal_file::latest_id(self.path, &label) {
                self.deployment
                    .open(&label)
                    .await?
                    .feed()
                    .adopt_id(&id)
                    .await?;
            }
            self.merged.restored.emptied.push(label);
        }
        Ok(())
    }

    async fn restore_account(
        &mut self,
        label: &Account,
        is_in_backup: bool,
        old: Option<&Old>,
    ) -> Result<()> {
        let (account, taken_at) = (self.deployment.open(label).await?, self.taken_at);
        let (removals, is_newer) = (
            account.mirror().removals(),
            old.is_some_and(|old| old.is_newer),
        );
        let mut left = None;
        if let Some(old) = old
            && old.id_of(label).await.is_some()
        {
            left = Some(old.deployment.open(label).await?);
        }
        let is_anothers = match old {
            Some(old) => left.is_some() && !old.is_part_of(&account).await,
            None => are_anothers_files(
                self.path,
                label,
                self.deployment.id_of(label).await?.as_ref(),
            ),
        };
        let is_retired = self.merged.retired.contains(&queue_file(label));
        if is_anothers && !is_retired {
            self.retire(label, true);
        }
        let is_anothers = is_anothers || is_retired;
        let from = left.clone().filter(|_| !is_anothers);

        // The spare copy is read first, since beginning the list would write over its lineage.
        let lineage = account.mirror().lineage(account.feed()).await?;
        let survivor = removals.lineage_of_spare_copy().await?;
        let survivor = survivor.filter(|it| it.lists_all_since(&lineage, taken_at));
        account.mirror().begin_removals(account.feed()).await?;
        let (mut others, mut items) = (Vec::new(), None);
        if let Some(left) = &left {
            others = salvage::removals(left).await?;
            // A review's id is the vendor's, so its erasure holds whichever mirror made it.
            others.retain(|it| !is_anothers || matches!(it.removed, Removed::Text { .. }));
        }
        if let Some(from) = &from {
            items = Some(from.config.configs("").await?);
        }
        removals.merge(others).await?;

        match items {
            Some(items) if is_newer => salvage::replace_config(&account, items).await?,
            items => {
                let (is_listed, keep_keys) = (survivor.is_some(), self.options.keep_keys);
                let config = RestoredConfig {
                    restored_to: taken_at,
                    is_listed,
                    keep_keys,
                };
                let settled = account.settle_config(config).await?;
                self.merged.restored.settled.push((label.clone(), settled));
                self.merged.restored.lacks_removals |= is_in_backup && !is_listed;
                // All that a replacement mirror was given is newer than the loss.
                let is_replacement = old.is_some_and(|old| !old.is_same_mirror);
                let after = if is_replacement { Time::MIN } else { taken_at };
                salvage::config_made_after(&account, items.unwrap_or_default(), after).await?;
            }
        }
        removals
            .set_lineage(&lineage.forked(taken_at, survivor, SystemClock.now()))
            .await?;

        if let Some(from) = &from {
            self.salvage(from, &account, is_newer, is_in_backup).await;
        }
        if is_in_backup {
            self.stage_queue(label, self.unpacked)?;
        }
        if !is_anothers {
            self.stage_queue(label, self.path)?;
        }
        // The old relay knows which alerts were sent. It may be too damaged to say.
        let before = from.filter(|_| is_newer).map(|from| from.relay());
        self.merged.restored.records += match account.republish(taken_at, before.as_ref()).await {
            Err(_) if before.is_some() => account.republish(taken_at, None).await?,
            published => published?,
        };
        Ok(())
    }

    /// A part that cannot be read does not keep the others from being tried.
    async fn salvage(
        &mut self,
        from: &OpenAccount,
        to: &OpenAccount,
        is_newer: bool,
        is_in_backup: bool,
    ) {
        let mut results = Vec::new();
        for kind in Kind::ALL {
            results.push(salvage::records(from, to, *kind, is_newer).await);
        }
        let since = if is_in_backup {
            self.taken_at
        } else {
            Time::MIN
        };
        results.push(salvage::changes(from, to, since).await);
        results.push(salvage::deliveries(from, to, since).await);
        self.merged.sets_aside |= results.iter().any(Result::is_err);
    }

    /// Adds the webhooks that wait in a folder's queue. Returns false if that cannot be read, which
    /// is no reason to refuse: it may be why there is a restore.
    fn stage_queue(&mut self, label: &Account, folder: &Path) -> Result<bool> {
        let (queue, file) = (
            self.staged.of_account(label).queue()?,
            folder.join(queue_file(label)),
        );
        let is_sound = matches!(file::damage(&file, "messages", Extent::Schema), Ok(None));
        let is_staged = is_sound && queue.take_over(&file).is_ok();
        self.merged.sets_aside |= !is_staged && file.exists();
        Ok(is_staged)
    }
}
