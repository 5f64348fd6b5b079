//! Any record: its state, and all that has happened to it.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::{Path, State};
use mirror_model::{FieldType, Kind, Record, RecordKey};
use mirror_pipeline::SyncScope;
use mirror_query::QueryError;
use mirror_query::text::plain;
use serde_json::Value;

use super::overview::request_sync;
use super::timeline::Timeline;
use super::{key_of, named};
use crate::console::layout::{Drawn, Section};
use crate::console::parts::{Badge, Moment, Outside, StoreLink, excerpt, record_path};
use crate::console::session::Session;
use crate::console::words;
use crate::site::Site;

/// In bytes. The first is for a review's or a post's own text.
const LONGEST_CONTENT: usize = 12 << 10;
const LONGEST_VALUE: usize = 600;

enum Shown {
    Text(String),
    Json(String),
    Time(Moment),
    Link(Outside),
    Status(Badge),
}

impl Shown {
    fn new(kind: Kind, field: &str, value: &Value) -> Self {
        let longest = if field == "content" {
            LONGEST_CONTENT
        } else {
            LONGEST_VALUE
        };
        let text = excerpt(&plain(value), longest);
        let link = Outside::new(value.as_str(), text.clone());
        let is_address = ["url", "link"].iter().any(|end| field.ends_with(end));
        match (value, kind.field_type(field)) {
            (Value::Bool(flag), _) => Self::Text(if *flag { "Yes" } else { "No" }.into()),
            (_, Some(FieldType::Time)) if let Some(time) = Moment::parse(value.as_str()) => {
                Self::Time(time)
            }
            (Value::String(word), _) if field == "status" => Self::Status(words::status(word)),
            _ if is_address && link.opens() => Self::Link(link),
            (Value::Array(_) | Value::Object(_), _) => Self::Json(text),
            _ => Self::Text(text),
        }
    }
}

#[derive(Template)]
#[template(path = "record.html")]
struct Page<'a> {
    session: &'a Session,
    record: &'a Record,
    path: String,
    title: &'a str,
    kind: String,
    store: Option<StoreLink>,
    standing: Option<Badge>,
    /// Why a listing has failed. Its webhook may say more than any field does.
    cause: Option<String>,
    fields: Vec<(String, Shown)>,
    /// Its review or its replies, each with a label.
    related: Vec<(String, String)>,
    /// `None` until the summaries are built.
    timeline: Option<Timeline>,
}

pub(super) fn key_in((kind, id): &(String, String)) -> Result<RecordKey, crate::problem::Problem> {
    key_of(named("record", kind)?, id)
}

pub(in crate::console) async fn show(
    Extension(session): Extension<Session>,
    Path(segments): Path<(String, String)>,
) -> Drawn {
    let (viewer, key) = (session.viewer(), key_in(&segments)?);
    let (row, steps) = futures::join!(viewer.record(&key), viewer.timeline(&key));
    let row = row?;
    let timeline = match steps {
        Err(QueryError::NotSummarized) => None,
        steps => Some(Timeline::new(&session, &steps?)),
    };
    let record = &row.record;
    let field = |name: &&str| {
        let value = row.cells.get(*name)?;
        let shown = Shown::new(key.kind, name, value);
        Some((words::label(name), shown))
    };
    let mut related = Vec::new();
    if let Some(review) = record.container() {
        related.push(("Its review".to_owned(), record_path(&review)));
    }
    if key.kind == Kind::Review {
        let replies = viewer.thread(&key).await?.replies;
        let link = |reply: &Record| {
            (
                words::title(&reply.key, &reply.state),
                record_path(&reply.key),
            )
        };
        related.extend(replies.iter().map(link));
    }
    let title = words::title(&key, &record.state);
    let store_name = row.cells.get("location_name").and_then(Value::as_str);
    let page = Page {
        session: &session,
        record,
        path: record_path(&key),
        title: &title,
        kind: words::kind(key.kind),
        store: record.location_id.map(|id| StoreLink::new(id, store_name)),
        standing: words::standing(record),
        cause: words::failure(record).map(|cause| excerpt(cause, LONGEST_CONTENT)),
        fields: key.kind.fields().iter().filter_map(field).collect(),
        related,
        timeline,
    };
    let section = match key.kind {
        Kind::Review | Kind::Reply => Section::REVIEWS,
        Kind::Listing => Section::LISTINGS,
        _ if record.location_id.is_some() => Section::STORES,
        _ => Section::ACTIVITY,
    };
    session.page(section, &title, page)
}

pub(in crate::console) async fn read_again(
    State(site): State<Arc<Site>>,
    Extension(session): Extension<Session>,
    Path(segments): Path<(String, String)>,
) -> Drawn {
    let key = key_in(&segments)?;
    let path = record_path(&key);
    let outcome = request_sync(&site, &session, SyncScope::Record(key)).await?;
    outcome.show_at(&path)
}
