//! The tables that a mirror's accounts share, and what surrounds them.

use std::collections::BTreeSet;
use std::sync::Arc;

use mirror_model::{Account, Time};
use mirror_pipeline::feed::{Feed, MirrorId};
use mirror_pipeline::removals::{ConfigCopy, Removed, SpareCopy, TextHolder};
use mirror_pipeline::{Intake, Mirror, Registry, StoreResult, SystemClock};
use mirror_query::Queries;
use mirror_relay::{Answers, Network, SigningSecret};
use mirror_store::{DynamoConfig, DynamoStore};
use mirror_web::{Site, WebOptions};

use crate::account::OpenAccount;

/// What a directory and a stack each have of their own.
pub trait Host: Send + Sync {
    fn signing_secret(&self, account: &Account) -> StoreResult<Arc<dyn SigningSecret>>;

    fn intake(&self, account: &Account) -> Arc<dyn Intake>;

    /// Where the list of removals has its spare copy, if not in the `config` table.
    fn spare_removals(&self, _account: &Account) -> Option<Arc<dyn SpareCopy>> {
        None
    }

    /// Its own files that can hold a review's text.
    fn text_holder(&self, _account: &Account) -> Option<Arc<dyn TextHolder>> {
        None
    }

    /// Says that there is new work. This only saves time.
    fn wake_reconciler(&self, _account: &Account) {}
}

#[derive(Clone)]
pub struct Deployment {
    first: Account,
    pub(crate) store: DynamoStore,
    pub(crate) config_table: String,
    pub(crate) host: Arc<dyn Host>,
    pub(crate) network: Arc<Network>,
}

impl Deployment {
    /// `store` may be any account's.
    pub fn new(
        first: Account,
        store: &DynamoStore,
        config_table: &str,
        host: Arc<dyn Host>,
    ) -> Self {
        Self {
            first,
            store: store.clone(),
            config_table: config_table.to_owned(),
            host,
            network: Arc::new(Network::new(None)),
        }
    }

    /// For the process that sends, whose network knows the alert email.
    pub fn sending_over(self, network: Arc<Network>) -> Self {
        Self { network, ..self }
    }

    pub fn first(&self) -> &Account {
        &self.first
    }

    pub fn registry(&self) -> Registry {
        self.store.registry(&self.config_table, &self.first)
    }

    /// It need not be in the registry.
    pub async fn open(&self, label: &Account) -> StoreResult<OpenAccount> {
        let (store, clock) = (self.store_of(label), Arc::new(SystemClock));
        let config = Arc::new(DynamoConfig::new(&store, &self.config_table));
        let spare = (self.host.spare_removals(label))
            .unwrap_or_else(|| Arc::new(ConfigCopy(config.clone())));
        // The host's come last, since they clear the files that the tables are in.
        let mut holders: Vec<Arc<dyn TextHolder>> = vec![Arc::new(Answers(store.clone()))];
        holders.extend(self.host.text_holder(label));

        let mirror = Mirror::attach(store.clone(), clock.clone(), label.clone()).await?;
        Ok(OpenAccount {
            queries: Queries::new(mirror.reaching(spare, holders), store.clone(), clock),
            signing_secret: self.host.signing_secret(label)?,
            intake: self.host.intake(label),
            deployment: self.clone(),
            store,
            config,
        })
    }

    /// The console and the API of an account. The first account's site has the others too.
    pub async fn site(&self, label: &Account, options: WebOptions) -> StoreResult<Site> {
        let site = self.open(label).await?.site(options.clone());
        if *label != self.first {
            return Ok(site);
        }
        let deployment = self.clone();
        Ok(site.with_further_accounts(self.registry(), move |label| {
            let (deployment, options) = (deployment.clone(), options.clone());
            async move { Ok(deployment.open(&label).await?.site(options)) }
        }))
    }

    /// The id of the account's present life. `None` until it has stored anything.
    pub async fn id_of(&self, label: &Account) -> StoreResult<Option<MirrorId>> {
        let store = self.store_of(label);
        Feed::new(store.clone(), store, Arc::new(SystemClock))
            .id(label)
            .await
    }

    /// Each life of a further account that has been purged, and when.
    pub async fn purged_accounts(&self) -> StoreResult<Vec<(Account, MirrorId, Time)>> {
        let removals = self
            .open(&self.first)
            .await?
            .mirror()
            .removals()
            .all()
            .await?;
        let accounts = removals
            .into_iter()
            .filter_map(|removal| match removal.removed {
                Removed::Account { label, id } => Some((label, id, removal.at)),
                _ => None,
            });
        Ok(accounts.collect())
    }

    /// The ids of [`Self::purged_accounts`].
    pub async fn purged_ids(&self) -> StoreResult<BTreeSet<MirrorId>> {
        let purged = self.purged_accounts().await?.into_iter();
        Ok(purged.map(|(_, id, _)| id).collect())
    }

    pub(crate) fn store_of(&self, label: &Account) -> Arc<DynamoStore> {
        Arc::new(self.store.of_account(label))
    }
}
