//! The mirror that a command works on: a local directory or a deployed stack.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use mirror_deployment::{AWAITS_RESTORE, Deployment, OpenAccount};
use mirror_model::{Account, Time};
use mirror_pipeline::feed::Feed;
use mirror_pipeline::{Bus, Mirror, StoreResult, SystemClock};
use mirror_query::{Queries, SummarySettings, time_zone_from_env};
use mirror_relay::{Checkup, Relay};
use mirror_server::DataDir;
use mirror_store::DynamoStore;
use mirror_web::Keys;

use crate::output::note;
use crate::stack::{Stack, account_flag};

#[derive(clap::Args)]
pub(crate) struct TargetArgs {
    #[command(flatten)]
    pub mirror: MirrorArgs,

    /// One of its accounts [default: the first]
    #[arg(long, value_name = "LABEL", help_heading = "Which mirror")]
    pub account: Option<Account>,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
#[command(next_help_heading = "Which mirror")]
pub(crate) struct MirrorArgs {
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

#[derive(Clone)]
pub(crate) enum Place {
    Local(DataDir),
    Deployed(Arc<Stack>),
}

impl TargetArgs {
    pub(crate) async fn open(&self) -> Result<Target> {
        Target::at(self.place().await?).await
    }

    /// Finds the account, without reading its records.
    pub(crate) async fn place(&self) -> Result<Place> {
        self.mirror
            .place()
            .await?
            .choose(self.account.as_ref())
            .await
    }
}

impl MirrorArgs {
    /// Creates the directory if need be, for what may be set up before `serve` is first started.
    pub(crate) async fn place_to_set_up(&self) -> Result<Place> {
        match &self.data_dir {
            Some(path) => Ok(Place::Local(DataDir::create(path).await?)),
            None => self.place().await,
        }
    }

    /// Finds the mirror, without reading its tables.
    pub(crate) async fn place(&self) -> Result<Place> {
        match &self.data_dir {
            Some(path) => Ok(Place::Local(DataDir::open(path)?)),
            None => Place::of_stack(self.stack.as_deref().unwrap_or_default()).await,
        }
    }
}

impl Target {
    pub(crate) async fn at(place: Place) -> Result<Self> {
        if let Place::Deployed(stack) = &place {
            ensure!(
                !stack.deployment()?.awaits_restore().await?,
                "{AWAITS_RESTORE}"
            );
        }
        let (account, store) = match &place {
            Place::Local(dir) => (dir.account.clone(), dir.store()),
            Place::Deployed(stack) => stack.store()?,
        };
        let mirror = Mirror::attach(store.clone(), Arc::new(SystemClock), account.clone()).await?;
        Ok(Self {
            mirror,
            place,
            account,
            store,
        })
    }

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

    /// A stack from before the `config` table is told to upgrade.
    pub(crate) async fn open_account(&self) -> Result<OpenAccount> {
        if let Place::Deployed(stack) = &self.place {
            stack.output("ConfigTable")?;
        }
        Ok(self.place.deployment().await?.open(&self.account).await?)
    }

    pub(crate) async fn checkup(&self) -> Result<Checkup> {
        self.catch_up().await?;
        let account = self.place.deployment().await?.open(&self.account).await?;
        let without_destinations = || Checkup::take(&account.queries, &*account.intake, None);
        if !self.has_relay() {
            return Ok(without_destinations().await?);
        }
        let checkup = match (account.health().await, &self.place) {
            // The config table holds secrets, so whoever monitors a stack may have no access to it.
            (Err(error), Place::Deployed(_)) => {
                let rest = without_destinations().await?;
                note(format!(
                    "warning: the destinations were not checked (needs dynamodb:Query on the config table): {error}"
                ));
                rest
            }
            (whole, _) => whole?,
        };
        if let Some(unchecked) = checkup
            .intake
            .unchecked
            .as_ref()
            .filter(|_| !account.is_further())
        {
            note(format!("warning: {unchecked}"));
        }
        Ok(checkup)
    }

    pub(crate) async fn keys(&self) -> Result<Keys> {
        Ok(self.open_account().await?.keys())
    }

    pub(crate) async fn relay(&self) -> Result<Relay> {
        Ok(self.open_account().await?.relay())
    }
}

impl Place {
    pub(crate) async fn of_stack(name: &str) -> Result<Self> {
        Ok(Self::Deployed(Arc::new(Stack::open(name).await?)))
    }

    /// A command line for this mirror, to show to the user.
    pub(crate) fn command(&self, words: &str) -> String {
        match self {
            Self::Local(dir) => {
                let flag = account_flag(dir.is_further().then_some(&dir.account));
                let path = dir.path().display();
                format!("`listings-mirror {words} --data-dir {path}{flag}`")
            }
            Self::Deployed(stack) => stack.command(words),
        }
    }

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

    pub(crate) async fn deployment(&self) -> Result<Deployment> {
        match self {
            Self::Local(dir) => dir.deployment().await,
            Self::Deployed(stack) => stack.deployment(),
        }
    }

    /// Tells a running `serve` that there is new work. A stack finds it at its next scheduled run.
    pub(crate) fn wake_reconciler(&self) {
        if let Self::Local(dir) = self {
            dir.wake_serve();
        }
    }
}
