//! The flags that `destination add` and `destination edit` share.

use std::io::IsTerminal;
use std::str::FromStr;

use mirror_alerts::DigestSchedule;
use mirror_model::AlertKind;
use mirror_query::Cadence;
use mirror_relay::{Field, Filter, Hidden, Setup, SetupError};

// Values are read here and not by clap, whose errors quote them: a URL or a header may be a secret.
#[derive(clap::Args, Default, PartialEq)]
pub(crate) struct SetupArgs {
    /// Where to send: an HTTPS URL, smtps://USER:PASSWORD@HOST for email, or postgres://USER:PASSWORD@HOST/DATABASE. `-` reads it from standard input [default for email: the mirror's mail server]
    #[arg(long)]
    pub url: Option<String>,

    /// For postgres: the schema for the tables [default: the first in the search path]
    #[arg(long, value_name = "NAME")]
    schema: Option<String>,

    #[command(flatten)]
    receiver: ReceiverArgs,

    #[command(flatten)]
    alert: AlertArgs,
}

/// The flags that `listen` has too.
#[derive(clap::Args, Default, PartialEq)]
pub(crate) struct ReceiverArgs {
    /// Allow a URL that is not encrypted, although it is not on this machine
    #[arg(long)]
    pub allow_http: bool,

    /// Send this header too. Repeat it for more
    #[arg(long, short = 'H', value_name = "'NAME: VALUE'")]
    header: Vec<String>,

    /// Count these HTTP statuses as taken too, such as 302
    #[arg(long, value_name = "STATUS,…", value_delimiter = ',')]
    accept: Vec<String>,

    /// For vendor: sign with a secret of its own, which `-` reads from standard input [default: the account's]
    #[arg(long, value_name = "-")]
    secret: Option<String>,

    /// For vendor: leave out of a rebuilt event what REST does not say, and send no stand-in
    #[arg(long)]
    omit_unknown: bool,

    /// For changes and vendor: send up to this many at once when it has fallen behind, from 1 to 256 [default: 32]
    #[arg(long, value_name = "N")]
    concurrency: Option<u16>,

    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Filters")]
struct FilterArgs {
    /// Only these kinds of record
    #[arg(long, value_name = "KIND,…", value_delimiter = ',')]
    kind: Vec<String>,

    /// Only these webhook events. `interaction.*` or `interaction` takes all that start so
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    event: Vec<String>,

    /// Only these stores: ids, tag:NAME, folder:NAME or code:STORE_ID
    #[arg(long, value_name = "STORE,…", value_delimiter = ',')]
    location: Vec<String>,

    /// Only changes after which this holds, as in 'rating<=2'. Repeat it for more
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<String>,

    /// Only these origins: webhook, recovered, polled, backfill, erasure [default: all but backfill]
    #[arg(long, value_name = "ORIGIN,…", value_delimiter = ',')]
    origin: Vec<String>,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Alerts")]
struct AlertArgs {
    /// Only these alerts, such as poor_review,listing_failed, or none [default: all]
    #[arg(long, value_name = "ALERT,…")]
    alerts: Vec<String>,

    /// A review is poor at this many stars or fewer [default: the account's number]
    #[arg(long, value_name = "N")]
    max_rating: Option<u8>,

    /// Also send a report on its stores, the morning after each week or month
    #[arg(long, value_name = "weekly|monthly")]
    report: Option<Cadence>,

    /// Send the alerts as one message a day, as in 08:00, or a week, as in 'Mon 08:00'
    #[arg(long, value_name = "TIME")]
    digest: Option<String>,

    /// The digest's time zone, as in Europe/Paris
    #[arg(long, value_name = "ZONE", requires = "digest")]
    time_zone: Option<String>,

    /// Who gets the email
    #[arg(long, value_name = "ADDR,…")]
    to: Vec<String>,

    /// Who the email is from [default: the login if that is an address, or else the first recipient]
    #[arg(long, value_name = "ADDR")]
    from: Option<String>,
}

/// A part of the setup that `destination edit --clear` puts back to its default.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Part {
    Kind,
    Event,
    Location,
    Where,
    Origin,
    Alerts,
    Digest,
    MaxRating,
    Report,
    Url,
    Header,
    From,
    Accept,
    Secret,
    OmitUnknown,
    Concurrency,
    Schema,
}

impl Part {
    pub(super) fn clear(self, setup: &mut Setup) {
        match self {
            Self::Kind => setup.filter.kinds.clear(),
            Self::Event => setup.filter.events.clear(),
            Self::Location => setup.filter.locations.clear(),
            Self::Where => setup.filter.conditions.clear(),
            Self::Origin => setup.filter.origins.clear(),
            Self::Alerts => setup.alerts = None,
            Self::Digest => setup.digest = None,
            Self::MaxRating => setup.max_rating = None,
            Self::Report => setup.report = None,
            Self::Url => setup.url = Hidden::default(),
            Self::Header => setup.headers.clear(),
            Self::From => setup.from = None,
            Self::Accept => setup.accept.clear(),
            Self::Secret => setup.secret = None,
            Self::OmitUnknown => setup.omit_unknown = false,
            Self::Concurrency => setup.concurrency = None,
            Self::Schema => setup.schema = None,
        }
    }
}

impl SetupArgs {
    /// Lets a URL that is a secret stay out of the shell's history. It comes before the secret.
    pub(super) fn read_input_if_asked(&mut self) -> anyhow::Result<()> {
        if let Some(url) = self.url.as_mut().filter(|url| *url == "-") {
            url.clear();
            std::io::stdin().read_line(url)?;
        }
        self.receiver.read_secret_if_asked()
    }

