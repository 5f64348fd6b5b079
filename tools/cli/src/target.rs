//! The mirror that a command works on: a local directory or a deployed stack.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use mirror_model::Account;
use mirror_pipeline::{Bus, Mirror, SystemClock};
use mirror_server::DataDir;
use mirror_store::{DynamoStore, Tables};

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
}

pub(crate) enum Place {
    Local(DataDir),
    Deployed(Box<Stack>),
}

impl TargetArgs {
    pub(crate) async fn open(&self) -> Result<Target> {
        let (store, account, place) = match &self.data_dir {
            Some(path) => {
                let dir = DataDir::open(path)?;
                (dir.store(), dir.account.clone(), Place::Local(dir))
            }
            None => {
                let stack = Stack::open(self.stack.as_deref().unwrap_or_default()).await?;
                let account: Account = stack.output("Account")?.parse()?;
                let tables = Tables {
                    records: stack.output("RecordsTable")?.into(),
                    log: stack.output("LogTable")?.into(),
                    control: stack.output("ControlTable")?.into(),
                };
                let store = DynamoStore::connect(&stack.config, tables, account.clone());
                (Arc::new(store), account, Place::Deployed(Box::new(stack)))
            }
        };
        let mirror = Mirror::attach(store, Arc::new(SystemClock), account).await?;
        Ok(Target { mirror, place })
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

    /// Tells a running `serve` that there is new work. A stack finds it at its next scheduled run.
    pub(crate) fn wake_reconciler(&self) {
        if let Self::Local(dir) = self {
            dir.wake_serve();
        }
    }
}
