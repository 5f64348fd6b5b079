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
use mirror_model::{AlertKind, Kind, Origin};
use mirror_relay::{
    DestinationDetails, DestinationName, DestinationType, Field, Hidden, Setup, SetupError,
};
use url::Url;

use super::destinations::{Chosen, host_of, path_of, show_secret};
use crate::console::guard::Posted;
use crate::console::layout::{Drawn, Refusal, Section, with_status};
use crate::console::outcome::Outcome;
use crate::console::parts::joined;
use crate::console::session::Session;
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
            "Alerts, through your mail server.",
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
    typed: &'a Params,
    refusal: Refusal,
}

impl Form<'_> {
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
        let names = ["alert", "kind", "origin", "events", "stores", "where"];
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
    typed.add("stores", joined(&filter.locations, ", "));
    typed.add("where", joined(&filter.conditions, "\n"));
    typed.add("to", setup.to.as_deref().unwrap_or_default());
    typed.add("from", setup.from.as_deref().unwrap_or_default());
    let digest = setup
        .digest
        .as_ref()
        .map(ToString::to_string)
        .unwrap_or_default();
    let (time, zone) = digest.split_once(' ').unwrap_or_default();
    typed.add("digest", time);
    typed.add("zone", zone);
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
    (setup.to, setup.from) = (optional("to"), optional("from"));
    let digest = optional("digest").map(|time| DigestSchedule::parse(&time, typed.text("zone")));
    setup.digest = digest
        .transpose()
        .map_err(|cause| Field::Digest.invalid(cause))?;
    let alerts: Vec<AlertKind> = list(typed, "alert", Field::Alerts)?;
    setup.alerts = (!alerts.is_empty()).then(|| alerts.into_iter().collect());

    let filter = &mut setup.filter;
    filter.kinds = list(typed, "kind", Field::Kind)?;
    filter.origins = list(typed, "origin", Field::Origin)?;
    filter.events = list(typed, "events", Field::Event)?;
    filter.locations = list(typed, "stores", Field::Location)?;
    filter.conditions = lines(typed, "where").map(str::to_owned).collect();
    Ok(())
}

fn form_for_new<'a>(session: &'a Session, typed: &'a Params) -> Result<Form<'a>, Problem> {
    session.whole_account()?;
    session.require_admin()?;
    Ok(Form {
        session,
        name: None,
        own_type: typed.one("type")?.unwrap_or_default(),
        stored: None,
        typed,
        refusal: Refusal::default(),
    })
}

pub(in crate::console) async fn blank(
    Extension(session): Extension<Session>,
    params: Params,
) -> Drawn {
    // Only the type comes from the address, so that a link cannot fill in a receiver.
    let typed = Params::default().with(
        "type",
        params.one::<DestinationType>("type")?.unwrap_or_default(),
    );
    form_for_new(&session, &typed)?.draw()
}

pub(in crate::console) async fn add(
    State(site): State<Arc<Site>>,
    Extension(session): Extension<Session>,
    Extension(Posted(typed)): Extension<Posted>,
) -> Drawn {
    let mut form = form_for_new(&session, &typed)?;
    let added = async {
        let name: DestinationName = typed.text("name").parse()?;
        let mut setup = Setup::new(form.own_type, "");
        apply(&typed, &mut setup, &site)?;
        setup.check_from_console().await?;
        let secret = site
            .relay(session.whole_account()?)
            .add(&name, setup, None)
            .await?;
        Ok((name, secret))
    };
    match added.await {
        Ok((name, Some(secret))) => {
            let advice =
                "Your receiver checks each message with it, using any Standard Webhooks library.";
            show_secret(&session, &name, &secret, advice)
        }
        Ok((name, None)) => Outcome::Saved.show_at(&path_of(&name)),
        Err(problem) => {
            form.refusal = Refusal::of(problem)?;
            form.draw()
        }
    }
}

fn draw_existing(
    chosen: &Chosen,
    stored: &DestinationDetails,
    typed: &Params,
    refusal: Refusal,
) -> Drawn {
    let form = Form {
        session: &chosen.session,
        name: Some(&chosen.name),
        own_type: stored.setup.destination_type(),
        stored: Some(stored),
        typed,
        refusal,
    };
    form.draw()
}

pub(in crate::console) async fn filled(chosen: Chosen) -> Drawn {
    chosen.session.require_admin()?;
    let stored = chosen.details().await?;
    draw_existing(
        &chosen,
        &stored,
        &typed_form_of(&stored.setup),
        Refusal::default(),
    )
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
        Err(problem) => draw_existing(&chosen, &stored, &typed, Refusal::of(problem)?),
    }
}
