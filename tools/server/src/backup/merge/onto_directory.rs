//! A restore whose base is the directory's own tables, which are whole and newer than the backup.

use anyhow::Result;
use mirror_deployment::Deployment;
use mirror_model::{Kind, Time};
use mirror_pipeline::Standing;

use super::staged::Staged;
use crate::backup::old::labels_of;
use crate::backup::salvage::{self, Wanted};

/// An account that has been added since the backup is left as it is.
pub(super) async fn fill_gaps(staged: &mut Staged<'_>, backup: &Deployment) -> Result<()> {
    let sources = staged.sources;
    staged.merged.restored.kept_newer = true;
    leave_out_purged(staged).await?;

    let kept = labels_of(&staged.deployment, sources.directory).await?;
    for label in labels_of(backup, sources.unpacked).await? {
        let is_same_life = staged.deployment.id_of(&label).await? == backup.id_of(&label).await?;
        if !(kept.contains(&label) && is_same_life) {
            staged.merged.restored.left_out.insert(label);
            continue;
        }
        let from = backup.open(&label).await?;
        let account = staged.deployment.open(&label).await?;
        account.complete_removals().await?;
        account.relay().settle_restored(Time::MAX, true).await?;
        for kind in Kind::ALL {
            salvage::records(&from, &account, *kind, Wanted::Missing).await?;
        }
        if !staged.add_queue(&label, sources.directory)? {
            staged.add_queue(&label, sources.unpacked)?;
        }
        staged.merged.restored.records += account.republish(Some(sources.taken_at), None).await?;
    }
    Ok(())
}

/// Even whole tables may be an earlier copy, with less on their list than the spare one has.
async fn leave_out_purged(staged: &mut Staged<'_>) -> Result<()> {
    let first = staged.deployment.open(&staged.merged.first).await?;
    first.complete_removals().await?;
    let purged = staged.deployment.purged_ids().await?;
    for member in staged.deployment.registry().further().await? {
        let id = staged.deployment.id_of(&member.account).await?;
        // A purge that is under way is left for its command to finish.
        if id.is_some_and(|id| purged.contains(&id)) && member.standing != Standing::Purging {
            staged.leave_out(&member.account).await?;
        }
    }
    if !staged.merged.restored.left_out.is_empty() {
        staged.follow_secrets().await?;
    }
    Ok(())
}
