//! Finds out whether an API key or a signing secret is the right one, before it is stored.

use anyhow::{Context, Result, anyhow, bail, ensure};
use mirror_model::{Account, ApiError};
use mirror_pipeline::KeyRefusal;
use secrecy::{ExposeSecret, SecretString};

use crate::deployment::Deployment;
use crate::host::Credential;

impl Deployment {
    /// Stores a new value. One that is plainly wrong is refused, because the old one may still work.
    pub async fn replace_secret(
        &self,
        label: &Account,
        credential: Credential,
        value: &SecretString,
    ) -> Result<()> {
        self.ensure_served(label).await?;
        if let Some(variable) = self.secrets().variable_of_server(label, credential)? {
            let mut fix = "write the new one to that file, which needs no restart";
            if variable == credential.variable() {
                fix = "change it there and restart `serve`, or start it without the variable";
            }
            bail!(
                "the {credential} was not stored, because the running `serve` takes it from {variable}: {fix}"
            );
        }
        match credential {
            Credential::ApiKey => drop(self.check_key(label, value).await?),
            Credential::SigningSecret => {
                let key = self.secrets().secret(label, Credential::ApiKey).await?;
                self.check_signing_secret(label, value, key.as_ref())
                    .await?;
            }
        }
        self.secrets().store_secret(label, credential, value).await
    }

    pub(super) async fn check_signing_secret(
        &self,
        label: &Account,
        secret: &SecretString,
        key: Option<&SecretString>,
    ) -> Result<()> {
        ensure!(
            key.is_none_or(|key| key.expose_secret() != secret.expose_secret()),
            "that is the API key, so it was not stored: the signing secret is generated on the \
             Webhooks page of the vendor's dashboard"
        );
        // The vendor makes a secret for each account, so one that is here already is left over in the shell.
        for other in self.other_accounts(label).await? {
            ensure!(
                !self.secrets().has_signing_secret(&other, secret).await?,
                "that is the signing secret of the account {other}, so it was not stored. \
                 Give this account's own, and check that LISTINGSAPI_WEBHOOK_SECRET is not left over"
            );
        }
        Ok(())
    }

    /// Fails unless the key is fit to be this account's. Returns the vendor's id for the account.
    pub(super) async fn check_key(
        &self,
        label: &Account,
        key: &SecretString,
    ) -> Result<Option<String>> {
        let accepted = self.vendor_accepts(key).await;
        ensure!(
            accepted.context("the API key was not stored")?,
            "Listings API rejects this API key, so it was not stored: copy it again from the vendor's \
             dashboard, and check that the account is paid up"
        );
        let vendor_account = self.identify_key(label, key).await;
        let vendor_account = vendor_account.context("the API key was not stored")?;
        if let Some(holder) = self
            .other_holder(label, key, vendor_account.as_deref())
            .await?
        {
            bail!(
                "the API key was not stored: its vendor account is here already, as {holder}. \
                 Give this account's own key, and check that LISTINGSAPI_KEY is not left over"
            );
        }
        Ok(vendor_account)
    }

    /// Whether the vendor accepts an API key. Finding out costs one REST call.
    pub async fn vendor_accepts(&self, key: &SecretString) -> Result<bool> {
        match self.config().vendor(key)?.check_key().await {
            Ok(()) => Ok(true),
            Err(ApiError::KeyRejected) => Ok(false),
            Err(error) => Err(anyhow!(error).context(format!(
                "could not check the API key with {}; try again in a minute",
                self.config().vendor_url()
            ))),
        }
    }

    /// The vendor's id for the key's account. Fails unless that is the one which is mirrored.
    pub async fn identify_key(
        &self,
        label: &Account,
        key: &SecretString,
    ) -> Result<Option<String>> {
        let vendor = self.config().vendor(key)?;
        let unchecked =
            "could not check whose account the API key is (needs to read the three tables)";
        let account = self.open(label).await.context(unchecked)?;
        match account.mirror().identify_key(&vendor).await {
            Ok(vendor_account) => Ok(vendor_account),
            Err(KeyRefusal::NotThisAccount(problem)) => {
                bail!(problem.text(account.further_label()))
            }
            Err(error) => Err(anyhow!(error).context(unchecked)),
        }
    }

    /// The mirror's other account that has this key, or the same vendor account.
    async fn other_holder(
        &self,
        label: &Account,
        key: &SecretString,
        vendor_account: Option<&str>,
    ) -> Result<Option<Account>> {
        for other in self.other_accounts(label).await? {
            let mut pinned = self.open(&other).await?.mirror().pinned_account().await?;
            // One that has not been read yet is known only by its key.
            if pinned.is_none()
                && let Some(its_key) = self
                    .secrets()
                    .stored_secret(&other, Credential::ApiKey)
                    .await?
            {
                if its_key.expose_secret() == key.expose_secret() {
                    return Ok(Some(other));
                }
                pinned = self.identify_key(&other, &its_key).await.ok().flatten();
            }
            if pinned.is_some() && pinned.as_deref() == vendor_account {
                return Ok(Some(other));
            }
        }
        Ok(None)
    }

    async fn other_accounts(&self, label: &Account) -> Result<Vec<Account>> {
        let mut others = match self.served().await {
            Err(_) if label == self.first() && self.host().may_deny_access() => Vec::new(),
            served => served?,
        };
        others.retain(|other| other != label);
        Ok(others)
    }
}
