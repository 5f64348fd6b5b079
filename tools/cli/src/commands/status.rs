//! `status`: whether the mirror can be trusted right now.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use mirror_model::Time;
use mirror_pipeline::{FamilyStatus, Status, SweepStatus};
use mirror_query::Columns;
use mirror_query::text::one_line;
use serde_json::json;

use crate::output::{self, Format, OutputArgs, count, is_closed_pipe, json_line, say, span};
use crate::target::TargetArgs;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    target: TargetArgs,

    #[command(flatten)]
    output: OutputArgs,
}

pub(crate) async fn run(args: Args) -> Result<ExitCode> {
    let target = args.target.open().await?;
    let mut status = target.mirror.status().await?;
    let dead_letters = target.place.dead_letters().await?;
    if dead_letters > 0 {
        status.healthy = false;
        status.problems.push(format!(
            "{} could not be applied: once the cause in the consumer's log is fixed, run `listings-mirror replay --dead-letters`",
            count(dead_letters, "delivery")
        ));
    }
    match print(&status, dead_letters, &args.output) {
        // The verdict stands, whether or not anyone read the details.
        Err(error) if !is_closed_pipe(&error) => Err(error),
        _ => Ok(ExitCode::from(u8::from(!status.healthy))),
    }
}

fn print(status: &Status, dead_letters: u64, output: &OutputArgs) -> Result<()> {
    match output.format {
        Format::Json | Format::Jsonl => {
            let mut whole = json!(status);
            whole["dead_letters"] = dead_letters.into();
            Ok(say(json_line(&whole))?)
        }
        Format::Table if !output.has_columns() => at_a_glance(status),
        Format::Table | Format::Csv => {
            let names = "family enabled behind last_complete_at recovered";
            output.print_all(Columns::from_names(names, names), &status.families)
        }
    }
}

fn at_a_glance(status: &Status) -> Result<()> {
    let ago = |time: Option<Time>| {
        time.map_or("never".into(), |time| {
            format!("{} ago", span(status.checked_at.since(time)))
        })
    };
    say(format!(
        "Account {}: {}",
        status.account,
        if status.healthy {
            "healthy"
        } else {
            "UNHEALTHY"
        }
    ))?;
    for problem in &status.problems {
        say(format!("- {}", one_line(problem)))?;
    }

    let (deliveries, pending) = (&status.deliveries, &status.pending_reads);
    let lost = status.loss.share.map_or("none known".into(), |share| {
        format!(
            "{:.1}% ({} recovered)",
            share * 100.0,
            status.loss.recovered
        )
    });
    let windows = status
        .budget
        .iter()
        .map(|window| format!("{}/{} this {}", window.used, window.allowed, window.window));
    let paused = status.paused_until.map(|until| {
        format!(
            "paused by the vendor for {}",
            span(until.since(status.checked_at))
        )
    });
    let key = match status.api_key {
        "missing" => "missing, so lost webhooks are not recovered",
        other => other,
    };
    let lost = match status.api_key {
        "missing" => "unknown without an API key".into(),
        _ => lost,
    };
    say("")?;
    for (label, value) in [
        ("Last delivery", ago(status.last_delivery_at)),
        (
            "Deliveries",
            format!(
                "{} applied, {} ignored, {} quarantined since {}",
                deliveries.applied,
                deliveries.ignored,
                deliveries.quarantined,
                status.counted_since.date()
            ),
        ),
        ("Webhooks lost", lost),
        ("API key", key.into()),
        ("Reconciler ran", ago(status.last_run_at)),
        (
            "Pending reads",
            format!("{} ({} failing)", pending.count, pending.failing),
        ),
        (
            "Budget used",
            windows.chain(paused).collect::<Vec<_>>().join(", "),
        ),
    ] {
        say(format!("{label:16}{value}"))?;
    }

    say("")?;
    let row = |family: &FamilyStatus| {
        vec![
            family.family.to_string(),
            ago(family.last_complete_at),
            family.recovered.to_string(),
            standing(family),
        ]
    };
    output::table(
        &["family", "last swept", "recovered", "state"],
        status.families.iter().map(row),
    )?;
    for sweep in status.families.iter().flat_map(|family| &family.sweeps) {
        let left_out = sweep
            .problems
            .iter()
            .map(|problem| format!("left out {}: {}", problem.what, problem.cause));
        for trouble in sweep.last_error.iter().cloned().chain(left_out) {
            say(one_line(&format!("{}: {trouble}", sweep.name)))?;
        }
    }
    Ok(())
}

fn standing(family: &FamilyStatus) -> String {
    let any = |is: fn(&SweepStatus) -> bool| family.sweeps.iter().any(is);
    let state = match family
        .sweeps
        .iter()
        .find_map(|sweep| sweep.backfill.as_ref())
    {
        _ if !family.enabled => "webhooks only".into(),
        Some(backfill) => {
            let extent = backfill
                .total
                .map(|total| format!(" {} of {total}", backfill.done));
            let left = backfill
                .estimated_seconds_left
                .map(|left| format!(", about {} left", span(Duration::from_secs(left))));
            format!(
                "importing{}{}",
                extent.unwrap_or_default(),
                left.unwrap_or_default()
            )
        }
        None if any(|sweep| sweep.not_offered) => "not in the account's plan".into(),
        None if any(|sweep| sweep.stretched) => "slowed by the budget".into(),
        None if any(|sweep| sweep.last_error.is_some()) => "retrying".into(),
        None if any(|sweep| sweep.running) => "sweeping".into(),
        None if family.behind => return "BEHIND".into(),
        None => "up to date".into(),
    };
    if family.behind {
        format!("BEHIND, {state}")
    } else {
        state
    }
}
