//! A directory as the [`Host`] of a deployment.

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use aws_lambda_events::sqs::SqsMessage;
use mirror_deployment::{Credential, DeadLetters, Deployment, Host, OpenAccount, Secrets};
use mirror_local::queue::{Queue, Queued};
use mirror_model::Account;
use mirror_pipeline::removals::{SpareCopy, TextHolder};
use mirror_pipeline::{Bus, Clock, Intake, SystemClock};
use mirror_relay::SigningSecret;
use mirror_store::EMBEDDED_CONFIG_TABLE;
use secrecy::SecretString;

use crate::data_dir::DataDir;
use crate::layout::LOG_TABLE;
use crate::listener::connectable;
use crate::outputs::LocalBus;
use crate::removal_file::RemovalFile;
use crate::text::DirectoryText;

impl DataDir {
    /// A directory from before there were destinations gets its `config` table here.
    pub async fn deployment(&self) -> Result<Deployment> {
        mirror_store::create_config_table(&self.dynamodb.client(), EMBEDDED_CONFIG_TABLE).await?;
        let mut config = (*self.config).clone();
        config.settings.account = self.first.clone();
        let (store, host) = ((*self.store()).clone(), Arc::new(self.clone()));
        Ok(Deployment::new(config, store, EMBEDDED_CONFIG_TABLE, host))
    }

    pub async fn open_account(&self) -> Result<OpenAccount> {
        Ok(self.deployment().await?.open(&self.account).await?)
    }
}

#[async_trait]
impl Host for DataDir {
    fn flag(&self) -> String {
        format!("--data-dir {}", self.path().display())
    }

    fn is_running(&self) -> bool {
        self.is_served()
    }

    fn webhook_url(&self) -> Result<Option<String>> {
        let server = self.of_account(&self.first).running_server()?;
        Ok(server.map(|server| connectable(&server.url)))
    }

    fn secrets(&self) -> &dyn Secrets {
        self
    }

    fn intake(&self, account: &Account) -> Arc<dyn Intake> {
        Arc::new(self.of_account(account))
    }

    fn bus(&self) -> Result<Arc<dyn Bus>> {
        Ok(Arc::new(LocalBus(self.bus_file())))
    }

    fn queue_owner(&self, account: &Account) -> Account {
        account.clone()
    }

    fn dead_letters(&self, account: &Account) -> Result<Box<dyn DeadLetters>> {
        let queue = self.of_account(account).queue()?;
        Ok(Box::new(LocalDeadLetters { queue, last: None }))
    }

    fn wake_reconciler(&self, account: &Account) {
        self.of_account(account).wake_serve();
    }

    fn has_unnumbered_entries(&self) -> Result<bool> {
        Ok(!self.dynamodb.read_stream(LOG_TABLE, 1)?.records.is_empty())
    }

    async fn prepare_account(&self, account: &Account) -> Result<()> {
        self.of_account(account).prepare().await
    }

    async fn close_account(&self, account: &Account) -> Result<()> {
        self.of_account(account).close().await
    }

    fn delete_account(&self, account: &Account) -> Result<()> {
        self.of_account(account).delete_account_files()
    }

    fn spare_removals(&self, account: &Account) -> Option<Arc<dyn SpareCopy>> {
        Some(Arc::new(RemovalFile(self.of_account(account))))
    }

    fn text_holder(&self, account: &Account) -> Option<Arc<dyn TextHolder>> {
        Some(Arc::new(DirectoryText(self.of_account(account))))
    }

    fn out_of_reach(&self) -> &'static [&'static str] {
        &["backups that were made before now"]
    }
}

#[async_trait]
impl Secrets for DataDir {
    async fn secret(
        &self,
        account: &Account,
        credential: Credential,
    ) -> Result<Option<SecretString>> {
        Ok(self.of_account(account).local_secret(credential)?.current())
    }

    async fn stored_secret(
        &self,
        account: &Account,
        credential: Credential,
    ) -> Result<Option<SecretString>> {
        Ok(self
            .of_account(account)
            .local_secret(credential)?
            .in_own_file())
    }

    async fn store_secret(
        &self,
        account: &Account,
        credential: Credential,
        value: &SecretString,
    ) -> Result<()> {
        self.of_account(account)
            .local_secret(credential)?
            .store(value)
    }

    async fn has_signing_secret(&self, account: &Account, value: &SecretString) -> Result<bool> {
        let secret = self
            .of_account(account)
            .local_secret(Credential::SigningSecret)?;
        Ok(secret.is_known_as(value))
    }

    /// A secret that cannot be read counts as unset here, so that it stops no command which does not
    /// sign. `serve` refuses to start with one.
    fn signer(&self, account: &Account) -> Arc<dyn SigningSecret> {
        match self
            .of_account(account)
            .local_secret(Credential::SigningSecret)
        {
            Ok(secret) => Arc::new(secret),
            Err(_) => Arc::new(None),
        }
    }

    fn variable_of_server(
        &self,
        account: &Account,
        credential: Credential,
    ) -> Result<Option<String>> {
        let server = self.of_account(account).running_server()?;
        Ok(server.and_then(|server| match credential {
            Credential::ApiKey => server.key_variable,
            Credential::SigningSecret => server.secret_variable,
        }))
    }
}

struct LocalDeadLetters {
    queue: Queue,
    last: Option<Queued>,
}

#[async_trait]
impl DeadLetters for LocalDeadLetters {
    async fn count(&mut self) -> Result<u64> {
        Ok(self.queue.depth()?.dead_letters)
    }

    async fn next(&mut self) -> Result<Option<SqsMessage>> {
        let after = self.last.as_ref().map_or(0, |last| last.id);
        self.last = self.queue.dead_letter_after(after)?;
        Ok(self.last.as_ref().map(Queued::to_sqs))
    }

    async fn delete(&mut self, _letter: &SqsMessage) -> Result<()> {
        let letter = self.last.clone().context("no dead letter has been read")?;
        self.queue
            .settle(&[letter], |_| false, SystemClock.now().millis())
    }
}
