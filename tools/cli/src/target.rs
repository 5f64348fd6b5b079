//! The mirror that a command works on: a local directory or a deployed stack.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use mirror_pipeline::{Bus, Mirror, SystemClock};
use mirror_server::DataDir;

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
        let Some(path) = &self.data_dir else {
            let stack = Stack::open(self.stack.as_deref().unwrap_or_default()).await?;
            let (mirror, place) = (stack.mirror().await?, Place::Deployed(Box::new(stack)));
            return Ok(Target { mirror, place });
        };
        let dir = DataDir::open(path)?;
        let mirror =
            Mirror::attach(dir.store(), Arc::new(SystemClock), dir.account.clone()).await?;
        let place = Place::Local(dir);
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
