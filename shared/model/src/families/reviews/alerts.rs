//! The alert for a poor review.

use std::time::Duration;

use crate::notice::{AlertSpec, Case, Condition};
use crate::{AlertKind, DAY, Notice, Origin, Record, Related, State, Time};

/// A review that a sweep first finds when it is older than this is history, not news.
const MAX_AGE: Duration = DAY.saturating_mul(30);

pub(super) static REVIEW: AlertSpec = AlertSpec {
    trouble,
    explained_by: None,
    related: |case| Related::Records(case.record.into_iter().flat_map(Record::children).collect()),
    describe,
};

fn rating(state: &State) -> Option<f64> {
    state.get("rating")?.as_f64()
}

fn trouble(review: Condition) -> Option<AlertKind> {
    let is_poor = rating(review.state)? <= f64::from(review.max_rating);
    (is_poor && !review.deleted).then_some(AlertKind::PoorReview)
}

fn describe(case: &Case) -> Option<Notice> {
    let stars = rating(case.state)?;
    // An edit is news however old the review is.
    let what = if case.state_before().and_then(rating).is_some() {
        format!("Review edited down to {stars} of 5 stars")
    } else if is_an_old_find(case) {
        return None;
    } else if case.change.is_some() {
        format!("New {stars}-star review")
    } else {
        format!("{stars}-star review")
    };
    let filled = stars.round() as usize;
    let drawn = "★".repeat(filled) + &"☆".repeat(5_usize.saturating_sub(filled));
    let is_its_reply = |reply: &&Record| reply.parent().as_ref() == Some(case.key);
    let mut replies = case.related.iter().filter(is_its_reply);
    let failed = replies.find(|reply| reply.is_failed_reply());
    let (remark, advice) = match failed {
        Some(_) => (
            ", whose reply failed",
            "The site did not take the reply, so reply again.",
        ),
        None => ("", "Read the review and reply to it."),
    };
    let notice = case
        .notice(
            &format!("{what} for {}{remark}", case.store_label()),
            advice,
        )
        .with_detail(
            "Reply failed",
            failed.and_then(|reply| reply.text("remarks")),
        )
        .with_detail("Rating", Some(&format!("{drawn} ({stars} of 5 stars)")))
        .with_detail("By", case.text("author_name"))
        .with_detail("On", case.text("source"))
        .with_detail("Date", case.text("date"))
        .with_quote(case.text("title"))
        .with_quote(case.text("content"))
        .with_link(case.text("permalink"));
    Some(notice)
}

fn is_an_old_find(case: &Case) -> bool {
    let by_sweep = (case.change).is_some_and(|change| change.origin != Origin::Webhook);
    let written: Option<Time> = case.text("date").and_then(|date| date.parse().ok());
    by_sweep && written.is_some_and(|written| case.at.since(written) > MAX_AGE)
}
