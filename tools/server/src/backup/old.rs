//! What is left in a directory that is about to be restored, and whose it is.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use mirror_deployment::{Deployment, OpenAccount};
use mirror_local::dynamodb::DynamoDb;
use mirror_local::file::{self, Extent};
use mirror_local::queue::Queue;
use mirror_model::{Account, Time};
use mirror_pipeline::feed::MirrorId;
use mirror_pipeline::{Member, Standing};
use mirror_store::{EMBEDDED_CONFIG_TABLE, Tables};

use super::salvage;
use crate::data_dir::DataDir;
use crate::layout::{ACCOUNT, DATABASE, PACKED_TABLES, accounts_in, queue_file};
use crate::removal_file;

/// The directory's tables, or if they are damaged, a copy of what can be read of them.
pub(super) struct Old {
    pub(super) deployment: Deployment,
    pub(super) members: Vec<Member>,
    pub(super) relation: Relation,
    pub(super) condition: Condition,
}

/// What the directory's tables are to the backup's.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Relation {
    /// They went on from the backup, and their destinations, keys and registry are all there.
    Newer,
    /// They are older than the backup, went another way, or have lost some of those.
    SameMirror,
    AnotherMirror,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Condition {
    Whole,
    /// They are damaged, but every item could be read.
    Recovered,
    WithGaps,
}

/// The accounts that have data and are not being purged. `folder` has a queue for each, which also
/// shows a label that the first account used to have.
pub(super) async fn labels_of(deployment: &Deployment, folder: &Path) -> Result<BTreeSet<Account>> {
    let mut labels = BTreeSet::from([deployment.first().clone()]);
    for label in accounts_in(folder)? {
        if deployment.id_of(&label).await?.is_some() {
            labels.insert(label);
        }
    }
    for member in deployment.registry().further().await? {
        match member.standing {
            Standing::Purging => labels.remove(&member.account),
            _ => labels.insert(member.account),
        };
    }
    Ok(labels)
}

async fn is_whole(dir: &DataDir) -> bool {
    let read_all = async || {
        let deployment = dir.deployment().await?;
        for label in labels_of(&deployment, dir.path()).await? {
            salvage::read_all(&deployment.open(&label).await?).await?;
        }
        anyhow::Ok(())
    };
    matches!(dir.damage(Extent::EveryPage), Ok(None)) && read_all().await.is_ok()
}

/// Makes a mirror in `folder` of what can be read. Also says whether that is all of `config`.
async fn recover(
    damaged: &DataDir,
    folder: &Path,
    backup: &Deployment,
) -> Result<(DataDir, Condition, bool)> {
    removal_file::copy_all(damaged.path(), folder)?;
    let tables = DynamoDb::open(&folder.join(DATABASE))?;
    mirror_store::create_tables(&tables.client(), &Tables::embedded()).await?;
    let copy = DataDir::unclaimed(folder, &damaged.account)?;
    copy.deployment().await?;
    let has_config = damaged
        .dynamodb
        .copy_readable_items(EMBEDDED_CONFIG_TABLE, &tables)?;
    let mut has_all = has_config;
    for table in PACKED_TABLES {
        has_all &= damaged.dynamodb.copy_readable_items(table, &tables)?;
    }

    for label in accounts_in(damaged.path())? {
        // If the item with its id is lost, its list of removals has the id in its name.
        let feed = copy.of_account(&label).feed();
        let known =
            removal_file::latest_id(damaged.path(), &label).or(backup.id_of(&label).await?);
        if let (None, Some(id)) = (feed.id(&label).await?, known) {
            feed.adopt_id(&id).await?;
        }
    }
    let condition = match has_all {
        true => Condition::Recovered,
        false => Condition::WithGaps,
    };
    Ok((copy, condition, has_config))
}

