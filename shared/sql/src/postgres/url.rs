//! Reads a `postgres://` URL. It may hold a password, so no message quotes it.
//!
//! The driver reads most of it. The TLS parameters are taken out first, since it knows few of them.

use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;

use mirror_model::InvalidInput;
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::tls::{TlsFiles, TlsMode, read_pem};

const SCHEMES: [&str; 2] = ["postgres", "postgresql"];

/// It has no `Debug` and no `Display`, since it may hold a password.
pub struct PostgresUrl {
    pub(super) config: Config,
    pub(super) tls_mode: TlsMode,
    tls: TlsParameters,
}

#[derive(Default)]
struct TlsParameters {
    mode: Option<String>,
    root: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

impl TlsParameters {
    /// Returns false if the parameter is not one of these.
    fn take(&mut self, name: &str, value: &str) -> bool {
        let slot = match name {
            "sslmode" => &mut self.mode,
            "sslrootcert" => &mut self.root,
            "sslcert" => &mut self.certificate,
            "sslkey" => &mut self.key,
            _ => return false,
        };
        let value = percent_decode_str(value).decode_utf8_lossy();
        *slot = (!value.is_empty()).then(|| value.into_owned());
        true
    }

    fn trusts_system(&self) -> bool {
        self.root.as_deref() == Some("system")
    }

    fn mode(&self) -> Result<TlsMode, InvalidInput> {
        let mode = match &self.mode {
            Some(text) => text.parse()?,
            None if self.trusts_system() => TlsMode::VerifyFull,
            None => TlsMode::Prefer,
        };
        // Anyone can get a certificate from a public authority, so only its name proves anything.
        if self.trusts_system() && mode != TlsMode::VerifyFull {
            return Err(invalid("sslrootcert=system needs sslmode=verify-full"));
        }
        Ok(mode)
    }
}

fn invalid(message: &str) -> InvalidInput {
    InvalidInput(message.to_owned())
}

fn unreadable() -> InvalidInput {
    invalid(
        "the URL cannot be read: write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with %3F for a ? in the password",
    )
}

impl FromStr for PostgresUrl {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let rest =
            after_scheme(text).ok_or_else(|| invalid("the URL must start with postgres://"))?;
        if rest.contains(['\n', '\r']) {
            return Err(invalid("the URL has a line break in it: paste it again"));
        }
        let (place, parameters) = rest.split_once('?').unwrap_or((rest, ""));
        // The driver ends the password at the first @, wherever that is.
        let mut url = match place.rsplit_once('@') {
            Some((user, host)) => format!("postgres://{}@{host}?", user.replace('@', "%40")),
            None => format!("postgres://{place}?"),
        };
        let mut config: Config = url.parse().map_err(|_| unreadable())?;

        let mut tls = TlsParameters::default();
        for parameter in parameters.split('&').filter(|one| !one.is_empty()) {
            let (name, value) = parameter.split_once('=').ok_or_else(unreadable)?;
            if tls.take(name, value) {
                continue;
            }
            url += &format!("{name}={}&", value.replace('@', "%40"));
            // If the first @ is still to come, this "name" may be part of a password.
            config = url.parse().map_err(|_| match parameters.contains('@') {
                true => unreadable(),
                false => InvalidInput(format!(
                    "the URL's parameter {name:?} is not supported, or has a value that is not: correct it, or leave it out"
                )),
            })?;
        }

        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(invalid(
                "the URL has no host: write postgres://USER:PASSWORD@HOST/DATABASE",
            ));
        }
        if config.get_application_name().is_none() {
            config.application_name("listings-mirror");
        }
        let tls_mode = tls.mode()?;
        Ok(Self {
            config,
            tls_mode,
            tls,
        })
    }
}

fn after_scheme(text: &str) -> Option<&str> {
    let (scheme, rest) = text.trim().split_once("://")?;
    let is_postgres = SCHEMES.contains(&scheme.to_lowercase().as_str());
    is_postgres.then_some(rest)
}

impl PostgresUrl {
    /// Whether the text starts as such a URL does.
    pub fn is_meant_by(text: &str) -> bool {
        after_scheme(text).is_some()
    }

    /// Whether nothing is ever sent unencrypted beyond this machine.
    pub fn is_private(&self) -> bool {
        let is_local = |host: &Host| match tcp_name(host) {
            Some(name) => {
                name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
            }
            None => true,
        };
        let addresses = self.config.get_hostaddrs();
        self.tls_mode >= TlsMode::Require
            || (self.config.get_hosts().iter().all(is_local)
                && addresses.iter().all(IpAddr::is_loopback))
    }

    /// Every name and address that it may connect to. `None` if one is a socket file.
    pub fn hosts(&self) -> Option<Vec<String>> {
        let names = self.config.get_hosts().iter();
        let names = names.map(|host| tcp_name(host).map(str::to_owned));
        let addresses = self.config.get_hostaddrs().iter();
        names
            .chain(addresses.map(|ip| Some(ip.to_string())))
            .collect()
    }

    pub fn names_files(&self) -> bool {
        let tls = &self.tls;
        let names_root = tls.root.is_some() && !tls.trusts_system();
        names_root || tls.certificate.is_some() || tls.key.is_some()
    }

    /// Reads the files that it names, or else libpq's `~/.postgresql/root.crt` if there is one.
    pub fn read_tls_files(&self) -> Result<TlsFiles, InvalidInput> {
        if self.tls_mode == TlsMode::Disable {
            return Ok(TlsFiles::default());
        }
        let read = |name, path: &Option<String>| {
            let path = path.as_ref().map(PathBuf::from);
            path.map(|path| read_pem(name, &path)).transpose()
        };
        let usual_root = std::env::home_dir().map(|home| home.join(".postgresql/root.crt"));
        let root = match (&self.tls.root, usual_root) {
            _ if self.tls.trusts_system() => None,
            (None, Some(usual)) if usual.exists() => Some(read_pem("sslrootcert", &usual)?),
            (named, _) => read("sslrootcert", named)?,
        };
        let files = TlsFiles {
            root,
            certificate: read("sslcert", &self.tls.certificate)?,
            key: read("sslkey", &self.tls.key)?,
        };
        files.check(self.tls_mode)?;
        Ok(files)
    }

    pub(crate) fn set_default_password(&mut self, password: &str) {
        if self.config.get_password().is_none() {
            self.config.password(password);
        }
    }

    /// How to connect, and how to try again if the server objects to that.
    pub(super) fn attempts(&self) -> (SslMode, Option<SslMode>) {
        let hosts = self.config.get_hosts();
        let is_socket = !hosts.is_empty() && hosts.iter().all(|host| tcp_name(host).is_none());
        match self.tls_mode {
            _ if is_socket => (SslMode::Disable, None),
            TlsMode::Disable => (SslMode::Disable, None),
            TlsMode::Allow => (SslMode::Disable, Some(SslMode::Prefer)),
            TlsMode::Prefer => (SslMode::Prefer, Some(SslMode::Disable)),
            TlsMode::Require | TlsMode::VerifyCa | TlsMode::VerifyFull => (SslMode::Require, None),
        }
    }
}

/// `None` for a Unix socket.
fn tcp_name(host: &Host) -> Option<&str> {
    match host {
        Host::Tcp(name) => Some(name),
        #[cfg(unix)]
        Host::Unix(_) => None,
    }
}
