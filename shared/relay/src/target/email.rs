//! Alerts through the user's mail server.

use mirror_alerts::mail::{SmtpUrl, parse_mailboxes};
use mirror_model::Alert;

use crate::hidden::Hidden;
use crate::mail_server::{MailServer, MailServerSource};
use crate::setup_error::{Fault, Field, SetupError, bad_url};
use crate::transport::Outgoing;

pub(crate) struct Mail<'a> {
    pub(crate) server: &'a Hidden,
    pub(crate) from: Option<&'a str>,
    pub(crate) to: Option<&'a str>,
}

impl Mail<'_> {
    pub(super) fn check(&self, allow_http: bool) -> Result<(), SetupError> {
        if self.has_own_server() {
            let server: SmtpUrl = self.server.expose().parse().map_err(bad_url)?;
            if server.is_exposed() && !allow_http {
                return Err(Field::Url.has(Fault::Unencrypted(SmtpUrl::HOW_TO_ENCRYPT)));
            }
        }
        let to = self.to.ok_or(Field::To.has(Fault::Missing))?;
        parse_mailboxes(to).map_err(|cause| Field::To.invalid(cause))?;
        if let Some(from) = self.from {
            let senders = parse_mailboxes(from).map_err(|cause| Field::From.invalid(cause))?;
            if senders.len() > 1 {
                return Err(Field::From.invalid("give one address"));
            }
        }
        Ok(())
    }

    pub(super) fn host(&self) -> Option<String> {
        let server: SmtpUrl = self.server.expose().parse().ok()?;
        Some(server.host().to_owned())
    }

    fn has_own_server(&self) -> bool {
        !self.server.expose().is_empty()
    }

    pub(crate) async fn message(
        &self,
        alert: Alert,
        shared: &MailServerSource,
    ) -> Result<Outgoing, &'static str> {
        let server = if self.has_own_server() {
            let (url, from) = (self.server.clone(), None);
            MailServer { url, from }
        } else {
            let stored = shared.current().await;
            let stored = stored.map_err(|_| "the mirror's mail server could not be looked up")?;
            stored.ok_or(
                "the mirror has no mail server: run `listings-mirror secret set --smtp-url`",
            )?
        };
        Ok(Outgoing::Mail {
            server: server.url,
            from: self.from.map(str::to_owned).or(server.from),
            to: self.to.unwrap_or_default().to_owned(),
            alert,
        })
    }
}
