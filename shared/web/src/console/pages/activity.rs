//! The latest webhooks and changes.

use std::collections::BTreeSet;

use askama::Template;
use axum::Extension;
use mirror_model::{Change, Delivery, Kind, Origin, Outcome, event_names};
use mirror_query::{ChangeFilter, DeliveryFilter, EventPattern, LogFilter, Stores};

use super::webhook::body_of;
use crate::console::filters::{self, Choice, Dates};
use crate::console::layout::{Drawn, Refusal, Section, with_status};
use crate::console::parts::{Badge, Moment, StoreLink, excerpt, record_path, short};
use crate::console::session::Session;
use crate::console::words;
use crate::params::Params;
use crate::problem::Problem;

const WEBHOOKS: &str = "/activity";
const CHANGES: &str = "/activity/changes";
const PAGE_SIZE: usize = 25;

/// In bytes. A webhook's own page has the rest.
const LONGEST_BODY: usize = 900;

/// A webhook or a change.
struct Row {
    time: Moment,
    title: String,
    path: String,
    store: Option<StoreLink>,
    badge: Badge,
    note: String,
    body: Option<String>,
}

impl Row {
    fn of_webhook(delivery: &Delivery, stores: &Stores) -> Self {
        Self {
            time: Moment::at(delivery.received_at),
            title: short(delivery.event.as_deref().unwrap_or("Unreadable")),
            path: format!("/webhooks/{}", delivery.id),
            store: delivery.location_id.map(|id| StoreLink::among(stores, id)),
            badge: words::outcome(delivery.outcome),
            note: excerpt(delivery.cause.as_deref().unwrap_or_default(), 200),
            body: Some(body_of(delivery, LONGEST_BODY)),
        }
    }

    fn of_change(change: &Change, stores: &Stores) -> Self {
        let mut note = words::label(change.action.into());
        if change.before.is_some() && !change.deleted {
            note += &format!(": {}", change.changed.join(", ").replace('_', " "));
        }
        Self {
            time: Moment::at(change.changed_at),
            title: words::title(&change.key, &change.after),
            path: record_path(&change.key),
            store: change.location_id.map(|id| StoreLink::among(stores, id)),
            badge: words::origin(change.origin),
            note: excerpt(&note, 200),
            body: None,
        }
    }
}

#[derive(Template)]
#[template(path = "activity.html")]
struct Page<'a> {
    path: &'static str,
    params: &'a Params,
    filters: [Choice; 3],
    refusal: Refusal,
    rows: Vec<Row>,
    next: Option<String>,
}

/// One of the two tabs, and what its filters found.
struct Tab {
    path: &'static str,
    filters: [Choice; 2],
    found: Result<(Vec<Row>, Option<String>), Problem>,
}

impl Tab {
    fn draw(self, session: &Session, params: &Params, stores: &Stores) -> Drawn {
        let (found, refusal) = Refusal::split(self.found)?;
        let ((mut rows, next), [first, second]) = (found.unwrap_or_default(), self.filters);
        let namesakes = stores.namesakes();
        for row in &mut rows {
            row.store = row.store.take().map(|store| store.told_from(&namesakes));
        }
        let page = Page {
            path: self.path,
            params,
            filters: [first, second, Choice::of_store(params, stores)],
            refusal,
            rows,
            next: next.map(|place| session.link_to_more(self.path, params, &place)),
        };
        with_status(
            page.refusal.status(),
            session.page(Section::ACTIVITY, "Activity", page),
        )
    }
}

async fn log_filter(session: &Session, params: &Params) -> Result<LogFilter, Problem> {
    Ok(LogFilter {
        period: filters::period(params, session.viewer().now())?,
        events: params.all("event").map(EventPattern::new).collect(),
        kinds: params.list("kind")?,
        locations: session.stores_in(params).await?,
    })
}

pub(in crate::console) async fn webhooks(
    Extension(session): Extension<Session>,
    params: Params,
) -> Drawn {
    let (account, stores) = (
        session.whole_account()?,
        session.viewer().stores(&[]).await?,
    );
    let found = async {
        let filter = DeliveryFilter {
            log: log_filter(&session, &params).await?,
            outcomes: params.list("outcome")?,
        };
        let after = session.caller.place_in(WEBHOOKS, &params)?;
        let page = account.latest_deliveries(&filter, after, PAGE_SIZE).await?;
        let rows = page.entries.iter().map(|it| Row::of_webhook(it, &stores));
        Ok((rows.collect(), page.next))
    };
    let events = BTreeSet::from_iter(event_names().map(|name| (name, name)));
    let outcomes = Outcome::ALL.iter().map(|it| (it, words::outcome(*it).word));
    let tab = Tab {
        path: WEBHOOKS,
        filters: [
            Choice::new(&params, ("Event", "event"), "Any event", events),
            Choice::new(&params, ("Outcome", "outcome"), "Any outcome", outcomes),
        ],
        found: found.await,
    };
    tab.draw(&session, &params, &stores)
}

pub(in crate::console) async fn changes(
    Extension(session): Extension<Session>,
    params: Params,
) -> Drawn {
    let (account, stores) = (
        session.whole_account()?,
        session.viewer().stores(&[]).await?,
    );
    let found = async {
        let filter = ChangeFilter {
            log: log_filter(&session, &params).await?,
            origins: params.list("origin")?,
            actions: params.list("action")?,
        };
        let after = session.caller.place_in(CHANGES, &params)?;
        let page = account.latest_changes(&filter, after, PAGE_SIZE).await?;
        let rows = page.entries.iter().map(|it| Row::of_change(it, &stores));
        Ok((rows.collect(), page.next))
    };
    let kinds = Kind::ALL.iter().map(|kind| (kind, words::kind(*kind)));
    let origins = Origin::ALL.iter().map(|it| (it, words::origin(*it).word));
    let tab = Tab {
        path: CHANGES,
        filters: [
            Choice::new(&params, ("Kind", "kind"), "Any kind", kinds),
            Choice::new(&params, ("Origin", "origin"), "Any origin", origins),
        ],
        found: found.await,
    };
    tab.draw(&session, &params, &stores)
}
