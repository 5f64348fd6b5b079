//! One account of a deployment, and its parts.

use std::sync::Arc;

use anyhow::Result;
use mirror_model::{Account, Time};
use mirror_pipeline::feed::Feed;
use mirror_pipeline::removals::{ConfigCopy, TextHolder};
use mirror_pipeline::{Intake, Member, Mirror, StoreResult, SystemClock};
use mirror_query::{Queries, SummarySettings};
use mirror_relay::{AlertSettings, Answers, Checkup, Relay, SigningSecret};
use mirror_store::{DynamoConfig, DynamoStore};
use mirror_web::{Keys, Site, WebOptions};

use crate::deployment::Deployment;
use crate::vacancy::FirstIntake;

#[derive(Clone)]
pub struct OpenAccount {
    pub deployment: Deployment,
    pub queries: Queries,
    pub intake: Arc<dyn Intake>,
    pub store: Arc<DynamoStore>,
    pub config: Arc<DynamoConfig>,
    signer: Arc<dyn SigningSecret>,
}

impl Deployment {
    /// An account with the settings that its reconciler last ran with. It need not be in the registry.
    pub async fn open(&self, label: &Account) -> StoreResult<OpenAccount> {
        let (store, config, clock) = (
            self.store_of(label),
            self.config_items(label),
            Arc::new(SystemClock),
        );
        let spare = (self.host().spare_removals(label))
            .unwrap_or_else(|| Arc::new(ConfigCopy(config.clone())));
        // The host's come last, since they clear the files that the tables are in.
        let mut holders: Vec<Arc<dyn TextHolder>> = vec![Arc::new(Answers(store.clone()))];
        holders.extend(self.host().text_holder(label));

        let mut intake = self.host().intake(label);
        if label == self.first() {
            let deployment = self.clone();
            intake = Arc::new(FirstIntake { deployment, intake });
        }

        let mirror = Mirror::attach(store.clone(), clock.clone(), label.clone()).await?;
        Ok(OpenAccount {
            deployment: self.clone(),
            queries: Queries::new(mirror.reaching(spare, holders), store.clone(), clock),
            intake,
            store,
            config,
            signer: self.secrets().signer(label),
        })
    }
}

impl OpenAccount {
    pub fn label(&self) -> &Account {
        self.mirror().account()
    }

    /// The label, unless it is the first account's.
    pub fn further_label(&self) -> Option<&Account> {
        Some(self.label()).filter(|label| *label != self.deployment.first())
    }

    /// A command line for this account, to show to the user.
    pub fn command(&self, words: &str) -> String {
        self.deployment.command(self.label(), words)
    }

    pub fn mirror(&self) -> &Mirror {
        self.queries.mirror()
    }

    pub fn feed(&self) -> &Feed {
        self.queries.feed()
    }

    pub fn relay(&self) -> Relay {
        let (config, network) = (self.config.clone(), self.deployment.network.clone());
        let relay = Relay::new(self.queries.clone(), self.intake.clone(), config, network)
            .sharing(&self.deployment.slots)
            .with_mail_server(self.deployment.mail_server())
            .with_signing_secret(self.signer.clone());
        match self.further_label() {
            Some(_) => relay.of_further_account(),
            None => relay,
        }
    }

    /// The relay of the process that sends. If the mirror's own alert email is new, it begins with
    /// the changes since `alerts_since`.
    pub async fn start_relay(&self, member: &Member, alerts_since: Time) -> StoreResult<Relay> {
        let relay = self.relay();
        let alerts = AlertSettings {
            max_rating: (member.settings(&self.deployment.config().settings)).alert_max_rating,
            alert_email_since: self.deployment.has_alert_email().then_some(alerts_since),
        };
        relay.start_with(alerts).await?;
        Ok(relay)
    }

    pub fn keys(&self) -> Keys {
        let keys = Keys::new(
            self.config.clone(),
            self.mirror().removals(),
            Arc::new(SystemClock),
        );
        match self.further_label() {
            Some(label) => keys.of_further_account(label),
            None => keys,
        }
    }

    /// For a caller who may not read the `config` table.
    pub async fn health_without_destinations(&self) -> StoreResult<Checkup> {
        Checkup::take(&self.queries, &*self.intake, self.further_label(), None).await
    }

    /// What `status`, `doctor`, the API, the console and the metrics all show.
    pub async fn health(&self) -> StoreResult<Checkup> {
        Checkup::take(
            &self.queries,
            &*self.intake,
            self.further_label(),
            Some(&self.relay()),
        )
        .await
    }

    /// The account's console and API. The first account's has the others' too.
    pub fn site(&self, options: WebOptions) -> Site {
        let (account, queries, intake) = (self.clone(), self.queries.clone(), self.intake.clone());
        let site = Site::new(queries, self.keys(), self.relay(), intake, options.clone())
            .waking_reconciler(move || account.wake_reconciler());
        if self.further_label().is_some() {
            return site;
        }
        let deployment = self.deployment.clone();
        site.with_further_accounts(deployment.registry(), move |label| {
            let (deployment, options) = (deployment.clone(), options.clone());
            async move { Ok(deployment.open(&label).await?.site(options)) }
        })
    }

    pub fn wake_reconciler(&self) {
        self.deployment.host().wake_reconciler(self.label());
    }

    /// The worker's part in keeping removed things removed. Call it about once a minute. What it has
    /// not done by `deadline`, the next call goes on with.
    pub async fn finish_removals(&self, deadline: Time) -> StoreResult<()> {
        self.mirror().begin_removals(self.feed()).await?;
        self.mirror().clear_when_due(deadline).await
    }

    /// Numbers what has been logged while the workers were not running.
    pub async fn number_pending(&self) -> StoreResult<()> {
        if !self.deployment.host().is_running() {
            self.feed().repair(Time::MAX).await?;
        }
        Ok(())
    }

    /// The same, and brings the summaries up to date.
    pub async fn catch_up(&self) -> Result<()> {
        let host = self.deployment.host();
        if host.is_running() {
            return Ok(());
        }
        if host.has_unnumbered_entries()? {
            self.number_pending().await?;
        }
        let member = self.deployment.member(self.label()).await?;
        let settings = SummarySettings {
            time_zone: self.deployment.config().time_zone_of(&member),
            max_rating: member.alert_max_rating,
        };
        self.queries.keep_summaries(&settings, Time::MAX).await?;
        Ok(())
    }
}
