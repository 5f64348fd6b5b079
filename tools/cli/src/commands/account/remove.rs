//! `account remove`. Each step can be repeated, so a removal that was cut short is simply run again.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use mirror_deployment::{OpenAccount, OperationError};
use mirror_model::{Account, MINUTE};
use mirror_pipeline::{Member, Standing};

use mirror_relay::RelayError;
use serde_json::json;

use crate::commands::erase::Consent;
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
        true => (
            "purged",
            "All of its data is deleted for good, and its subscribers are told.",
        ),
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
    let account = Target::at(place.clone()).await?.open_account().await?;
    if purges {
        account.list_as_purged().await?;
    }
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
        deleted = Some(purge(&account, &place).await?);
        registry.forget(label).await?;
    }

    if args.consent.format != Format::Table {
        let result = json!({ "account": label, "purged": purges, "items_deleted": deleted });
        return Ok(say(json_line(&result))?);
    }
    Ok(say(match deleted {
        Some(items) => format!(
            "Removed {label}, and deleted {}. SQL copies lose its rows at their next `export`.",
            count(items, "item")
        ),
        None => format!(
            "Removed {label}. Its data stays: `--account {label}` still reads it, and `account add {label}` brings it back."
        ),
    })?)
}

/// Returns how many items it deleted.
async fn purge(account: &OpenAccount, place: &Place) -> Result<u64> {
    let longest_run = match place {
        Place::Local(_) => Duration::ZERO,
        Place::Deployed(_) => LONGEST_RUN,
    };
    let purged = account.purge(place.bus()?, longest_run).await.map_err(|error| {
        let fix = match &error {
            OperationError::Relay(RelayError::NotTold { name, .. }) => format!(
                "mend its receiver, or give up on it with {}, and run this again",
                place.command(&format!("destination remove {name}"))
            ),
            _ => "run this again. On a stack it needs events:PutEvents on the bus, and dynamodb:Query and DeleteItem on the four tables".into(),
        };
        anyhow!("the purge has not ended, because {error}: {fix}")
    })?;
    for name in purged.not_told {
        note(format!(
            "Not told: destination {name}, which was paused or disabled"
        ));
    }
    for left in purged.left {
        note(format!("Not cleared: {left}"));
    }
    match place {
        Place::Local(dir) => dir.delete_account_files()?,
        Place::Deployed(_) => note("Not cleared: point-in-time recovery, for 35 days"),
    }
    Ok(purged.items_deleted)
}
