//! The form that adds or edits a destination.
//!
//! A URL or a header may be a secret, so the form shows only the host of one that is stored.
//! Left empty, those fields keep what there is.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::State;
use mirror_alerts::DigestSchedule;
use mirror_alerts::mail::parse_mailboxes;
use mirror_model::{AlertKind, Kind, Origin};
use mirror_relay::{
    DestinationDetails, DestinationName, DestinationType, Field, Hidden, Relay, Setup, SetupError,
};
use url::Url;

use super::destinations::{Chosen, host_of, path_of, show_secret};
use crate::console::filters::Choice;
use crate::console::guard::Posted;
use crate::console::layout::{Drawn, Refusal, Section, with_status};
use crate::console::outcome::Outcome;
use crate::console::parts::joined;
use crate::console::session::Session;
use crate::console::store_names::StoreNames;
use crate::console::words;
use crate::params::Params;
use crate::problem::Problem;
use crate::site::Site;

pub(super) fn type_label(destination_type: DestinationType) -> &'static str {
    describe(destination_type).0
}

/// A type's label, what it gets, and an example of its URL.
fn describe(destination_type: DestinationType) -> (&'static str, &'static str, &'static str) {
    match destination_type {
        DestinationType::Vendor => (
            "Vendor webhooks",
            "The vendor’s own webhooks, and rebuilt ones for those that were lost. Your present receiver needs no change.",
            "https://example.com/hooks/listings",
        ),
        DestinationType::Slack => (
            "Slack",
            "Alerts, through an incoming webhook.",
            "https://hooks.slack.com/services/…",
        ),
        DestinationType::Teams => ("Teams", "Alerts, through a Workflows webhook.", "https://…"),
        DestinationType::Email => (
            "Email",
            "Alerts and reports, for a person or a team.",
            "smtps://USER:PASSWORD@HOST",
        ),
        DestinationType::Postgres => (
            "Postgres",
            "Every record, in tables that are kept current.",
            "postgres://USER:PASSWORD@HOST/DATABASE?sslmode=verify-full",
        ),
        DestinationType::Changes => (
            "Changes",
            "Every change, as a signed and retried webhook.",
            "https://example.com/hooks/changes",
        ),
    }
}

pub(super) fn threshold_label(stars: u8) -> String {
    match stars {
        0 => "No review".into(),
        1 => "1 star".into(),
        5 => "Every review".into(),
        _ => format!("{stars} stars or fewer"),
    }
}

/// Check boxes that share a name.
struct Group {
    legend: &'static str,
    hint: &'static str,
    name: &'static str,
    boxes: Vec<(&'static str, String)>,
}

#[derive(Template)]
#[template(path = "destination_form.html")]
struct Form<'a> {
    session: &'a Session,
    /// Unset for a new destination.
    name: Option<&'a DestinationName>,
    own_type: DestinationType,
    /// Unset for a new destination.
    stored: Option<&'a DestinationDetails>,
    names: StoreNames,
    /// The account's own threshold for a poor review, and its time zone.
    usual_max_rating: u8,
    usual_zone: String,
    /// Its mail goes through the mirror's server, so it asks for no URL and no sender.
    uses_mail_server: bool,
    typed: &'a Params,
    refusal: Refusal,
}

impl<'a> Form<'a> {
    async fn new(
        relay: &Relay,
        session: &'a Session,
        stored: Option<&'a DestinationDetails>,
        typed: &'a Params,
    ) -> Result<Self, Problem> {
        session.require_admin()?;
        let (own_type, uses_mail_server) = match stored {
            Some(stored) => (
                stored.setup.destination_type(),
                stored.setup.uses_mail_server(),
            ),
            None => {
                let own_type = typed.one("type")?.unwrap_or_default();
                let may_share = own_type == DestinationType::Email && !typed.has("server", "own");
                (own_type, may_share && relay.has_mail_server().await?)
            }
        };
        let zone = session.viewer().time_zone().await.ok();
        Ok(Self {
            session,
            name: stored.map(|it| &it.summary.name),
            own_type,
            stored,
            names: session.store_names().await?,
            usual_max_rating: relay.max_rating().await?,
            usual_zone: zone
                .as_ref()
                .and_then(|it| it.iana_name())
                .unwrap_or("UTC")
                .into(),
            uses_mail_server,
            typed,
            refusal: Refusal::default(),
        })
    }

