//! `setup`: from a freshly deployed stack to an endpoint that the vendor can verify.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, bail, ensure};
use mirror_deployment::Credential;
use mirror_model::Account;
use mirror_relay::{DestinationDetails, DestinationName, DestinationType, RelayError, Setup};

use super::credential;
use super::endpoint::{UrlArgs, handshake};
use crate::output::say;
use crate::stack;
use crate::target::Target;

#[derive(clap::Args)]
#[command(
    after_help = "Without a terminal, set LISTINGSAPI_KEY and LISTINGSAPI_WEBHOOK_SECRET. \
                        It is safe to run again: what you leave out is kept."
)]
pub(crate) struct Args {
    /// The deployed stack
    #[arg(long, value_name = "NAME")]
    stack: String,

    /// One of its accounts [default: the first]
    #[arg(long, value_name = "LABEL")]
    account: Option<Account>,

    /// The URL that the vendor sends webhooks to now. It becomes a destination, and goes on getting them
    #[arg(long, value_name = "URL")]
    receiver: Option<String>,

    #[command(flatten)]
    url: UrlArgs,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let target = Target::on_stack(&stack::find(&args.stack).await?)?;
    let target = target.choose(args.account.as_ref()).await?;
    let url = args.url.of(&target)?.context("the stack has no URL")?;

    introduce_key()?;
    set_api_key(&target).await?;

    introduce_secret(url.as_str())?;
    let stored = credential::in_use(&target, Credential::SigningSecret).await?;
    let if_blank = if stored.is_some() {
        "keeps the stored one"
    } else {
        "stops here"
    };
    let secret = match (
        credential::ask(Credential::SigningSecret, if_blank)?,
        stored,
    ) {
        (Some(given), _) => {
            credential::replace(&target, Credential::SigningSecret, &given).await?;
            given
        }
        (None, Some(stored)) => {
            say("Keeping the stored signing secret.")?;
            stored
        }
        (None, None) => bail!(
            "set-up is not finished without the signing secret: run {} again, \
             in a terminal or with LISTINGSAPI_WEBHOOK_SECRET set",
            target.command("setup")
        ),
    };
    handshake(&url, &secret).await?;
    say("The endpoint answers the handshake.")?;

    keep_receiver(&target, args.receiver).await?;
    ask_to_switch(&target, url.as_str())
}

pub(crate) fn introduce_key() -> Result<()> {
    say("1. The API key, with which the mirror imports the account and recovers lost webhooks.")?;
    say("   A Read key is enough.\n")?;
    Ok(())
}

pub(crate) fn introduce_secret(url: &str) -> Result<()> {
    say("\n2. The signing secret. If the account has a receiver, give the secret that it uses:")?;
    say("   a new one would void that at once, and the receiver would refuse every webhook.")?;
    say("   If it has none, save this URL on the Webhooks page of the vendor's dashboard, and")?;
    say("   generate a secret there. It is shown only once.\n")?;
    say(format!("   {url}\n"))?;
    Ok(())
}

/// Makes the account's present receiver a `vendor` destination, and sees that it takes a message.
pub(crate) async fn keep_receiver(target: &Target, given: Option<String>) -> Result<()> {
    say(
        "\n3. Your present receiver. An account has one webhook URL, so the mirror passes on what it gets.\n",
    )?;
    let account = target.deployment.open(&target.label).await?;
    let relay = account.relay();
    let mut existing = relay.all_details().await?;
    existing.retain(|it| it.setup.destination_type() == DestinationType::Vendor);
    let url = match given {
        None if existing.is_empty() && io::stdin().is_terminal() => dialoguer::Input::new()
            .with_prompt("Its URL (Enter alone if there is none)")
            .allow_empty(true)
            .interact_text()?,
        given => given.unwrap_or_default(),
    };
    let is_meant = |it: &&DestinationDetails| [it.setup.url.expose(), ""].contains(&url.trim());
    let name = match existing.iter().find(is_meant) {
        Some(kept) => kept.summary.name.clone(),
        None if url.trim().is_empty() => {
            let add = target.command("destination add NAME --type vendor --url URL");
            return Ok(say(format!(
                "None is set. If there is one, first run {add}."
            ))?);
        }
        None => {
            let name: DestinationName = "receiver".parse()?;
            account.number_pending().await?;
            match relay
                .add(&name, Setup::new(DestinationType::Vendor, &url), None)
                .await
            {
                Err(RelayError::Setup(refusal)) => bail!(refusal.text_with_url_as("--receiver")),
                added => added?,
            };
            name
        }
    };
    if let Some(cause) = account
        .test_destination(&name, mirror_relay::Sample::Plain)
        .await?
        .error
    {
        bail!(
            "do not switch yet: your receiver, the destination {name}, did not take a test message ({cause}). \
             See that it has the same signing secret, or correct its URL with {}",
            target.command(&format!("destination edit {name} --url URL"))
        );
    }
    Ok(say(format!(
        "Your receiver is the destination {name}, and takes a test message."
    ))?)
}

pub(crate) fn ask_to_switch(target: &Target, url: &str) -> Result<()> {
    say(
        "\n4. On the vendor's Webhooks page, save this URL, which replaces its present receiver:\n",
    )?;
    say(format!("   {url}\n"))?;
    say("   Press Verify straight away. The vendor sends nothing until you do.")?;
    say(format!(
        "   Then prove that everything works with {}.",
        target.command("doctor --deep")
    ))?;
    Ok(())
}

async fn set_api_key(target: &Target) -> Result<()> {
    let stored = credential::in_use(target, Credential::ApiKey).await?;
    let if_blank = if stored.is_some() {
        "keeps the stored one"
    } else {
        "goes without"
    };
    match (credential::ask(Credential::ApiKey, if_blank)?, stored) {
        (Some(given), _) => credential::replace(target, Credential::ApiKey, &given).await?,
        (None, Some(stored)) => {
            ensure!(
                target.deployment.vendor_accepts(&stored).await?,
                "Listings API rejects the stored API key: run this again and give a new one"
            );
            target
                .deployment
                .identify_key(&target.label, &stored)
                .await?;
            say("Keeping the stored API key, which works.")?;
        }
        (None, None) => say(format!(
            "No API key, so the mirror will know only what webhooks tell it. To add one later:\n\
             {}",
            target.command("secret set --api-key")
        ))?,
    }
    Ok(())
}
