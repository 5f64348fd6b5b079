//! The address and login of a mail server, as people type them.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Tls, TlsParameters};
use lettre::{AsyncSmtpTransport, Tokio1Executor};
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
    /// `?tls=opportunistic` is not enough.
    is_encrypted: bool,
    transport: AsyncSmtpTransport<Tokio1Executor>,
}

impl SmtpUrl {
    pub const HOW_TO_ENCRYPT: &str = "use smtps:// or add ?tls=required";

    pub fn host(&self) -> &str {
        &self.host
    }

    /// Whether the login and the mail could cross a network unencrypted.
    pub fn is_exposed(&self) -> bool {
        encryption::is_exposed(&self.host, self.is_encrypted)
    }

    pub(super) fn transport(&self) -> AsyncSmtpTransport<Tokio1Executor> {
        self.transport.clone()
    }
}

impl FromStr for SmtpUrl {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        Self::parse(text, None)
    }
}

impl SmtpUrl {
    /// With `address`, it connects there and does not look the host up. TLS still checks its name.
    pub fn parse(text: &str, address: Option<IpAddr>) -> Result<Self, InvalidInput> {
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
        let is_smtps = url.scheme() == "smtps";
        if !is_smtps && !matches!(tls, None | Some("required" | "opportunistic")) {
            return Err(unreadable("tls is neither required nor opportunistic"));
        }

        let mut connected_to = url.clone();
        if let Some(address) = address {
            connected_to
                .set_ip_host(address)
                .map_err(|()| unreadable("it has no host"))?;
        }
        let no_tls = |_| unreadable("TLS cannot be set up for its host");
        let mut transport = AsyncSmtpTransport::<Tokio1Executor>::from_url(connected_to.as_str())
            .map_err(no_tls)?;
        if address.is_some() && (is_smtps || tls.is_some()) {
            let named = TlsParameters::new(host.to_owned()).map_err(no_tls)?;
            transport = transport.tls(match tls {
                _ if is_smtps => Tls::Wrapper(named),
                Some("required") => Tls::Required(named),
                _ => Tls::Opportunistic(named),
            });
        }
        if let Some((user, password)) = login.and_then(|login| login.split_once(':')) {
            transport = transport.credentials(Credentials::new(decode(user)?, decode(password)?));
        }
        Ok(Self {
            host: host.to_owned(),
            is_encrypted: is_smtps || tls == Some("required"),
            transport: transport.build(),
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
