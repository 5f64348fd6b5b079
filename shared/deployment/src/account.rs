//! One account of a deployment, and its parts.

use std::sync::Arc;

use mirror_model::{Account, Time};
use mirror_pipeline::feed::Feed;
use mirror_pipeline::{Intake, Mirror, StoreResult, SystemClock};
use mirror_query::Queries;
use mirror_relay::{Checkup, Relay, SigningSecret};
use mirror_store::{DynamoConfig, DynamoStore};
use mirror_web::{Keys, Site, Surroundings, WebOptions};

use crate::deployment::Deployment;

#[derive(Clone)]
pub struct OpenAccount {
    pub queries: Queries,
    pub intake: Arc<dyn Intake>,
    pub store: Arc<DynamoStore>,
    pub config: Arc<DynamoConfig>,
    pub(crate) signing_secret: Arc<dyn SigningSecret>,
    pub(crate) deployment: Deployment,
}

impl OpenAccount {
    pub fn label(&self) -> &Account {
        self.mirror().account()
    }

    pub fn is_further(&self) -> bool {
        self.label() != self.deployment.first()
    }

    pub fn mirror(&self) -> &Mirror {
        self.queries.mirror()
    }

    pub fn feed(&self) -> &Feed {
        self.queries.feed()
    }

    pub fn relay(&self) -> Relay {
        let (store, config) = (self.store.clone(), self.config.clone());
        let (clock, network) = (Arc::new(SystemClock), self.deployment.network.clone());
        let relay = Relay::new(self.label().clone(), store, config, clock, network)
            .with_signing_secret(self.signing_secret.clone())
            .watching(self.queries.clone(), self.intake.clone());
        if self.is_further() {
            return relay.of_further_account();
        }
        relay
    }

    pub fn keys(&self) -> Keys {
        let keys = Keys::new(
            self.config.clone(),
            self.mirror().removals(),
            Arc::new(SystemClock),
        );
        if self.is_further() {
            return keys.of_further_account(self.label());
        }
        keys
    }

    /// What `status`, `doctor`, the API, the console and the metrics all show.
    pub async fn health(&self) -> StoreResult<Checkup> {
        Checkup::take(&self.queries, &*self.intake, Some(&self.relay())).await
    }

    /// The worker's part in keeping removed things removed. Call it about once a minute. What it has
    /// not done by `deadline`, the next call goes on with.
    pub async fn finish_removals(&self, deadline: Time) -> StoreResult<()> {
        self.mirror().begin_removals(self.feed()).await?;
        self.mirror().clear_when_due(deadline).await
    }

    pub(crate) fn site(&self, options: WebOptions) -> Site {
        let (queries, intake) = (self.queries.clone(), self.intake.clone());
        Site::new(queries, self.keys(), self.relay(), intake, options)
            .within(Arc::new(self.clone()))
    }
}

impl Surroundings for OpenAccount {
    fn wake_reconciler(&self) {
        self.deployment.host.wake_reconciler(self.label());
    }
}
