//! `setup`: from a freshly deployed stack to an endpoint that the vendor can verify.

use anyhow::{Context, Result, bail, ensure};
use mirror_deployment::Credential;
use mirror_model::Account;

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

    ask_to_verify(&target)?;
    Ok(())
}

pub(crate) fn introduce_key() -> Result<()> {
    say("1. The API key, with which the mirror imports the account and recovers lost webhooks.")?;
    say("   A Read key is enough.\n")?;
    Ok(())
}

pub(crate) fn introduce_secret(url: &str) -> Result<()> {
    say("\n2. On the Webhooks page of the vendor's dashboard, save this URL:\n")?;
    say(format!("   {url}\n"))?;
    say("   An account has one webhook URL. Saving this one replaces its present receiver,")?;
    say("   which will get no more events.\n")?;

    say("3. On the same page, generate a signing secret. It is shown only once.\n")?;
    Ok(())
}

pub(crate) fn ask_to_verify(target: &Target) -> Result<()> {
    say("\n4. Press Verify on that page. The vendor sends nothing until you do.")?;
    say(format!(
        "   Then check everything with {}.",
        target.command("doctor")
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
