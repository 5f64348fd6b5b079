//! The tables that a mirror's accounts share, and what surrounds them.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use mirror_model::Account;
use mirror_pipeline::feed::{Feed, MirrorId};
use mirror_pipeline::{
    AccountError, FurtherAccounts, Member, Mirror, Registry, Seats, StoreResult, SystemClock,
};
use mirror_relay::{AlertEmail, MailServerSource, Network, Slots};
use mirror_store::{DynamoConfig, DynamoStore};

use crate::config::Config;
use crate::host::{Host, Secrets};

const NEEDS_QUERY: &str =
    "could not read the list of accounts (on a stack, needs dynamodb:Query on the config table)";

#[derive(Clone)]
pub struct Deployment {
    config: Arc<Config>,
    pub(crate) store: DynamoStore,
    pub(crate) config_table: String,
    host: Arc<dyn Host>,
    pub(crate) network: Arc<Network>,
    has_alert_email: bool,
    seats: Seats,
    pub(crate) slots: Slots,
}

impl Deployment {
    /// The first account is the one in the config's settings. `store` may be any account's.
    pub fn new(
        config: Config,
        store: DynamoStore,
        config_table: &str,
        host: Arc<dyn Host>,
    ) -> Self {
        Self {
            config: Arc::new(config),
            store,
            config_table: config_table.to_owned(),
            host,
            network: Arc::new(Network::new(None)),
            has_alert_email: false,
            seats: Seats::default(),
            slots: Slots::default(),
        }
    }

    /// Gives it the way by which the mirror's own alert email goes, if it has one.
    pub fn with_alert_email(self, alert_email: Option<Arc<dyn AlertEmail>>) -> Self {
        Self {
            has_alert_email: alert_email.is_some(),
            network: Arc::new(Network::new(alert_email)),
            ..self
        }
    }

    pub fn has_alert_email(&self) -> bool {
        self.has_alert_email
    }

    pub fn mail_server(&self) -> MailServerSource {
        MailServerSource {
            of_process: self.config.mail_server.clone(),
            first_account: self.config_items(self.first()),
        }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn host(&self) -> &dyn Host {
        &*self.host
    }

    pub fn secrets(&self) -> &dyn Secrets {
        self.host.secrets()
    }

    pub fn first(&self) -> &Account {
        &self.config.settings.account
    }

    /// A command line for one of its accounts, to show to the user.
    pub fn command(&self, label: &Account, words: &str) -> String {
        let mut line = format!("listings-mirror {words} {}", self.host.flag());
        if label != self.first() {
            line += &format!(" --account {label}");
        }
        format!("`{line}`")
    }

    pub fn registry(&self) -> Registry {
        self.store.registry(&self.config_table, self.first())
    }

    /// Every account, from the first on, removed ones included.
    pub async fn members(&self) -> Result<Vec<Member>> {
        self.registry().members().await.context(NEEDS_QUERY)
    }

    /// The labels of the accounts that are served, from the first on.
    pub async fn served(&self) -> Result<Vec<Account>> {
        let members = self.registry().served().await.context(NEEDS_QUERY)?;
        Ok(members.into_iter().map(|member| member.account).collect())
    }

    pub async fn member(&self, label: &Account) -> Result<Member> {
        let member = self.registry().get(label).await.context(NEEDS_QUERY)?;
        Ok(member.ok_or_else(|| AccountError::NotFound(label.clone()))?)
    }

    pub async fn ensure_served(&self, label: &Account) -> Result<()> {
        ensure!(
            self.member(label).await?.is_active(),
            "the account {label} has been removed: {} brings it back",
            self.command(self.first(), &format!("account add {label}"))
        );
        Ok(())
    }

    /// An account's mirror for a worker that applies webhooks or reconciles, with this process's
    /// settings. Everyone else goes by those that the reconciler has stored: see [`Self::open`].
    pub fn worker_mirror(&self, member: &Member) -> Mirror {
        let settings = member.settings(&self.config.settings);
        let store = self.store_of(&member.account);
        Mirror::new(store, Arc::new(SystemClock), settings).sharing(&self.seats)
    }

    /// Finds the mirrors for the webhooks in a queue that `owner` shares with other accounts.
    pub fn accounts_beside(&self, owner: &Mirror) -> FurtherAccounts {
        self.store.further_accounts(&self.config_table, owner)
    }

    pub fn feed(&self, label: &Account) -> Feed {
        let store = self.store_of(label);
        Feed::new(store.clone(), store, Arc::new(SystemClock))
    }

    /// The id of the account's present life. `None` until it has stored anything.
    pub async fn id_of(&self, label: &Account) -> StoreResult<Option<MirrorId>> {
        self.feed(label).id(label).await
    }

    /// The account's part of the `config` table.
    pub fn config_items(&self, label: &Account) -> Arc<DynamoConfig> {
        Arc::new(DynamoConfig::new(&self.store_of(label), &self.config_table))
    }

    pub fn store_of(&self, label: &Account) -> Arc<DynamoStore> {
        Arc::new(self.store.of_account(label))
    }
}
