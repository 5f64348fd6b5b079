//! Reviews and replies as REST shows them, and the read by id.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::change::is_one_of;
use crate::fields::{Fields, flag, instant, members, number, text, unless_empty, words};
use crate::paging::take_list;
use crate::quirks::BATCH_SIZES;
use crate::{
    Absence, Answer, Api, ApiError, Kind, LocationId, Observation, Reader, RecordKey, Request,
    Target,
};

const REPLY_STATUSES: &[&str] = &["created", "completed", "confirmed", "failed", "archived"];

pub(super) fn reply_fields(fields: Fields) -> Fields {
    fields
        .copy(&["content", "author_name"], text)
        .copy(&["date"], instant)
}

pub(super) fn review_fields(fields: Fields) -> Fields {
    // One source has webhooks rating out of ten.
    let stars = |value: &Value| {
        number(value).filter(|n| n.as_f64().is_some_and(|n| (1.0..=5.0).contains(&n)))
    };
    reply_fields(fields)
        .copy(
            &["type", "category", "title", "author_avatar", "permalink"],
            text,
        )
        .copy(&["rating"], stars)
        .copy(&["source"], words(&["google.com maps.google.com"]))
}

/// A review's replies, if the node has them, and then the review.
pub(super) fn observe(
    node: &Value,
    listed_at: Option<LocationId>,
) -> Option<(Vec<Observation>, Observation)> {
    let key = RecordKey::from_uuid(Kind::Review, &node["id"])?;
    let location = LocationId::from_json(&node["locationId"]).or(listed_at);
    let fields = review_fields(Fields::of_rest(node))
        .copy(&["responded", "can_respond"], flag)
        .map("response_count", "totalResponses", number)
        .copy(&["response_count"], number)
        .copy(&["notes", "flagged_reason"], unless_empty(text))
        .done();
    let reply = |reply: &Value| {
        let fields = reply_fields(Fields::of_rest(reply))
            .set("parent_id", key.id.as_str())
            .copy(&["remarks", "responded_with"], unless_empty(text))
            .copy(&["responded_by"], number)
            .map("status", "interactionStatus", words(REPLY_STATUSES));
        Some(Observation::new(
            RecordKey::from_uuid(Kind::Reply, &reply["id"])?,
            location,
            fields.done(),
        ))
    };
    let mut replies: Vec<_> = members(&node["responses"])
        .iter()
        .filter_map(reply)
        .collect();
    let mut review = Observation::new(key, location, fields);
    // The lists also have questions and mentions, which the vendor's reference gives no event.
    let is_review = !review.fields.get("type").is_some_and(Value::is_string)
        || is_one_of(&review.fields, "type", &["Review"]);
    review.sends_no_webhook = !is_review || is_one_of(&review.fields, "category", &["Social"]);
    for reply in &mut replies {
        reply.sends_no_webhook = review.sends_no_webhook;
    }
    // An empty list beside a count above zero only means that the route does not fill it.
    let is_complete = !replies.is_empty()
        || reply_count(&review).map_or(node["responses"].is_array(), |n| n == 0);
    review.children = is_complete.then(|| replies.iter().map(|reply| reply.key.clone()).collect());
    Some((replies, review))
}

pub(super) fn reply_count(review: &Observation) -> Option<u64> {
    review.fields.get("response_count")?.as_u64()
}

pub(super) static DETAILS: Reader = Reader {
    route: "/reviewDetails",
    batch: BATCH_SIZES[0],
    asks_about: |target| match review_of(target) {
        Some(review) => (review.to_string(), String::new()),
        None => target.itself(),
    },
    joins_parts: false,
    read: |api, targets| Box::pin(read(api, targets)),
};

/// A reply is read through its review.
fn review_of(target: &Target) -> Option<RecordKey> {
    match target.key.kind {
        Kind::Reply => target.parent(),
        _ => Some(target.key.clone()),
    }
}

async fn read(api: &mut dyn Api, targets: &[Target]) -> Result<Answer, ApiError> {
    if review_of(&targets[0]).is_none() {
        return Ok(Answer::complete(
            Vec::new(),
            &targets[..1],
            Absence::Unanswerable,
        ));
    }
    let mut distinct = BTreeSet::new();
    let ids: Vec<String> = (targets.iter().filter_map(review_of))
        .map(|review| review.id)
        .filter(|id| distinct.insert(id.clone()))
        .take(api.quirks().review_batch.size())
        .collect();
    let request =
        Request::new("/reviewDetails", &["interactionDetails"]).with("interactionIds", json!(ids));
    let result = (api.get(request).await).and_then(|mut all| take_list(&mut all, "interactions"));
    let batch = &mut api.quirks().review_batch;
    let nodes = batch.judge(ids.len(), result)?;

    let mut answer = Answer::default();
    let mut if_left_out = Absence::NotFound;
    for node in &nodes {
        match observe(node, None) {
            Some((replies, review)) => answer.found.extend(replies.into_iter().chain([review])),
            None => if_left_out = Absence::Unanswerable,
        }
    }
    let looked_up = &ids[..batch.surely_looked_up(nodes.len()).min(ids.len())];
    for target in targets {
        let Some(review) = review_of(target).filter(|_| !answer.has(&target.key)) else {
            continue;
        };
        let absence = match answer.found.iter().find(|seen| seen.key == review) {
            Some(seen) if seen.children.is_some() => Absence::Removed,
            Some(_) => Absence::Unanswerable,
            None if looked_up.contains(&review.id) => if_left_out,
            None => continue,
        };
        answer.missing.push((target.key.clone(), absence));
    }
    Ok(answer)
}
