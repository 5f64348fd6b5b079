//! `secret set`: rotation of the signing secret or the API key, and the mail server.

use anyhow::{Context, Result};
use mirror_deployment::Credential;

use super::credential;
use super::endpoint::{UrlArgs, handshake};
use super::mail_server::MailServerArgs;
use crate::output::say;
use crate::target::TargetArgs;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Store a new signing secret, a new API key, or the mail server
    ///
    /// The value is read from a pipe, else from LISTINGSAPI_WEBHOOK_SECRET (LISTINGSAPI_KEY with
    /// --api-key, MIRROR_SMTP_URL with --smtp-url), else from a hidden prompt.
    Set {
        /// Set the API key instead of the signing secret
        #[arg(long)]
        api_key: bool,

        #[command(flatten)]
        mail: MailServerArgs,

        #[command(flatten)]
        url: UrlArgs,

        #[command(flatten)]
        target: TargetArgs,
    },
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let Command::Set {
        target,
        url,
        api_key,
        mail,
    } = args.command;
    let found = target.mirror.find_or_create().await?;
    let target = found.choose(target.account.as_ref()).await?;
    if mail.smtp_url {
        return mail.store(&target).await;
    }
    let url = url.of(&target)?;
    let credential = if api_key {
        Credential::ApiKey
    } else {
        Credential::SigningSecret
    };

    let given = match credential::piped(credential)? {
        Some(piped) => Some(piped),
        None => credential::ask(credential, "cancels")?,
    };
    let value = given.with_context(|| {
        format!(
            "no {credential} was given, so nothing changed: pipe it in, set {}, or paste it at the prompt",
            credential.variable()
        )
    })?;
    credential::replace(&target, credential, &value).await?;

    match credential {
        Credential::ApiKey => {
            say("Listings API accepts it. Keep the old key valid for five more minutes.")?
        }
        Credential::SigningSecret => {
            if let Some(url) = url {
                handshake(&url, &value).await?;
                say("The endpoint answers the handshake with it.")?;
            } else {
                say(format!("Start {}.", target.command("serve")))?;
            }
            say("Now press Verify on the Webhooks page of the vendor's dashboard.")?;
            say("The vendor sends nothing until the endpoint is verified again.")?;
        }
    }
    Ok(())
}
