//! The address and login of a mail server, as people type them.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use lettre::message::Mailbox;
use lettre::transport::smtp::authentication::Credentials;
use mirror_model::{InvalidInput, encryption};
use percent_encoding::percent_decode_str;
use url::Url;

/// `smtps://USER:PASSWORD@HOST`, or `smtp://USER:PASSWORD@HOST:587?tls=required`.
///
/// The login is everything up to the last `@`, so a password can be pasted as it is, even if it
/// holds `/`, `?`, `#` or `@`. Percent-encoding works too. No error or `Debug` output shows it.
#[derive(Clone)]
pub struct SmtpUrl {
    host: String,
    port: u16,
    /// Connected to in place of the host, whose name TLS still checks.
    address: Option<IpAddr>,
    pub(super) encryption: Encryption,
    /// The user and the password.
    login: Option<(String, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Encryption {
    None,
    Opportunistic,
    Required,
    Wrapper,
}

impl SmtpUrl {
    pub const HOW_TO_ENCRYPT: &str = "use smtps:// or add ?tls=required";

    pub fn host(&self) -> &str {
        &self.host
    }

    /// Whether the login and the mail could cross a network unencrypted.
    pub fn is_exposed(&self) -> bool {
        let is_encrypted = matches!(self.encryption, Encryption::Required | Encryption::Wrapper);
        encryption::is_exposed(&self.host, is_encrypted)
    }

    /// Has it connect to an address that has been checked, and not look the host up again.
    pub fn connect_at(&mut self, address: IpAddr) {
        self.address = Some(address);
    }

    /// The user, if that is an address. Most providers send only in its name.
    pub fn own_mailbox(&self) -> Option<Mailbox> {
        self.login.as_ref()?.0.parse().ok()
    }

    pub(super) fn socket(&self) -> (String, u16) {
        let host = self.host.trim_matches(['[', ']']).to_owned();
        (self.address.map_or(host, |it| it.to_string()), self.port)
    }

    pub(super) fn credentials(&self) -> Option<Credentials> {
        self.login.clone().map(Credentials::from)
    }
}

impl FromStr for SmtpUrl {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let (scheme, rest) = (text.trim().split_once("://"))
            .filter(|(scheme, _)| ["smtp", "smtps"].contains(&scheme.to_lowercase().as_str()))
            .ok_or_else(|| unreadable("it does not start with smtp:// or smtps://"))?;
        let (login, server) = match rest.rsplit_once('@') {
            Some((login, server)) => (Some(login), server),
            None => (None, rest),
        };
        let url = Url::parse(&format!("{scheme}://{server}"))
            .map_err(|_| unreadable("its host or port is not valid"))?;
        let host = url.host_str().ok_or_else(|| unreadable("it has no host"))?;
        let tls = url.query_pairs().find(|(name, _)| name == "tls");
        let tls = tls.as_ref().map(|(_, value)| value.as_ref());
        let (encryption, usual_port) = match tls {
            _ if url.scheme() == "smtps" => (Encryption::Wrapper, 465),
            Some("required") => (Encryption::Required, 587),
            Some("opportunistic") => (Encryption::Opportunistic, 587),
            None => (Encryption::None, 25),
            Some(_) => return Err(unreadable("tls is neither required nor opportunistic")),
        };
        let login = match login.and_then(|login| login.split_once(':')) {
            Some((user, password)) => Some((decode(user)?, decode(password)?)),
            None => None,
        };
        Ok(Self {
            host: host.to_owned(),
            port: url.port().unwrap_or(usual_port),
            address: None,
            encryption,
            login,
        })
    }
}

fn decode(text: &str) -> Result<String, InvalidInput> {
    match percent_decode_str(text).decode_utf8() {
        Ok(decoded) => Ok(decoded.into_owned()),
        Err(_) => Err(InvalidInput(
            "the login in the SMTP URL cannot be read: percent-encode each % in it as %25".into(),
        )),
    }
}

fn unreadable(cause: &str) -> InvalidInput {
    InvalidInput(format!(
        "the SMTP URL cannot be read, as {cause}: write smtps://USER:PASSWORD@HOST, \
         or smtp://USER:PASSWORD@HOST:587?tls=required"
    ))
}

impl fmt::Debug for SmtpUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SmtpUrl").finish_non_exhaustive()
    }
}
