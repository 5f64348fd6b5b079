//! Finishes the restore of a stack that has been given a table from point-in-time recovery.
//!
//! Its `log` and `control` tables are never restored, so they know all that has happened since.

use anyhow::{Result, ensure};
use futures::TryStreamExt;
use mirror_model::{Account, HOUR, Outcome, Time};
use mirror_pipeline::{Clock, ConfigStore, Span, SystemClock, pages, patiently};
use mirror_store::DynamoConfig;

use super::restore::{RestoredConfig, Settled, created_at};
use crate::account::OpenAccount;
use crate::deployment::Deployment;
use crate::stack::Stack;

pub struct TableRestore {
    /// Unset for every account.
    pub account: Option<Account>,
    pub restored_to: Option<Time>,
    /// The config table that a restored one replaces.
    pub keys_from: Option<String>,
    pub keep_keys: bool,
}

#[derive(Default)]
pub struct RestoredTables {
    /// How many were published again.
    pub records: u64,
    /// How many were applied again.
    pub deliveries: u64,
    /// The accounts that the restored config table lacks.
    pub emptied: Vec<Account>,
    pub settled: Vec<(Account, Settled)>,
}

impl TableRestore {
    pub async fn finish(&self, stack: &Stack, deployment: &Deployment) -> Result<RestoredTables> {
        ensure!(
            self.keys_from.as_ref() != Some(&deployment.config_table),
            "--keys-from names the table that the stack uses now: give the one that it replaced"
        );
        // A config table of the stack's own making was not restored.
        let is_config_restored =
            stack.setting("ConfigTableAdopted").is_some() || self.keys_from.is_some();
        let mut restored = RestoredTables::default();
        deployment.drop_purged_accounts().await?;
        if is_config_restored && self.account.is_none() {
            restored.emptied = follow_secrets(stack, deployment).await?;
        }
        let members = match &self.account {
            Some(label) => vec![deployment.member(label).await?],
            None => deployment.members().await?,
        };
        for member in members {
            let account = deployment.open(&member.account).await?;
            renew_spare_copy(&account).await?;
            if is_config_restored {
                let settled = self.settle_config(&account).await?;
                restored.settled.push((member.account, settled));
            }
            restored.records += account
                .republish(self.restored_to, Some(&account.relay()))
                .await?;
            restored.deliveries +=
                apply_log(&account, self.restored_to.unwrap_or(Time::MIN)).await?;
        }
        if self.account.is_none() {
            deployment.note_tables().await?;
        }
        Ok(restored)
    }

    async fn settle_config(&self, account: &OpenAccount) -> Result<Settled> {
        let restored_to = self.restored_to.unwrap_or(Time::MIN);
        let lineage = account.mirror().lineage(account.feed()).await?;
        let is_listed = lineage.lists_all_since(&lineage, restored_to)
            || self.keep_keys
            || self.keys_from.is_some();
        let config = RestoredConfig {
            restored_to,
            is_listed,
            keep_keys: self.keep_keys,
        };
        let mut settled = account.settle_config(config).await?;

        if let Some(table) = &self.keys_from {
            let newer = DynamoConfig::new(&account.store, table).configs("").await?;
            for item in account.config.configs("").await? {
                let is_kept = newer
                    .iter()
                    .any(|it| it.name == item.name && created_at(it) == created_at(&item));
                match item.name.split_once('#') {
                    _ if is_kept => {}
                    Some(("key", name)) => {
                        account.keys().revoke(&name.parse()?).await?;
                        settled.revoked_keys.push(name.parse()?);
                    }
                    Some(("destination", name)) => account.relay().remove(&name.parse()?).await?,
                    _ => {}
                }
            }
        }
        Ok(settled)
    }
}

/// A restored config table has an old copy of the list of removals, or none for a newer account.
async fn renew_spare_copy(account: &OpenAccount) -> Result<()> {
    account.complete_removals().await?;
    let lineage = account.mirror().lineage(account.feed()).await?;
    Ok(account.mirror().removals().set_lineage(&lineage).await?)
}

/// Returns the accounts that the registry lacked.
async fn follow_secrets(stack: &Stack, deployment: &Deployment) -> Result<Vec<Account>> {
    let with_secret = stack.further_accounts_with_secret().await?;
    let listed = deployment.registry().further().await?.into_iter();
    let mut lacking = Vec::new();
    for label in listed
        .map(|member| member.account)
        .chain(with_secret.clone())
    {
        let has_secret = with_secret.contains(&label);
        if deployment
            .follow_secret(&label, has_secret, SystemClock.now())
            .await?
        {
            lacking.push(label);
        }
    }
    Ok(lacking)
}

/// Applies the webhooks that the restored records may lack. Returns how many there were.
async fn apply_log(account: &OpenAccount, since: Time) -> Result<u64> {
    // A webhook can wait in the queue before it is applied.
    let span = Span::since(since - HOUR);
    let (mut deliveries, mut applied) = (pages::deliveries(account.mirror().store(), span), 0);
    while let Some(delivery) = deliveries.try_next().await? {
        if delivery.outcome == Outcome::Applied {
            patiently(&SystemClock, || account.mirror().replay(&delivery)).await?;
            applied += 1;
        }
    }
    Ok(applied)
}
