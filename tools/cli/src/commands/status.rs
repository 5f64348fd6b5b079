//! `status`: whether the mirror can be trusted right now.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use mirror_model::{MINUTE, Time};
use mirror_pipeline::{Backfill, FamilyStatus, Status, SweepStatus};
use mirror_query::Columns;
use mirror_query::text::one_line;
use mirror_relay::Checkup;
use serde_json::json;

use crate::output::{
    self, Format, OutputArgs, exit_code, is_closed_pipe, json_line, note, say, span,
};
use crate::target::{AT_ONCE, AllAccountsArgs, Target, TargetArgs};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    target: TargetArgs,

    #[command(flatten)]
    accounts: AllAccountsArgs,

    #[command(flatten)]
    output: OutputArgs,
}

pub(crate) async fn run(args: Args) -> Result<ExitCode> {
    let target = args.target.find().await?;
    target.deployment.ensure_served(&target.label).await?;
    let targets = match args.accounts.all_accounts {
        true => target.every_account().await?,
        false => target.judged(args.target.account.is_some()).await?,
    };
    let checkups = stream::iter(&targets).map(checkup).buffered(AT_ONCE);
    let checkups: Vec<_> = checkups.try_collect().await?;

    let printed = match args.accounts.all_accounts {
        true => print_all(&checkups, &args.output),
        false => print(&with_others_problems(&checkups), &args.output),
    };
    match printed {
        // A closed pipe must not turn an unhealthy mirror into exit code 0.
        Err(error) if !is_closed_pipe(&error) => Err(error),
        _ => Ok(exit_code(checkups.iter().all(|it| it.status.healthy))),
    }
}

/// Warns of what the caller may not look at.
pub(crate) async fn checkup(target: &Target) -> Result<Checkup> {
    let account = target.open().await?;
    account.catch_up().await?;
    let checkup = match account.health().await {
        Err(error) if target.deployment.host().may_deny_access() => {
            let rest = account.health_without_destinations().await?;
            note(format!(
                "warning: the destinations were not checked (needs dynamodb:Query on the config table): {error}"
            ));
            rest
        }
        whole => whole?,
    };
    if let Some(unchecked) = &checkup.intake.unchecked
        && target.is_first()
    {
        note(format!("warning: {unchecked}"));
    }
    Ok(checkup)
}

/// The first checkup, with the problems of the others under their labels.
fn with_others_problems(checkups: &[Checkup]) -> Checkup {
    let mut first = checkups[0].clone();
    for other in &checkups[1..] {
        let label = &other.status.account;
        let problems = other.status.problems.iter();
        first
            .status
            .add_problems(problems.map(|text| format!("account {label}: {text}")));
    }
    first
}

/// A row for each account. In JSON, a row is that account's whole status.
fn print_all(checkups: &[Checkup], output: &OutputArgs) -> Result<()> {
    let mut printer = output.printer(Columns::from_names(
        "account healthy api_key last_delivery_at last_run_at pace problems",
        "account healthy api_key last_delivery_at last_run_at pace",
    ))?;
    for checkup in checkups {
        let whole = checkup.to_json();
        let mut cells = whole.as_object().cloned().unwrap_or_default();
        cells["problems"] = json!(checkup.status.problems.join("; "));
        printer.row(&whole, &cells)?;
    }
    let is_table = printer.is_table();
    printer.finish("")?;
    for status in checkups.iter().map(|it| &it.status).filter(|_| is_table) {
        for problem in &status.problems {
            say(format!("- {}: {}", status.account, one_line(problem)))?;
        }
    }
    Ok(())
}

fn print(checkup: &Checkup, output: &OutputArgs) -> Result<()> {
    let status = &checkup.status;
    match output.format {
        Format::Json | Format::Jsonl => Ok(say(json_line(&checkup.to_json()))?),
        Format::Table if !output.has_columns() => at_a_glance(status),
        Format::Table | Format::Csv | Format::Xlsx => {
            let names = "family enabled behind last_complete_at recovered";
            output.print_all(Columns::from_names(names, names), &status.families)
        }
    }
}

