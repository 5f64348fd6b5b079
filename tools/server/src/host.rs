//! A directory as the [`Host`] of a deployment.

use std::sync::Arc;

use anyhow::Result;
use mirror_deployment::{Deployment, Host, OpenAccount};
use mirror_model::Account;
use mirror_pipeline::removals::{SpareCopy, TextHolder};
use mirror_pipeline::{Intake, StoreError, StoreResult};
use mirror_relay::SigningSecret;
use mirror_store::EMBEDDED_CONFIG_TABLE;

use crate::data_dir::DataDir;
use crate::removal_file::RemovalFile;
use crate::text::DirectoryText;

impl DataDir {
    pub async fn deployment(&self) -> Result<Deployment> {
        self.config().await?;
        let host = Arc::new(self.clone());
        Ok(Deployment::new(
            self.first.clone(),
            &self.store(),
            EMBEDDED_CONFIG_TABLE,
            host,
        ))
    }

    pub async fn open_account(&self) -> Result<OpenAccount> {
        Ok(self.deployment().await?.open(&self.account).await?)
    }
}

impl Host for DataDir {
    fn signing_secret(&self, account: &Account) -> StoreResult<Arc<dyn SigningSecret>> {
        match self.of_account(account).signing_secret() {
            Ok(secret) => Ok(Arc::new(secret)),
            Err(error) => Err(StoreError::Unavailable(format!("{error:#}"))),
        }
    }

    fn intake(&self, account: &Account) -> Arc<dyn Intake> {
        Arc::new(self.of_account(account))
    }

    fn spare_removals(&self, account: &Account) -> Option<Arc<dyn SpareCopy>> {
        Some(Arc::new(RemovalFile(self.of_account(account))))
    }

    fn text_holder(&self, account: &Account) -> Option<Arc<dyn TextHolder>> {
        Some(Arc::new(DirectoryText(self.of_account(account))))
    }

    fn wake_reconciler(&self, account: &Account) {
        self.of_account(account).wake_serve();
    }
}
