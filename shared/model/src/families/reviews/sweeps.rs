//! The newest reviews, all reviews, and the watch on replies that are queued.

use std::time::Duration;

use super::lists::{ROLLUP, Replies, in_order, page_of, rollup};
use super::shortcuts::{NEW_REPLIES, RECENT_REPLIES, RECENT_REVIEWS, REVIEW_COUNTS};
use crate::families::locations::rest::location_in;
use crate::paging::{ChoiceOf, Listed, by_cursor};
use crate::quirks::ReviewPage;
use crate::{
    Api, ApiError, DAY, HOUR, Kind, MINUTE, Next, Observation, Page, PageRequest, Position,
    Request, Sweep, SweepName, Time, WEEK,
};

/// How far the sweep for new reviews reads back past the last one, since the vendor dates a
/// review by when it was written and learns of it later. The count finds any that is older still.
const OVERLAP: Duration = HOUR.saturating_mul(2);

pub(super) const SWEEPS: &[Sweep] = &[
    Sweep::recent(
        SweepName::NewReviews,
        MINUTE.saturating_mul(15),
        &[Kind::Review, Kind::Reply],
    )
    .at_best_every(MINUTE)
    .of_account(&[ROLLUP], |api, page| Box::pin(list_new(api, page)))
    .after(SweepName::Locations),
    Sweep::recent(SweepName::RepliesInFlight, HOUR, &[Kind::Reply]),
    BY_LOCATION
        .of_account(&[ROLLUP], |api, page| Box::pin(list_all(api, page)))
        .with_detour(&BY_LOCATION)
        .relieved_by(
            &[REVIEW_COUNTS.id, RECENT_REVIEWS.id, RECENT_REPLIES.id],
            WEEK,
        ),
    NEW_REPLIES,
    REVIEW_COUNTS,
    RECENT_REVIEWS,
    RECENT_REPLIES,
];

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
    by_cursor(api, choice, position, |way| in_order(request, order, way)).await
}

async fn list_rollup(
    api: &mut dyn Api,
    page: &PageRequest,
    from: Option<Time>,
) -> Result<Listed, ApiError> {
    let request = rollup(from, None);
    list(api, request, |quirks| &mut quirks.rollup, &page.position).await
}

async fn list_new(api: &mut dyn Api, request: &PageRequest) -> Result<Page, ApiError> {
    let horizon = request.since - OVERLAP;
    let by_date = api.quirks().rollup_ignores_order.holds();
    let listed = list_rollup(api, request, by_date.then_some(horizon - DAY)).await?;
    let total = listed.total;
    let mut page = page_of(listed, None, Replies::Miscounted);
    if by_date {
        return Ok(page);
    }
    page.total = total;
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

async fn list_all(api: &mut dyn Api, request: &PageRequest) -> Result<Page, ApiError> {
    let listed = list_rollup(api, request, None).await?;
    Ok(page_of(listed, None, Replies::All))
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
    Ok(page_of(listed, Some(location), Replies::All))
}