    fn typed_or<'b>(&'b self, name: &'b str, usual: &'b str) -> &'b str {
        Some(self.typed.text(name))
            .filter(|text| !text.is_empty())
            .unwrap_or(usual)
    }

    fn alert_choices(&self) -> [Choice; 3] {
        let usual = format!(
            "As the account: {}",
            threshold_label(self.usual_max_rating).to_lowercase()
        );
        let thresholds = (0..=5).map(|stars| (stars, threshold_label(stars)));
        let paces = [
            ("daily", "Daily"),
            ("weekly", "Weekly"),
            ("never", "Never: only the report"),
        ];
        let cadences = [("weekly", "Every week"), ("monthly", "Every month")];
        [
            Choice::new(
                self.typed,
                ("Poor reviews", "max_rating"),
                &usual,
                thresholds,
            ),
            Choice::new(self.typed, ("Report", "report"), "No report", cadences),
            Choice::new(self.typed, ("Send alerts", "when"), "At once", paces),
        ]
    }

    fn draw(self) -> Drawn {
        let title = self
            .name
            .map_or("Add a destination".into(), |name| format!("Edit {name}"));
        let session = self.session;
        with_status(
            self.refusal.status(),
            session.page(Section::DESTINATIONS, &title, self),
        )
    }

    fn host(&self) -> Option<String> {
        host_of(&self.stored?.setup)
    }

    /// The names of the headers that are stored.
    fn headers(&self) -> String {
        joined(
            self.stored.iter().flat_map(|it| it.setup.headers.keys()),
            ", ",
        )
    }

    fn groups(&self) -> Vec<Group> {
        let group = |legend, hint, name, boxes| Group {
            legend,
            hint,
            name,
            boxes,
        };
        let alerts = AlertKind::ALL
            .iter()
            .map(|it| (it.into(), it.label().to_owned()));
        let kinds = Kind::ALL.iter().map(|it| (it.name(), words::kind(*it)));
        let origins = Origin::ALL
            .iter()
            .map(|it| (it.into(), words::origin(*it).word));
        let mut groups = vec![
            group(
                "Kinds",
                "With none ticked, it gets all.",
                "kind",
                kinds.collect(),
            ),
            group(
                "Origins",
                "With none ticked, it gets all but the import.",
                "origin",
                origins.collect(),
            ),
        ];
        if self.own_type.gets_alerts() {
            groups.insert(
                0,
                group(
                    "Alerts",
                    "With none ticked, it gets all.",
                    "alert",
                    alerts.collect(),
                ),
            );
        }
        groups
    }

    fn is_filtered(&self) -> bool {
        let names = ["alert", "kind", "origin", "events", "where"];
        names.iter().any(|name| !self.typed.text(name).is_empty())
    }
}

fn typed_form_of(setup: &Setup) -> Params {
    let (mut typed, filter) = (Params::default(), &setup.filter);
    filter.kinds.iter().for_each(|kind| typed.add("kind", kind));
    filter
        .origins
        .iter()
        .for_each(|origin| typed.add("origin", origin));
    setup
        .alerts
        .iter()
        .flatten()
        .for_each(|alert| typed.add("alert", alert));
    typed.add("events", joined(&filter.events, ", "));
    filter
        .locations
        .iter()
        .for_each(|it| typed.add("stores", it));
    typed.add("where", joined(&filter.conditions, "\n"));
    typed.add("to", setup.to.as_deref().unwrap_or_default());
    typed.add("from", setup.from.as_deref().unwrap_or_default());
    setup
        .max_rating
        .inspect(|stars| typed.add("max_rating", stars));
    setup.report.inspect(|cadence| typed.add("report", cadence));
    if setup.alerts.as_ref().is_some_and(|kinds| kinds.is_empty()) {
        typed.add("when", "never");
    } else if let Some(digest) = &setup.digest {
        typed.add(
            "when",
            if digest.is_weekly() {
                "weekly"
            } else {
                "daily"
            },
        );
        let written = digest.to_string();
        for (name, part) in ["zone", "digest", "weekday"]
            .into_iter()
            .zip(written.rsplit(' '))
        {
            typed.add(name, part);
        }
    }
    typed
}

fn lines<'a>(typed: &'a Params, name: &'a str) -> impl Iterator<Item = &'a str> {
    typed
        .text(name)
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
}

/// The values of a field or of a group of boxes, separated by commas or spaces.
fn list<T: FromStr<Err: Display>>(
    typed: &Params,
    name: &str,
    field: Field,
) -> Result<Vec<T>, SetupError> {
    let values = typed.all(name).flat_map(|text| text.split([',', ';', ' ']));
    let values = values.filter(|value| !value.is_empty()).map(str::parse);
    values
        .collect::<Result<_, T::Err>>()
        .map_err(|cause| field.invalid(cause))
}

/// Whether two URLs have the same scheme, host and port.
fn is_same_receiver(one: &Hidden, other: &Hidden) -> bool {
    let origin = |url: &Hidden| Url::parse(url.expose()).map(|url| url.origin());
    one == other || matches!((origin(one), origin(other)), (Ok(one), Ok(other)) if one == other)
}

