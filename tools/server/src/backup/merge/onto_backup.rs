//! A restore whose base is the backup, because the directory's tables are lost or damaged, or did
//! not go on from it.

use std::collections::BTreeSet;

use anyhow::Result;
use mirror_deployment::{OpenAccount, RestoredConfig};
use mirror_model::{Account, Kind, Time};
use mirror_pipeline::removals::Removed;
use mirror_pipeline::{Clock, ConfigStore, Document, Member, Standing, SystemClock};

use super::staged::Staged;
use crate::backup::old::{Old, Relation, are_anothers_files, labels_of};
use crate::backup::salvage::{self, Wanted};
use crate::removal_file;

struct OntoBackup<'a, 'b> {
    staged: &'a mut Staged<'b>,
    /// `None` if the directory's tables are lost.
    old: Option<&'a Old>,
    /// The backup's accounts that are restored.
    in_backup: BTreeSet<Account>,
    keep_keys: bool,
}

pub(super) async fn add_what_is_left(
    staged: &mut Staged<'_>,
    old: Option<&Old>,
    keep_keys: bool,
) -> Result<()> {
    let (first, unpacked) = (staged.merged.first.clone(), staged.sources.unpacked);
    let mut merge = OntoBackup {
        staged,
        old,
        in_backup: BTreeSet::from([first.clone()]),
        keep_keys,
    };
    // The first account's list says which further ones have been purged, so it goes first.
    merge.restore_account(&first).await?;
    merge.leave_out_purged().await?;

    merge.in_backup = labels_of(&merge.staged.deployment, unpacked).await?;
    if let Some(old) = old {
        for member in &old.members {
            merge.keep_member(member, old).await?;
        }
    }
    if !merge.old_is(Relation::Newer) {
        merge.staged.follow_secrets().await?;
    }
    for label in labels_of(&merge.staged.deployment, unpacked).await? {
        if label != first {
            merge.restore_account(&label).await?;
        }
    }
    Ok(())
}

impl OntoBackup<'_, '_> {
    fn old_is(&self, relation: Relation) -> bool {
        self.old.is_some_and(|old| old.relation == relation)
    }

    /// For when the tables are lost.
    async fn has_anothers_files(&self, label: &Account) -> Result<bool> {
        let id = self.staged.deployment.id_of(label).await?;
        Ok(are_anothers_files(
            self.staged.sources.directory,
            label,
            id.as_ref(),
        ))
    }

    /// An earlier release kept no list of purges, but a label's next life shows the same.
    async fn leave_out_purged(&mut self) -> Result<()> {
        let purged = self.staged.deployment.purged_ids().await?;
        let is_listed = |id: Option<_>| id.is_some_and(|id| purged.contains(&id));
        for member in self.staged.deployment.registry().further().await? {
            let label = &member.account;
            let mut has_ended = member.standing == Standing::Purging
                || is_listed(self.staged.deployment.id_of(label).await?);
            match self.old {
                Some(old) if old.relation == Relation::Newer => {
                    has_ended |= !old.has_member(&member)
                }
                Some(_) => {}
                None if !self.has_anothers_files(label).await? => {}
                // The files are of an earlier life than the backup's.
                None if is_listed(removal_file::latest_id(
                    self.staged.sources.directory,
                    label,
                )) =>
                {
                    self.staged.retire(label)
                }
                // They are another mirror's.
                None if self.has_anothers_files(&self.staged.merged.first).await? => {
                    self.staged.retire(label);
                    self.staged.set_old_files_aside();
                }
                // They are of the label's next life.
                None => has_ended = true,
            }
            if has_ended {
                self.staged.leave_out(label).await?;
            }
        }
        Ok(())
    }

    /// Keeps the directory's entry for a further account, or else retires the account's files.
    async fn keep_member(&mut self, member: &Member, old: &Old) -> Result<()> {
        let (label, deployment) = (&member.account, &self.staged.deployment);
        let (id, purged) = (old.id_of(label).await, deployment.purged_ids().await?);
        if id.as_ref().is_some_and(|id| purged.contains(id)) {
            self.staged.retire(label);
            return Ok(());
        }
        let is_in_backup = self.in_backup.contains(label);
        let is_kept = match old.relation {
            _ if is_in_backup => old.is_part_of(&deployment.open(label).await?).await,
            Relation::Newer => true,
            Relation::SameMirror => member.added_at > self.staged.sources.taken_at,
            Relation::AnotherMirror => old.is_empty(label).await,
        };
        if !is_kept {
            self.staged.retire(label);
            self.staged.set_old_files_aside();
        } else if !is_in_backup {
            deployment.registry().restore(member).await?;
            self.staged.adopt_id(label, id).await?;
        } else if old.relation == Relation::Newer {
            deployment.registry().restore(member).await?;
        }
        Ok(())
    }

