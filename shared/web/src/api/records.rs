//! `/v1/records`.

use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::{Extension, Json};
use mirror_model::{Kind, RecordKey};
use mirror_query::{Columns, Place, RecordQuery, Step};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::document::{KindName, Record};
use crate::caller::Caller;
use crate::params::Params;
use crate::problem::Problem;

#[derive(Serialize, ToSchema)]
pub(super) struct Records {
    #[schema(value_type = Vec<Record>)]
    data: Vec<Value>,
    /// Pass it as `after`, with the same filters, until it is null. A filtered page may be short or
    /// empty and still have one.
    #[schema(required)]
    next: Option<String>,
    /// Once the listing has ended, follow `/v1/changes` from here. No change is missed.
    changes_after: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Timeline {
    data: Vec<Step>,
}

/// What `next` holds. Every page gives the first page's `changes_after`.
#[derive(Serialize, Deserialize)]
struct Bookmark(Place, String);

type Segments<T> = Result<Path<T>, PathRejection>;

fn kind_named(name: &str) -> Result<Kind, Problem> {
    name.parse()
        .map_err(|error| Problem::bad_parameter("kind", error))
}

fn key_in(path: Segments<(String, String)>) -> Result<RecordKey, Problem> {
    let Path((kind, id)) = path.map_err(|error| Problem::bad_parameter("id", error))?;
    RecordKey::parse(kind_named(&kind)?, &id).map_err(|error| Problem::bad_parameter("id", error))
}

/// List the records of one kind
///
/// Reviews come newest first, and the rest in order of id.
#[utoipa::path(
    get,
    path = "/v1/records/{kind}",
    operation_id = "list_records",
    params(
        ("kind" = KindName, Path),
        ("location" = Option<String>, Query, description = "Location ids, `tag:NAME`, `folder:NAME` or `code:STORE_ID`, separated by commas"),
        ("where" = Option<Vec<String>>, Query, description = "Conditions such as `rating<=2`, which must all hold"),
        ("since" = Option<String>, Query, description = "An age (`7d`), a UTC date or a time. It applies to the date of a review or reply, and otherwise to `updated_at`."),
        ("until" = Option<String>, Query, description = "Before this time, or through the end of this date"),
        ("include_deleted" = Option<bool>, Query),
        ("limit" = Option<u32>, Query, minimum = 1, maximum = 1000, description = "100 unless given"),
        ("after" = Option<String>, Query, description = "The `next` of the page before"),
    ),
    responses((status = 200, description = "A page", body = Records)),
)]
pub(super) async fn list(
    Extension(caller): Extension<Caller>,
    path: Segments<String>,
    params: Params,
) -> Result<Json<Records>, Problem> {
    params.only(&[
        "location",
        "where",
        "since",
        "until",
        "include_deleted",
        "limit",
        "after",
    ])?;
    let Path(kind) = path.map_err(|error| Problem::bad_parameter("kind", error))?;
    let (kind, viewer) = (kind_named(&kind)?, &caller.viewer);
    let query = RecordQuery {
        kind,
        include_deleted: params.flag("include_deleted")?,
        conditions: params.conditions(&Columns::of_kinds(&[kind]), viewer.now())?,
        period: params.period(viewer.now())?,
    };
    let (locations, limit) = (
        caller.locations_in(&params, "location").await?,
        params.limit()?,
    );
    let (after, changes_after) = match caller.place_in(kind.name(), &params)? {
        Some(Bookmark(place, changes_after)) => (Some(place), changes_after),
        None => (
            None,
            caller.cursor_text(&viewer.cursor_for_listing().await?),
        ),
    };

    let page = viewer.records(&query, &locations, after, limit).await?;
    let token = |place| caller.page_token(kind.name(), &Bookmark(place, changes_after.clone()));
    Ok(Json(Records {
        data: page.rows.iter().map(|row| row.record.to_json()).collect(),
        next: page.next.map(token),
        changes_after,
    }))
}

/// Get one record, even if it is flagged deleted
#[utoipa::path(
    get,
    path = "/v1/records/{kind}/{id}",
    operation_id = "get_record",
    params(("kind" = KindName, Path), ("id" = String, Path, example = "7001")),
    responses((status = 200, description = "The record", body = Record)),
)]
pub(super) async fn get(
    Extension(caller): Extension<Caller>,
    path: Segments<(String, String)>,
    params: Params,
) -> Result<Json<Value>, Problem> {
    params.only(&[])?;
    let row = caller.viewer.record(&key_in(path)?).await?;
    Ok(Json(row.record.to_json()))
}

/// See what happened to one record
///
/// Its latest 200 webhooks and changes of the last 30 days, its last read and its pending read.
#[utoipa::path(
    get,
    path = "/v1/records/{kind}/{id}/timeline",
    operation_id = "get_timeline",
    params(("kind" = KindName, Path), ("id" = String, Path, example = "7001")),
    responses((status = 200, description = "The steps, in order of time", body = Timeline)),
)]
pub(super) async fn timeline(
    Extension(caller): Extension<Caller>,
    path: Segments<(String, String)>,
    params: Params,
) -> Result<Json<Timeline>, Problem> {
    params.only(&[])?;
    let data = caller.viewer.timeline(&key_in(path)?).await?;
    Ok(Json(Timeline { data }))
}
