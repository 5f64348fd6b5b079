//! The newest reviews, all reviews, and the watch on replies that are queued.

use std::time::Duration;

use serde_json::{Value, json};

use super::rest::{observe, reply_count};
use crate::families::locations::rest::location_in;
use crate::paging::{ChoiceOf, Listed, by_cursor};
use crate::quirks::{OrderSpelling, ReviewPage};
use crate::{
    Api, ApiError, DAY, HOUR, Kind, LocationId, Lookup, MINUTE, Next, Observation, Page,
    PageRequest, Position, Request, Sweep, SweepName, Target, Time,
};

/// How far the sweep for new reviews reads back past the last one, since the vendor dates a
/// review by when it was written and learns of it later.
const OVERLAP: Duration = HOUR.saturating_mul(2);

pub(super) const SWEEPS: &[Sweep] = &[
    Sweep::recent(
        SweepName::NewReviews,
        MINUTE.saturating_mul(15),
        &[Kind::Review, Kind::Reply],
    )
    .of_account(&[ROLLUP], |api, page| Box::pin(list_new(api, page)))
    .after(SweepName::Locations),
    Sweep::recent(SweepName::RepliesInFlight, HOUR, &[Kind::Reply]),
    BY_LOCATION
        .of_account(&[ROLLUP], |api, page| Box::pin(list_all(api, page)))
        .with_detour(&BY_LOCATION),
];

const ROLLUP: &str = "/rollup_interactions";

/// Each location's reviews, newest first. If a page fails, the list is read from its other end.
const BY_LOCATION: Sweep = Sweep::full(SweepName::AllReviews, DAY, &[Kind::Review, Kind::Reply])
    .for_each(
        Kind::Location,
        &[
            "/locations/ID/reviews",
            "/locations/ID/reviews, oldest first",
        ],
        |api, page| Box::pin(list_at_location(api, page)),
    )
    .with_way_round(|position| (position.list == 0).then(|| Position::start_of(1)));

async fn list(
    api: &mut dyn Api,
    request: Request,
    choice: ChoiceOf<ReviewPage>,
    position: &Position,
) -> Result<Listed, ApiError> {
    let order = match position.list {
        0 => "NEWEST_FIRST",
        _ => "OLDEST_FIRST",
    };
    by_cursor(api, choice, position, |ReviewPage(size, spelling)| {
        let request = match spelling {
            OrderSpelling::JsonList => request.with("sortOrder", json!([order])),
            OrderSpelling::BareWord => request.with("sortOrder", order),
        };
        request.with("first", size)
    })
    .await
}

async fn rollup(
    api: &mut dyn Api,
    page: &PageRequest,
    from: Option<Time>,
) -> Result<Listed, ApiError> {
    let request = Request::new(ROLLUP, &["rollupInteractions"])
        .with_optional("startDate", from.map(Time::date));
    list(api, request, |quirks| &mut quirks.rollup, &page.position).await
}

async fn list_new(api: &mut dyn Api, request: &PageRequest) -> Result<Page, ApiError> {
    let horizon = request.since - OVERLAP;
    let by_date = api.quirks().rollup_ignores_order.holds();
    let listed = rollup(api, request, by_date.then_some(horizon - DAY)).await?;
    let mut page = page_of(listed, None, false);
    if by_date {
        return Ok(page);
    }
    let reviews = (page.found.iter()).filter(|seen| seen.key.kind == Kind::Review);
    let dates: Vec<Time> = reviews.filter_map(Observation::date).collect();
    let is_unsorted = dates.first() < dates.last();
    api.quirks().rollup_ignores_order.weigh(is_unsorted);
    if is_unsorted {
        return Err(ApiError::AskAgain);
    } else if dates.last().is_none_or(|oldest| *oldest < horizon) {
        page.next = Next::End;
    }
    Ok(page)
}

/// A list that leaves replies out cannot show that one was edited, so this reads all of them by id.
async fn list_all(api: &mut dyn Api, request: &PageRequest) -> Result<Page, ApiError> {
    Ok(page_of(rollup(api, request, None).await?, None, true))
}

async fn list_at_location(api: &mut dyn Api, page: &PageRequest) -> Result<Page, ApiError> {
    let location = location_in(&page.owner)?;
    let request = Request::new(format!("/locations/{location}/reviews"), &["interactions"]);
    let listed = list(
        api,
        request,
        |quirks| &mut quirks.location_reviews,
        &page.position,
    )
    .await?;
    Ok(page_of(listed, Some(location), true))
}

/// Unless `with_every_reply`, replies are read only where their count is not the one known.
fn page_of(listed: Listed, listed_at: Option<LocationId>, with_every_reply: bool) -> Page {
    Page::of(Kind::Review, &listed.items, listed.next, |page, node| {
        let (replies, review) = observe(node, listed_at)?;
        if review.children.is_none() {
            let (count, location_id) = (reply_count(&review), review.location_id);
            let responded =
                count.is_some() || review.fields.get("responded") == Some(&Value::Bool(true));
            let is_due = responded && with_every_reply;
            let target = Target {
                location_id,
                ..Target::new(review.key.clone())
            };
            page.lookups.push(Lookup::when(target, move |stored| {
                let known = stored.map_or(0, |stored| stored.tracking.children.len() as u64);
                let has_moved =
                    known > 0 && stored.is_some_and(|stored| stored.location_id != location_id);
                is_due
                    || has_moved
                    || count.map_or(responded != (known > 0), |count| count != known)
            }));
        }
        page.found.extend(replies.into_iter().chain([review]));
        Some(())
    })
}
