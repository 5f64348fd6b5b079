//! Starts and stops the further accounts of a server, as the registry changes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use mirror_model::{Account, SECOND};
use mirror_pipeline::{Member, Registry, Settings, account_span};
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tracing::Instrument;

use crate::data_dir::DataDir;
use crate::reception::Receptions;
use crate::served::{Common, Own, Served};
use crate::shutdown::Shutdown;
use crate::triggers::StreamTrigger;

const LOOK_EVERY: Duration = Duration::from_millis(400);
const AFTER_FAILURE: Duration = SECOND.saturating_mul(10);

pub(crate) struct Further {
    pub(crate) dir: DataDir,
    pub(crate) registry: Registry,
    pub(crate) first_settings: Settings,
    pub(crate) common: Common,
    pub(crate) receptions: Arc<Receptions>,
    pub(crate) stream: Arc<StreamTrigger>,
}

struct Running {
    /// Its entry when it was started.
    member: Member,
    stop: Shutdown,
    task: JoinHandle<()>,
}

#[derive(Default)]
pub(crate) struct Roll {
    running: BTreeMap<Account, Running>,
    /// The accounts that could not be started, and when to try again.
    failed: BTreeMap<Account, Instant>,
}

impl Further {
    pub(crate) async fn run(self, mut roll: Roll, shutdown: Shutdown) {
        let mut wait = LOOK_EVERY;
        while shutdown.sleep(wait).await {
            wait = LOOK_EVERY;
            if let Err(error) = self.follow_registry(&mut roll).await {
                tracing::error!(%error, "the list of accounts could not be read");
                wait = AFTER_FAILURE;
            }
        }
        roll.running.values().for_each(|it| it.stop.request());
        for running in roll.running.into_values() {
            let _ = running.task.await;
        }
    }

    /// An account that was edited is stopped and started again, and takes webhooks throughout.
    pub(crate) async fn follow_registry(&self, roll: &mut Roll) -> Result<()> {
        let members = self.registry.active().await?;
        for reception in self.receptions.further() {
            let account = &reception.dir.account;
            if !members.iter().any(|member| member.account == *account) {
                self.receptions.close(account);
            }
        }
        roll.running.retain(|_, running| {
            if !members.contains(&running.member) {
                running.stop.request();
            }
            !running.task.is_finished()
        });
        roll.failed.retain(|_, until| Instant::now() < *until);

        for member in members {
            let account = member.account.clone();
            if roll.running.contains_key(&account) || roll.failed.contains_key(&account) {
                continue;
            }
            match self.start(member).instrument(account_span(&account)).await {
                Ok(running) => drop(roll.running.insert(account, running)),
                Err(error) => {
                    tracing::error!(%account, cause = format!("{error:#}"), "an account cannot be served");
                    roll.failed.insert(account, Instant::now() + AFTER_FAILURE);
                }
            }
        }
        Ok(())
    }

    async fn start(&self, member: Member) -> Result<Running> {
        let dir = self.dir.of_account(&member.account);
        dir.prepare_account().await?;
        let settings = member.settings(&self.first_settings);
        let own = Own {
            settings,
            signing_secret: dir.signing_secret()?,
            api_key: dir.api_key()?,
        };
        let follows_gap = self.receptions.of(&member.account).is_none();
        let served = Served::start(dir, own, &self.common, follows_gap).await?;
        self.receptions.open(served.reception.clone());
        tracing::info!("serving the account");

        let stop = Shutdown::default();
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
        Ok(Running { member, stop, task })
    }
}