impl Old {
    /// `None` if the tables are lost. `spare` is an empty folder.
    pub(super) async fn open(
        path: &Path,
        spare: &Path,
        backup: &Deployment,
        taken_at: Time,
    ) -> Result<Option<Self>> {
        let label = backup.first();
        let remembered = fs::read_to_string(path.join(ACCOUNT))
            .ok()
            .and_then(|it| it.parse().ok());
        let has_schema = matches!(
            file::damage(&path.join(DATABASE), "records", Extent::Schema),
            Ok(None)
        );
        let opened =
            has_schema.then(|| DataDir::unclaimed(path, &remembered.unwrap_or(label.clone())));
        let Some(Ok(dir)) = opened else {
            return Ok(None);
        };
        let (dir, condition, has_config) = match is_whole(&dir).await {
            true => (dir, Condition::Whole, true),
            false => recover(&dir, spare, backup).await?,
        };

        let deployment = dir.deployment().await?;
        let is_same_mirror = deployment.id_of(label).await? == backup.id_of(label).await?;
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
        let relation = if !is_same_mirror {
            Relation::AnotherMirror
        } else if has_config && went_on().await.unwrap_or(false) {
            Relation::Newer
        } else {
            Relation::SameMirror
        };
        Ok(Some(Self {
            members: deployment.registry().further().await?,
            deployment,
            relation,
            condition,
        }))
    }

    /// Whether they have this very life of the account.
    pub(super) fn has_member(&self, member: &Member) -> bool {
        let is_it = |own: &Member| own.account == member.account && own.added_at == member.added_at;
        self.members.iter().any(is_it)
    }

    pub(super) async fn id_of(&self, label: &Account) -> Option<MirrorId> {
        self.deployment.id_of(label).await.ok().flatten()
    }

    pub(super) async fn is_empty(&self, label: &Account) -> bool {
        let is_empty = async { salvage::is_empty(&self.deployment.open(label).await?).await };
        is_empty.await.unwrap_or(false)
    }

    /// Whether what these tables have under the account's label may be added to it: because it is the
    /// same life, or mirrors the same account of the vendor's, or is an empty replacement. A further
    /// account's label may have gone to another client, so for that being empty is not enough.
    pub(super) async fn is_part_of(&self, account: &OpenAccount) -> bool {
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
            || (account.further_label().is_none() && self.is_empty(label).await)
            || is_same_vendor.await.unwrap_or(false)
    }

    /// The first account of these tables that a restore would replace, or mix with another's.
    async fn another_account(&self, path: &Path, backup: &Deployment) -> Result<Option<Account>> {
        let purged = backup.purged_ids().await?;
        for label in labels_of(&self.deployment, path).await? {
            let (own, backed_up) = (self.id_of(&label).await, backup.id_of(&label).await?);
            let is_purged = own.as_ref().is_some_and(|id| purged.contains(id));
            let is_harmless = match backed_up {
                _ if self.relation == Relation::Newer => true,
                _ if is_purged || own.is_none() || own == backed_up => true,
                None => self.relation == Relation::SameMirror || self.is_empty(&label).await,
                Some(_) => {
                    self.is_empty(&label).await
                        && self.is_part_of(&backup.open(&label).await?).await
                }
            };
            if !is_harmless {
                return Ok(Some(label));
            }
        }
        Ok(None)
    }
}

/// Whether the directory's files under a label are another life's than `id`. It is for when the
/// tables are lost, and goes by the name of the list of removals.
pub(super) fn are_anothers_files(path: &Path, label: &Account, id: Option<&MirrorId>) -> bool {
    removal_file::latest_id(path, label).is_some_and(|latest| Some(&latest) != id)
}

/// Fails if a restore would replace data that is not from the backup's mirror.
pub(super) async fn refuse_if_another(
    old: Option<&Old>,
    path: &Path,
    backup: &Deployment,
) -> Result<()> {
    let first = backup.first();
    let another = match old {
        Some(old) => old.another_account(path, backup).await?,
        None if are_anothers_files(path, first, backup.id_of(first).await?.as_ref()) => {
            let depth = Queue::open(&path.join(queue_file(first))).and_then(|queue| queue.depth());
            depth
                .is_ok_and(|it| it.waiting + it.dead_letters > 0)
                .then(|| first.clone())
        }
        None => None,
    };
    ensure!(
        another.is_none(),
        "{} holds another mirror's account {}, so nothing was restored: choose another --data-dir, or add --replace",
        path.display(),
        another.unwrap_or_default()
    );
    Ok(())
}