fn apply(typed: &Params, setup: &mut Setup, site: &Site) -> Result<(), SetupError> {
    let url = Hidden::new(typed.text("url"));
    if !url.expose().is_empty() {
        // Otherwise whoever may edit could have the stored headers sent to a receiver of their own.
        if !is_same_receiver(&url, &setup.url) {
            setup.headers.clear();
        }
        setup.url = url;
        setup.allow_http = typed.has("allow_http", "yes");
        setup.public_only = !site.options.allow_private_destinations;
    }
    for line in lines(typed, "headers") {
        setup.set_header(line)?;
    }
    let optional = |name| Some(typed.text(name).to_owned()).filter(|text| !text.is_empty());
    setup.to = optional("to");
    // An account's admin may not choose in whose name the mirror's own server sends.
    if !setup.uses_mail_server() {
        setup.from = optional("from");
    }
    let time = match typed.text("when") {
        "daily" => Some(typed.text("digest").to_owned()),
        "weekly" => {
            let weekday = optional("weekday").unwrap_or("Mon".into());
            Some(format!("{weekday} {}", typed.text("digest")))
        }
        _ => None,
    };
    let digest = time.map(|time| DigestSchedule::parse(&time, typed.text("zone")));
    setup.digest = digest
        .transpose()
        .map_err(|cause| Field::Digest.invalid(cause))?;
    setup.max_rating = list(typed, "max_rating", Field::MaxRating)?.pop();
    setup.report = list(typed, "report", Field::Report)?.pop();
    let alerts: Vec<AlertKind> = list(typed, "alert", Field::Alerts)?;
    setup.alerts = (!alerts.is_empty()).then(|| alerts.into_iter().collect());
    if typed.has("when", "never") {
        setup.alerts = Some(Default::default());
    }

    let filter = &mut setup.filter;
    filter.kinds = list(typed, "kind", Field::Kind)?;
    filter.origins = list(typed, "origin", Field::Origin)?;
    filter.events = list(typed, "events", Field::Event)?;
    filter.locations = (typed
        .all("stores")
        .map(str::parse)
        .collect::<Result<_, _>>())
    .map_err(|cause| Field::Location.invalid(cause))?;
    filter.conditions = lines(typed, "where").map(str::to_owned).collect();
    Ok(())
}

/// `ada-example-com`, for the first recipient.
fn name_for(to: &str) -> String {
    let first = parse_mailboxes(to)
        .ok()
        .and_then(|all| all.into_iter().next());
    let address = first.map_or("email".into(), |it| it.email.to_string());
    let words = address.split(|c: char| !c.is_ascii_alphanumeric());
    let name = joined(words.filter(|word| !word.is_empty()), "-");
    format!("{name:.64}")
}

pub(in crate::console) async fn blank(
    State(site): State<Arc<Site>>,
    Extension(session): Extension<Session>,
    params: Params,
) -> Drawn {
    // Only these come from the address, so that a link cannot fill in a receiver.
    let own_type: DestinationType = params.one("type")?.unwrap_or_default();
    let typed = (Params::default().with("type", own_type)).with("server", params.text("server"));
    let relay = site.relay(session.whole_account()?);
    Form::new(relay, &session, None, &typed).await?.draw()
}

pub(in crate::console) async fn add(
    State(site): State<Arc<Site>>,
    Extension(session): Extension<Session>,
    Extension(Posted(typed)): Extension<Posted>,
) -> Drawn {
    let relay = site.relay(session.whole_account()?);
    let mut form = Form::new(relay, &session, None, &typed).await?;
    let added = async {
        let name: DestinationName = match typed.text("name") {
            "" if form.own_type == DestinationType::Email => name_for(typed.text("to")).parse()?,
            name => name.parse()?,
        };
        let mut setup = Setup::new(form.own_type, "");
        apply(&typed, &mut setup, &site)?;
        setup.check_from_console().await?;
        Ok((relay.add(&name, setup, None).await?, name))
    };
    match added.await {
        Ok((Some(secret), name)) => {
            let advice =
                "Your receiver checks each message with it, using any Standard Webhooks library.";
            show_secret(&session, &name, &secret, advice)
        }
        Ok((None, name)) => Outcome::Saved.show_at(&path_of(&name)),
        Err(problem) => {
            form.refusal = Refusal::of(problem)?;
            form.draw()
        }
    }
}

pub(in crate::console) async fn filled(chosen: Chosen) -> Drawn {
    let stored = chosen.details().await?;
    let typed = typed_form_of(&stored.setup);
    let form = Form::new(chosen.relay(), &chosen.session, Some(&stored), &typed);
    form.await?.draw()
}

pub(in crate::console) async fn edit(
    State(site): State<Arc<Site>>,
    chosen: Chosen,
    Extension(Posted(typed)): Extension<Posted>,
) -> Drawn {
    let stored = chosen.details().await?;
    let edited = async {
        let mut setup = stored.setup.clone();
        apply(&typed, &mut setup, &site)?;
        setup.check_from_console().await?;
        let edit = |setup: &mut Setup| apply(&typed, setup, &site);
        chosen.relay().edit(&chosen.name, edit).await?;
        let mut earlier = stored.setup.headers.keys();
        let lacks_a_header = earlier.any(|name| !setup.headers.contains_key(name));
        if lacks_a_header && !is_same_receiver(&setup.url, &stored.setup.url) {
            return Ok(Outcome::SavedWithoutHeaders);
        }
        Ok(Outcome::Saved)
    };
    match edited.await {
        Ok(outcome) => outcome.show_at(&chosen.path()),
        Err(problem) => {
            let mut form =
                Form::new(chosen.relay(), &chosen.session, Some(&stored), &typed).await?;
            form.refusal = Refusal::of(problem)?;
            form.draw()
        }
    }
}
