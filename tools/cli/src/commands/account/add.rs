//! `account add`: takes a key and a secret as `setup` does, and stores nothing unless both will do.

use anyhow::{Context, Result};
use mirror_deployment::Credential;
use mirror_model::Account;

use super::settings::SettingArgs;
use crate::connect::credential::ask;
use crate::connect::endpoint::{UrlArgs, handshake};
use crate::connect::setup::{ask_to_switch, introduce_key, introduce_secret, keep_receiver};
use crate::output::{note, say, span};
use crate::target::MirrorArgs;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// It ends the account's URL: up to 64 letters, digits, '-' or '_'
    label: Account,

    #[command(flatten)]
    settings: SettingArgs,

    /// The URL that the vendor sends webhooks to now. It becomes a destination, and goes on getting them
    #[arg(long, value_name = "URL")]
    receiver: Option<String>,

    #[command(flatten)]
    url: UrlArgs,

    #[command(flatten)]
    mirror: MirrorArgs,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let label = &args.label;
    let target = args.mirror.find_or_create().await?.of_account(label);
    let mut account = target.deployment.new_account(label).await?;
    let wait = account.label_is_free_in().await?;
    if !wait.is_zero() {
        note(format!(
            "{label} has just been purged, so this waits {} for its last webhooks to pass.",
            span(wait)
        ));
        tokio::time::sleep(wait).await;
    }
    let url = args.url.of(&target)?;

    introduce_key()?;
    match ask(Credential::ApiKey, "goes without")? {
        Some(key) => account.set_key(key).await?,
        None => say("No API key, so the mirror will know only what webhooks tell it.")?,
    }

    let on_the_mirror = format!("the mirror's URL, plus /{label}");
    let shown_url = url.as_ref().map_or(on_the_mirror, ToString::to_string);
    introduce_secret(&shown_url)?;
    let secret = ask(Credential::SigningSecret, "stops here")?.with_context(|| {
        format!("{label} was not added, because it needs its signing secret: run this again in a terminal, or with LISTINGSAPI_WEBHOOK_SECRET set")
    })?;
    account
        .add(&secret, |member| args.settings.apply_to(member))
        .await?;
    say(format!("Added {label}."))?;

    match url {
        Some(url) => {
            handshake(&url, &secret).await?;
            say("The endpoint answers the handshake.")?;
        }
        None => say(format!("Start {}.", target.serve_command()))?,
    }
    keep_receiver(&target, args.receiver).await?;
    ask_to_switch(&target, &shown_url)
}
