//! Reads a `postgres://` URL. It may hold a password, so no message quotes it.
//!
//! The driver reads most of it. The TLS parameters are taken out first, since it knows few of them.

use std::path::PathBuf;
use std::str::FromStr;

use mirror_model::{InvalidInput, encryption};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};

use super::environment::{self, Variable};
use super::tls::{TlsFiles, TlsMode, read_pem};

const SCHEMES: [&str; 2] = ["postgres", "postgresql"];

/// It has no `Debug` and no `Display`, since it may hold a password.
pub struct PostgresUrl {
    pub(super) config: Config,
    pub(super) tls_mode: TlsMode,
    tls: TlsParameters,
    /// Set in each transaction, since a pooler keeps no setting of a connection.
    pub(super) search_path: Option<String>,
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
            Some(text) => text.replace('_', "-").parse().map_err(|_| {
                invalid("sslmode must be disable, allow, prefer, require, verify-ca or verify-full")
            })?,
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

/// Reads the URL alone, with nothing from this machine's environment.
impl FromStr for PostgresUrl {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        Self::parse(text, &[])
    }
}

/// The parts of a URL, still percent-encoded.
struct Parts<'a> {
    login: &'a str,
    hosts: &'a str,
    database: &'a str,
    parameters: &'a str,
}

impl<'a> Parts<'a> {
    fn of(after_scheme: &'a str) -> Self {
        let (place, parameters) = after_scheme.split_once('?').unwrap_or((after_scheme, ""));
        let (login, place) = place.rsplit_once('@').unwrap_or(("", place));
        let (hosts, database) = place.split_once('/').unwrap_or((place, ""));
        Self {
            login,
            hosts,
            database,
            parameters,
        }
    }

    /// Whether the URL says what this parameter would.
    fn has(&self, parameter: &str) -> bool {
        let (user, password) = self.login.split_once(':').unwrap_or((self.login, ""));
        let is_in_place = match parameter {
            "user" => !user.is_empty(),
            "password" => !password.is_empty(),
            "host" => !self.hosts.is_empty(),
            "port" => self.hosts.split(',').any(has_port),
            "dbname" => !self.database.is_empty(),
            _ => false,
        };
        let mut named = self
            .parameters
            .split('&')
            .filter_map(|it| it.split_once('='));
        is_in_place || named.any(|(name, value)| name == parameter && !value.is_empty())
    }

    /// The URL for the driver, up to where its parameters go.
    fn start(&self) -> String {
        // The driver ends the password at the first @, wherever that is.
        let login = match self.login {
            "" => String::new(),
            login => login.replace('@', "%40") + "@",
        };
        let (hosts, database) = (self.hosts, self.database);
        if hosts.is_empty() || hosts.split(',').any(has_port) {
            return format!("postgres://{login}{hosts}/{database}?");
        }
        // It would give these hosts the default port, and take a later `port` for another host's.
        let as_parameter = |host: &str| format!("host={}&", host.trim_matches(['[', ']']));
        let hosts: String = hosts.split(',').map(as_parameter).collect();
        format!("postgres://{login}/{database}?{hosts}")
    }
}

fn has_port(host: &str) -> bool {
    host.contains(':') && !host.ends_with(']')
}

impl PostgresUrl {
    /// Reads the URL as `psql` does, with libpq's variables and password file.
    pub(crate) fn with_environment(text: &str) -> Result<Self, InvalidInput> {
        let mut url = Self::parse(text, &environment::variables())?;
        if url.config.get_password().is_none_or(<[u8]>::is_empty)
            && let Some(password) = environment::saved_password(&url.config)
        {
            url.config.password(password);
        }
        Ok(url)
    }

