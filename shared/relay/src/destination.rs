//! A destination as the user set it up.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use mirror_alerts::DigestSchedule;
use mirror_alerts::mail::{SmtpUrl, parse_mailboxes};
use mirror_model::{AlertKind, InvalidInput, Origin, Time, closest};
use mirror_sql::{Address, PostgresUrl, TlsFiles};
use serde::{Deserialize, Serialize};

use crate::filter::Filter;
use crate::{address, public};

/// The destination that stands for `--alert-email` and the stack's `alertEmail`.
const ALERT_EMAIL: &str = "alert-email";

const LONGEST_NAME: usize = 64;

/// Every look for work reads every destination, and so its files.
const MOST_TLS_KIB: usize = 32;

/// Letters, digits, `-` and `_`, in lower case.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct DestinationName(String);

impl DestinationName {
    pub(crate) fn alert_email() -> Self {
        Self(ALERT_EMAIL.into())
    }

    /// The mirror's own alert email, which only its settings can change.
    pub fn is_alert_email(&self) -> bool {
        self.0 == ALERT_EMAIL
    }
}

impl FromStr for DestinationName {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let name = text.trim().to_ascii_lowercase();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        if name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.len() <= LONGEST_NAME
            && name.chars().all(is_plain)
        {
            return Ok(Self(name));
        }
        // It is not quoted, since it may be a URL given in the wrong place.
        Err(InvalidInput(format!(
            "a destination's name is up to {LONGEST_NAME} letters, digits, '-' or '_', and starts with a letter or digit"
        )))
    }
}

impl fmt::Display for DestinationName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DestinationType {
    /// The mirror's changes, as Standard Webhooks.
    #[default]
    Changes,
    /// The vendor's webhooks, and rebuilt ones for those that were lost.
    Vendor,
    Slack,
    Teams,
    Email,
    /// The records, as a table for each kind.
    Postgres,
}

impl DestinationType {
    pub const ALL: &[Self] = &[
        Self::Changes,
        Self::Vendor,
        Self::Slack,
        Self::Teams,
        Self::Email,
        Self::Postgres,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Changes => "changes",
            Self::Vendor => "vendor",
            Self::Slack => "slack",
            Self::Teams => "teams",
            Self::Email => "email",
            Self::Postgres => "postgres",
        }
    }

    pub fn gets_alerts(self) -> bool {
        matches!(self, Self::Slack | Self::Teams | Self::Email)
    }
}

impl fmt::Display for DestinationType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for DestinationType {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let typed = text.trim().to_lowercase();
        if let Some(found) = Self::ALL.iter().find(|one| one.name() == typed) {
            return Ok(*found);
        }
        let names: Vec<_> = Self::ALL.iter().map(|one| one.name()).collect();
        let hint = closest(&typed, names.iter().copied())
            .map(|guess| format!(" did you mean {guess}?"))
            .unwrap_or_default();
        Err(InvalidInput(format!(
            "unknown type {text:?}:{hint} Choose from {}",
            names.join(", ")
        )))
    }
}

/// A URL, a header's value or a secret: text that `Debug` does not show.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Hidden(String);

impl Hidden {
    /// Takes it as pasted: whitespace around it is not part of it.
    pub fn new(text: &str) -> Self {
        Self(text.trim().to_owned())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Hidden {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}

/// What `destination add` and `destination edit` set.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Setup {
    #[serde(rename = "type")]
    pub(crate) destination_type: DestinationType,
    /// An HTTPS URL, or for `email` an SMTP one, or for `postgres` the database's.
    pub url: Hidden,
    /// Whether the URL may be unencrypted although it is not on this machine.
    pub allow_http: bool,
    /// Whether the URL may lead only to public addresses. The console sets this.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub public_only: bool,
    /// Sent with every request. The names are in lower case.
    pub headers: BTreeMap<String, Hidden>,
    /// The recipients of an `email` destination, separated by commas.
    pub to: Option<String>,
    /// The sender. By default it is the first recipient.
    pub from: Option<String>,
    pub filter: Filter,
    /// Unset for every kind, including those that later versions add.
    pub alerts: Option<BTreeSet<AlertKind>>,
    pub digest: Option<DigestSchedule>,
    /// The certificates that a `postgres` URL names, as they were when it was given.
    #[serde(skip_serializing_if = "TlsFiles::is_empty")]
    tls_files: TlsFiles,
    /// Whether `tls_files` have just been read, and so are not those of an earlier URL.
    #[serde(skip)]
    has_new_files: bool,
}

impl Setup {
    pub fn new(destination_type: DestinationType, url: &str) -> Self {
        Self {
            destination_type,
            url: Hidden::new(url),
            ..Self::default()
        }
    }

