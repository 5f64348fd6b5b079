//! `setup`: from a freshly deployed stack to an endpoint that the vendor can verify.

use anyhow::{Result, bail, ensure};

use super::Stack;
use super::credential::{Credential, account_problem, vendor_accepts};
use super::endpoint::{Target, handshake};

#[derive(clap::Args)]
#[command(
    after_help = "Without a terminal, set LISTINGSAPI_KEY and LISTINGSAPI_WEBHOOK_SECRET. \
                        It is safe to run again: what you leave out is kept."
)]
pub(crate) struct Args {
    #[command(flatten)]
    target: Target,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let (stack, url) = args.target.open().await?;

    println!(
        "1. The API key, with which the mirror imports the account and recovers lost webhooks."
    );
    println!("   A Read key is enough.\n");
    set_api_key(&stack).await?;

    println!("\n2. On the Webhooks page of the vendor's dashboard, save this URL:\n");
    println!("   {url}\n");
    println!("   An account has one webhook URL. Saving this one replaces its present receiver,");
    println!("   which will get no more events.\n");

    println!("3. On the same page, generate a signing secret. It is shown only once.\n");
    let stored = Credential::SigningSecret.stored(&stack).await?;
    let if_blank = if stored.is_some() {
        "keeps the stored one"
    } else {
        "stops here"
    };
    let secret = match (Credential::SigningSecret.ask(if_blank)?, stored) {
        (Some(given), _) => {
            Credential::SigningSecret.replace(&stack, &given).await?;
            given
        }
        (None, Some(stored)) => {
            println!("Keeping the stored signing secret.");
            stored
        }
        (None, None) => bail!(
            "set-up is not finished without the signing secret: run `listings-mirror setup --stack {}` again, \
             in a terminal or with LISTINGSAPI_WEBHOOK_SECRET set",
            stack.name
        ),
    };
    handshake(&url, &secret).await?;
    println!("The endpoint answers the handshake.");

    println!("\n4. Press Verify on that page. The vendor sends nothing until you do.");
    println!(
        "   Then check everything with `listings-mirror doctor --stack {}`.",
        stack.name
    );
    Ok(())
}

async fn set_api_key(stack: &Stack) -> Result<()> {
    let stored = Credential::ApiKey.stored(stack).await?;
    let if_blank = if stored.is_some() {
        "keeps the stored one"
    } else {
        "goes without"
    };
    match (Credential::ApiKey.ask(if_blank)?, stored) {
        (Some(given), _) => Credential::ApiKey.replace(stack, &given).await?,
        (None, Some(stored)) => {
            ensure!(
                vendor_accepts(stack, &stored).await?,
                "Listings API rejects the stored API key: run this again and give a new one"
            );
            if let Some(problem) = account_problem(stack, &stored).await? {
                bail!(problem);
            }
            println!("Keeping the stored API key, which works.");
        }
        (None, None) => println!(
            "No API key, so the mirror will know only what webhooks tell it. To add one later:\n\
             listings-mirror secret set --api-key --stack {}",
            stack.name
        ),
    }
    Ok(())
}
