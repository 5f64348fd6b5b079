//! Builds the restored mirror from a backup and from what is left in the directory.
//!
//! All that is newer than the backup and can still be read is kept. So if the directory's tables
//! went on from the backup and are whole, they are the base, and the backup only fills their gaps.
//! Otherwise the backup is the base, and whatever can be read of the directory is added to it.
//! Accounts are matched by id, never by label alone.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use mirror_deployment::{Deployment, OpenAccount, RestoredConfig};
use mirror_local::dynamodb::DynamoDb;
use mirror_local::file::{self, Extent};
use mirror_model::{Account, Kind, Time};
use mirror_pipeline::feed::MirrorId;

use mirror_pipeline::{Clock, ConfigStore, Member, Standing, SystemClock};

use super::archive::Manifest;
use super::restore::{Restore, Restored};
use super::salvage;
use crate::accounts::FURTHER_ACCOUNTS;
use crate::data_dir::{ACCOUNT, DATABASE, DataDir, PACKED_TABLES, accounts_in, queue_file};
use crate::files::create_private_dir;
use crate::removal_file;

pub(super) struct Merged {
    pub(super) restored: Restored,
    pub(super) first: Account,
    /// Paths in the directory that belong to what is replaced.
    pub(super) retired: Vec<String>,
    /// The directory holds something that could not be kept.
    pub(super) sets_aside: bool,
}

/// The directory's tables, as far as they can be opened.
struct Old {
    deployment: Deployment,
    /// `None` if the registry cannot be read.
    members: Option<Vec<Member>>,
    is_same_mirror: bool,
    /// They went on from the backup.
    is_newer: bool,
    is_whole: bool,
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
        let old = Old::open(path, &backup, taken_at).await;
        let base = old.as_ref().filter(|old| old.is_newer && old.is_whole);
        if let Some(old) = &old
            && !options.replace
        {
            old.refuse_if_another(path, &backup).await?;
        }

        let source = if base.is_some() { path } else { unpacked };
        file::snapshot(&source.join(DATABASE), &staged.join(DATABASE))?;
        DynamoDb::open(&staged.join(DATABASE))?.pack(&PACKED_TABLES)?;
        create_private_dir(&staged.join(removal_file::FOLDER))?;
        for list in fs::read_dir(path.join(removal_file::FOLDER))
            .into_iter()
            .flatten()
        {
            let list = list?;
            fs::copy(
                list.path(),
                staged.join(removal_file::FOLDER).join(list.file_name()),
            )?;
        }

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
        let kept = labels_of(&self.deployment).await?;
        for label in labels_of(backup).await? {
            if !kept.contains(&label)
                || self.deployment.id_of(&label).await? != backup.id_of(&label).await?
            {
                self.merged.restored.left_out.push(label);
                continue;
            }
            let (from, account) = (
                backup.open(&label).await?,
                self.deployment.open(&label).await?,
            );
            account.mirror().begin_removals(account.feed()).await?;
            account.mirror().removals().merge(Vec::new()).await?;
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

        let in_backup = labels_of(&self.deployment).await?;
        for member in old
            .and_then(|old| old.members.as_ref())
            .into_iter()
            .flatten()
        {
            self.keep_member(member, in_backup.contains(&member.account), old)
                .await?;
        }
        if !old.is_some_and(|old| old.is_newer && old.members.is_some()) {
            self.follow_secrets().await?;
        }
        for label in labels_of(&self.deployment)
            .await?
            .iter()
            .filter(|it| **it != first)
        {
            self.restore_account(label, in_backup.contains(label), old)
                .await?;
        }
        Ok(())
    }

    async fn leave_out_purged(&mut self, old: Option<&Old>) -> Result<()> {
        let purged = self.deployment.purged_accounts().await?;
        for member in self.deployment.registry().all().await? {
            let (label, id) = (
                &member.account,
                self.deployment.id_of(&member.account).await?,
            );
            let mut is_purged = purged
                .iter()
                .any(|(_, purged, _)| Some(purged) == id.as_ref());
            // An earlier release kept no list, but its registry shows the same.
            if let Some(old) = old.filter(|old| old.is_newer)
                && let Some(members) = &old.members
            {
                is_purged |= !members
                    .iter()
                    .any(|it| it.account == *label && it.added_at == member.added_at);
            }
            if is_purged || member.standing == Standing::Purging {
                self.deployment.discard(label).await?;
                self.merged.restored.left_out.push(member.account);
            }
        }
        Ok(())
    }

