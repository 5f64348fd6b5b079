//! The mirror that a command works on: a local directory or a deployed stack.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use mirror_aws::{SecretSource, variable};
use mirror_model::{Account, Time};
use mirror_pipeline::feed::Feed;
use mirror_pipeline::{Bus, DeadLetters, Mirror, StoreResult, SystemClock};
use mirror_query::{Queries, SummarySettings, time_zone_from_env};
use mirror_relay::{Network, Relay};
use mirror_server::DataDir;
use mirror_store::{DynamoConfig, DynamoStore};
use mirror_web::Keys;

use crate::stack::Stack;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
#[command(next_help_heading = "Which mirror")]
pub(crate) struct TargetArgs {
    /// A local mirror, whether or not `serve` is running
    #[arg(long, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,

    /// A deployed stack
    #[arg(long, value_name = "NAME")]
    stack: Option<String>,
}

pub(crate) struct Target {
    pub mirror: Mirror,
    pub place: Place,
    account: Account,
    store: Arc<DynamoStore>,
}

pub(crate) enum Place {
    Local(DataDir),
    Deployed(Box<Stack>),
}

impl TargetArgs {
    pub(crate) async fn open(&self) -> Result<Target> {
        let ((account, store), place) = match &self.data_dir {
            Some(path) => {
                let dir = DataDir::open(path)?;
                ((dir.account.clone(), dir.store()), Place::Local(dir))
            }
            None => {
                let stack = Stack::open(self.stack.as_deref().unwrap_or_default()).await?;
                (stack.store()?, Place::Deployed(Box::new(stack)))
            }
        };
        let mirror = Mirror::attach(store.clone(), Arc::new(SystemClock), account.clone()).await?;
        Ok(Target {
            mirror,
            place,
            account,
            store,
        })
    }
}

impl Target {
    pub(crate) fn local(dir: DataDir, mirror: Mirror) -> Self {
        Self {
            mirror,
            account: dir.account.clone(),
            store: dir.store(),
            place: Place::Local(dir),
        }
    }

    pub(crate) fn account(&self) -> &Account {
        &self.account
    }

    /// False for a stack that predates the relay, and so has no feed and no destinations.
    pub(crate) fn has_relay(&self) -> bool {
        match &self.place {
            Place::Local(_) => true,
            Place::Deployed(stack) => stack.optional_output("ConfigTable").is_some(),
        }
    }

    pub(crate) fn feed(&self) -> Feed {
        Feed::new(
            self.store.clone(),
            self.store.clone(),
            Arc::new(SystemClock),
        )
    }

    /// Numbers what has been logged in a directory while `serve` was not running.
    pub(crate) async fn number_pending(&self) -> StoreResult<()> {
        if let Place::Local(dir) = &self.place
            && !dir.is_served()
        {
            self.feed().repair(Time::MAX).await?;
        }
        Ok(())
    }

    /// A directory that no server is running on is first brought up to date.
    pub(crate) async fn queries(&self) -> Result<Queries> {
        self.catch_up().await?;
        let (account, store) = (self.account.clone(), self.store.clone());
        Ok(Queries::attach(account, store, Arc::new(SystemClock)).await?)
    }

    pub(crate) async fn catch_up(&self) -> Result<()> {
        if let Place::Local(dir) = &self.place {
            let settings = SummarySettings::new(time_zone_from_env()?, None);
            dir.catch_up(&settings).await?;
        }
        Ok(())
    }

    pub(crate) async fn keys(&self) -> Result<Keys> {
        Ok(Keys::new(self.config().await?, Arc::new(SystemClock)))
    }

    async fn config(&self) -> Result<Arc<DynamoConfig>> {
        match &self.place {
            Place::Local(dir) => dir.config().await,
            Place::Deployed(stack) => {
                let table = stack.output("ConfigTable")?;
                Ok(Arc::new(DynamoConfig::new(&self.store, table)))
            }
        }
    }

    pub(crate) async fn relay(&self) -> Result<Relay> {
        let secret = match &self.place {
            Place::Local(_) => SecretSource::fixed(variable("LISTINGSAPI_WEBHOOK_SECRET")),
            Place::Deployed(stack) => {
                SecretSource::stored(&stack.config, stack.output("WebhookSecretArn")?)
            }
        };
        let (account, store) = (self.account.clone(), self.store.clone());
        let (config, network) = (self.config().await?, Arc::new(Network::new(None)));
        let relay = Relay::new(account, store, config, Arc::new(SystemClock), network);
        Ok(relay.with_signing_secret(Arc::new(relay::CachedSecret::new(secret))))
    }
}

impl Place {
    pub(crate) fn bus(&self) -> Result<Arc<dyn Bus>> {
        Ok(match self {
            Self::Local(dir) => dir.event_bus(),
            Self::Deployed(stack) => {
                let name = stack.output("EventBusName")?;
                Arc::new(publisher::EventBridge::new(&stack.config, name))
            }
        })
    }

    pub(crate) async fn dead_letters(&self) -> Result<u64> {
        match self {
            Self::Local(dir) => Ok(dir.queue()?.depth()?.dead_letters),
            Self::Deployed(stack) => stack.queue_depth("DeadLetterQueueUrl").await,
        }
    }

    pub(crate) fn dead_letter_queue(&self) -> Result<Arc<dyn DeadLetters>> {
        match self {
            Self::Local(dir) => dir.dead_letters(),
            Self::Deployed(stack) => {
                let url = stack.output("DeadLetterQueueUrl")?;
                Ok(Arc::new(relay::SqsDeadLetters::new(&stack.config, url)))
            }
        }
    }

    /// Tells a running `serve` that there is new work. A stack finds it at its next scheduled run.
    pub(crate) fn wake_reconciler(&self) {
        if let Self::Local(dir) = self {
            dir.wake_serve();
        }
    }
}
