//! What every list of reviews has in common: how it is asked for, and what its page means.

use serde_json::{Value, json};

use super::rest::{observe, reply_count};
use crate::paging::Listed;
use crate::quirks::{OrderSpelling, ReviewPage};
use crate::{Kind, LocationId, Lookup, Observation, Page, Record, Request, Target, Time};

pub(super) const ROLLUP: &str = "/rollup_interactions";

pub(super) fn rollup(start: Option<Time>, end: Option<Time>) -> Request {
    Request::new(ROLLUP, &["rollupInteractions"])
        .with_optional("startDate", start.map(Time::date))
        .with_optional("endDate", end.map(Time::date))
}

pub(super) fn in_order(
    request: Request,
    order: &str,
    ReviewPage(size, spelling): ReviewPage,
) -> Request {
    let request = match spelling {
        OrderSpelling::JsonList => request.with("sortOrder", json!([order])),
        OrderSpelling::BareWord => request.with("sortOrder", order),
    };
    request.with("first", size)
}

/// Whose replies to read by id, where the list leaves them out.
#[derive(Clone, Copy)]
pub(super) enum Replies {
    /// Those of a review whose count of replies is not the one known.
    Miscounted,
    /// Those, and those of a review that the mirror has seen change since this time.
    ChangedSince(Time),
    /// All, since only that can show that one was edited.
    All,
}

pub(super) fn page_of(listed: Listed, listed_at: Option<LocationId>, replies: Replies) -> Page {
    Page::of(Kind::Review, &listed.items, listed.next, |page, node| {
        let (shown_replies, review) = observe(node, listed_at)?;
        if review.children.is_none() {
            page.lookups.push(lookup(&review, replies));
        }
        page.found.extend(shown_replies.into_iter().chain([review]));
        Some(())
    })
}

pub(super) fn has_replies(review: &Observation) -> bool {
    let responded = review.fields.get("responded") == Some(&Value::Bool(true));
    reply_count(review).map_or(responded, |count| count > 0)
}

pub(super) fn lookup(review: &Observation, replies: Replies) -> Lookup {
    let (count, responded) = (reply_count(review), has_replies(review));
    let location_id = review.location_id;
    let target = Target {
        location_id,
        ..Target::new(review.key.clone())
    };
    Lookup::when(target, move |stored| {
        let known = stored.map_or(0, |stored| stored.tracking.children.len() as u64);
        let has_moved = known > 0 && stored.is_some_and(|stored| stored.location_id != location_id);
        let is_miscounted = count.map_or(responded != (known > 0), |count| count != known);
        let is_due = match replies {
            Replies::Miscounted => false,
            Replies::ChangedSince(time) => stored.is_some_and(|it| has_changed_since(it, time)),
            Replies::All => true,
        };
        (responded && is_due) || has_moved || is_miscounted
    })
}

/// Being imported is no change.
fn has_changed_since(review: &Record, time: Time) -> bool {
    review.version > 1 && review.updated_at >= time
}
