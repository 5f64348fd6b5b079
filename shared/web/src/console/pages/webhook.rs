//! One webhook as it arrived, and replaying it.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::{Path, State};
use axum::http::header;
use axum::response::IntoResponse;
use mirror_model::{Delivery, json};
use mirror_query::find_delivery;

use crate::console::layout::{Drawn, Section};
use crate::console::outcome::Outcome;
use crate::console::parts::{Badge, Moment, Prose, StoreLink, excerpt, record_path, short};
use crate::console::session::Session;
use crate::console::words;
use crate::problem::Problem;
use crate::site::Site;

/// In bytes. The download has the rest.
const LONGEST_BODY: usize = 24 << 10;

/// The body, indented if it is JSON of an ordinary size.
pub(super) fn body_of(delivery: &Delivery, most_bytes: usize) -> String {
    if delivery.body.len() <= LONGEST_BODY
        && let Ok(body) = json::parse(delivery.body.as_bytes())
    {
        return excerpt(&format!("{body:#}"), most_bytes);
    }
    excerpt(&delivery.body, most_bytes)
}

#[derive(Template)]
#[template(path = "webhook.html")]
struct Page<'a> {
    session: &'a Session,
    delivery: &'a Delivery,
    path: String,
    event: &'a str,
    received: Moment,
    outcome: Badge,
    cause: Option<Prose>,
    store: Option<StoreLink>,
    /// A label and a path for each.
    records: Vec<(String, String)>,
    body: String,
}

async fn find(session: &Session, id: &str) -> Result<Delivery, Problem> {
    Ok(find_delivery(session.whole_account()?.mirror().store(), id).await?)
}

pub(in crate::console) async fn show(
    Extension(session): Extension<Session>,
    Path(id): Path<String>,
) -> Drawn {
    let delivery = find(&session, &id).await?;
    let mut store = None;
    if let Some(id) = delivery.location_id {
        store = Some(StoreLink::among(&session.viewer().stores(&[id]).await?, id));
    }
    let event = short(delivery.event.as_deref().unwrap_or("Unreadable webhook"));
    let records = delivery.records.iter();
    let page = Page {
        session: &session,
        delivery: &delivery,
        path: format!("/webhooks/{}", delivery.id),
        event: &event,
        received: Moment::at(delivery.received_at),
        outcome: words::outcome(delivery.outcome),
        cause: delivery.cause.as_deref().map(Prose::sentence),
        store,
        records: records
            .map(|key| {
                (
                    format!("{} {}", words::kind(key.kind), key.id),
                    record_path(key),
                )
            })
            .collect(),
        body: body_of(&delivery, LONGEST_BODY),
    };
    session.page(Section::ACTIVITY, &event, page)
}

pub(in crate::console) async fn body(
    Extension(session): Extension<Session>,
    Path(id): Path<String>,
) -> Drawn {
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream"),
        (
            header::CONTENT_DISPOSITION,
            r#"attachment; filename="webhook.json""#,
        ),
    ];
    let bytes = find(&session, &id).await?.bytes().into_owned();
    Ok((headers, bytes).into_response())
}

pub(in crate::console) async fn replay(
    State(site): State<Arc<Site>>,
    Extension(session): Extension<Session>,
    Path(id): Path<String>,
) -> Drawn {
    let (account, delivery) = (session.whole_account()?, find(&session, &id).await?);
    let outcome = match account.replay(&delivery).await?.outcome {
        mirror_model::Outcome::Applied => Outcome::Replayed,
        mirror_model::Outcome::Ignored => Outcome::StillIgnored,
        mirror_model::Outcome::Quarantined => Outcome::StillQuarantined,
    };
    site.wake_reconciler();
    outcome.show_at(&format!("/webhooks/{}", delivery.id))
}
