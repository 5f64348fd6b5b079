//! `account remove`. Each step can be repeated, so a removal that was cut short is simply run again.

use anyhow::{Result, ensure};
use mirror_model::Account;
use mirror_pipeline::Standing;
use serde_json::json;

use crate::commands::erase::Consent;
use crate::output::{Format, count, json_line, note, say};
use crate::target::MirrorArgs;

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
    let deployment = args.mirror.find().await?.deployment;
    ensure!(
        label != deployment.first(),
        "{label} is the first account, which goes only with its stack or directory"
    );
    let member = deployment.member(label).await?;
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

    let mut deleted = None;
    if purges {
        let purged = deployment.purge_account(label).await?;
        for name in purged.not_told {
            note(format!(
                "Not told: destination {name}, which was paused or disabled"
            ));
        }
        for left in purged.left {
            note(format!("Not cleared: {left}"));
        }
        deleted = Some(purged.items_deleted);
    } else {
        deployment.remove_account(label).await?;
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
