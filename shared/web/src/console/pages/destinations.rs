//! The destinations, one destination's attempts, and its buttons.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::{FromRequestParts, Path, State};
use axum::http::request::Parts;
use mirror_query::{QueryError, parse_since};
use mirror_relay::{
    DestinationDetails, DestinationName, DestinationState, DestinationType, Field, Hidden, Relay,
};

use super::destination_form::type_label;
use super::named;
use crate::console::guard::Posted;
use crate::console::layout::{Drawn, Outcome, Refusal, Secret, Section, with_status};
use crate::console::parts::{BAD, Badge, Ever, GOOD, Moment, PLAIN, grouped, joined};
use crate::console::session::Session;
use crate::console::words;
use crate::params::Params;
use crate::problem::Problem;
use crate::site::Site;

/// The destination that the address names, for someone who may see destinations.
pub(in crate::console) struct Chosen {
    site: Arc<Site>,
    account: mirror_query::Queries,
    pub(super) session: Session,
    pub(super) name: DestinationName,
}

impl FromRequestParts<Arc<Site>> for Chosen {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, site: &Arc<Site>) -> Result<Self, Problem> {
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
}

impl Chosen {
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

    /// Its filters and its schedule, each with a label.
    fn choices(&self) -> Vec<(&'static str, String)> {
        let (summary, setup) = (&self.details.summary, &self.details.setup);
        let alerts = summary.alerts.iter().flatten().map(|alert| alert.label());
        let kinds = setup.filter.kinds.iter().map(|kind| words::kind(*kind));
        let mut choices = vec![
            ("Kinds", joined(kinds, ", ")),
            ("Events", joined(&setup.filter.events, ", ")),
            ("Stores", joined(&setup.filter.locations, ", ")),
            ("Origins", joined(&setup.filter.origins, ", ")),
            ("Conditions", joined(&setup.filter.conditions, ", ")),
            ("Alerts", joined(alerts, ", ")),
            ("Daily digest", summary.digest.clone().unwrap_or_default()),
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
    /// What was typed in the form that resends.
    typed: &'a Params,
    refusal: Refusal,
}

async fn draw(chosen: &Chosen, typed: &Params, refusal: Refusal) -> Drawn {
    let (session, status) = (&chosen.session, refusal.status());
    let row = Row::new(chosen.relay().details(&chosen.name).await?);
    let page = Page {
        session,
        row,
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

pub(in crate::console) async fn test(chosen: Chosen) -> Drawn {
    chosen
        .relay()
        .request_test(&chosen.name, mirror_relay::Sample::Plain)
        .await?;
    Outcome::TESTING.show_at(&chosen.path())
}

pub(in crate::console) async fn pause(chosen: Chosen) -> Drawn {
    chosen.relay().pause(&chosen.name).await?;
    Outcome::PAUSED.show_at(&chosen.path())
}

pub(in crate::console) async fn resume(chosen: Chosen) -> Drawn {
    chosen.relay().resume(&chosen.name).await?;
    Outcome::RESUMED.show_at(&chosen.path())
}

pub(in crate::console) async fn remove(chosen: Chosen) -> Drawn {
    chosen.relay().remove(&chosen.name).await?;
    Outcome::REMOVED.show_at("/destinations")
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
    session.page(Section::DESTINATIONS, title, page)
}

pub(in crate::console) async fn resend(
    chosen: Chosen,
    Extension(Posted(typed)): Extension<Posted>,
) -> Drawn {
    let resent = async {
        let since = parse_since(typed.text("since"), chosen.account.now());
        let since = since.map_err(|cause| Field::Since.invalid(cause))?;
        if typed.flag("failed")? {
            chosen.relay().resend_failed(&chosen.name, since).await?;
        } else {
            chosen.relay().resend(&chosen.name, since).await?;
        }
        Ok(())
    };
    match resent.await {
        Ok(()) => Outcome::RESENDING.show_at(&chosen.path()),
        Err(problem) => draw(&chosen, &typed, Refusal::of(problem)?).await,
    }
}
