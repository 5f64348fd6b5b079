//! Reviews and their replies: `interaction.*`.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use crate::change::is_one_of;
use crate::event::{Claim, EventSpec};
use crate::fields::{Fields, flag, instant, members, number, text, unless_empty, uuid, words};
use crate::kind::KindSpec;
use crate::paging::{ChoiceOf, Listed, by_cursor, take_list};
use crate::quirks::{BATCH_SIZES, OrderSpelling, ReviewPage};
use crate::sweep::{Coverage, List};
use crate::{
    Absence, Action, Answer, Api, ApiError, DAY, Family, HOUR, Kind, LocationId, Lookup, MINUTE,
    Next, Observation, Page, PageRequest, Position, Reader, RecordKey, Request, Scope, Sweep,
    Target, Time,
};

/// How far the sweep for new reviews reads back past the last one, since the vendor dates a
/// review by when it was written and learns of it later.
const OVERLAP: Duration = HOUR.saturating_mul(2);

const REPLY_STATUSES: &[&str] = &["created", "completed", "confirmed", "failed", "archived"];

pub(super) static REVIEW: KindSpec = KindSpec {
    fields: &[
        "date",
        "rating",
        "author_name",
        "content",
        "responded",
        "source",
        "title",
        "permalink",
        "author_avatar",
        "type",
        "category",
        "response_count",
        "can_respond",
        "notes",
        "flagged_reason",
    ],
    added_fields: &["notes", "flagged_reason"],
    dated_by: Some("date"),
    owes_webhook: |change| {
        let is_edit = change.touches("content") || change.touches("rating");
        change.action == Action::Created || is_edit
    },
    ..KindSpec::plain(Family::Reviews, &DETAILS)
};

pub(super) static REPLY: KindSpec = KindSpec {
    fields: &[
        "date",
        "author_name",
        "content",
        "status",
        "parent_id",
        "remarks",
        "responded_by",
        "responded_with",
    ],
    added_fields: &["remarks", "responded_by", "responded_with"],
    parent: Some(("parent_id", Kind::Review)),
    goes_with_parent: true,
    in_flight_from: |state| is_one_of(state, "status", &["created"]).then_some(Time::MIN),
    is_deleted: |state| is_one_of(state, "status", &["archived"]),
    owes_webhook: |change| change.action != Action::Updated || change.touches("content"),
    ..KindSpec::plain(Family::Reviews, &DETAILS)
};

pub(super) const EVENTS: &[EventSpec] = &[
    EventSpec {
        name: "interaction.review",
        claims: |payload| {
            // The payload is the whole review, so a text that it leaves out has been removed.
            interaction(payload, Kind::Review, |fields| {
                review_fields(fields.set("title", Value::Null).set("content", Value::Null))
            })
        },
    },
    EventSpec {
        name: "interaction.response",
        claims: |payload| {
            interaction(payload, Kind::Reply, |f| {
                reply_fields(f.set("content", Value::Null)).copy(&["parent_id"], uuid)
            })
        },
    },
];

fn interaction(
    payload: &Value,
    kind: Kind,
    fields: fn(Fields) -> Fields,
) -> Result<Vec<Claim>, &'static str> {
    let node = &payload["data"]["interaction"];
    let key = RecordKey::from_uuid(kind, &node["id"]).ok_or("data.interaction.id")?;
    let location = LocationId::from_json(&payload["location_id"]);
    let mut fields = fields(Fields::of_whole_event(node)).done();
    // A reply stays with its review, and without one it could not be read.
    fields.retain(|name, value| name != "parent_id" || !value.is_null());
    Ok(vec![Claim::new(key, location, fields)])
}

fn reply_fields(fields: Fields) -> Fields {
    fields
        .copy(&["content", "author_name"], text)
        .copy(&["date"], instant)
}

fn review_fields(fields: Fields) -> Fields {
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
fn observe(node: &Value, listed_at: Option<LocationId>) -> Option<(Vec<Observation>, Observation)> {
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
    review.sends_no_webhook = is_one_of(&review.fields, "category", &["Social"]);
    for reply in &mut replies {
        reply.sends_no_webhook = review.sends_no_webhook;
    }
    // An empty list beside a count above zero only means that the route does not fill it.
    let is_complete = !replies.is_empty()
        || reply_count(&review).map_or(node["responses"].is_array(), |n| n == 0);
    review.children = is_complete.then(|| replies.iter().map(|reply| reply.key.clone()).collect());
    Some((replies, review))
}

fn reply_count(review: &Observation) -> Option<u64> {
    review.fields.get("response_count")?.as_u64()
}

static DETAILS: Reader = Reader {
    route: "/reviewDetails",
    batch: BATCH_SIZES[0],
    asks_about: |target| match review_of(target) {
        Some(review) => (review.to_string(), String::new()),
        None => target.itself(),
    },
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

pub(super) const SWEEPS: &[Sweep] = &[
    Sweep {
        name: "new_reviews",
        every: MINUTE.saturating_mul(15),
        over: Scope::Account,
        kinds: &[Kind::Review, Kind::Reply],
        coverage: Coverage::Recent,
        after: Some(super::locations::SWEEP),
        list: List::new(&[ROLLUP], |api, page| Box::pin(list_new(api, page))),
        detour: None,
    },
    Sweep::in_flight("replies_in_flight", HOUR, &[Kind::Reply]),
    Sweep {
        over: Scope::Account,
        list: List::new(&[ROLLUP], |api, page| Box::pin(list_all(api, page))),
        detour: Some(&BY_LOCATION),
        ..BY_LOCATION
    },
];

const ROLLUP: &str = "/rollup_interactions";

/// Each location's reviews, newest first. If a page fails, the list is read from its other end.
const BY_LOCATION: Sweep = Sweep {
    name: "all_reviews",
    every: DAY,
    over: Scope::Each(Kind::Location),
    kinds: &[Kind::Review, Kind::Reply],
    coverage: Coverage::Everything,
    after: Some(super::locations::SWEEP),
    list: List {
        routes: &[
            "/locations/ID/reviews",
            "/locations/ID/reviews, oldest first",
        ],
        fetch: |api, page| Box::pin(list_at_location(api, page)),
        way_round: |position| (position.list == 0).then(|| Position::start_of(1)),
    },
    detour: None,
};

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

/// Where the list leaves replies out an edited one looks as it did, so all of them are read by id.
async fn list_all(api: &mut dyn Api, request: &PageRequest) -> Result<Page, ApiError> {
    Ok(page_of(rollup(api, request, None).await?, None, true))
}

async fn list_at_location(api: &mut dyn Api, page: &PageRequest) -> Result<Page, ApiError> {
    let location = super::locations::location_in(&page.owner)?;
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