    /// Sets the parts that were given, and leaves the others.
    pub(super) fn apply(&self, setup: &mut Setup) -> Result<(), SetupError> {
        if let Some(url) = &self.url {
            setup.url = Hidden::new(url);
            // Leave to use plain HTTP is for one URL, and does not pass to the next.
            setup.allow_http = self.receiver.allow_http;
            setup.public_only = false;
            setup.read_tls_files()?;
        }
        setup.schema = self.schema.clone().or(setup.schema.take());
        self.receiver.apply(setup)?;
        self.alert.apply(setup)
    }
}

impl ReceiverArgs {
    pub(crate) fn read_secret_if_asked(&mut self) -> anyhow::Result<()> {
        let Some(secret) = &mut self.secret else {
            return Ok(());
        };
        anyhow::ensure!(
            secret == "-",
            "a secret on the command line stays in the shell's history: write `--secret -`, and give it on standard input"
        );
        secret.clear();
        if std::io::stdin().is_terminal() {
            *secret = dialoguer::Password::new()
                .with_prompt("Signing secret")
                .interact()?;
        } else {
            std::io::stdin().read_line(secret)?;
        }
        Ok(())
    }

    pub(crate) fn apply(&self, setup: &mut Setup) -> Result<(), SetupError> {
        for line in &self.header {
            setup.set_header(line)?;
        }
        let mut accept = Vec::from_iter(setup.accept.clone());
        replace(&mut accept, Field::Accept, &self.accept)?;
        setup.accept = accept.into_iter().collect();
        if let Some(secret) = &self.secret {
            setup.secret = Some(Hidden::new(secret));
        }
        setup.omit_unknown |= self.omit_unknown;
        setup.concurrency = self.concurrency.or(setup.concurrency);
        self.filter.apply(&mut setup.filter)
    }
}

impl FilterArgs {
    fn apply(&self, filter: &mut Filter) -> Result<(), SetupError> {
        replace(&mut filter.kinds, Field::Kind, &self.kind)?;
        replace(&mut filter.events, Field::Event, &self.event)?;
        replace(&mut filter.locations, Field::Location, &self.location)?;
        replace(&mut filter.conditions, Field::Where, &self.conditions)?;
        replace(&mut filter.origins, Field::Origin, &self.origin)
    }
}

impl AlertArgs {
    fn apply(&self, setup: &mut Setup) -> Result<(), SetupError> {
        if !self.alerts.is_empty() {
            let kinds = AlertKind::parse_list(&self.alerts.join(","));
            setup.alerts = Some(kinds.map_err(|cause| Field::Alerts.invalid(cause))?);
        }
        if let Some(time) = &self.digest {
            let zone = self.time_zone.as_deref().ok_or_else(|| {
                Field::Digest.invalid(
                    "it needs --time-zone, as in --time-zone Europe/Paris or --time-zone UTC",
                )
            })?;
            let schedule = DigestSchedule::parse(time, zone);
            setup.digest = Some(schedule.map_err(|cause| Field::Digest.invalid(cause))?);
        }
        setup.max_rating = self.max_rating.or(setup.max_rating);
        setup.report = self.report.or(setup.report);
        if !self.to.is_empty() {
            setup.to = Some(self.to.join(","));
        }
        if self.from.is_some() {
            setup.from.clone_from(&self.from);
        }
        Ok(())
    }
}

/// A stray comma is ignored. A flag with nothing in it is refused, since it often comes from an
/// unset shell variable, and no filter means everything.
fn replace<T>(list: &mut Vec<T>, field: Field, typed: &[String]) -> Result<(), SetupError>
where
    T: FromStr<Err: std::fmt::Display>,
{
    if typed.is_empty() {
        return Ok(());
    }
    let values = typed
        .iter()
        .map(|text| text.trim())
        .filter(|text| !text.is_empty());
    let parsed: Result<_, T::Err> = values.map(str::parse).collect();
    *list = parsed.map_err(|cause| field.invalid(cause))?;
    if list.is_empty() {
        return Err(field.invalid("it is empty: give it a value, or leave it out"));
    }
    Ok(())
}
