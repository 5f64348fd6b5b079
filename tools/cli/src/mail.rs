//! The flags that say where a local mirror's alerts go.

use anyhow::{Result, ensure};
use mirror_alerts::mail::{Mailer, SmtpUrl, parse_mailboxes};
use mirror_server::DataDir;

#[derive(clap::Args)]
#[command(next_help_heading = "Local alerts")]
pub(crate) struct MailArgs {
    /// Who hears of low reviews and broken connections
    #[arg(long, value_name = "ADDR", env = "MIRROR_ALERT_EMAIL")]
    alert_email: Option<String>,

    /// Who the alerts are from [default: the login if that is an address, or else the recipient]
    #[arg(long, value_name = "ADDR", env = "MIRROR_ALERT_FROM")]
    alert_from: Option<String>,

    /// The mail server, as in smtps://USER:PASSWORD@HOST. Without one, alerts are files in DIR/outbox
    #[arg(
        long,
        value_name = "URL",
        env = "MIRROR_SMTP_URL",
        hide_env_values = true
    )]
    smtp_url: Option<String>,

    /// Allow a mail server that is not encrypted, although it is not on this machine. MIRROR_ALLOW_HTTP=true does so too
    #[arg(long)]
    allow_http: bool,
}

impl MailArgs {
    /// `None` when alerts are off.
    pub(crate) fn mailer(&self, dir: &DataDir) -> Result<Option<Mailer>> {
        let from_file = match given(&self.smtp_url) {
            Some(_) => None,
            None => mirror_aws::secret_variable("MIRROR_SMTP_URL")?,
        };
        let smtp_url = given(&self.smtp_url).or(from_file.as_deref());
        let Some(to) = given(&self.alert_email).map(parse_mailboxes).transpose()? else {
            ensure!(
                smtp_url.is_none(),
                "a mail server is set, but no recipient: add --alert-email"
            );
            return Ok(None);
        };
        let from = given(&self.alert_from).map(parse_mailboxes).transpose()?;
        let from = from.and_then(|mut senders| senders.pop());
        Ok(Some(match smtp_url {
            Some(url) => {
                let server: SmtpUrl = url.parse()?;
                ensure!(
                    !server.is_exposed() || self.allow_http || dir.config.allow_http,
                    "the SMTP URL would send mail unencrypted: {}, or add --allow-http",
                    SmtpUrl::HOW_TO_ENCRYPT
                );
                Mailer::new(from, to, server)
            }
            None => Mailer::outbox(from, to, &dir.outbox()),
        }))
    }
}

/// A blank variable counts as unset.
fn given(value: &Option<String>) -> Option<&str> {
    let value = value.as_deref()?.trim();
    (!value.is_empty()).then_some(value)
}