    pub fn destination_type(&self) -> DestinationType {
        self.destination_type
    }

    /// The checks for someone who has no access to this machine. The URL may borrow none of its
    /// files or logins, and with `public_only` must resolve to public addresses.
    pub async fn check_from_console(&self) -> Result<(), InvalidInput> {
        self.check()?;
        if self.destination_type == DestinationType::Postgres {
            let url: PostgresUrl = self.url.expose().parse()?;
            if url.names_files() {
                return Err(InvalidInput(
                    "--url names a certificate file, which the console cannot read: use `sslrootcert=system`, or add it with `listings-mirror destination add`".into(),
                ));
            }
            if url.borrows_login() {
                return Err(InvalidInput(
                    "--url would log in as the mirror's own process: give it a user and a host name, or add it with `listings-mirror destination add`".into(),
                ));
            }
        }
        self.check_reach().await
    }

    /// With `public_only`, looks up the URL's hosts and refuses any that is not public.
    pub(crate) async fn check_reach(&self) -> Result<(), InvalidInput> {
        if !self.public_only {
            return Ok(());
        }
        let url = self.url.expose();
        let hosts = match self.destination_type {
            DestinationType::Postgres => url.parse::<PostgresUrl>()?.hosts(),
            DestinationType::Email => Some(vec![url.parse::<SmtpUrl>()?.host().to_owned()]),
            _ => address::host_of(url).map(|host| vec![host]),
        };
        for host in hosts.ok_or_else(public::not_public)? {
            public::addresses_of(&host).await?;
        }
        Ok(())
    }

    /// Takes `Name: value`. With no value, it removes the header.
    pub fn set_header(&mut self, line: &str) -> Result<(), InvalidInput> {
        match address::parse_header(line)? {
            (name, "") => self.headers.remove(&name),
            (name, value) => self.headers.insert(name, Hidden::new(value)),
        };
        Ok(())
    }

    /// Takes in this machine's certificate files for a `postgres` URL. Only the command does so.
    pub fn read_tls_files(&mut self) -> Result<(), InvalidInput> {
        if self.destination_type != DestinationType::Postgres {
            return Ok(());
        }
        self.tls_files = self.url.expose().parse::<PostgresUrl>()?.read_tls_files()?;
        self.has_new_files = true;
        if self.tls_files.len() > MOST_TLS_KIB * 1024 {
            return Err(InvalidInput(format!(
                "the certificates in --url are over {MOST_TLS_KIB} KiB: name a file with only your server's authority, such as its region's"
            )));
        }
        Ok(())
    }

    /// Checks the setup before it is stored. The certificates of `old_url` do not pass to another.
    pub(crate) fn complete(&mut self, old_url: Option<&Hidden>) -> Result<(), InvalidInput> {
        self.check()?;
        if !std::mem::take(&mut self.has_new_files) && old_url != Some(&self.url) {
            self.tls_files = TlsFiles::default();
        }
        if self.destination_type == DestinationType::Postgres {
            let url: PostgresUrl = self.url.expose().parse()?;
            url.check_tls_files(&self.tls_files)?;
        }
        Ok(())
    }

    /// Where a `postgres` destination writes.
    pub(crate) async fn database(&self) -> Result<Address, InvalidInput> {
        self.check_reach().await?;
        let mut url: PostgresUrl = self.url.expose().parse()?;
        if self.public_only {
            for host in url.hosts_to_look_up() {
                url.connect_next_host_at(public::address_of(&host).await?);
            }
        }
        Ok(Address::postgres(url, self.tls_files.clone()))
    }

