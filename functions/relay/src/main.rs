//! The function that moves every position in the feed forward: each destination's, and that of the
//! summaries behind reports.
//!
//! The publisher invokes it when the feed has grown, and a schedule does so every minute for
//! retries, digests, the summaries and the feed's repair. The work is in `mirror-relay` and
//! `mirror-query`.

use std::time::Duration;

use futures::future::join_all;
use lambda_runtime::{Error, LambdaEvent, service_fn};
use mirror_deployment::stack::Stack;
use mirror_deployment::{AWAITS_RESTORE, Deployment, OpenAccount};
use mirror_model::{Account, MINUTE, Time};
use mirror_pipeline::{Clock, Member, Roll, SystemClock, account_span};
use mirror_relay::{Relay, RelayReport};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::{Mutex, Semaphore};
use tracing::Instrument;

/// A turn that the store interrupts is tried again within the run. More than this many are a
/// lasting fault, such as a missing permission, and fail the invocation so that its alarm fires.
const TOLERATED_STORE_FAILURES: u64 = 5;

/// A build that takes longer goes on in the next minute's run.
const SUMMARIZE_FOR: Duration = Duration::from_secs(50);

/// Each holds a batch of records.
const SUMMARIES_AT_ONCE: usize = 4;

/// The schedule's event has a `source`. The publisher's names the accounts that have news.
#[derive(Deserialize)]
struct Invocation {
    source: Option<IgnoredAny>,
    accounts: Option<Vec<Account>>,
}

struct Function {
    stack: Stack,
    deployment: Deployment,
    started_at: Time,
    summarizing: Semaphore,
}

/// What is kept of an account from one invocation to the next.
struct Served {
    relay: Relay,
    account: OpenAccount,
    repaired_at: Time,
    has_secret: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    mirror_aws::init_logs();
    let (deployment, stack) = Deployment::from_env().await?;
    let function = &Function {
        stack,
        deployment,
        started_at: SystemClock.now(),
        summarizing: Semaphore::new(SUMMARIES_AT_ONCE),
    };
    let served = &Mutex::new(Roll::default());
    lambda_runtime::run(service_fn(|event: LambdaEvent<Invocation>| async move {
        function
            .invoke(&event.payload, &mut *served.lock().await)
            .await
    }))
    .await
}

impl Function {
    /// Serves the accounts side by side. If any could not be served, it then fails.
    async fn invoke(
        &self,
        invocation: &Invocation,
        served: &mut Roll<Option<Served>>,
    ) -> Result<RelayReport, Error> {
        // A process keeps its tables for life, so this is asked only until it has served.
        if served.get(self.deployment.first()).is_none() && self.deployment.awaits_restore().await?
        {
            tracing::warn!("{AWAITS_RESTORE}");
            return Ok(RelayReport::default());
        }
        let mut failures = Vec::new();
        if let Err(error) = self.note_accounts(invocation, served).await {
            failures.push(format!("the further accounts: {error}"));
        }
        let summarize_until =
            (invocation.source.as_ref()).map(|_| SystemClock.now() + SUMMARIZE_FOR);
        let named = (served.iter_mut()).filter(|(member, _)| invocation.includes(&member.account));
        let runs = named.map(async |(member, served)| {
            let account = &member.account;
            let run = self.serve(member, served, summarize_until);
            let result = run.instrument(account_span(account)).await;
            result.map_err(|error| format!("account {account}: {error}"))
        });
        let mut all = RelayReport::default();
        for result in join_all(runs).await {
            match result {
                Ok(report) => all += report,
                Err(failure) => failures.push(failure),
            }
        }
        // A custom metric is billed for the hours in which it is written.
        if all.destinations_failing > 0 {
            mirror_aws::emit_metrics(&[("DestinationsFailing", all.destinations_failing)]);
        }
        if all.turns_failed > TOLERATED_STORE_FAILURES {
            failures
                .push("sending kept being interrupted: the lines before this one say why".into());
        }
        if !failures.is_empty() {
            return Err(failures.join("; ").into());
        }
        Ok(all)
    }

    /// Brings `served` in line with the registry, unless it has every account that is named.
    async fn note_accounts(
        &self,
        invocation: &Invocation,
        served: &mut Roll<Option<Served>>,
    ) -> Result<(), Error> {
        let is_served = |account| served.get(account).is_some();
        if (invocation.accounts.as_ref()).is_some_and(|named| named.iter().all(is_served)) {
            return Ok(());
        }
        // The first account is served even if the registry cannot be read.
        if !is_served(self.deployment.first()) {
            served.follow(vec![Member::first(self.deployment.first())]);
        }
        served.follow(self.deployment.registry().served().await?);
        Ok(())
    }

    /// Once a minute is enough for the summaries, and is far fewer writes: a reader applies what
    /// came since.
    async fn serve(
        &self,
        member: &Member,
        served: &mut Option<Served>,
        summarize_until: Option<Time>,
    ) -> Result<RelayReport, Error> {
        let Served {
            relay,
            account,
            repaired_at,
            has_secret,
        } = match served {
            Some(served) => served,
            None => served.insert(self.open(member).await?),
        };
        if !*has_secret {
            *has_secret = self.stack.note_secret(account).await?;
        }
        let summarized = async {
            if let Some(deadline) = summarize_until {
                let _turn = self.summarizing.acquire().await?;
                let settings = self.deployment.config().summary_settings(member);
                account.queries.keep_summaries(&settings, deadline).await?;
            }
            Ok::<_, Error>(())
        };
        // Every new copy would otherwise repair the feed, and so be busy when the next is started.
        let sent = async {
            match summarize_until {
                Some(_) => relay.run_once(repaired_at).await,
                None => relay.send_due().await,
            }
        };
        let (summarized, report) = tokio::join!(summarized, sent);
        let report = report?;
        if report.taken + report.failed > 0 {
            tracing::info!(report.taken, report.failed, "relayed");
        }
        summarized.map(|()| report)
    }

    async fn open(&self, member: &Member) -> Result<Served, Error> {
        let account = self.deployment.open(&member.account).await?;
        Ok(Served {
            // The first invocation after a deploy may be for an alert that is already in the feed.
            relay: account
                .start_relay(member, self.started_at - MINUTE * 2)
                .await?,
            account,
            repaired_at: Time::MIN,
            has_secret: false,
        })
    }
}

impl Invocation {
    fn includes(&self, account: &Account) -> bool {
        (self.accounts.as_ref()).is_none_or(|named| named.contains(account))
    }
}
