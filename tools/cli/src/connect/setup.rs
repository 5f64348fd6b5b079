//! `setup`: from a freshly deployed stack to an endpoint that the vendor can verify.

use anyhow::{Context, Result, bail, ensure};
use mirror_model::Account;

use super::checks::{account_problem, vendor_accepts};
use super::credential::Credential;
use super::endpoint::{UrlArgs, handshake};
use crate::output::say;
use crate::target::Place;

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
    let place = Place::of_stack(&args.stack).await?;
    let place = place.choose(args.account.as_ref()).await?;
    let url = args.url.of(&place)?.context("the stack has no URL")?;

    introduce_key()?;
    set_api_key(&place).await?;

    introduce_secret(url.as_str())?;
    let stored = Credential::SigningSecret.stored(&place).await?;
    let if_blank = if stored.is_some() {
        "keeps the stored one"
    } else {
        "stops here"
    };
    let secret = match (Credential::SigningSecret.ask(if_blank)?, stored) {
        (Some(given), _) => {
            Credential::SigningSecret.replace(&place, &given).await?;
            given
        }
        (None, Some(stored)) => {
            say("Keeping the stored signing secret.")?;
            stored
        }
        (None, None) => bail!(
            "set-up is not finished without the signing secret: run {} again, \
             in a terminal or with LISTINGSAPI_WEBHOOK_SECRET set",
            place.command("setup")
        ),
    };
    handshake(&url, &secret).await?;
    say("The endpoint answers the handshake.")?;

    ask_to_verify(&place)?;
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

pub(crate) fn ask_to_verify(place: &Place) -> Result<()> {
    say("\n4. Press Verify on that page. The vendor sends nothing until you do.")?;
    say(format!(
        "   Then check everything with {}.",
        place.command("doctor")
    ))?;
    Ok(())
}

async fn set_api_key(place: &Place) -> Result<()> {
    let stored = Credential::ApiKey.stored(place).await?;
    let if_blank = if stored.is_some() {
        "keeps the stored one"
    } else {
        "goes without"
    };
    match (Credential::ApiKey.ask(if_blank)?, stored) {
        (Some(given), _) => Credential::ApiKey.replace(place, &given).await?,
        (None, Some(stored)) => {
            ensure!(
                vendor_accepts(place, &stored).await?,
                "Listings API rejects the stored API key: run this again and give a new one"
            );
            if let Some(problem) = account_problem(place, &stored).await? {
                bail!(problem);
            }
            say("Keeping the stored API key, which works.")?;
        }
        (None, None) => say(format!(
            "No API key, so the mirror will know only what webhooks tell it. To add one later:\n\
             {}",
            place.command("secret set --api-key")
        ))?,
    }
    Ok(())
}