    /// Refuses whatever could not work, or would be ignored.
    fn check(&self) -> Result<(), InvalidInput> {
        use DestinationType::{Email, Postgres, Vendor};
        let own_type = self.destination_type;
        let (is_email, gets_alerts) = (own_type == Email, own_type.gets_alerts());
        let is_postgres = own_type == Postgres;
        if is_postgres && self.filter != Filter::default() {
            return Err(InvalidInput(
                "a postgres destination keeps every record, so it takes no filter: leave that out, and filter in SQL".into(),
            ));
        }
        let misplaced = [
            ("--to", self.to.is_some() && !is_email),
            ("--from", self.from.is_some() && !is_email),
            (
                "--header",
                !self.headers.is_empty() && (is_email || is_postgres),
            ),
            ("--alerts", self.alerts.is_some() && !gets_alerts),
            ("--digest", self.digest.is_some() && !gets_alerts),
            // A webhook holds only part of a record, under the vendor's own names.
            (
                "--where",
                !self.filter.conditions.is_empty() && own_type == Vendor,
            ),
        ];
        if let Some((flag, _)) = misplaced.iter().find(|(_, is_misplaced)| *is_misplaced) {
            return Err(InvalidInput(format!(
                "{flag} does not apply to a destination of type {own_type}: leave it out, or choose another --type"
            )));
        }
        let can_occur = |origin: &Origin| match origin {
            Origin::Webhook | Origin::Recovered => true,
            Origin::Polled => own_type != Vendor,
            Origin::Backfill | Origin::Erasure => own_type != Vendor && !gets_alerts,
        };
        if let Some(origin) = self.filter.origins.iter().find(|one| !can_occur(one)) {
            return Err(InvalidInput(format!(
                "a destination of type {own_type} gets nothing of origin {origin}: leave it out of --origin"
            )));
        }
        self.filter.check()?;
        if is_postgres {
            return address::check_postgres(self.url.expose(), self.allow_http);
        }
        if !is_email {
            return address::check_http(self.url.expose(), self.allow_http);
        }
        let server: SmtpUrl = self.url.expose().parse()?;
        server.check_encryption(self.allow_http)?;
        let Some(to) = &self.to else {
            return Err(InvalidInput(
                "an email destination needs recipients: add --to ADDR".into(),
            ));
        };
        parse_mailboxes(to)?;
        match self.from.as_deref().map(parse_mailboxes).transpose()? {
            Some(senders) if senders.len() > 1 => {
                Err(InvalidInput("--from takes one address".into()))
            }
            _ => Ok(()),
        }
    }
}

/// An item of the `config` table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Destination {
    pub(crate) name: DestinationName,
    /// Names its progress, so that one added under a removed one's name starts afresh.
    pub(crate) id: String,
    pub(crate) added_at: Time,
    #[serde(default)]
    pub(crate) paused: bool,
    pub(crate) setup: Setup,
    /// The Standard Webhooks secrets of a `changes` destination, the current one first.
    #[serde(default)]
    pub(crate) secrets: Vec<WebhookSecret>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct WebhookSecret {
    pub(crate) secret: Hidden,
    /// Set once it has been rotated out.
    pub(crate) signs_until: Option<Time>,
}

impl WebhookSecret {
    pub(crate) fn signs_at(&self, time: Time) -> bool {
        self.signs_until.is_none_or(|until| time < until)
    }
}

impl Destination {
    pub(crate) fn destination_type(&self) -> DestinationType {
        self.setup.destination_type
    }

    pub(crate) fn gets_alerts(&self) -> bool {
        self.destination_type().gets_alerts()
    }

    pub(crate) fn keeps_tables(&self) -> bool {
        self.destination_type() == DestinationType::Postgres
    }

    /// One that is limited to some stores is for their staff, who cannot mend the mirror.
    pub(crate) fn gets_mirror_problems(&self) -> bool {
        let asked = match &self.setup.alerts {
            Some(kinds) => kinds.contains(&AlertKind::MirrorProblem),
            None => self.setup.filter.locations.is_empty(),
        };
        asked && self.gets_alerts() && !self.name.is_alert_email()
    }
}
