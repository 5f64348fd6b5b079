//! The destinations, one destination's attempts, and its buttons.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::{FromRequestParts, Path, State};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use mirror_query::{QueryError, parse_since};
use mirror_relay::{
    DestinationDetails, DestinationName, DestinationState, DestinationType, Field, Hidden, Relay,
    RelayError, Sample, Setup,
};

use url::Url;

use super::destination_form::{threshold_label, type_label};
use super::named;
use crate::console::guard::Posted;
use crate::console::layout::{Drawn, Refusal, Secret, Section, with_status};
use crate::console::outcome::Outcome;
use crate::console::parts::{BAD, Badge, Button, Ever, GOOD, Moment, PLAIN, grouped, joined};
use crate::console::session::Session;
use crate::console::store_names::StoreNames;
use crate::console::words;
use crate::params::Params;
use crate::problem::Problem;
use crate::site::Site;

const LIST: &str = "/destinations";

/// The destination that the address names, for someone who may see destinations.
pub(in crate::console) struct Chosen {
    site: Arc<Site>,
    account: mirror_query::Queries,
    pub(super) session: Session,
    pub(super) name: DestinationName,
}

impl FromRequestParts<Arc<Site>> for Chosen {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, site: &Arc<Site>) -> Result<Self, Response> {
        let chosen = Self::named_by(request, site).await;
        let chosen = chosen.map_err(IntoResponse::into_response)?;
        let Some(Posted(form)) = request.extensions.get() else {
            return Ok(chosen);
        };
        match chosen.is_gone_since(form).await {
            Ok(false) => Ok(chosen),
            Ok(true) => Err(Outcome::RemovedAlready.show_at(LIST).into_response()),
            Err(problem) => Err(problem.into_response()),
        }
    }
}

impl Chosen {
    async fn named_by(request: &mut Parts, site: &Arc<Site>) -> Result<Self, Problem> {
        let missing = || QueryError::NotFound("destination");
        let session: Session = request.extensions.get().cloned().ok_or_else(missing)?;
        let account = session.whole_account()?.clone();
        let name = Path::<String>::from_request_parts(request, site).await;
        let name = named("destination", &name.map_err(|_| missing())?)?;
        Ok(Self {
            site: site.clone(),
            account,
            session,
            name,
        })
    }

    /// Whether the destination that the form was drawn for is gone, even if another has its name.
    async fn is_gone_since(&self, form: &Params) -> Result<bool, Problem> {
        let Some(added_at) = form.one("added_at")? else {
            return Ok(false);
        };
        match self.relay().details(&self.name).await {
            Ok(details) => Ok(details.added_at != added_at),
            Err(RelayError::NotFound(_)) => Ok(true),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) async fn details(&self) -> Result<DestinationDetails, Problem> {
        Ok(self.relay().details(&self.name).await?)
    }

    pub(super) fn relay(&self) -> &Relay {
        self.site.relay(&self.account)
    }

    pub(super) fn path(&self) -> String {
        path_of(&self.name)
    }
}

pub(super) fn path_of(name: &DestinationName) -> String {
    format!("/destinations/{name}")
}

/// The host and port of its URL. The rest may be a secret.
pub(super) fn host_of(setup: &Setup) -> Option<String> {
    let url = Url::parse(setup.url.expose()).ok()?;
    let port = url.port().map(|port| format!(":{port}"));
    Some(url.host_str()?.to_owned() + &port.unwrap_or_default())
}

struct Row {
    details: DestinationDetails,
    path: String,
    type_label: &'static str,
    state: Badge,
    waiting: String,
    last_success: Ever,
}

impl Row {
    fn new(details: DestinationDetails) -> Self {
        let summary = &details.summary;
        let state = match summary.state {
            DestinationState::Active => Badge::new(GOOD, "Active"),
            DestinationState::Paused => Badge::new(PLAIN, "Paused"),
            DestinationState::Disabled => Badge::new(BAD, "Disabled"),
            _ => Badge::new(BAD, "Failing"),
        };
        Self {
            path: path_of(&summary.name),
            type_label: type_label(summary.destination_type),
            state,
            waiting: grouped(summary.waiting)
                + if details.more_may_wait {
                    " or more"
                } else {
                    ""
                },
            last_success: Ever::at(summary.last_success_at),
            details,
        }
    }

    /// Its host, its filters and its schedule, each with a label.
    fn choices(&self, names: &StoreNames) -> Vec<(&'static str, String)> {
        let (summary, setup) = (&self.details.summary, &self.details.setup);
        let alerts = summary.alerts.iter().flatten().map(|alert| alert.label());
        let has_no_alerts = summary.alerts.as_ref().is_some_and(Vec::is_empty);
        let kinds = setup.filter.kinds.iter().map(|kind| words::kind(*kind));
        let mut choices = vec![
            ("Host", host_of(setup).unwrap_or_default()),
            ("Kinds", joined(kinds, ", ")),
            ("Events", joined(&setup.filter.events, ", ")),
            ("Stores", names.of_all(&setup.filter.locations)),
            ("Origins", joined(&setup.filter.origins, ", ")),
            ("Conditions", joined(&setup.filter.conditions, ", ")),
            (
                "Alerts",
                if has_no_alerts {
                    "None".into()
                } else {
                    joined(alerts, ", ")
                },
            ),
            (
                "Poor reviews",
                setup.max_rating.map(threshold_label).unwrap_or_default(),
            ),
            ("Digest", summary.digest.clone().unwrap_or_default()),
            (
                "Report",
                setup
                    .report
                    .map(|it| words::label(&it.to_string()))
                    .unwrap_or_default(),
            ),
            ("To", setup.to.clone().unwrap_or_default()),
            ("Headers", joined(setup.headers.keys(), ", ")),
        ];
        choices.retain(|(_, value)| !value.is_empty());
        choices
    }
}

#[derive(Template)]
#[template(path = "destinations.html")]
struct List<'a> {
    session: &'a Session,
    rows: Vec<Row>,
}

