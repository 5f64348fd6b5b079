//! The flags that say where a local mirror's alerts go.

use anyhow::{Result, ensure};
use mirror_alerts::mail::{Mailer, SmtpUrl, parse_mailboxes};
use mirror_deployment::Config;
use mirror_relay::{Hidden, MailServer};
use mirror_server::DataDir;

pub(crate) const SMTP_URL: &str = "MIRROR_SMTP_URL";

#[derive(clap::Args)]
#[command(next_help_heading = "Local alerts")]
pub(crate) struct MailArgs {
    /// Who hears of low reviews and broken connections
    #[arg(long, value_name = "ADDR", env = "MIRROR_ALERT_EMAIL")]
    alert_email: Option<String>,

    /// Who the alerts are from [default: the login if that is an address, or else the recipient]
    #[arg(long, value_name = "ADDR", env = "MIRROR_ALERT_FROM")]
    alert_from: Option<String>,

    /// The mail server, as in smtps://USER:PASSWORD@HOST [default: that of `secret set --smtp-url`]. Without one, the alert email is files in DIR/outbox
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
    /// The mail server for the alert email, and for the `email` destinations that have no URL.
    pub(crate) fn server(&self, config: &Config) -> Result<Option<MailServer>> {
        let url = match given(&self.smtp_url) {
            Some(url) => Some(url.to_owned()),
            None => mirror_aws::secret_variable(SMTP_URL)?,
        };
        let allow_http = self.allow_http || config.allow_http;
        let server = url.map(|url| checked_server(&url, given(&self.alert_from), allow_http));
        server.transpose()
    }

    /// `None` when the alert email is off.
    pub(crate) async fn mailer(&self, dir: &DataDir) -> Result<Option<Mailer>> {
        let Some(to) = given(&self.alert_email).map(parse_mailboxes).transpose()? else {
            return Ok(None);
        };
        let server = match self.server(&dir.config)? {
            None => dir.deployment().await?.mail_server().current().await?,
            given => given,
        };
        let from = given(&self.alert_from).or(server.as_ref().and_then(|it| it.from.as_deref()));
        let from = from.map(parse_mailboxes).transpose()?;
        let from = from.and_then(|mut senders| senders.pop());
        Ok(Some(match server {
            Some(server) => Mailer::new(from, to, server.url.expose().parse()?),
            None => Mailer::outbox(from, to, &dir.outbox()),
        }))
    }
}

pub(crate) fn checked_server(
    url: &str,
    from: Option<&str>,
    allow_http: bool,
) -> Result<MailServer> {
    ensure!(
        !url.trim().parse::<SmtpUrl>()?.is_exposed() || allow_http,
        "the SMTP URL would send mail unencrypted: {}, or add --allow-http",
        SmtpUrl::HOW_TO_ENCRYPT
    );
    from.map(parse_mailboxes).transpose()?;
    Ok(MailServer {
        url: Hidden::new(url),
        from: from.map(str::to_owned),
    })
}

/// A blank variable counts as unset.
fn given(value: &Option<String>) -> Option<&str> {
    let value = value.as_deref()?.trim();
    (!value.is_empty()).then_some(value)
}
