//! What the user sets for a destination, and the checks that it must pass before it is stored.

use std::collections::{BTreeMap, BTreeSet};

use mirror_alerts::DigestSchedule;
use mirror_model::{AlertKind, InvalidInput, Origin};
use mirror_query::Cadence;
use mirror_signature::Secret;
use mirror_sql::TlsFiles;
use serde::{Deserialize, Serialize};

use crate::destination_type::DestinationType;
use crate::filter::{Filter, Matcher};
use crate::hidden::Hidden;
use crate::public;
use crate::setup_error::{Fault, Field, SetupError, bad_url};
use crate::target::{Database, Endpoint, Mail, Target, parse_header};
use crate::width::MOST_CONCURRENCY;

const LONGEST_URL: usize = 4096;

/// It is flat, as the flags, the form and the stored item are. [`Self::target`] picks out the parts
/// that its type uses.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    #[serde(rename = "type")]
    pub(crate) destination_type: DestinationType,
    /// An HTTPS URL, or for `email` an SMTP one, or for `postgres` the database's. It is empty for
    /// mail through the mirror's own server.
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
    /// The sender. By default it is the login if that is an address, or else the first recipient.
    pub from: Option<String>,
    pub filter: Filter,
    /// Unset for every kind, including those that later versions add.
    pub alerts: Option<BTreeSet<AlertKind>>,
    pub digest: Option<DigestSchedule>,
    /// The most stars that a poor review has. By default it is the account's number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_rating: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<Cadence>,
    /// A `vendor` destination's own signing secret. By default it has the account's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<Hidden>,
    /// HTTP statuses beside 2xx that count as taken.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub accept: BTreeSet<u16>,
    /// Whether a rebuilt event leaves out what would otherwise be a stand-in.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub omit_unknown: bool,
    /// The most requests that it is sent at once, when it has fallen behind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrency: Option<u16>,
    /// The schema for a `postgres` destination's tables.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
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

    pub fn uses_mail_server(&self) -> bool {
        self.destination_type == DestinationType::Email && self.url.expose().is_empty()
    }

    pub(crate) fn target(&self) -> Target<'_> {
        let url = &self.url;
        let endpoint = Endpoint {
            url,
            headers: &self.headers,
        };
        match self.destination_type {
            DestinationType::Changes => Target::Changes(endpoint),
            DestinationType::Vendor => Target::Vendor(endpoint),
            DestinationType::Slack => Target::Slack(endpoint),
            DestinationType::Teams => Target::Teams(endpoint),
            DestinationType::Email => Target::Email(Mail {
                server: url,
                from: self.from.as_deref(),
                to: self.to.as_deref(),
            }),
            DestinationType::Postgres => Target::Postgres(Database {
                url,
                tls_files: &self.tls_files,
                public_only: self.public_only,
                schema: self.schema.as_deref(),
            }),
        }
    }

    /// Takes `Name: value`. With no value, it removes the header.
    pub fn set_header(&mut self, line: &str) -> Result<(), SetupError> {
        match parse_header(line)? {
            (name, "") => self.headers.remove(&name),
            (name, value) => self.headers.insert(name, Hidden::new(value)),
        };
        Ok(())
    }

    /// Takes in this machine's certificate files for a `postgres` URL. Only the command does so.
    pub fn read_tls_files(&mut self) -> Result<(), SetupError> {
        if let Target::Postgres(database) = self.target() {
            self.tls_files = database.read_tls_files()?;
            self.has_new_files = true;
        }
        Ok(())
    }

    /// Checks the setup before it is stored. The certificates of `old_url` do not pass to another.
    pub(crate) fn complete(&mut self, old_url: Option<&Hidden>) -> Result<(), SetupError> {
        self.check()?;
        if !std::mem::take(&mut self.has_new_files) && old_url != Some(&self.url) {
            self.tls_files = TlsFiles::default();
        }
        match self.target() {
            Target::Postgres(database) => database.check_tls_files(),
            _ => Ok(()),
        }
    }

    /// The checks for someone who has no access to this machine. The URL may borrow none of its
    /// files or logins, and with `public_only` must resolve to public addresses.
    pub async fn check_from_console(&self) -> Result<(), SetupError> {
        self.check()?;
        if let Target::Postgres(database) = self.target() {
            database.check_borrows_nothing()?;
        }
        self.check_reach().await.map_err(bad_url)
    }

    /// With `public_only`, looks up the URL's hosts and refuses any that is not public.
    pub(crate) async fn check_reach(&self) -> Result<(), InvalidInput> {
        if !self.public_only || self.uses_mail_server() {
            return Ok(());
        }
        public::check_hosts(self.target().hosts()).await
    }

    /// Refuses whatever could not work, or would be ignored.
    fn check(&self) -> Result<(), SetupError> {
        let own_type = self.destination_type;
        for field in self.given_fields() {
            own_type.check_takes(field)?;
        }
        if let Some(origin) = self.filter.origins.iter().find(|it| !own_type.gets(**it)) {
            return Err(Field::Origin.invalid(format!(
                "a destination of type {own_type} gets nothing of origin {origin}, so leave that out"
            )));
        }
        self.filter.check()?;
        if own_type.gets_alerts() {
            self.check_alerts()?;
        }
        if let Some(status) = self.accept.iter().find(|it| !(200..600).contains(*it)) {
            return Err(Field::Accept.invalid(format!("{status} is not a status from 200 to 599")));
        }
        if (self.concurrency).is_some_and(|it| !(1..=MOST_CONCURRENCY).contains(&it)) {
            return Err(
                Field::Concurrency.invalid(format!("it must be from 1 to {MOST_CONCURRENCY}"))
            );
        }
        if let Some(secret) = &self.secret {
            Secret::new(secret.expose()).map_err(|cause| Field::Secret.invalid(cause))?;
        }
        if self.url.expose().len() > LONGEST_URL {
            return Err(Field::Url.invalid(format!("it is longer than {LONGEST_URL} bytes")));
        }
        self.target().check(self.allow_http)
    }

    fn check_alerts(&self) -> Result<(), SetupError> {
        if self.max_rating.is_some_and(|stars| stars > 5) {
            return Err(Field::MaxRating.invalid("it must be from 0 to 5"));
        }
        if self.alerts.as_ref().is_some_and(BTreeSet::is_empty) && self.report.is_none() {
            return Err(Field::Alerts.invalid("with no alert and no report, nothing would be sent"));
        }
        Ok(())
    }

    /// The most stars that a poor review has. `max_rating` is the account's.
    pub(crate) fn threshold(&self, matcher: &Matcher, max_rating: u8) -> u8 {
        (self.max_rating.or(matcher.most_stars())).unwrap_or(max_rating)
    }

    /// Refuses a condition on `rating` that no poor review meets. `max_rating` is the account's.
    pub(crate) fn check_threshold(&self, max_rating: u8) -> Result<(), SetupError> {
        let matcher = self.filter.compile()?;
        let threshold = self.threshold(&matcher, max_rating);
        match matcher.stars() {
            Some(stars) if stars.iter().all(|stars| *stars > threshold) => {
                Err(Field::Where.invalid(format!(
                    "a review alerts at {threshold} stars or fewer, and no such review meets this: raise the threshold, or change the condition"
                )))
            }
            _ => Ok(()),
        }
    }

    fn given_fields(&self) -> impl Iterator<Item = Field> {
        let filter = &self.filter;
        let fields = [
            (Field::To, self.to.is_some()),
            (Field::From, self.from.is_some()),
            (Field::Header, !self.headers.is_empty()),
            (Field::Alerts, self.alerts.is_some()),
            (Field::Digest, self.digest.is_some()),
            (Field::MaxRating, self.max_rating.is_some()),
            (Field::Report, self.report.is_some()),
            (Field::Secret, self.secret.is_some()),
            (Field::Accept, !self.accept.is_empty()),
            (Field::OmitUnknown, self.omit_unknown),
            (Field::Concurrency, self.concurrency.is_some()),
            (Field::Schema, self.schema.is_some()),
            (Field::Kind, !filter.kinds.is_empty()),
            (Field::Event, !filter.events.is_empty()),
            (Field::Location, !filter.locations.is_empty()),
            (Field::Where, !filter.conditions.is_empty()),
            (Field::Origin, !filter.origins.is_empty()),
        ];
        let given = fields.into_iter().filter(|(_, is_given)| *is_given);
        given.map(|(field, _)| field)
    }
}

