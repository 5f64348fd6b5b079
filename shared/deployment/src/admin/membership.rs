//! Adds, edits and removes further accounts.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use mirror_model::Account;
use mirror_pipeline::{Member, Mirror, Standing, SystemClock};
use secrecy::SecretString;

use super::purge::Purged;
use crate::deployment::Deployment;
use crate::host::Credential;

/// An account that is about to be added. Nothing is stored before [`Self::add`].
pub struct NewAccount<'a> {
    deployment: &'a Deployment,
    label: &'a Account,
    /// Its API key, and the vendor's id for the key's account.
    key: Option<(SecretString, Option<String>)>,
}

impl Deployment {
    /// Fails if the label is taken, or the mirror is full.
    pub async fn new_account<'a>(&'a self, label: &'a Account) -> Result<NewAccount<'a>> {
        self.registry().check_room_for(label).await?;
        Ok(NewAccount {
            deployment: self,
            label,
            key: None,
        })
    }

    /// Changes a further account's settings.
    pub async fn edit_account(&self, label: &Account, edit: impl Fn(&mut Member)) -> Result<()> {
        let member = self.registry().edit(label, edit).await?;
        let first = self.open(self.first()).await?;
        let settings = member.settings(first.mirror().settings());
        let edited = Mirror::new(self.store_of(label), Arc::new(SystemClock), settings);
        Ok(edited.note_settings().await?)
    }

    /// Stops serving a further account, and deletes its secrets. Its data stays.
    pub async fn remove_account(&self, label: &Account) -> Result<()> {
        self.close_account(label, Standing::Removed).await
    }

    /// The same, and deletes its data for good.
    pub async fn purge_account(&self, label: &Account) -> Result<Purged> {
        let account = self.open(label).await?;
        account.list_as_purged().await?;
        self.close_account(label, Standing::Purging).await?;
        let purged = account.purge().await?;
        self.host().delete_account(label)?;
        self.registry().forget(label).await?;
        Ok(purged)
    }

    async fn close_account(&self, label: &Account, standing: Standing) -> Result<()> {
        self.registry()
            .edit(label, |member| member.standing = standing)
            .await?;
        self.host().close_account(label).await
    }
}

impl NewAccount<'_> {
    /// For how long the workers may still take the webhooks of an account that had the label before.
    pub async fn label_is_free_in(&self) -> Result<Duration> {
        if self.deployment.host().lingers_for().is_zero() {
            return Ok(Duration::ZERO);
        }
        let first = self.deployment.open(self.deployment.first()).await?;
        let free_from = first
            .mirror()
            .removals()
            .label_free_from(self.label)
            .await?;
        Ok(free_from.since(first.mirror().now()))
    }

    /// Fails unless the key is fit to be this account's.
    pub async fn set_key(&mut self, key: SecretString) -> Result<()> {
        let vendor_account = self.deployment.check_key(self.label, &key).await?;
        self.key = Some((key, vendor_account));
        Ok(())
    }

    /// An account that was removed comes back, with its data and the settings that it had.
    pub async fn add(
        self,
        signing_secret: &SecretString,
        edit: impl Fn(&mut Member),
    ) -> Result<()> {
        let Self {
            deployment,
            label,
            key,
        } = self;
        let (secrets, registry) = (deployment.secrets(), deployment.registry());
        let api_key = key.as_ref().map(|(key, _)| key);
        deployment
            .check_signing_secret(label, signing_secret, api_key)
            .await?;

        let account = deployment.open(label).await?;
        let removed = registry.get(label).await?;
        let mut member = removed.unwrap_or(Member::new(label.clone(), account.mirror().now()));
        member.standing = Standing::Active;
        edit(&mut member);
        deployment.host().prepare_account(label).await?;
        // This claims the label, so it comes before anything that could overwrite another's secret.
        registry.add(&member).await?;

        let store_secrets = async {
            if let Some((key, vendor_account)) = key {
                let vendor = deployment.config().vendor(&key)?;
                account.mirror().pin(&vendor, vendor_account).await?;
                secrets
                    .store_secret(label, Credential::ApiKey, &key)
                    .await?;
            }
            secrets
                .store_secret(label, Credential::SigningSecret, signing_secret)
                .await
        };
        store_secrets.await.with_context(|| {
            let finish = deployment.command(label, "secret set");
            format!("{label} was added without its secrets: store them with {finish}")
        })
    }
}
