//! Starts and stops the accounts of a server, as the registry changes.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use mirror_deployment::Deployment;
use mirror_model::SECOND;
use mirror_pipeline::{Member, Roll, account_span};
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::data_dir::DataDir;
use crate::reception::Receptions;
use crate::served::Served;
use crate::shutdown::pause;
use crate::triggers::StreamTrigger;

const LOOK_EVERY: Duration = Duration::from_millis(400);
const AFTER_FAILURE: Duration = SECOND.saturating_mul(10);

pub(crate) struct Supervisor {
    pub(crate) dir: DataDir,
    pub(crate) deployment: Deployment,
    /// Where the server receives webhooks.
    pub(crate) url: String,
    pub(crate) receptions: Arc<Receptions>,
    pub(crate) stream: Arc<StreamTrigger>,
    pub(crate) shutdown: CancellationToken,
}

/// What is being done for one account.
#[derive(Default)]
pub(crate) enum Work {
    #[default]
    NotStarted,
    Running {
        stop: CancellationToken,
        task: JoinHandle<()>,
    },
    Failed {
        retry_at: Instant,
    },
}

impl Supervisor {
    pub(crate) async fn run(self, mut roll: Roll<Work>) {
        let mut wait = LOOK_EVERY;
        while pause(&self.shutdown, wait).await {
            wait = LOOK_EVERY;
            if let Err(error) = self.follow_registry(&mut roll).await {
                tracing::error!(%error, "the list of accounts could not be read");
                wait = AFTER_FAILURE;
            }
        }
        stop(roll.follow(Vec::new())).await;
    }

    /// An account that was edited is stopped and started again, and takes webhooks throughout.
    pub(crate) async fn follow_registry(&self, roll: &mut Roll<Work>) -> Result<()> {
        let ended = roll.follow(self.deployment.registry().served().await?);
        self.receptions
            .retain(|account| roll.get(account).is_some());
        stop(ended).await;

        for (member, work) in roll.iter_mut().filter(|(_, work)| work.is_due()) {
            let account = &member.account;
            *work = match self.start(member).instrument(account_span(account)).await {
                Ok(running) => running,
                // The first account answers for the URL itself, so there is no serving without it.
                Err(error)
                    if account == self.deployment.first()
                        && self.receptions.of(account).is_none() =>
                {
                    return Err(error);
                }
                Err(error) => {
                    tracing::error!(%account, cause = format!("{error:#}"), "an account cannot be served");
                    let retry_at = Instant::now() + AFTER_FAILURE;
                    Work::Failed { retry_at }
                }
            };
        }
        Ok(())
    }

    async fn start(&self, member: &Member) -> Result<Work> {
        let dir = self.dir.of_account(&member.account);
        let follows_gap = self.receptions.of(&member.account).is_none();
        let served = Served::start(dir, &self.deployment, member, &self.url, follows_gap).await?;
        self.receptions.open(served.reception.clone());
        tracing::info!("serving the account");

        let stop = self.shutdown.child_token();
        let running = served.run(self.stream.clone(), stop.clone());
        let task = async {
            if let Err(error) = running.await {
                tracing::error!(
                    cause = format!("{error:#}"),
                    "the account's work has stopped"
                );
            }
        };
        let task = tokio::spawn(task.in_current_span());
        Ok(Work::Running { stop, task })
    }
}

impl Work {
    fn is_due(&self) -> bool {
        match self {
            Self::NotStarted => true,
            Self::Running { task, .. } => task.is_finished(),
            Self::Failed { retry_at } => *retry_at <= Instant::now(),
        }
    }
}

async fn stop(ended: Vec<Work>) {
    let mut tasks = Vec::new();
    for work in ended {
        if let Work::Running { stop, task } = work {
            stop.cancel();
            tasks.push(task);
        }
    }
    futures::future::join_all(tasks).await;
}
