//! `sync`: reads from the vendor now, within the budget.
//!
//! The command stores a request, and a reconciler carries it out. With a local mirror and an API key
//! in the environment, that reconciler runs in this process. Otherwise it is the one in a running
//! `serve`, or the stack's. `--wait` polls the store until the request is done.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::SignedDuration;
use mirror_deployment::{Config, Credential, Host, OpenAccount};
use mirror_model::{Kind, MINUTE, RecordKey, Time};
use mirror_pipeline::{Mirror, SyncProgress, SyncScope, SyncTicket, Vendor};
use mirror_server::{DataDir, LocalSecret};
use mirror_vendor::Client;
use serde_json::json;
use tokio::sync::watch;

use crate::args::KindParser;
use crate::output::{Format, count, exit_code, json_line, note, say, span};
use crate::target::{Target, TargetArgs};

const LOCAL_POLL: Duration = Duration::from_millis(250);
const STACK_POLL: Duration = Duration::from_secs(2);
const BAR_STEPS: u64 = 1000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this kind [default: everything]
    #[arg(value_parser = KindParser)]
    kind: Option<Kind>,

    /// Only this record
    id: Option<String>,

    /// Wait for the reads, and fail unless every one completed
    #[arg(long)]
    wait: bool,

    /// Give up waiting after this long, as in 90s or 10m
    #[arg(long, value_name = "TIME", requires = "wait", value_parser = duration)]
    timeout: Option<Duration>,

    /// Confirm that records which vanished from the vendor's list all at once may be gone
    #[arg(long, conflicts_with = "id")]
    accept_deletions: bool,

    /// How to print the result
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Format,

    #[command(flatten)]
    target: TargetArgs,
}

/// Reads `90s`, `10m`, `2h`, or a number of seconds.
fn duration(text: &str) -> Result<Duration> {
    let typed = text.trim().to_lowercase();
    if let Ok(seconds) = typed.parse::<u32>() {
        return Ok(Duration::from_secs(seconds.into()));
    }
    let length = typed.parse().ok().map(SignedDuration::unsigned_abs);
    length.context("write a length of time, such as 90s, 10m or 2h")
}

pub(crate) async fn run(args: Args) -> Result<ExitCode> {
    ensure!(
        !args.format.is_spreadsheet(),
        "the result is not a table: use --format json"
    );
    let scope = match (args.kind, &args.id) {
        (Some(kind), Some(id)) => SyncScope::Record(RecordKey::parse(kind, id)?),
        (Some(kind), None) => SyncScope::Kind(kind),
        (None, _) => SyncScope::Everything,
    };
    let (account, client) = match directory_with_key(&args.target).await? {
        Some((target, client)) => (target.open().await?, Some(client)),
        None => (open_to_ask(&args.target).await?, None),
    };
    let vendor = client.as_ref().map(|client| client as &dyn Vendor);
    let (deployment, host) = (&account.deployment, account.deployment.host());
    // While a server runs, its settings apply, so that the two agree on the budget.
    let mirror = match host.is_running() {
        true => account.queries.mirror().clone(),
        false => Arc::new(deployment.worker_mirror(&deployment.member(account.label()).await?)),
    };
    let ticket = mirror.request_sync(scope, args.accept_deletions).await?;
    // A read counts only if it starts after the request, so let the clock move on first.
    mirror.clock().sleep_until(mirror.now().next().next()).await;

    let progress = if args.wait {
        wait(&account, &mirror, vendor, &ticket, &args).await?
    } else {
        if vendor.is_some() {
            mirror.reconcile(vendor).await?;
        }
        mirror.sync_progress(&ticket).await?
    };
    account.wake_reconciler();
    // A closed pipe is ignored, so that the exit code still gives the result.
    let _ = report(&progress, &args, host);
    let succeeded = progress.failures.is_empty() && (progress.finished || !args.wait);
    Ok(exit_code(succeeded))
}

/// A local account whose API key this process has. With the first account's, the mirror is created
/// if need be.
async fn directory_with_key(args: &TargetArgs) -> Result<Option<(Target, Client)>> {
    let Some(path) = &args.mirror.data_dir else {
        return Ok(None);
    };
    let config = Config::load()?;
    let first_key = LocalSecret::of_first_account(path, Credential::ApiKey)?;
    let dir = match args.account.is_none() && first_key.vendor(&config)?.is_some() {
        true => DataDir::create(path, config).await?,
        false if let Ok(dir) = DataDir::open(path, config) => dir,
        false => return Ok(None),
    };
    let target = Target::in_directory(&dir)
        .await?
        .choose(args.account.as_ref())
        .await?;
    let Some(key) = target
        .deployment
        .secrets()
        .secret(&target.label, Credential::ApiKey)
        .await?
    else {
        return Ok(None);
    };
    if !dir.is_served() {
        dir.dynamodb.expire(jiff::Timestamp::now().as_second())?;
    }
    let client = target.deployment.config().vendor(&key)?;
    Ok(Some((target, client)))
}