    fn parse(text: &str, variables: &[Variable]) -> Result<Self, InvalidInput> {
        let rest =
            after_scheme(text).ok_or_else(|| invalid("the URL must start with postgres://"))?;
        if rest.contains(['\n', '\r']) {
            return Err(invalid("the URL has a line break in it: paste it again"));
        }
        let parts = Parts::of(rest);
        let mut url = parts.start();
        let mut config: Config = url.parse().map_err(|_| unreadable())?;

        let (mut tls, mut search_path) = (TlsParameters::default(), None);
        for parameter in parts.parameters.split('&').filter(|one| !one.is_empty()) {
            let (name, value) = parameter.split_once('=').ok_or_else(unreadable)?;
            if tls.take(name, value) {
                continue;
            } else if let Some(path) = search_path_in(name, value) {
                search_path = Some(path);
                continue;
            }
            url += &format!("{name}={}&", value.replace('@', "%40"));
            // If the first @ is still to come, this "name" may be part of a password.
            config = url.parse().map_err(|_| match parts.parameters.contains('@') {
                true => unreadable(),
                false => InvalidInput(format!(
                    "the URL's parameter {name:?} is not supported, or has a value that is not: correct it, or leave it out"
                )),
            })?;
        }
        for variable in variables.iter().filter(|it| !parts.has(it.parameter)) {
            let (name, parameter) = (variable.name, variable.parameter);
            let values = match parameter {
                "host" => variable.value.split(',').collect(),
                _ => vec![variable.value.as_str()],
            };
            for value in values {
                let value = utf8_percent_encode(value, NON_ALPHANUMERIC).to_string();
                if let Some(path) = search_path_in(parameter, &value) {
                    search_path = Some(path);
                } else if !tls.take(parameter, &value) {
                    url += &format!("{parameter}={value}&");
                }
            }
            config = url.parse().map_err(|_| {
                InvalidInput(format!(
                    "{name} has a value that is not supported: correct it, or unset it"
                ))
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
        // Of several hosts, the others are standbys.
        if config.get_hosts().len() > 1 {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        let tls_mode = tls.mode()?;
        Ok(Self {
            config,
            tls_mode,
            tls,
            search_path,
        })
    }

    /// Puts the tables in this schema, whatever the search path is.
    pub fn use_schema(&mut self, name: &str) {
        self.search_path = Some(format!(r#""{}""#, name.trim().replace('"', r#""""#)));
    }
}

/// The path, if this parameter does nothing but set that. A pooler refuses or ignores `options`.
fn search_path_in(name: &str, encoded: &str) -> Option<String> {
    let options = percent_decode_str(encoded).decode_utf8().ok()?;
    let setting = (options.strip_prefix("-c")).or(options.strip_prefix("--"))?;
    let path = setting.trim().strip_prefix("search_path=")?;
    (name == "options" && !path.contains(' ')).then(|| path.to_owned())
}

fn after_scheme(text: &str) -> Option<&str> {
    let (scheme, rest) = text.trim().split_once("://")?;
    let is_postgres = SCHEMES.contains(&scheme.to_lowercase().as_str());
    is_postgres.then_some(rest)
}

impl PostgresUrl {
    pub const HOW_TO_ENCRYPT: &str = "add ?sslmode=verify-full or ?sslmode=require to it";

    /// Whether the text starts as such a URL does.
    pub fn is_meant_by(text: &str) -> bool {
        after_scheme(text).is_some()
    }

    /// Whether the password and the records could cross a network unencrypted.
    pub fn is_exposed(&self) -> bool {
        let is_encrypted = self.tls_mode >= TlsMode::Require;
        let is_exposed = |host: &String| encryption::is_exposed(host, is_encrypted);
        self.tcp_hosts().iter().any(is_exposed)
    }

    /// Every name and address that it may connect to. `None` if one is a socket file.
    pub fn hosts(&self) -> Option<Vec<String>> {
        let mut hosts = self.config.get_hosts().iter();
        (hosts.all(|host| tcp_name(host).is_some())).then(|| self.tcp_hosts())
    }

    /// The hosts that have no `hostaddr`, in order.
    pub fn hosts_to_look_up(&self) -> Vec<String> {
        let hosts = self
            .config
            .get_hosts()
            .iter()
            .skip(self.config.get_hostaddrs().len());
        hosts.filter_map(tcp_name).map(str::to_owned).collect()
    }

    /// Gives the first of those its address. TLS still checks its name.
    pub fn connect_next_host_at(&mut self, address: std::net::IpAddr) {
        self.config.hostaddr(address);
    }

    fn tcp_hosts(&self) -> Vec<String> {
        let names = self.config.get_hosts().iter().filter_map(tcp_name);
        let addresses = self.config.get_hostaddrs().iter().map(ToString::to_string);
        names.map(str::to_owned).chain(addresses).collect()
    }

    /// Whether the server would be told, or could see, which user this process runs as.
    pub fn borrows_login(&self) -> bool {
        self.config.get_user().is_none_or(str::is_empty) || self.hosts().is_none()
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
        self.check_tls_files(&files)?;
        Ok(files)
    }

    /// Refuses files with which no connection could be made.
    pub fn check_tls_files(&self, files: &TlsFiles) -> Result<(), InvalidInput> {
        files.check(self.tls_mode)
    }

    /// How to connect, and how to try again if the server objects to that.
    pub(super) fn attempts(&self) -> (SslMode, Option<SslMode>) {
        let hosts = self.config.get_hosts();
        // The driver prefers a `hostaddr` even to a socket file.
        let is_socket = self.config.get_hostaddrs().is_empty()
            && hosts.iter().all(|host| tcp_name(host).is_none());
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