    async fn restore_account(&mut self, label: &Account) -> Result<()> {
        let sources = self.staged.sources;
        let account = self.staged.deployment.open(label).await?;
        let left = self.left_under_label(&account).await?;
        let own = left.as_ref().filter(|_| !self.staged.is_retired(label));

        self.restore_removals_and_config(&account, left.as_ref(), own)
            .await?;
        if let Some(own) = own {
            self.salvage(own, &account).await;
        }
        if self.in_backup.contains(label) {
            self.staged.add_queue(label, sources.unpacked)?;
        }
        if !self.staged.is_retired(label) {
            self.staged.add_queue(label, sources.directory)?;
        }
        // The old relay knows which alerts were sent. It may be too damaged to say.
        let before = own
            .filter(|_| self.old_is(Relation::Newer))
            .map(|own| own.relay());
        let published = match account
            .republish(Some(sources.taken_at), before.as_ref())
            .await
        {
            Err(_) if before.is_some() => account.republish(Some(sources.taken_at), None).await?,
            published => published?,
        };
        self.staged.merged.restored.records += published;
        Ok(())
    }

    /// What the old tables have under the account's label. If the directory's data under that label
    /// is another's, the label is retired.
    async fn left_under_label(&mut self, account: &OpenAccount) -> Result<Option<OpenAccount>> {
        let label = account.label();
        let (left, is_anothers) = match self.old {
            None => (None, self.has_anothers_files(label).await?),
            Some(old) if old.id_of(label).await.is_none() => (None, false),
            Some(old) => (
                Some(old.deployment.open(label).await?),
                !old.is_part_of(account).await,
            ),
        };
        if is_anothers && !self.staged.is_retired(label) {
            self.staged.retire(label);
            self.staged.set_old_files_aside();
        }
        Ok(left)
    }

    /// `own` is `left`, unless that is another's.
    async fn restore_removals_and_config(
        &mut self,
        account: &OpenAccount,
        left: Option<&OpenAccount>,
        own: Option<&OpenAccount>,
    ) -> Result<()> {
        let (removals, taken_at) = (account.mirror().removals(), self.staged.sources.taken_at);
        // The spare copy is read first, since beginning the list would write over its lineage.
        let lineage = account.mirror().lineage(account.feed()).await?;
        let survivor = removals.lineage_of_spare_copy().await?;
        let survivor = survivor.filter(|it| it.lists_all_since(&lineage, taken_at));
        account.mirror().begin_removals(account.feed()).await?;
        let mut others = match left {
            Some(left) => salvage::removals(left).await?,
            None => Vec::new(),
        };
        // A review's id is the vendor's, so its erasure holds whichever mirror made it.
        others.retain(|it| own.is_some() || matches!(it.removed, Removed::Text { .. }));
        removals.merge(others).await?;

        let items = match own {
            Some(own) => own.config.configs("").await?,
            None => Vec::new(),
        };
        if own.is_some() && self.old_is(Relation::Newer) {
            salvage::replace_config(account, items).await?;
        } else {
            let config = RestoredConfig {
                restored_to: taken_at,
                is_listed: survivor.is_some(),
                keep_keys: self.keep_keys,
            };
            self.settle_config(account, config, items).await?;
        }
        let forked = lineage.forked(taken_at, survivor, SystemClock.now());
        Ok(removals.set_lineage(&forked).await?)
    }

    /// Makes the backup's destinations and keys safe, and adds those of `left` that are newer.
    async fn settle_config(
        &mut self,
        account: &OpenAccount,
        config: RestoredConfig,
        left: Vec<Document>,
    ) -> Result<()> {
        let (label, settled) = (account.label(), account.settle_config(config).await?);
        let restored = &mut self.staged.merged.restored;
        restored.settled.push((label.clone(), settled));
        restored.lacks_removals |= self.in_backup.contains(label) && !config.is_listed;
        let after = match self.old_is(Relation::AnotherMirror) {
            // All that a replacement mirror was given is newer than the loss.
            true => Time::MIN,
            false => config.restored_to,
        };
        Ok(salvage::config_made_after(account, left, after).await?)
    }

    /// A part that cannot be read does not keep the others from being tried.
    async fn salvage(&mut self, from: &OpenAccount, to: &OpenAccount) {
        let wanted = match self.old_is(Relation::Newer) {
            true => Wanted::MissingOrNewer,
            false => Wanted::Missing,
        };
        let since = match self.in_backup.contains(to.label()) {
            true => self.staged.sources.taken_at,
            false => Time::MIN,
        };
        let mut results = Vec::new();
        for kind in Kind::ALL {
            results.push(salvage::records(from, to, *kind, wanted).await);
        }
        results.push(salvage::changes(from, to, since).await);
        results.push(salvage::deliveries(from, to, since).await);
        if results.iter().any(Result::is_err) {
            self.staged.set_old_files_aside();
        }
    }
}
