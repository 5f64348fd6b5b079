//! `key`: the keys of the console and the HTTP API.

use anyhow::{Context, Result};
use mirror_model::Time;
use mirror_pipeline::{Clock, SystemClock};
use mirror_query::{Columns, Selector, parse_expiry, unknown_among};
use mirror_web::{Grant, KeyName};
use serde_json::json;

use crate::output::{Format, OutputArgs, json_line, note, say};
use crate::target::TargetArgs;

/// `None` is never. Under this name, clap does not take it for a flag whose value is optional.
type Expiry = Option<Time>;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make a key. It is shown once
    Create(CreateArgs),
    /// Show each key's name and what it may do
    List(Common),
    /// Stop a key from working, within 30 seconds
    Revoke {
        name: String,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
pub(crate) struct Common {
    #[command(flatten)]
    target: TargetArgs,

    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Args)]
pub(crate) struct CreateArgs {
    /// Who or what it is for: letters, digits, '-', '_', '.', '+' or '@'
    name: String,

    /// Limit it to these stores: ids, tag:NAME, folder:NAME or code:STORE_ID
    #[arg(long, value_name = "STORE,…", value_delimiter = ',')]
    location: Vec<Selector>,

    /// Let it act in the console, as well as read
    #[arg(long, conflicts_with = "location")]
    admin: bool,

    /// Let it open every account in the console
    #[arg(long, conflicts_with = "location")]
    operator: bool,

    /// When it stops working: from now (90d), at the end of a UTC date (2027-03-02), at a time, or never
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| parse_expiry(text, SystemClock.now()))]
    expires: Option<Expiry>,

    #[command(flatten)]
    common: Common,
}

pub(crate) async fn run(command: Command) -> Result<()> {
    match command {
        Command::Create(args) => create(args).await,
        Command::List(Common { target, output }) => {
            let keys = target.open().await?.keys().list().await?;
            let names = match keys.iter().any(|key| key.grant.operator) {
                true => "name locations admin expires_at created_at operator",
                false => "name locations admin expires_at created_at",
            };
            let mut printer = output.printer(Columns::from_names(names, names))?;
            keys.iter().try_for_each(|key| printer.item(key))?;
            let none = "No keys yet: `listings-mirror key create NAME` makes one.";
            printer.finish(none).map(drop)
        }
        Command::Revoke { name, common } => {
            let name: KeyName = name.parse()?;
            let keys = common.target.open().await?.keys();
            keys.revoke(&name).await.context("nothing was revoked")?;
            note(format!("Revoked {name}. It stops working within 30 s."));
            Ok(())
        }
    }
}

async fn create(args: CreateArgs) -> Result<()> {
    let name: KeyName = args.name.parse()?;
    let account = args.common.target.open().await?;
    let grant = Grant {
        locations: args.location.into_iter().collect(),
        admin: args.admin,
        expires_at: args.expires.flatten(),
        operator: args.operator,
    };

    let selectors = Vec::from_iter(grant.locations.iter().cloned());
    let unknown = unknown_among(account.mirror().store(), selectors).await?;
    let key = account.keys().create(&name, grant).await?;
    for selector in unknown.selectors {
        note(match selector.id() {
            Some(id) => format!("warning: the mirror has no {} yet", id.key()),
            None => format!("warning: no store has {} yet", selector.in_words()),
        });
    }

    let created = json!({ "name": name, "key": key });
    match args.common.output.format {
        Format::Json | Format::Jsonl => say(json_line(&created))?,
        Format::Table => {
            note(format!("Created {name}. This is its key, shown only now:"));
            say(key)?;
        }
        _ => {
            let columns = Columns::from_names("name key", "name key");
            args.common.output.print_all(columns, &[created])?;
        }
    }
    Ok(())
}
