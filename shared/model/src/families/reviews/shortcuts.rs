//! Cheap ways to find a change among old reviews, so that all of them need be read only weekly.
//!
//! The counts show an addition, a deletion, a new rating or a first reply, at any date. They cannot
//! show a change of text, so recent reviews and replies are read again as well.

use std::cmp::Reverse;
use std::time::Duration;

use super::lists::{ROLLUP, Replies, has_replies, in_order, lookup, page_of, rollup};
use crate::paging::by_cursor_as_given;
use crate::{
    Api, ApiError, Class, DAY, HOUR, Kind, MINUTE, Next, Page, PageRequest, Request, Shortcut,
    State, Sweep, SweepName, Time,
};

const RECENT: Duration = DAY.saturating_mul(30);

const fn shortcut(id: SweepName, shortcut: Shortcut) -> Sweep {
    Sweep::recent(id, DAY, &[Kind::Review, Kind::Reply])
        .by_shortcut(shortcut)
        .after(SweepName::AllReviews)
}

pub(super) const NEW_REPLIES: Sweep = shortcut(SweepName::NewReplies, Shortcut::Order)
    .at_best_every(MINUTE.saturating_mul(8))
    .of_account(&[ROLLUP], |api, page| {
        let request = rollup(None, None);
        Box::pin(last_responded(api, page, request, page.since))
    });

pub(super) const RECENT_REVIEWS: Sweep =
    shortcut(SweepName::RecentReviews, Shortcut::RecentById(RECENT));

/// Recent replies to the reviews that are too old for [`RECENT_REVIEWS`].
pub(super) const RECENT_REPLIES: Sweep = shortcut(SweepName::RecentReplies, Shortcut::Order)
    .of_account(&[ROLLUP], |api, page| {
        let horizon = page.started_at - RECENT;
        let request = rollup(None, Some(horizon + DAY));
        Box::pin(last_responded(api, page, request, horizon))
    });

pub(super) const REVIEW_COUNTS: Sweep =
    shortcut(SweepName::ReviewCounts, Shortcut::Counts(CLASSES))
        .at_best_every(HOUR)
        .of_account(&[ROLLUP], |api, page| Box::pin(count_or_list(api, page)));

/// Stored counts are in this order, so it only grows at its end.
const CLASSES: &[Class] = &[
    Class {
        holds: |_| true,
        filter: None,
    },
    Class {
        holds: |review| review.get("responded").is_some_and(|it| it == true),
        filter: Some(("responseStatus", r#"["RESPONDED"]"#)),
    },
    rated::<1>("[1]"),
    rated::<2>("[2]"),
    rated::<3>("[3]"),
    rated::<4>("[4]"),
    rated::<5>("[5]"),
];

const fn rated<const STARS: u8>(filter: &'static str) -> Class {
    Class {
        holds: |review: &State| review.get("rating").is_some_and(|it| it == STARS),
        filter: Some(("ratingFilters", filter)),
    }
}

/// The list does not say when a review was answered. So it is read for as long as a page ends with
/// a review that has a new reply, or that the mirror has seen change since `horizon`.
async fn last_responded(
    api: &mut dyn Api,
    page: &PageRequest,
    request: Request,
    horizon: Time,
) -> Result<Page, ApiError> {
    let request = in_order(request, "LAST_RESPONDED", api.quirks().rollup.settled());
    let listed = by_cursor_as_given(api, &page.position, request).await?;
    let (replies, is_first_page) = (
        Replies::ChangedSince(horizon),
        page.position.is_first_page(),
    );
    let mut page = page_of(listed, None, replies);
    let reviews = Vec::from_iter(page.found.iter().filter(|it| it.key.kind == Kind::Review));
    let is_ignored = !reviews.is_sorted_by_key(|review| !has_replies(review));
    // A list in order of date may have its answered reviews first by chance.
    let is_by_date = reviews.is_sorted_by_key(|review| review.date())
        || reviews.is_sorted_by_key(|review| Reverse(review.date()));
    let is_honoured = !is_ignored && !is_by_date && has_replies(reviews[0]);
    let evidence = &mut api.quirks().rollup_orders_by_reply;
    if is_ignored || is_honoured {
        evidence.weigh(is_honoured);
    }
    // The first page vouches for the later ones, and a whole list needs no order.
    let is_trusted = is_honoured || evidence.holds() || !is_first_page || page.next == Next::End;
    if is_ignored || !is_trusted {
        page.next = Next::NotOffered;
    } else if let Some(last) = reviews.last() {
        page.goes_on_if = Some(lookup(last, replies));
    }
    Ok(page)
}

async fn count_or_list(api: &mut dyn Api, page: &PageRequest) -> Result<Page, ApiError> {
    let selection = page.position.selection.unwrap_or_default();
    let mut request = rollup(selection.start, selection.end);
    let Some(class) = selection.class else {
        let request = in_order(request, "NEWEST_FIRST", api.quirks().rollup.settled());
        let listed = by_cursor_as_given(api, &page.position, request).await?;
        return Ok(page_of(listed, None, Replies::Miscounted));
    };
    if let Some((name, value)) = CLASSES.get(class).and_then(|class| class.filter) {
        request = request.with(name, value);
    }
    let listed = by_cursor_as_given(api, &page.position, request.with("first", 1)).await?;
    Ok(Page {
        total: listed.total,
        ..Page::default()
    })
}
