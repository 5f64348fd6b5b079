//! `secret set --smtp-url`: the mirror's one mail server.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};

use crate::mail::{SMTP_URL, checked_server};
use crate::output::say;
use crate::target::Target;

#[derive(clap::Args)]
pub(super) struct MailServerArgs {
    /// Set the mail server of every email destination that has no --url, as in smtps://USER:PASSWORD@HOST
    #[arg(long, conflicts_with_all = ["api_key", "account"])]
    pub(super) smtp_url: bool,

    /// With --smtp-url: who the mail is from [default: the login if that is an address]
    #[arg(long, value_name = "ADDR", requires = "smtp_url")]
    from: Option<String>,

    /// With --smtp-url: allow a server that is not encrypted, although it is not on this machine
    #[arg(long, requires = "smtp_url")]
    allow_http: bool,
}

impl MailServerArgs {
    pub(super) async fn store(&self, target: &Target) -> Result<()> {
        let url = read_url()?;
        ensure!(
            !url.trim().is_empty(),
            "no SMTP URL was given, so nothing changed: pipe it in, set {SMTP_URL}, or paste it at the prompt"
        );
        let allow_http = self.allow_http || target.deployment.config().allow_http;
        let server = checked_server(&url, self.from.as_deref(), allow_http)?;
        target.deployment.mail_server().store(&server).await?;
        Ok(say(format!(
            "Stored the mail server. To use it, run {}.",
            target.command("destination add NAME --type email --to ADDR")
        ))?)
    }
}

fn read_url() -> Result<String> {
    let is_typed = io::stdin().is_terminal();
    if !is_typed {
        let piped = io::read_to_string(io::stdin()).context("could not read the SMTP URL")?;
        if !piped.trim().is_empty() {
            return Ok(piped);
        }
    }
    match mirror_aws::secret_variable(SMTP_URL)? {
        None if is_typed => {
            let question = dialoguer::Password::new().with_prompt("Paste the SMTP URL (hidden)");
            Ok(question.interact()?)
        }
        from_variable => Ok(from_variable.unwrap_or_default()),
    }
}
