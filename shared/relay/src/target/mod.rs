//! Where a destination's messages go. Each type has what it needs, and a module that checks its
//! address and puts a message in its form.

pub(crate) mod changes;
mod chat;
mod email;
mod http;
mod postgres;
pub(crate) mod vendor;

pub(crate) use email::Mail;
pub(crate) use http::{Endpoint, parse_header};
pub(crate) use postgres::Database;

use crate::setup_error::SetupError;
use crate::transport::Answer;

pub(crate) enum Target<'a> {
    Changes(Endpoint<'a>),
    Vendor(Endpoint<'a>),
    Slack(Endpoint<'a>),
    Teams(Endpoint<'a>),
    Email(Mail<'a>),
    /// The recipient of `--alert-email` or `alertEmail`, whom the host knows how to reach.
    AlertEmail,
    Postgres(Database<'a>),
}

impl Target<'_> {
    pub(crate) fn check(&self, allow_http: bool) -> Result<(), SetupError> {
        match self {
            Self::Changes(endpoint)
            | Self::Vendor(endpoint)
            | Self::Slack(endpoint)
            | Self::Teams(endpoint) => endpoint.check(allow_http),
            Self::Email(mail) => mail.check(allow_http),
            Self::AlertEmail => Ok(()),
            Self::Postgres(database) => database.check(allow_http),
        }
    }

    /// Corrects the verdict by what the answer says.
    pub(crate) fn read_answer(&self, answer: &mut Answer) {
        match self {
            Self::Slack(_) => chat::read_slack_answer(answer),
            Self::Teams(_) => chat::read_teams_answer(answer),
            _ => {}
        }
    }

    /// Every name and address that it may connect to. `None` if it is not reached by one.
    pub(crate) fn hosts(&self) -> Option<Vec<String>> {
        match self {
            Self::Changes(endpoint)
            | Self::Vendor(endpoint)
            | Self::Slack(endpoint)
            | Self::Teams(endpoint) => Some(vec![endpoint.host()?]),
            Self::Email(mail) => Some(vec![mail.host()?]),
            Self::AlertEmail => None,
            Self::Postgres(database) => database.hosts(),
        }
    }
}