fn at_a_glance(status: &Status) -> Result<()> {
    let verdict = match status.healthy {
        true => "healthy",
        false => "UNHEALTHY",
    };
    say(format!("Account {}: {verdict}", status.account))?;
    for problem in &status.problems {
        say(format!("- {}", one_line(problem)))?;
    }
    say(format!("\n{}\n", figures(status)))?;

    let rows = status.families.iter().map(|family| {
        let (name, recovered) = (family.family.to_string(), family.recovered.to_string());
        let swept = ago(family.last_complete_at, status);
        vec![name, swept, staleness(family), recovered, standing(family)]
    });
    let headings = ["family", "last swept", "stale up to", "recovered", "state"];
    output::table(&headings, rows)?;
    for sweep in status.families.iter().flat_map(|family| &family.sweeps) {
        let problems = sweep.problems.iter();
        let left_out = problems.map(|it| format!("left out {}: {}", it.what, it.cause));
        for trouble in sweep.last_error.iter().cloned().chain(left_out) {
            say(one_line(&format!("{}: {trouble}", sweep.name)))?;
        }
    }
    Ok(())
}

fn ago(time: Option<Time>, status: &Status) -> String {
    match time {
        Some(time) => format!("{} ago", span(status.checked_at.since(time))),
        None => "never".into(),
    }
}

/// The figures for the mirror as a whole, one to a line.
fn figures(status: &Status) -> String {
    let (deliveries, pending) = (&status.deliveries, &status.pending_reads);
    let waited = (pending.earliest_due_at).map(|due| status.checked_at.since(due));
    let overdue = match waited.filter(|waited| *waited > MINUTE * 2) {
        Some(waited) => format!(", of which the oldest is {} behind", span(waited)),
        None => String::new(),
    };
    let mut key = status.api_key;
    let mut lost = match status.loss.share {
        Some(share) => format!("{:.1}% ({} recovered)", share * 100.0, status.loss.lost),
        None if status.last_delivery_at.is_none() => "none, since no webhook has come yet".into(),
        None => "none known".into(),
    };
    if key == "wrong_account" {
        key = "another account's, so nothing is read";
    } else if key == "missing" {
        key = "missing, so lost webhooks are not recovered";
        lost = "unknown without an API key".into();
    }
    let windows = status.budget.iter();
    let used = windows.map(|it| format!("{}/{} this {}", it.used, it.allowed, it.window));
    let mut budget = Vec::from_iter(used);
    if let Some(until) = status.paused_until {
        let left = span(until.since(status.checked_at));
        budget.push(format!("paused by the vendor for {left}"));
    }
    format!(
        "Last delivery   {}\n\
         Deliveries      {} applied, {} ignored, {} quarantined since {}\n\
         Webhooks lost   {lost}\n\
         API key         {key}\n\
         Reconciler ran  {}\n\
         Pace            {}\n\
         Pending reads   {} ({} failing){}\n\
         Budget used     {}",
        ago(status.last_delivery_at, status),
        deliveries.applied,
        deliveries.ignored,
        deliveries.quarantined,
        status.counted_since.date(),
        ago(status.last_run_at, status),
        status.pace,
        pending.count,
        pending.failing,
        overdue,
        budget.join(", "),
    )
}

/// How long a lost webhook can go unnoticed: for a new record, and for any change if that is longer.
fn staleness(family: &FamilyStatus) -> String {
    let text = |seconds| span(Duration::from_secs(seconds));
    match (family.usually_stale_seconds, family.most_stale_seconds) {
        (Some(usually), Some(most)) if usually < most => {
            format!("{} if new, else {}", text(usually), text(most))
        }
        (_, Some(most)) => text(most),
        (_, None) => String::new(),
    }
}

/// A family's state in a few words. If several apply, the first one here is shown.
fn standing(family: &FamilyStatus) -> String {
    let any = |is: fn(&SweepStatus) -> bool| family.sweeps.iter().any(is);
    let backfill = family.sweeps.iter().find_map(|it| it.backfill.as_ref());
    let state = match backfill {
        _ if !family.enabled => "webhooks only".into(),
        Some(backfill) => importing(backfill),
        None if any(|sweep| sweep.not_offered) => "not in the account's plan".into(),
        None if any(|sweep| sweep.stretched) => "slowed by the budget".into(),
        None if any(|sweep| sweep.last_error.is_some()) => "retrying".into(),
        None if any(|sweep| !sweep.problems.is_empty()) => "some left out, as listed below".into(),
        None if any(|sweep| sweep.running) => "sweeping".into(),
        None if family.behind => return "BEHIND".into(),
        None => "up to date".into(),
    };
    let behind = if family.behind { "BEHIND, " } else { "" };
    format!("{behind}{state}")
}

fn importing(backfill: &Backfill) -> String {
    let mut text = String::from("importing");
    if let Some(total) = backfill.total {
        text += &format!(" {} of {total}", backfill.done);
    }
    if let Some(seconds) = backfill.estimated_seconds_left {
        text += &format!(", about {} left", span(Duration::from_secs(seconds)));
    }
    text
}