/// Opens a mirror whose reconciler runs elsewhere. A local one must have a `serve` with a key.
async fn open_to_ask(args: &TargetArgs) -> Result<OpenAccount> {
    let no_key =
        "there is no API key to read with: set LISTINGSAPI_KEY, here or for a running `serve`";
    let is_local = args.mirror.data_dir.is_some();
    let account = match args.open().await {
        Err(error) if is_local && args.account.is_none() => return Err(error.context(no_key)),
        opened => opened?,
    };
    account.deployment.ensure_served(account.label()).await?;
    if is_local {
        let can_read = account.deployment.host().is_running()
            && !account.mirror().readable().await?.is_empty();
        ensure!(
            can_read || account.further_label().is_none(),
            "this account has no API key to read with: run {}",
            account.command("secret set --api-key")
        );
        ensure!(can_read, no_key);
    }
    Ok(account)
}

async fn wait(
    account: &OpenAccount,
    mirror: &Mirror,
    vendor: Option<&dyn Vendor>,
    ticket: &SyncTicket,
    args: &Args,
) -> Result<SyncProgress> {
    let poll = match args.target.mirror.data_dir {
        Some(_) => LOCAL_POLL,
        None => STACK_POLL,
    };
    let style = ProgressStyle::with_template("{bar:24} {percent:>3}% {elapsed} {wide_msg}")?;
    let bar = ProgressBar::new(BAR_STEPS).with_style(style);
    let latest = watch::Sender::new(SyncProgress::default());
    let follow = async {
        while !latest.borrow().finished {
            ensure!(
                vendor.is_some() || account.deployment.host().is_running(),
                "`serve` has stopped: start it again, and it goes on with the reads"
            );
            tokio::time::sleep(poll).await;
            if vendor.is_some() {
                // A `serve` without a key may have recorded that there is none. Put that right.
                mirror.note_key(vendor).await?;
            }
            let progress = mirror.sync_progress(ticket).await?;
            bar.set_position((progress.done * BAR_STEPS as f64) as u64);
            bar.set_message(activity(&progress, mirror.now()));
            latest.send_replace(progress);
        }
        Ok(())
    };
    // When the reads finish, a run under way is not cancelled, so that it releases its lease.
    let reconcile = async {
        if vendor.is_none() {
            account.wake_reconciler();
        }
        while vendor.is_some() && !latest.borrow().finished {
            let due = mirror.reconcile(vendor).await?.next_due;
            let pause = due.unwrap_or(Time::MAX).since(mirror.now());
            let mut progress = latest.subscribe();
            let finished = progress.wait_for(|progress| progress.finished);
            let _ = tokio::time::timeout(pause.clamp(LOCAL_POLL, MINUTE), finished).await;
        }
        anyhow::Ok(())
    };
    let both = async { tokio::try_join!(follow, reconcile) };
    let ended = tokio::time::timeout(args.timeout.unwrap_or(Duration::MAX), both).await;
    bar.finish_and_clear();
    ended.ok().transpose()?;
    Ok(latest.borrow().clone())
}

fn activity(progress: &SyncProgress, now: Time) -> String {
    let reading = progress.waiting_for.join(", ");
    match progress.budget_resumes_at {
        Some(at) => format!("the budget resumes in {}: {reading}", span(at.since(now))),
        None => reading,
    }
}

fn report(progress: &SyncProgress, args: &Args, host: &dyn Host) -> std::io::Result<()> {
    let (waiting_for, failures) = (&progress.waiting_for, &progress.failures);
    let finished = progress.finished;
    if args.format != Format::Table {
        return say(json_line(
            &json!({ "finished": finished, "waiting_for": waiting_for, "failures": failures }),
        ));
    }
    for failure in failures {
        note(format!("failed: {}: {}", failure.what, failure.cause));
    }
    let who = match (&args.target.mirror.data_dir, host.is_running()) {
        (Some(_), true) => "`serve` goes on with it",
        (Some(_), false) => "the next `sync --wait` or `serve` goes on with it",
        (None, _) => "the stack's reconciler runs every minute",
    };
    let left = waiting_for.join(", ");
    let failed = count(failures.len() as u64, "read");
    let error = match (finished, args.wait) {
        (true, _) if failures.is_empty() => return say("Every read completed."),
        (false, false) => return say(format!("Asked; {who}. Still to read: {left}")),
        (true, _) => format!("{failed} failed"),
        (false, true) => format!("--timeout ran out; {who}. Still to read: {left}"),
    };
    note(format!("error: {error}"));
    Ok(())
}
