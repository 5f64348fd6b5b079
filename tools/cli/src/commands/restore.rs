//! `restore`: puts a backup into a directory, or finishes a stack's point-in-time restore.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use mirror_model::Time;
use mirror_pipeline::{Clock, SystemClock};
use mirror_query::parse_since;
use mirror_server::revoke_keys_not_in;
use mirror_store::DynamoConfig;
use mirror_web::{KeyName, Keys};

use crate::output::{count, say};
use crate::stack::Stack;
use crate::target::{Place, Target, TargetArgs};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file from `backup`, for --data-dir
    #[arg(conflicts_with = "stack")]
    file: Option<PathBuf>,

    /// The time to which the stack's table was restored. Alerts sent since then are not repeated
    #[arg(long, value_name = "WHEN", conflicts_with = "data_dir", value_parser = |text: &str| parse_since(text, SystemClock.now()))]
    restored_to: Option<Time>,

    /// The config table that a restored one replaces. Only keys that it no longer has are revoked
    #[arg(long, value_name = "TABLE", conflicts_with_all = ["data_dir", "keep_keys"])]
    keys_from: Option<String>,

    /// Keep the restored API keys, even if there is no telling which have been revoked since
    #[arg(long)]
    keep_keys: bool,

    #[command(flatten)]
    target: TargetArgs,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    if let Some(path) = &args.target.mirror.data_dir {
        ensure!(
            args.target.account.is_none(),
            "a backup holds every account, and is restored whole: leave out --account"
        );
        let file = args.file.as_deref();
        let file = file.context("name the backup, as in `restore mirror.zip --data-dir DIR`")?;
        return into_directory(file, path, args.keep_keys).await;
    }
    // A table holds every account, so unless one is named, all have been restored.
    let place = args.target.place().await?;
    let mut places = vec![place.clone()];
    if args.target.account.is_none() {
        for member in place.members().await? {
            places.push(place.of_account(&member.account)?);
        }
    }
    let mut records = 0;
    for place in places {
        records += finish_on_stack(&Target::at(place).await?, &args).await?;
    }
    report_records(records)?;
    say(
        "To apply the webhooks that came after the restored time, run `listings-mirror replay --since` with it.",
    )?;
    Ok(())
}

/// Returns how many records it published.
async fn finish_on_stack(target: &Target, args: &Args) -> Result<u64> {
    if let Place::Deployed(stack) = &target.place
        && target.has_relay()
    {
        report_keys(&settle_keys(target, stack, args).await?)?;
        let relay = target.relay().await?;
        let restored_to = args.restored_to.unwrap_or(target.mirror.now());
        relay.carry_over(restored_to, Some(&relay)).await?;
    }
    Ok(target.mirror.republish_restored().await?)
}

async fn into_directory(file: &Path, path: &Path, keep_keys: bool) -> Result<()> {
    let restored = mirror_server::restore(file, path, keep_keys).await?;
    say(format!(
        "Restored {} to {}.",
        path.display(),
        restored.taken_at
    ))?;
    report_records(restored.records)?;
    if restored.kept_config {
        say("The destinations and the API keys stay as they were just now.")?;
    }
    report_keys(&restored.revoked_keys)?;
    if let Some(aside) = &restored.set_aside {
        say(format!(
            "The earlier files are in {}: delete it once all is well.",
            aside.display()
        ))?;
    }
    say("Repeat any `erase` or `purge` since the backup, and start `listings-mirror serve`.")?;
    Ok(())
}

/// Returns the keys that it revoked. A config table of the stack's own making was not restored.
async fn settle_keys(target: &Target, stack: &Stack, args: &Args) -> Result<Vec<KeyName>> {
    let is_adopted = stack.optional_output("ConfigTableAdopted").is_some();
    if args.keep_keys || !(is_adopted || args.keys_from.is_some()) {
        return Ok(Vec::new());
    }
    let mut newer = None;
    if let Some(table) = &args.keys_from {
        ensure!(
            table != stack.output("ConfigTable")?,
            "--keys-from names the table that the stack uses now: give the one that it replaced"
        );
        let config = DynamoConfig::new(&stack.store()?.1, table);
        newer = Some(Keys::new(Arc::new(config), Arc::new(SystemClock)));
    }
    revoke_keys_not_in(&target.keys().await?, newer.as_ref()).await
}

fn report_records(records: u64) -> Result<()> {
    let records = count(records, "record");
    Ok(say(format!(
        "Published {records} again, under versions above any that a subscriber holds. Every sweep is due, and earlier cursors are refused."
    ))?)
}

fn report_keys(revoked: &[KeyName]) -> Result<()> {
    if !revoked.is_empty() {
        let names = Vec::from_iter(revoked.iter().map(ToString::to_string)).join(", ");
        say(format!(
            "Revoked the keys that may have been revoked since the backup: {names}. Make new ones with `listings-mirror key create`."
        ))?;
    }
    Ok(())
}
