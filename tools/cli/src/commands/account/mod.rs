//! `account`: the vendor accounts that one stack or directory serves.

mod add;
mod remove;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use mirror_model::{Account, Families, Pace};
use mirror_pipeline::{Member, Mirror, Standing, SystemClock};
use mirror_query::Columns;
use serde_json::{Value, json};

use crate::accounts::AT_ONCE;
use crate::connect::endpoint::UrlArgs;
use crate::output::{OutputArgs, say};
use crate::target::{MirrorArgs, Place, Target};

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

#[derive(clap::Args, Default, PartialEq)]
struct SettingArgs {
    /// The part of its rate limits that the mirror may use, from 0 to 1 [default: as the first account]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    budget_share: Option<f64>,

    /// fast or thrifty [default: as the first account]
    #[arg(long)]
    pace: Option<Pace>,

    /// Which families are read, or `all` [default: as the first account]
    #[arg(long, value_name = "FAMILY,…")]
    families: Option<Families>,
}

fn share(text: &str) -> Result<f64> {
    let share = text.trim().parse().ok();
    let share = share.filter(|share| (0.0..=1.0).contains(share));
    share.context("give a number from 0 to 1, such as 0.5")
}

impl SettingArgs {
    fn apply_to(&self, member: &mut Member) {
        member.budget_share = self.budget_share.or(member.budget_share);
        member.pace = self.pace.or(member.pace);
        member.families = self.families.clone().or(member.families.take());
    }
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
    let place = args.mirror.place().await?.of_first_account();
    let first = Target::at(place.clone()).await?.mirror;
    let members = place.members().await?.into_iter().map(Some);
    let rows = stream::iter([None].into_iter().chain(members));
    let rows = rows.map(|member| row(&place, &first, member, &args.url));
    let rows: Vec<_> = rows.buffered(AT_ONCE).try_collect().await?;
    let columns = Columns::from_names(
        "account state first url vendor_account pace budget_share families added_at",
        "account state vendor_account pace budget_share url",
    );
    args.output.print_all(columns, &rows)
}

/// `member` is unset for the first account, whose settings are those that it last ran with.
async fn row(
    place: &Place,
    first: &Mirror,
    member: Option<Member>,
    url: &UrlArgs,
) -> Result<Value> {
    let settings = match &member {
        Some(member) => member.settings(first.settings()),
        None => first.settings().clone(),
    };
    let place = place.of_account(&settings.account)?;
    let state = member.as_ref().map_or(Standing::Active, |it| it.standing);
    let url = url
        .clone()
        .of(&place)?
        .filter(|_| state == Standing::Active);
    Ok(json!({
        "account": settings.account,
        "state": state,
        "first": member.is_none(),
        "url": url.map(String::from),
        "vendor_account": Target::at(place).await?.mirror.pinned_account().await?,
        "pace": settings.pace,
        "budget_share": settings.budget_share,
        "families": settings.families,
        "added_at": member.map(|member| member.added_at),
    }))
}

async fn edit(args: EditArgs) -> Result<()> {
    let (label, place) = (&args.label, args.mirror.place().await?);
    let place = place.choose(Some(label)).await?;
    ensure!(
        place.is_further(),
        "{label} is the first account: its settings are the stack's, or the MIRROR_ variables of `serve`"
    );
    ensure!(
        args.reset || args.settings != SettingArgs::default(),
        "say what to change: --budget-share, --pace, --families or --reset. For its secret or key, run {}",
        place.command("secret set")
    );
    let edit = |member: &mut Member| {
        if args.reset {
            (member.budget_share, member.pace, member.families) = (None, None, None);
        }
        args.settings.apply_to(member);
    };
    let member = place.registry().await?.edit(label, edit).await?;
    let first = Target::at(place.of_first_account()).await?.mirror;
    let settings = member.settings(first.settings());
    let store = Target::at(place).await?.open_account().await?.store;
    let edited = Mirror::new(store, Arc::new(SystemClock), settings);
    edited.note_settings().await?;
    Ok(say(format!(
        "Changed {label}. It takes effect within a minute."
    ))?)
}
