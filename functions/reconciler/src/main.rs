mod key;

use lambda_runtime::{Error, LambdaEvent, service_fn};
use mirror_deployment::stack::{StackHost, Wiring};
use mirror_deployment::{AWAITS_RESTORE, Deployment};
use mirror_model::{Account, SECOND};
use mirror_pipeline::{FurtherAccounts, Mirror, RunReport, Seats, Vendor, account_span};
use serde::de::IgnoredAny;
use tokio::sync::Mutex;

use crate::key::Keys;

/// An erasure that takes longer goes on in the next run.
const CLEAR_FOR: std::time::Duration = SECOND.saturating_mul(30);

struct Function {
    /// Unset on a stack that has no `config` table yet.
    deployment: Option<Deployment>,
    first: Mirror,
    further: Option<FurtherAccounts>,
    seats: Seats,
    keys: Mutex<Keys>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    mirror_aws::init_logs();
    let (config, seats) = (mirror_aws::function_config().await, Seats::default());
    let first = mirror_store::mirror_from_env(&config)?.sharing(&seats);
    let wiring = Wiring::from_env(&config).ok();
    let function = Function {
        deployment: wiring.map(|wiring| StackHost::new(&config, wiring).deployment()),
        further: mirror_store::further_accounts_from_env(&config, &first)?,
        first,
        seats,
        keys: Mutex::new(Keys::new(&config)),
    };
    lambda_runtime::run(service_fn(|_: LambdaEvent<IgnoredAny>| function.run())).await
}

impl Function {
    /// Serves every account that it can. If any could not be served, it then fails.
    async fn run(&self) -> Result<RunReport, Error> {
        if let Some(deployment) = &self.deployment {
            if deployment.awaits_restore().await? {
                return Err(AWAITS_RESTORE.into());
            }
            deployment.note_tables().await?;
        }
        let (keys, mut failures) = (&mut *self.keys.lock().await, Vec::new());
        let further = self.further_mirrors(keys).await.unwrap_or_else(|error| {
            failures.push(format!("the further accounts: {error}"));
            Vec::new()
        });
        let mut clients = vec![keys.first_client().await];
        clients.extend(further.iter().map(|it| keys.further_client(it.account())));

        let mut accounts = Vec::new();
        for (mirror, client) in [&self.first].into_iter().chain(&further).zip(&clients) {
            match client {
                Ok(client) => accounts.push((mirror, client.as_ref().map(|it| it as &dyn Vendor))),
                Err(error) => failures.push(format!("account {}: {error}", mirror.account())),
            }
        }
        let labels = [&self.first]
            .into_iter()
            .chain(&further)
            .map(Mirror::account);
        let (results, unfinished) = tokio::join!(
            reconciler::handle_accounts(&accounts),
            self.finish_removals(labels.collect())
        );
        failures.extend(unfinished);
        let mut reports = Vec::new();
        for ((mirror, _), result) in accounts.iter().zip(results) {
            match result {
                Ok(report) => {
                    log(mirror.account(), &report);
                    reports.push(report);
                }
                Err(error) => failures.push(format!("account {}: {error}", mirror.account())),
            }
        }

        let all = reports
            .into_iter()
            .reduce(RunReport::beside)
            .unwrap_or_default();
        let mut metrics = vec![
            ("SweepsBehind", all.sweeps_behind + failures.len() as u64),
            ("Recovered", all.recovered),
        ];
        // A custom metric is billed for the hours in which it is written.
        if all.key_rejected {
            metrics.push(("KeyRejected", 1));
        }
        if all.mass_disappearance {
            metrics.push(("MassDisappearance", 1));
        }
        mirror_aws::emit_metrics(&metrics);
        if !failures.is_empty() {
            return Err(failures.join("; ").into());
        }
        Ok(all)
    }

    /// One account at a time, which bounds the memory. Returns the failures.
    async fn finish_removals(&self, labels: Vec<&Account>) -> Vec<String> {
        let (deadline, mut failures) = (self.first.now() + CLEAR_FOR, Vec::new());
        let Some(deployment) = &self.deployment else {
            return failures;
        };
        for label in labels {
            let finished = async {
                deployment
                    .open(label)
                    .await?
                    .finish_removals(deadline)
                    .await
            };
            failures.extend(
                finished
                    .await
                    .err()
                    .map(|error| format!("account {label}: {error}")),
            );
        }
        failures
    }

    async fn further_mirrors(&self, keys: &mut Keys) -> Result<Vec<Mirror>, Error> {
        let Some(further) = &self.further else {
            return Ok(Vec::new());
        };
        let mirrors = further.active().await?;
        if !mirrors.is_empty() {
            keys.read_further().await?;
        }
        Ok(Vec::from_iter(
            mirrors.into_iter().map(|it| it.sharing(&self.seats)),
        ))
    }
}

/// The metrics are for all accounts together, so it is the log that says whose fault an alarm is.
fn log(account: &Account, report: &RunReport) {
    let _in_account = account_span(account).entered();
    report.log();
    let (key_rejected, mass_disappearance) = (report.key_rejected, report.mass_disappearance);
    if key_rejected || mass_disappearance || report.sweeps_behind > 0 {
        tracing::warn!(
            key_rejected,
            mass_disappearance,
            report.sweeps_behind,
            "the account has a problem"
        );
    }
}
