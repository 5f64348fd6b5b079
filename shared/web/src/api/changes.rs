//! `/v1/changes`, which can wait for the next one.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::{Extension, Json};
use mirror_model::Change;
use serde::Serialize;

use tokio::time::{Instant, timeout_at};
use utoipa::ToSchema;

use super::document;
use crate::caller::Caller;
use crate::feed_watch::LONGEST_WAIT_SECONDS;
use crate::params::Params;
use crate::problem::Problem;
use crate::site::Site;
use crate::turns::Lane;

#[derive(Serialize, ToSchema)]
pub(super) struct Changes {
    /// A change may repeat, with the same `kind`, `id` and `version`.
    #[schema(value_type = Vec<document::Change>)]
    data: Vec<Change>,
    /// Pass it as `after` in the next request. It is good for 30 days.
    next: String,
    /// Whether to ask again at once.
    more: bool,
}

/// Follow the changes
#[utoipa::path(
    get,
    path = "/v1/changes",
    operation_id = "list_changes",
    params(
        ("after" = Option<String>, Query, description = "A `next`, or a listing's `changes_after`. Without it, the changes of the last 30 days."),
        ("kind" = Option<String>, Query, description = "Kinds of record, separated by commas"),
        ("location" = Option<String>, Query, description = "Location ids, `tag:NAME`, `folder:NAME` or `code:STORE_ID`, separated by commas"),
        ("limit" = Option<u32>, Query, minimum = 1, maximum = 1000, description = "100 unless given"),
        ("wait" = Option<u32>, Query, minimum = 0, maximum = 60, description = "How many seconds to wait for a change, if there is none yet. The answer may come sooner, and empty. Lambda bills the wait."),
    ),
    responses(
        (status = 200, description = "A page, in the feed's order", body = Changes),
        (status = 410, description = "The cursor is too old, or from before a restore", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn changes(
    Extension(caller): Extension<Caller>,
    State(site): State<Arc<Site>>,
    params: Params,
) -> Result<Json<Changes>, Problem> {
    params.only(&["after", "kind", "location", "limit", "wait"])?;
    let (kinds, stores) = (params.list("kind")?, params.list("location")?);
    let (after, limit) = (params.one::<String>("after")?, params.limit()?);
    let after = after.map(|text| caller.cursor_in(&text)).transpose()?;
    let wait = params.number("wait", 0..=LONGEST_WAIT_SECONDS)?;
    let wait = Duration::from_secs(wait.unwrap_or(0)).min(site.options.longest_wait);
    let deadline = Instant::now() + wait;

    let mut page = caller.viewer.changes(&kinds, &stores, after, limit).await?;
    // What the filter or the key leaves out does not end the wait.
    while page.changes.is_empty() && !page.more && Instant::now() < deadline {
        caller.place.give_up_turn();
        match timeout_at(deadline, site.feed_watch.passes(page.next.cursor)).await {
            Ok(looked) => looked?,
            Err(_) => break,
        }
        caller.place.take_turn(Lane::Pages).await;
        page = (caller
            .viewer
            .changes(&kinds, &stores, Some(page.next), limit))
        .await?;
    }
    Ok(Json(Changes {
        data: page.changes.into_iter().map(|(change, _)| change).collect(),
        next: caller.cursor_text(&page.next),
        more: page.more,
    }))
}
