//! Each account's part of a stack's four tables.

use std::sync::Arc;

use aws_config::SdkConfig;
use mirror_model::{Account, InvalidInput};
use mirror_pipeline::{Registry, Settings, StoreResult, SystemClock};
use mirror_query::Queries;
use mirror_relay::{Network, Relay};
use mirror_store::{DynamoConfig, DynamoStore, config_table_from_env};

#[derive(Clone)]
pub struct Stores {
    pub first: Account,
    store: DynamoStore,
    config_table: String,
}

impl Stores {
    pub fn from_env(aws: &SdkConfig) -> Result<Self, InvalidInput> {
        Ok(Self {
            first: Settings::from_env()?.account,
            store: DynamoStore::from_env(aws)?,
            config_table: config_table_from_env()?,
        })
    }

    pub fn registry(&self) -> Registry {
        self.store.registry(&self.config_table, &self.first)
    }

    pub fn config(&self, account: &Account) -> Arc<DynamoConfig> {
        Arc::new(DynamoConfig::new(&self.store, &self.config_table).of_account(account))
    }

    pub async fn queries(&self, account: &Account) -> StoreResult<Queries> {
        let store = Arc::new(self.store.of_account(account));
        Queries::attach(account.clone(), store, Arc::new(SystemClock)).await
    }

    pub fn relay(&self, account: &Account, network: Arc<Network>) -> Relay {
        let (store, config) = (
            Arc::new(self.store.of_account(account)),
            self.config(account),
        );
        let relay = Relay::new(
            account.clone(),
            store,
            config,
            Arc::new(SystemClock),
            network,
        );
        if *account == self.first {
            return relay;
        }
        relay.of_further_account()
    }
}
