//! `account`: the vendor accounts that one stack or directory serves.

mod add;
mod remove;
mod settings;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use mirror_model::Account;
use mirror_pipeline::{Member, Settings};
use mirror_query::Columns;
use serde_json::{Value, json};

use self::settings::SettingArgs;
use crate::connect::endpoint::UrlArgs;
use crate::output::{OutputArgs, say};
use crate::target::{AT_ONCE, MirrorArgs, Target};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Serve another vendor account, at the mirror's URL plus /LABEL
    #[command(
        after_help = "Without a terminal, set LISTINGSAPI_KEY and LISTINGSAPI_WEBHOOK_SECRET to this account's."
    )]
    Add(add::Args),
    /// Show each account's URL and settings
    List(ListArgs),
    /// Change a further account's settings
    Edit(EditArgs),
    /// Stop serving a further account. Its data stays, unless you give --purge
    Remove(remove::Args),
}

#[derive(clap::Args)]
pub(crate) struct ListArgs {
    #[command(flatten)]
    url: UrlArgs,

    #[command(flatten)]
    mirror: MirrorArgs,

    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Args)]
pub(crate) struct EditArgs {
    label: Account,

    #[command(flatten)]
    settings: SettingArgs,

    /// First go back to the first account's settings
    #[arg(long)]
    reset: bool,

    #[command(flatten)]
    mirror: MirrorArgs,
}

pub(crate) async fn run(command: Command) -> Result<()> {
    match command {
        Command::Add(args) => add::run(args).await,
        Command::List(args) => list(args).await,
        Command::Edit(args) => edit(args).await,
        Command::Remove(args) => remove::run(args).await,
    }
}

async fn list(args: ListArgs) -> Result<()> {
    let target = args.mirror.find().await?;
    let first = target.of_account(target.deployment.first()).open().await?;
    let rows = stream::iter(target.deployment.members().await?);
    let rows = rows.map(|member| row(&target, first.mirror().settings(), member, &args.url));
    let rows: Vec<_> = rows.buffered(AT_ONCE).try_collect().await?;
    let columns = Columns::from_names(
        "account state first url vendor_account pace budget_share families added_at alert_max_rating time_zone",
        "account state vendor_account pace budget_share url",
    );
    args.output.print_all(columns, &rows)
}

/// `first` are the settings that the first account last ran with.
async fn row(target: &Target, first: &Settings, member: Member, url: &UrlArgs) -> Result<Value> {
    let (target, settings) = (target.of_account(&member.account), member.settings(first));
    let url = url.of(&target)?.filter(|_| member.is_active());
    Ok(json!({
        "account": member.account,
        "state": member.standing,
        "first": target.is_first(),
        "url": url.map(String::from),
        "vendor_account": target.open().await?.mirror().pinned_account().await?,
        "pace": settings.pace,
        "budget_share": settings.budget_share,
        "families": settings.families,
        "alert_max_rating": settings.alert_max_rating,
        "time_zone": member.time_zone,
        "added_at": Some(member.added_at).filter(|_| !target.is_first()),
    }))
}

async fn edit(args: EditArgs) -> Result<()> {
    let label = &args.label;
    let target = args.mirror.find().await?.choose(Some(label)).await?;
    ensure!(
        !target.is_first(),
        "{label} is the first account: its settings are the stack's, or the MIRROR_ variables of `serve`"
    );
    ensure!(
        args.reset || args.settings != SettingArgs::default(),
        "say what to change: --budget-share, --pace, --families, --alert-max-rating, --time-zone or --reset. For its secret or key, run {}",
        target.command("secret set")
    );
    let edit = |member: &mut Member| {
        if args.reset {
            *member = Member {
                standing: member.standing,
                ..Member::new(member.account.clone(), member.added_at)
            };
        }
        args.settings.apply_to(member);
    };
    target.deployment.edit_account(label, edit).await?;
    Ok(say(format!(
        "Changed {label}. It takes effect within a minute."
    ))?)
}
