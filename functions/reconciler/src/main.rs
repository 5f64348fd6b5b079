mod key;

use std::fmt::Display;
use std::time::Duration;

use lambda_runtime::{Error, LambdaEvent, service_fn};
use mirror_deployment::{AWAITS_RESTORE, Deployment};
use mirror_model::{Account, SECOND};
use mirror_pipeline::{Clock, Member, RunReport, SystemClock, Vendor, account_span};
use reconciler::Trigger;
use serde::Deserialize;
use tokio::sync::Mutex;

use crate::key::Keys;

/// An erasure that takes longer goes on in the next run.
const CLEAR_FOR: Duration = SECOND.saturating_mul(30);

/// The consumer's event names the accounts that have an early read, and the schedule's has none.
#[derive(Deserialize)]
struct Invocation {
    accounts: Option<Vec<Account>>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    mirror_aws::init_logs();
    let (deployment, stack) = &Deployment::from_env().await?;
    let keys = &Mutex::new(Keys::new(deployment, stack));
    lambda_runtime::run(service_fn(|event: LambdaEvent<Invocation>| async move {
        run(deployment, &mut *keys.lock().await, event.payload.accounts).await
    }))
    .await
}

/// Serves the accounts side by side. If any could not be served, it then fails.
async fn run(
    deployment: &Deployment,
    keys: &mut Keys,
    woken: Option<Vec<Account>>,
) -> Result<RunReport, Error> {
    if deployment.awaits_restore().await? {
        return Err(AWAITS_RESTORE.into());
    }
    deployment.note_tables().await?;

    let mut failures = Vec::new();
    let members = deployment
        .registry()
        .served()
        .await
        .unwrap_or_else(|error| {
            failures.push(format!("the further accounts: {error}"));
            vec![Member::first(deployment.first())]
        });
    let clients = keys.clients(&members).await;
    let mirrors = Vec::from_iter(members.iter().map(|it| deployment.worker_mirror(it)));
    let mut accounts = Vec::new();
    for (mirror, client) in mirrors.iter().zip(&clients) {
        match client {
            _ if woken.iter().any(|it| !it.contains(mirror.account())) => {}
            Ok(client) => accounts.push((mirror, client.as_ref().map(|it| it as &dyn Vendor))),
            Err(error) => failures.push(failure(mirror.account(), error)),
        }
    }
    let (trigger, with_removals) = match woken {
        Some(_) => (Trigger::Consumer, &[][..]),
        None => (Trigger::Schedule, &members[..]),
    };
    let (results, unfinished) = tokio::join!(
        reconciler::handle_accounts(&accounts, trigger),
        finish_removals(deployment, with_removals)
    );
    failures.extend(unfinished);
    let mut reports = Vec::new();
    for ((mirror, _), result) in accounts.iter().zip(results) {
        match result {
            Ok(report) => {
                log(mirror.account(), &report);
                reports.push(report);
            }
            Err(error) => failures.push(failure(mirror.account(), error)),
        }
    }

    let all = reports
        .into_iter()
        .reduce(RunReport::beside)
        .unwrap_or_default();
    match trigger {
        Trigger::Schedule => emit_metrics(&all, failures.len() as u64),
        // The other metrics are about all accounts, and their absence says that the schedule has stopped.
        Trigger::Consumer => mirror_aws::emit_metrics(&[("Recovered", all.recovered)]),
    }
    if !failures.is_empty() {
        return Err(failures.join("; ").into());
    }
    Ok(all)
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

/// One account at a time, which bounds the memory. Returns the failures.
async fn finish_removals(deployment: &Deployment, members: &[Member]) -> Vec<String> {
    let (deadline, mut failures) = (SystemClock.now() + CLEAR_FOR, Vec::new());
    for Member { account, .. } in members {
        let finished = async {
            deployment
                .open(account)
                .await?
                .finish_removals(deadline)
                .await
        };
        if let Err(error) = finished.await {
            failures.push(failure(account, error));
        }
    }
    failures
}

fn failure(account: &Account, error: impl Display) -> String {
    format!("account {account}: {error}")
}

fn emit_metrics(all: &RunReport, failures: u64) {
    let mut metrics = vec![
        ("SweepsBehind", all.sweeps_behind + failures),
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
}
