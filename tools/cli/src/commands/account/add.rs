//! `account add`: takes a key and a secret as `setup` does, and stores nothing unless both will do.

use anyhow::{Context, Result};
use mirror_model::Account;
use mirror_pipeline::Member;

use super::SettingArgs;
use crate::connect::checks::{check_key, check_secret, vendor};
use crate::connect::credential::Credential;
use crate::connect::endpoint::{UrlArgs, handshake};
use crate::connect::setup::{ask_to_verify, introduce_key, introduce_secret};
use crate::output::{note, say, span};
use crate::target::{MirrorArgs, Place, Target};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// It ends the account's URL: up to 64 letters, digits, '-' or '_'
    label: Account,

    #[command(flatten)]
    settings: SettingArgs,

    #[command(flatten)]
    url: UrlArgs,

    #[command(flatten)]
    mirror: MirrorArgs,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let label = &args.label;
    let place = args.mirror.place_to_set_up().await?.of_account(label)?;
    let registry = place.registry().await?;
    registry.check_room_for(label).await?;
    wait_for_label(&place).await?;
    let url = args.url.of(&place)?;

    introduce_key()?;
    let key = Credential::ApiKey.ask("goes without")?;
    let mut vendor_account = None;
    match &key {
        Some(key) => vendor_account = check_key(&place, key).await?,
        None => say("No API key, so the mirror will know only what webhooks tell it.")?,
    }

    let on_the_mirror = format!("the mirror's URL, plus /{label}");
    introduce_secret(url.as_ref().map_or(&on_the_mirror, |url| url.as_str()))?;
    let secret = Credential::SigningSecret.ask("stops here")?.with_context(|| {
        format!("{label} was not added, because it needs its signing secret: run this again in a terminal, or with LISTINGSAPI_WEBHOOK_SECRET set")
    })?;
    check_secret(&place, &secret, key.as_ref()).await?;

    let mirror = Target::at(place.clone()).await?.mirror;
    let mut member = match registry.get(label).await? {
        Some(removed) => removed.brought_back(),
        None => Member::new(label.clone(), mirror.now()),
    };
    args.settings.apply_to(&mut member);
    if let Place::Local(dir) = &place {
        dir.prepare_account().await?;
    }
    // This claims the label, so it comes before anything that could overwrite another's secret.
    registry.add(&member).await?;
    let store = async {
        if let Some(key) = &key {
            mirror.pin(&vendor(&place, key)?, vendor_account).await?;
            Credential::ApiKey.store(&place, key).await?;
        }
        Credential::SigningSecret.store(&place, &secret).await
    };
    store.await.with_context(|| {
        let finish = place.command("secret set");
        format!("{label} was added without its secrets: store them with {finish}")
    })?;
    say(format!("Added {label}."))?;

    match url {
        Some(url) => {
            handshake(&url, &secret).await?;
            say("The endpoint answers the handshake.")?;
        }
        None => say(format!(
            "Start {}.",
            place.of_first_account().command("serve")
        ))?,
    }
    ask_to_verify(&place)?;
    Ok(())
}

/// A stack may still be taking the webhooks of the account that last had the label.
async fn wait_for_label(place: &Place) -> Result<()> {
    if let Place::Deployed(_) = place {
        let (label, first) = (
            place.account()?,
            Target::at(place.of_first_account()).await?.mirror,
        );
        let wait = first
            .removals()
            .label_free_from(&label)
            .await?
            .since(first.now());
        if !wait.is_zero() {
            note(format!(
                "{label} has just been purged, so this waits {} for its last webhooks to pass.",
                span(wait)
            ));
            tokio::time::sleep(wait).await;
        }
    }
    Ok(())
}
