//! `account remove`. Each step can be repeated, so a removal that was cut short is simply run again.

use std::time::Duration;

use anyhow::{Context, Result};
use mirror_model::{Account, MINUTE};
use mirror_pipeline::{Member, Standing};
use mirror_store::EMBEDDED_CONFIG_TABLE;
use serde_json::json;

use crate::commands::erase::{Consent, local_leftovers};
use crate::connect::credential::Credential;
use crate::output::{Format, count, json_line, note, say};
use crate::target::{MirrorArgs, Place, Target};

/// A run of the stack's reconciler that began before the removal has ended by then.
const LONGEST_RUN: Duration = MINUTE.saturating_mul(3);

#[derive(clap::Args)]
pub(crate) struct Args {
    label: Account,

    /// Also delete its records, log, destinations and keys, for good
    #[arg(long)]
    purge: bool,

    #[command(flatten)]
    consent: Consent,

    #[command(flatten)]
    mirror: MirrorArgs,
}

pub(super) async fn run(args: Args) -> Result<()> {
    args.consent.check_format()?;
    let label = &args.label;
    let place = args.mirror.place().await?.of_account(label)?;
    let member = place.member().await?.with_context(|| {
        format!("{label} is the first account, which goes only with its stack or directory")
    })?;
    let purges = args.purge || member.standing == Standing::Purging;
    let (done, effect) = match purges {
        true => ("purged", "All of its data is deleted for good."),
        false => ("removed", "Its data stays."),
    };
    let what = [
        format!(
            "The webhooks of {label} will be refused, and so lost. Its secret and API key are deleted."
        ),
        effect.to_owned(),
    ];
    args.consent.ask(done, &what, &format!("Remove {label}?"))?;

    let standing = if purges {
        Standing::Purging
    } else {
        Standing::Removed
    };
    let registry = place.registry().await?;
    registry
        .edit(label, |member: &mut Member| member.standing = standing)
        .await?;
    match &place {
        Place::Local(dir) => dir.close_account().await?,
        Place::Deployed(stack) => {
            Credential::SigningSecret
                .set_for_further(stack, None)
                .await?;
            Credential::ApiKey.set_for_further(stack, None).await?;
        }
    }
    let mut deleted = None;
    if purges {
        deleted = Some(purge(&place).await?);
        registry.forget(label).await?;
    }

    if args.consent.format != Format::Table {
        let result = json!({ "account": label, "purged": purges, "items_deleted": deleted });
        return Ok(say(json_line(&result))?);
    }
    Ok(say(match deleted {
        Some(items) => format!(
            "Removed {label}, and deleted {}. Subscribers are not told, and keep what they have.",
            count(items, "item")
        ),
        None => format!(
            "Removed {label}. Its data stays: `--account {label}` still reads it, and `account add {label}` brings it back."
        ),
    })?)
}

/// Returns how many items it deleted.
async fn purge(place: &Place) -> Result<u64> {
    let mirror = Target::at(place.clone()).await?.mirror;
    match place {
        Place::Local(dir) => {
            mirror.retire(Duration::ZERO).await?;
            let deleted = dir.store().delete_account(EMBEDDED_CONFIG_TABLE).await?;
            let leftovers = local_leftovers(dir);
            leftovers
                .iter()
                .for_each(|left| note(format!("Not cleared: {left}")));
            dir.delete_account_files()?;
            Ok(deleted)
        }
        Place::Deployed(stack) => {
            mirror.retire(LONGEST_RUN).await?;
            let (store, table) = (stack.store()?.1, stack.output("ConfigTable")?);
            let deleted = store.delete_account(table).await;
            note("Not cleared: point-in-time recovery, for 35 days, and any backups of the tables");
            deleted.context("the purge has not ended (needs dynamodb:Query and DeleteItem on the four tables): run this again")
        }
    }
}