    /// Keeps the directory's entry for a further account, or else retires the account's files.
    async fn keep_member(
        &mut self,
        member: &Member,
        is_in_backup: bool,
        old: Option<&Old>,
    ) -> Result<()> {
        let (label, registry) = (&member.account, self.deployment.registry());
        let Some(old) = old else { return Ok(()) };
        let is_later = old.is_newer || member.added_at > self.taken_at;
        let is_kept = match is_in_backup {
            true => old.is_part_of(&self.deployment.open(label).await?).await,
            false if old.is_same_mirror => is_later,
            false => old.is_empty(label).await,
        };
        if !is_kept {
            self.merged
                .retired
                .extend([format!("{FURTHER_ACCOUNTS}/{label}"), queue_file(label)]);
            self.merged.sets_aside = true;
        } else if old.is_newer || !is_in_backup {
            registry.restore(member).await?;
        }
        if is_kept
            && !is_in_backup
            && let Some(id) = old.id_of(label).await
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
        let mut from = None;
        let mut is_anothers = self.merged.retired.contains(&queue_file(label));
        if let Some(old) = old
            && !is_anothers
            && old.id_of(label).await.is_some()
        {
            is_anothers = !old.is_part_of(&account).await;
            from = old
                .deployment
                .open(label)
                .await
                .ok()
                .filter(|_| !is_anothers);
        }
        self.merged.sets_aside |= is_anothers;

        // The spare copy is read first, since beginning the list would write over its lineage.
        let lineage = account.mirror().lineage(account.feed()).await?;
        let survivor = removals.lineage_of_spare_copy().await?;
        let survivor = survivor.filter(|it| it.lists_all_since(&lineage, taken_at));
        account.mirror().begin_removals(account.feed()).await?;
        let mut items = None;
        let mut others = Vec::new();
        if let Some(from) = &from {
            others = from.mirror().removals().all().await.unwrap_or_default();
            items = from.config.configs("").await.ok();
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
    fn stage_queue(&self, label: &Account, folder: &Path) -> Result<bool> {
        let (queue, file) = (
            self.staged.of_account(label).queue()?,
            folder.join(queue_file(label)),
        );
        let is_sound = matches!(file::damage(&file, "messages", Extent::Schema), Ok(None));
        Ok(is_sound && queue.take_over(&file).is_ok())
    }
}

/// The first account, and each further one that is not being purged.
async fn labels_of(deployment: &Deployment) -> Result<BTreeSet<Account>> {
    let mut members = deployment.registry().all().await?;
    members.retain(|member| member.standing != Standing::Purging);
    let further = members.into_iter().map(|member| member.account);
    Ok(further.chain([deployment.first().clone()]).collect())
}

impl Old {
    /// `None` if the tables are lost, or too damaged to say whose they are.
    async fn open(path: &Path, backup: &Deployment, taken_at: Time) -> Option<Self> {
        let is_sound = |extent| {
            matches!(
                file::damage(&path.join(DATABASE), "records", extent),
                Ok(None)
            )
        };
        if !is_sound(Extent::Schema) {
            return None;
        }
        let label = backup.first();
        let remembered = fs::read_to_string(path.join(ACCOUNT))
            .ok()
            .and_then(|it| it.parse().ok());
        let dir = DataDir::unclaimed(path, &remembered.unwrap_or(label.clone())).ok()?;
        let deployment = dir.deployment().await.ok()?;
        let is_same_mirror =
            deployment.id_of(label).await.ok()? == backup.id_of(label).await.ok()?;

        let went_on = async || {
            let (own, backed_up) = (deployment.open(label).await?, backup.open(label).await?);
            let ancestor = backed_up.mirror().lineage(backed_up.feed()).await?;
            let descends = own
                .mirror()
                .lineage(own.feed())
                .await?
                .descends_from(&ancestor, taken_at);
            // A plain copy of the directory has the same lineage, however old it is.
            anyhow::Ok(descends && own.feed().end().await? >= backed_up.feed().end().await?)
        };
        let is_newer = is_same_mirror && went_on().await.unwrap_or(false);

        let members = deployment.registry().all().await.ok();
        let mut is_whole = members.is_some() && is_sound(Extent::EveryPage);
        for label in labels_of(&deployment).await.unwrap_or_default() {
            is_whole = is_whole
                && match deployment.open(&label).await {
                    Ok(account) => salvage::is_whole(&account).await,
                    Err(_) => false,
                };
        }
        Some(Self {
            deployment,
            members,
            is_same_mirror,
            is_newer,
            is_whole,
        })
    }

    async fn id_of(&self, label: &Account) -> Option<MirrorId> {
        self.deployment.id_of(label).await.ok().flatten()
    }

    async fn is_empty(&self, label: &Account) -> bool {
        let is_empty = async { salvage::is_empty(&self.deployment.open(label).await?).await };
        is_empty.await.unwrap_or(false)
    }

    /// Whether what these tables have under the account's label may be added to it: because it is the
    /// same life, or is empty, or mirrors the same account of the vendor's.
    async fn is_part_of(&self, account: &OpenAccount) -> bool {
        let label = account.label();
        let is_same_vendor = async {
            let own = self
                .deployment
                .open(label)
                .await?
                .mirror()
                .pinned_account()
                .await?;
            anyhow::Ok(own.is_some() && own == account.mirror().pinned_account().await?)
        };
        self.id_of(label).await == account.feed().id(label).await.ok().flatten()
            || self.is_empty(label).await
            || is_same_vendor.await.unwrap_or(false)
    }

    /// Fails if a restore would replace data that is not from the backup's mirror.
    async fn refuse_if_another(&self, path: &Path, backup: &Deployment) -> Result<()> {
        if self.is_newer {
            return Ok(());
        }
        let purged = backup.purged_accounts().await?;
        let mut labels = BTreeSet::from_iter(accounts_in(path)?);
        labels.extend(labels_of(&self.deployment).await.unwrap_or_default());
        for label in labels {
            let (own, backed_up) = (self.id_of(&label).await, backup.id_of(&label).await?);
            let is_added = self.is_same_mirror && backed_up.is_none();
            let is_purged = purged.iter().any(|(_, id, _)| Some(id) == own.as_ref());
            ensure!(
                is_added
                    || is_purged
                    || (own.is_some() && own == backed_up)
                    || self.is_empty(&label).await,
                "{} holds another mirror's data for the account {label}, so nothing was restored: choose another --data-dir, or add --replace",
                path.display()
            );
        }
        Ok(())
    }
}