pub(in crate::console) async fn list(
    State(site): State<Arc<Site>>,
    Extension(session): Extension<Session>,
) -> Drawn {
    let all = site.relay(session.whole_account()?).all_details().await?;
    let page = List {
        session: &session,
        rows: all.into_iter().map(Row::new).collect(),
    };
    session.page(Section::DESTINATIONS, "Destinations", page)
}

#[derive(Template)]
#[template(path = "destination.html")]
struct Page<'a> {
    session: &'a Session,
    row: Row,
    names: StoreNames,
    /// What was typed in the form that resends.
    typed: &'a Params,
    refusal: Refusal,
}

impl<'a> Page<'a> {
    fn button(&self, verb: &str, label: &'a str) -> Button<'a> {
        let button = self.session.button(&self.row.path, verb, label);
        button.with("added_at", self.row.details.added_at)
    }
}

async fn draw(chosen: &Chosen, typed: &Params, refusal: Refusal) -> Drawn {
    let (session, status) = (&chosen.session, refusal.status());
    let row = Row::new(chosen.details().await?);
    let page = Page {
        session,
        row,
        names: session.store_names().await?,
        typed,
        refusal,
    };
    with_status(
        status,
        session.page(Section::DESTINATIONS, &chosen.name.to_string(), page),
    )
}

pub(in crate::console) async fn show(chosen: Chosen) -> Drawn {
    draw(&chosen, &Params::default(), Refusal::default()).await
}

pub(in crate::console) async fn test(
    chosen: Chosen,
    Extension(Posted(form)): Extension<Posted>,
) -> Drawn {
    let sample = if form.has("sample", "report") {
        Sample::Report
    } else {
        Sample::Plain
    };
    chosen.relay().request_test(&chosen.name, sample).await?;
    Outcome::Testing.show_at(&chosen.path())
}

pub(in crate::console) async fn pause(chosen: Chosen) -> Drawn {
    if chosen.details().await?.summary.state == DestinationState::Paused {
        return Outcome::PausedAlready.show_at(&chosen.path());
    }
    chosen.relay().pause(&chosen.name).await?;
    Outcome::Paused.show_at(&chosen.path())
}

pub(in crate::console) async fn resume(chosen: Chosen) -> Drawn {
    let outcome = match chosen.details().await?.summary.state {
        DestinationState::Active => Outcome::ActiveAlready,
        _ => Outcome::Resumed,
    };
    chosen.relay().resume(&chosen.name).await?;
    outcome.show_at(&chosen.path())
}

pub(in crate::console) async fn remove(chosen: Chosen) -> Drawn {
    chosen.relay().remove(&chosen.name).await?;
    Outcome::Removed.show_at(LIST)
}

pub(in crate::console) async fn rotate(chosen: Chosen) -> Drawn {
    let secret = chosen.relay().rotate(&chosen.name).await?;
    let advice = "Put it in your receiver within a day. Until then, each message is signed with the old secret too.";
    show_secret(&chosen.session, &chosen.name, &secret, advice)
}

pub(super) fn show_secret(
    session: &Session,
    name: &DestinationName,
    secret: &Hidden,
    advice: &str,
) -> Drawn {
    let (title, back) = (&format!("The signing secret of {name}"), &path_of(name));
    let page = Secret {
        title,
        secret: secret.expose(),
        advice,
        back,
    };
    page.show(session, Section::DESTINATIONS)
}

pub(in crate::console) async fn resend(
    chosen: Chosen,
    Extension(Posted(typed)): Extension<Posted>,
) -> Drawn {
    match send_again(&chosen, &typed).await {
        Ok(outcome) => outcome.show_at(&chosen.path()),
        Err(problem) => draw(&chosen, &typed, Refusal::of(problem)?).await,
    }
}

async fn send_again(chosen: &Chosen, typed: &Params) -> Result<Outcome, Problem> {
    let since = parse_since(typed.text("since"), chosen.account.now());
    let since = since.map_err(|cause| Field::Since.invalid(cause))?;
    let before = chosen.details().await?;
    let mut outcome = Outcome::Resending;
    if typed.flag("failed")? {
        if chosen.relay().resend_failed(&chosen.name, since).await? == 0 {
            return Ok(Outcome::NothingFailed);
        }
    } else {
        chosen.relay().resend(&chosen.name, since).await?;
        if before.summary.destination_type == DestinationType::Postgres {
            outcome = Outcome::CopyingAfresh;
        } else if has_nothing_to_send(&before, &chosen.details().await?) {
            return Ok(Outcome::NothingToResend);
        }
    }
    Ok(match before.summary.state {
        DestinationState::Paused | DestinationState::Disabled => Outcome::ResendAwaitsResume,
        _ => outcome,
    })
}

/// The relay may have sent the messages between the two looks, which its attempts then show.
fn has_nothing_to_send(before: &DestinationDetails, after: &DestinationDetails) -> bool {
    let last_attempt = |details: &DestinationDetails| details.attempts.last().map(|it| it.time);
    after.summary.waiting == 0
        && !after.more_may_wait
        && last_attempt(before) == last_attempt(after)
}