impl DestinationType {
    pub fn check_takes(self, field: Field) -> Result<(), SetupError> {
        if !self.takes(field) {
            return Err(field.has(Fault::Misplaced(self)));
        }
        Ok(())
    }

    fn takes(self, field: Field) -> bool {
        use DestinationType::{Changes, Email, Postgres, Vendor};
        match field {
            Field::Url => true,
            Field::To | Field::From => self == Email,
            Field::Secret | Field::OmitUnknown | Field::Events => self == Vendor,
            Field::Header | Field::Accept => self != Email && self != Postgres,
            Field::Concurrency => self == Changes || self == Vendor,
            Field::Alerts | Field::Digest | Field::MaxRating | Field::Report => self.gets_alerts(),
            // Tables keep every record, from a first copy on.
            Field::Kind | Field::Event | Field::Location | Field::Origin | Field::Since => {
                self != Postgres
            }
            // A webhook holds only part of a record, under the vendor's own names.
            Field::Where => self != Postgres && self != Vendor,
            Field::Replace | Field::Schema => self == Postgres,
        }
    }

    fn gets(self, origin: Origin) -> bool {
        match origin {
            Origin::Webhook | Origin::Recovered => true,
            Origin::Polled => self != Self::Vendor,
            Origin::Backfill | Origin::Erasure => self != Self::Vendor && !self.gets_alerts(),
        }
    }
}
