//! Makes restored tables safe to run on. A directory's restore and a stack's both end here.
//!
//! Restored tables may hold what has since been removed, and lack what has since been added. Each
//! step can be repeated.

use anyhow::Result;
use mirror_model::{Account, Time};
use mirror_pipeline::{ConfigStore, Document, Member, Standing, StoreResult};
use mirror_relay::{DestinationName, Relay};
use mirror_web::KeyName;

use crate::account::OpenAccount;
use crate::deployment::Deployment;

/// An account's destinations and keys are those of an earlier time.
#[derive(Debug, Clone, Copy)]
pub struct RestoredConfig {
    pub restored_to: Time,
    /// The list of removals has every one since then.
    pub is_listed: bool,
    /// Without such a list, keys stay all the same.
    pub keep_keys: bool,
}

/// What was stopped because it may have been removed or changed since the backup.
#[derive(Debug, Default)]
pub struct Settled {
    pub revoked_keys: Vec<KeyName>,
    pub paused_destinations: Vec<DestinationName>,
}

/// When a destination or a key was made. Other items of the `config` table do not say.
pub fn created_at(item: &Document) -> Option<Time> {
    let time = item.body.get("added_at").or(item.body.get("created_at"))?;
    time.as_str()?.parse().ok()
}

impl OpenAccount {
    /// Makes both copies of the list of removals hold all that either does. One may be an older copy.
    pub async fn complete_removals(&self) -> StoreResult<()> {
        self.mirror().begin_removals(self.feed()).await?;
        self.mirror().removals().merge(Vec::new()).await.map(drop)
    }

    /// Takes out of restored destinations and keys those that have been removed, or may have been.
    pub async fn settle_config(&self, config: RestoredConfig) -> Result<Settled> {
        let (keys, relay) = (self.keys(), self.relay());
        let paused_destinations = relay
            .settle_restored(config.restored_to, config.is_listed)
            .await?;
        keys.end_every_session().await?;
        let mut revoked_keys = keys.delete_revoked().await?;
        if !config.is_listed && !config.keep_keys {
            for key in keys.list().await? {
                keys.revoke(&key.name).await?;
                revoked_keys.push(key.name);
            }
        }
        Ok(Settled {
            revoked_keys,
            paused_destinations,
        })
    }

    /// Applies the list of removals, and then brings subscribers up to date. `before` knows which
    /// alerts were sent after `restored_to`. Returns how many records it published.
    pub async fn republish(
        &self,
        restored_to: Option<Time>,
        before: Option<&Relay>,
    ) -> Result<u64> {
        let told_since = restored_to.unwrap_or(self.mirror().now());
        self.relay().carry_over(told_since, before).await?;
        let source = format!(
            "{} as of {}",
            self.store.tables().records,
            restored_to.unwrap_or(Time::MIN)
        );
        Ok(self.mirror().republish_restored(&source).await?)
    }
}

impl Deployment {
    /// Deletes all that the tables hold of a further account.
    pub async fn discard(&self, label: &Account) -> StoreResult<()> {
        self.open(label).await?.mirror().forget_settings().await?;
        self.store_of(label)
            .delete_account(&self.config_table)
            .await?;
        self.registry().forget(label).await
    }

    /// Deletes what tables that were restored in place have of purged accounts, and what the workers
    /// have made of that since. A label may have been used again, and the later account's data stays.
    pub async fn drop_purged_accounts(&self) -> StoreResult<()> {
        let registry = self.registry();
        for (label, purged_id, purged_at) in self.purged_accounts().await? {
            let added_at = registry.get(&label).await?.map(|member| member.added_at);
            let has_another_id = self.id_of(&label).await?.is_some_and(|id| id != purged_id);
            let is_used_again = has_another_id || added_at.is_some_and(|at| at > purged_at);
            if !is_used_again {
                self.discard(&label).await?;
                continue;
            }
            let account = self.open(&label).await?;
            account.store.delete_records_until(purged_at).await?;
            // The config table is from before the purge, so none of it is the later account's.
            if added_at.is_some_and(|at| at <= purged_at) {
                for item in account.config.configs("").await? {
                    account.config.delete_config(&item.name).await?;
                }
                registry.forget(&label).await?;
            }
        }
        Ok(())
    }

    /// Brings a restored registry in line with the secrets, which no restore touches: an account is
    /// served if it has a signing secret. Returns whether the registry lacked the account.
    pub async fn follow_secret(
        &self,
        label: &Account,
        has_secret: bool,
        now: Time,
    ) -> StoreResult<bool> {
        let registry = self.registry();
        let Some(mut member) = registry.get(label).await? else {
            if has_secret {
                registry.restore(&Member::new(label.clone(), now)).await?;
            }
            return Ok(has_secret);
        };
        if member.standing != Standing::Purging && member.is_active() != has_secret {
            member.standing = if has_secret {
                Standing::Active
            } else {
                Standing::Removed
            };
            registry.restore(&member).await?;
        }
        Ok(false)
    }
}
