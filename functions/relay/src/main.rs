use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jiff::tz::TimeZone;
use lambda_runtime::{Error, LambdaEvent, service_fn};
use mirror_aws::{SecretSource, variable};
use mirror_deployment::stack::{StackHost, Wiring};
use mirror_deployment::{AWAITS_RESTORE, Deployment};
use mirror_model::{Account, MINUTE, Time};
use mirror_pipeline::{Clock, SystemClock, account_span, alert_max_rating_from_env};
use mirror_query::{Queries, SummarySettings, time_zone_from_env};
use mirror_relay::{AlertEmail, AlertSettings, Network, Relay, RelayReport};
use relay::AlertTopic;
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
    stack: StackHost,
    deployment: Deployment,
    alerts: AlertSettings,
    summaries: SummarySettings,
    summarizing: Semaphore,
}

/// What is kept of an account from one invocation to the next.
struct Served {
    relay: Relay,
    queries: Queries,
    repaired_at: Time,
    has_secret: bool,
}

/// An account that is purged and added again is another one, so its `added_at` is in the key.
type ServedByAccount = BTreeMap<(Account, Time), Option<Served>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    mirror_aws::init_logs();
    let aws = mirror_aws::function_config().await;
    let topic = variable("MIRROR_ALERT_TOPIC_ARN")
        .map(|arn| Arc::new(AlertTopic::new(&aws, arn)) as Arc<dyn AlertEmail>);
    let alerts = AlertSettings {
        max_rating: alert_max_rating_from_env()?,
        // The first invocation after a deploy may be for an alert that is already in the feed.
        alert_email_since: topic.is_some().then(|| SystemClock.now() - MINUTE * 2),
    };
    let time_zone = time_zone_from_env()?.unwrap_or(TimeZone::UTC);
    let wiring = Wiring {
        first_secret: Some(SecretSource::from_env("LISTINGSAPI_WEBHOOK_SECRET", &aws)),
        further_secrets: SecretSource::of_further_accounts("MIRROR_SIGNING_SECRETS", &aws),
        ..Wiring::from_env(&aws)?
    };
    let stack = StackHost::new(&aws, wiring);
    let function = &Function {
        deployment: stack
            .deployment()
            .sending_over(Arc::new(Network::new(topic))),
        stack,
        alerts,
        summaries: SummarySettings::new(Some(time_zone), Some(alerts.max_rating)),
        summarizing: Semaphore::new(SUMMARIES_AT_ONCE),
    };
    let served = &Mutex::new(ServedByAccount::new());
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
        served: &mut ServedByAccount,
    ) -> Result<RelayReport, Error> {
        // A process keeps its tables for life, so this is asked only until it has served.
        if served.is_empty() && self.deployment.awaits_restore().await? {
            tracing::warn!("{AWAITS_RESTORE}");
            return Ok(RelayReport::default());
        }
        let mut failures = Vec::new();
        if let Err(error) = self.note_accounts(invocation, served).await {
            failures.push(format!("the further accounts: {error}"));
        }
        let summarize_until =
            (invocation.source.as_ref()).map(|_| SystemClock.now() + SUMMARIZE_FOR);
        let named = (served.iter_mut()).filter(|((account, _), _)| invocation.includes(account));
        let runs = named.map(async |((account, _), served)| {
            let run = self.serve(account, served, summarize_until);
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
        served: &mut ServedByAccount,
    ) -> Result<(), Error> {
        let first = (self.deployment.first().clone(), Time::MIN);
        served.entry(first.clone()).or_default();
        let is_served = |account| served.keys().any(|(known, _)| known == account);
        if (invocation.accounts.as_ref()).is_some_and(|named| named.iter().all(is_served)) {
            return Ok(());
        }
        let members = self.deployment.registry().active().await?.into_iter();
        let further = Vec::from_iter(members.map(|member| (member.account, member.added_at)));
        served.retain(|key, _| *key == first || further.contains(key));
        for key in further {
            served.entry(key).or_default();
        }
        Ok(())
    }

    /// Once a minute is enough for the summaries, and is far fewer writes: a reader applies what
    /// came since.
    async fn serve(
        &self,
        account: &Account,
        served: &mut Option<Served>,
        summarize_until: Option<Time>,
    ) -> Result<RelayReport, Error> {
        let Served {
            relay,
            queries,
            repaired_at,
            has_secret,
        } = match served {
            Some(served) => served,
            None => served.insert(self.open(account).await?),
        };
        if !*has_secret {
            *has_secret = self.stack.note_secret(account).await?;
        }
        let summarized = async {
            if let Some(deadline) = summarize_until {
                let _turn = self.summarizing.acquire().await?;
                queries.keep_summaries(&self.summaries, deadline).await?;
            }
            Ok::<_, Error>(())
        };
        let (summarized, report) = tokio::join!(summarized, relay.run_once(repaired_at));
        let report = report?;
        if report.taken + report.failed > 0 {
            tracing::info!(report.taken, report.failed, "relayed");
        }
        summarized.map(|()| report)
    }

    async fn open(&self, account: &Account) -> Result<Served, Error> {
        let account = self.deployment.open(account).await?;
        let relay = account.relay();
        relay.start_with(self.alerts).await?;
        Ok(Served {
            relay,
            queries: account.queries,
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
