//! `restore`: puts a backup into a directory, or finishes a stack's point-in-time restore.

mod directory;
mod stack;

use std::path::PathBuf;

use anyhow::Result;
use mirror_deployment::Settled;
use mirror_model::Time;
use mirror_pipeline::{Clock, SystemClock};
use mirror_query::parse_since;

use crate::output::{count, say};
use crate::target::{Place, TargetArgs};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file from `backup`, for --data-dir
    #[arg(conflicts_with = "stack")]
    file: Option<PathBuf>,

    /// The time to which the stack's table was restored. Alerts sent since then are not repeated
    #[arg(long, value_name = "WHEN", conflicts_with = "data_dir", value_parser = |text: &str| parse_since(text, SystemClock.now()))]
    restored_to: Option<Time>,

    /// The config table that a restored one replaces. Only the keys and destinations that it no longer has are removed
    #[arg(long, value_name = "TABLE", conflicts_with_all = ["data_dir", "keep_keys"])]
    keys_from: Option<String>,

    /// Keep the restored API keys, even if there is no telling which have been revoked since
    #[arg(long)]
    keep_keys: bool,
    /// Restore even if the directory holds another mirror
    #[arg(long, conflicts_with = "stack")]
    replace: bool,

    #[command(flatten)]
    target: TargetArgs,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    match &args.target.mirror.data_dir {
        Some(path) => directory::restore(&args, path).await,
        None => stack::finish(&args).await,
    }
}

fn report_records(records: u64) -> Result<()> {
    let records = count(records, "record");
    Ok(say(format!(
        "Published {records} again, under versions above any that a subscriber holds. Every sweep is due, and earlier cursors are refused."
    ))?)
}

fn report_settled(place: &Place, settled: &Settled) -> Result<()> {
    if !settled.revoked_keys.is_empty() {
        let names = Vec::from_iter(settled.revoked_keys.iter().map(ToString::to_string)).join(", ");
        say(format!(
            "Revoked the keys that may have been revoked since the backup: {names}. Make new ones with {}.",
            place.command("key create NAME")
        ))?;
    }
    for name in &settled.paused_destinations {
        say(format!(
            "Paused destination {name}, which may have been removed or changed since the backup. If it is still right, run {}.",
            place.command(&format!("destination resume {name}"))
        ))?;
    }
    Ok(())
}

fn report_emptied(place: &Place) -> Result<()> {
    Ok(say(format!(
        "The account {} was added after the backup. It is served again, but its settings, destinations and keys are lost.",
        place.account()?
    ))?)
}
