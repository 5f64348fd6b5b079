//! `/v1/attention`, `/v1/ratings` and `/v1/status`.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use mirror_query::{Attention, Grouping, Ratings, RatingsQuery};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::document::Status;
use crate::caller::Caller;
use crate::params::Params;
use crate::problem::Problem;
use crate::site::Site;

const ATTENTION: &str = "attention";
/// An item quotes its review, so a page is read in parts, and ends early once it is this large.
const ATTENTION_PAGE_BYTES: usize = 2 << 20;
const ATTENTION_AT_ONCE: usize = 100;

#[derive(Serialize, ToSchema)]
pub(super) struct AttentionList {
    data: Vec<Attention>,
    /// Pass it as `after`, with the same locations, until it is null.
    #[schema(required)]
    next: Option<String>,
}

/// See what needs a person now
///
/// Broken connections come first, then blocked locations, failed listings and posts, and last the
/// unanswered poor reviews, newest first.
#[utoipa::path(
    get,
    path = "/v1/attention",
    operation_id = "list_attention",
    params(
        ("location" = Option<String>, Query, description = "Location ids, `tag:NAME`, `folder:NAME` or `code:STORE_ID`, separated by commas"),
        ("limit" = Option<u32>, Query, minimum = 1, maximum = 1000, description = "100 unless given"),
        ("after" = Option<String>, Query, description = "The `next` of the page before"),
    ),
    responses((status = 200, description = "A page", body = AttentionList)),
)]
pub(super) async fn attention(
    Extension(caller): Extension<Caller>,
    params: Params,
) -> Result<Json<AttentionList>, Problem> {
    params.only(&["location", "limit", "after"])?;
    let (locations, limit) = (
        caller.locations_in(&params, "location").await?,
        params.limit()?,
    );
    let mut after: Option<String> = caller.place_in(ATTENTION, &params)?;
    let (mut data, mut asked, mut bytes) = (Vec::new(), 0, 0);
    while asked < limit && bytes < ATTENTION_PAGE_BYTES {
        let wanted = ATTENTION_AT_ONCE.min(limit - asked);
        let viewer = &caller.viewer;
        let part = viewer.attention(None, &locations, after.as_deref(), wanted);
        let part = part.await?;
        asked += wanted;
        bytes += serde_json::to_vec(&part.items).map_or(0, |json| json.len());
        data.extend(part.items);
        after = part.next;
        if after.is_none() {
            break;
        }
    }
    let next = after.map(|place| caller.page_token(ATTENTION, &place));
    Ok(Json(AttentionList { data, next }))
}

/// Get ratings by location, by group or by period
///
/// They are computed from the reviews themselves, over whole days in the account's time zone.
#[utoipa::path(
    get,
    path = "/v1/ratings",
    operation_id = "get_ratings",
    params(
        ("location" = Option<String>, Query, description = "Location ids, `tag:NAME`, `folder:NAME` or `code:STORE_ID`, separated by commas"),
        ("since" = Option<String>, Query, description = "The first day: a date, or an age such as `30d`"),
        ("until" = Option<String>, Query, description = "The last day"),
        ("by" = inline(Option<Grouping>), Query, description = "`location` unless given"),
    ),
    responses((status = 200, description = "A row for each location, group or period", body = Ratings)),
)]
pub(super) async fn ratings(
    Extension(caller): Extension<Caller>,
    params: Params,
) -> Result<Json<Ratings>, Problem> {
    params.only(&["location", "since", "until", "by"])?;
    let query = RatingsQuery {
        locations: caller.locations_in(&params, "location").await?,
        since: params.one("since")?,
        until: params.one("until")?,
        by: params.one("by")?.unwrap_or_default(),
    };
    Ok(Json(caller.viewer.ratings(&query).await?))
}

/// See whether the mirror can be trusted right now
///
/// It answers 200 even when the mirror is unhealthy, and 404 to a key that is limited to locations.
#[utoipa::path(
    get,
    path = "/v1/status",
    operation_id = "get_status",
    responses((status = 200, description = "The status", body = Status)),
)]
pub(super) async fn status(
    Extension(caller): Extension<Caller>,
    State(site): State<Arc<Site>>,
    params: Params,
) -> Result<Json<Value>, Problem> {
    params.only(&[])?;
    let checkup = site.checkup(caller.viewer.whole_account()?).await?;
    Ok(Json(checkup.to_json()))
}
