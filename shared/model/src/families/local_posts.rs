//! Google Business Profile posts: `local_post.*`. A record is one post at one location.

use serde_json::Value;

use super::locations::{self, location_in};
use crate::change::is_one_of;
use crate::event::{Claim, EventSpec, Weight, required_location};
use crate::fields::{Fields, as_it_came, list_of, members, objects, text, unless_empty, words};
use crate::ids::{global_id, numeric_id, parse_numeric_id};
use crate::kind::KindSpec;
use crate::paging::{ChoiceOf, by_offset};
use crate::sweep::{Coverage, List};
use crate::{
    Absence, Action, Answer, Api, ApiError, DAY, Family, HOUR, Kind, LocationId, Lookup, Next,
    Observation, Page, PageRequest, Position, Reader, RecordKey, Request, Scope, State, Sweep,
    Target, Time,
};

const ID_TYPE: &str = "SocialPost";
const POST_TYPES: &[&str] = &["STANDARD ANNOUNCEMENT", "EVENT", "OFFER"];
const STATUSES: &[&str] = &[
    "created PUBLISHING INPROGRESS",
    "scheduled",
    "published SUCCESS",
    "rejected ERROR",
    "deleted",
    "expired",
];

const FIELDS: &[&str] = &[
    "name",
    "post_type",
    "status",
    "content",
    "post_id",
    "sites",
    "published_url",
    "created_at",
    "scheduled_start_date",
    "scheduled_end_date",
    "expired_at",
    "deleted_at",
    "media",
    "call_to_action",
    "context_info",
    "publish_details",
];
const ADDED_FIELDS: &[&str] = FIELDS.split_at(7).1;
const DATES: &[&str] = ADDED_FIELDS.split_at(5).0;

pub(super) static LOCAL_POST: KindSpec = KindSpec {
    fields: FIELDS,
    added_fields: ADDED_FIELDS,
    id_form: "POST:LOCATION, such as 88:7001",
    parse_id: |text| {
        let (post, location) = text.split_once(':')?;
        Some(key(parse_numeric_id(ID_TYPE, post)?, location.parse().ok()?).id)
    },
    is_deleted: |state| is_one_of(state, "status", &["deleted"]),
    in_flight_from,
    owes_webhook: |change| {
        let on_google = change
            .after
            .get("sites")
            .is_none_or(|sites| members(sites).contains(&"GOOGLE".into()));
        on_google
            && (change.action != Action::Updated
                || change.became("status", &["published", "rejected"]))
    },
    ..KindSpec::plain(Family::LocalPosts, &BY_ID)
};

/// A scheduled post starts publishing without a webhook. Its date has no zone, so it is watched
/// from when that date begins in the easternmost one.
fn in_flight_from(state: &State) -> Option<Time> {
    match state.get("status")?.as_str()? {
        "created" => Some(Time::MIN),
        "scheduled" => {
            let date: Time = state.get("scheduled_start_date")?.as_str()?.parse().ok()?;
            Some(date - HOUR * 14)
        }
        _ => None,
    }
}

fn key(post: u64, location: LocationId) -> RecordKey {
    RecordKey::new(Kind::LocalPost, format!("{post}:{location}"))
}

pub(super) const EVENTS: &[EventSpec] = &[
    EventSpec {
        name: "local_post.created",
        claims: |payload| stage(payload, "created", Weight::FirstStage),
    },
    EventSpec {
        name: "local_post.published",
        claims: |payload| stage(payload, "published", Weight::Ordinary),
    },
    EventSpec {
        name: "local_post.rejected",
        claims: |payload| stage(payload, "rejected", Weight::Ordinary),
    },
    EventSpec {
        name: "local_post.deleted",
        claims: |payload| stage(payload, "deleted", Weight::Ordinary),
    },
];

fn stage(payload: &Value, status: &str, weight: Weight) -> Result<Vec<Claim>, &'static str> {
    let (location, data) = (required_location(payload)?, &payload["data"]);
    let post = numeric_id(ID_TYPE, &data["post_id"]).ok_or("data.post_id")?;
    let fields = Fields::of_event(data)
        .set("post_id", post.to_string())
        .set("status", status)
        .copy(&["post_type"], words(POST_TYPES))
        .copy(&["published_url"], text);
    Ok(vec![Claim {
        weight,
        ..Claim::new(key(post, location), Some(location), fields.done())
    }])
}

fn google_entry(per_site: &Value) -> Option<&Value> {
    members(per_site)
        .iter()
        .find(|entry| entry["site"] == "GOOGLE")
}

fn locations_of(post: &Value) -> Vec<LocationId> {
    members(&post["locationIds"])
        .iter()
        .filter_map(LocationId::from_json)
        .collect()
}

/// `per_location` is the by-id read's breakdown, which the lists lack.
fn observe(post: &Value, location: LocationId, per_location: &Value) -> Option<Observation> {
    let id = numeric_id(ID_TYPE, &post["id"])?;
    let here = (members(per_location).iter())
        .find(|entry| LocationId::from_json(&entry["locationId"]) == Some(location));
    let status = [
        here.and_then(|here| google_entry(&here["siteStats"])),
        google_entry(&post["publishDetails"]),
        Some(post),
    ]
    .into_iter()
    .find_map(|holder| words(STATUSES)(&holder?["status"]));
    let member_of = |entry: Option<&Value>, name| {
        Some(
            entry
                .and_then(|entry| text(&entry[name]))
                .unwrap_or_default(),
        )
    };
    let fields = Fields::of_rest(post)
        .set("post_id", id.to_string())
        .copy(&["name"], text)
        .copy(&["sites"], list_of(text))
        .map("post_type", "type", words(POST_TYPES))
        .copy(DATES, unless_empty(text))
        .copy(&["context_info"], as_it_came)
        .map(
            "media",
            "mediaUrl",
            objects(|media| media.copy(&["site", "type", "url"], text)),
        )
        .map(
            "call_to_action",
            "cta",
            objects(|button| {
                button
                    .copy(&["site", "type", "url"], text)
                    .map("type", "type.value", text)
            }),
        )
        .copy(
            &["publish_details"],
            objects(|details| {
                details.copy(
                    &["site", "status", "submission_error", "published_date"],
                    text,
                )
            }),
        )
        .map("content", "message", |all: &Value| {
            member_of(google_entry(all).or(members(all).first()), "message")
        })
        .map("published_url", "postLinks", |all: &Value| {
            member_of(google_entry(all), "link")
        });
    let fields = status
        .into_iter()
        .fold(fields, |fields, status| fields.set("status", status));
    Some(Observation::new(
        key(id, location),
        Some(location),
        fields.done(),
    ))
}

static BY_ID: Reader = Reader {
    route: "/posts/ID",
    batch: 1,
    asks_about: |target| (format!("local_post {}", target.id_prefix()), String::new()),
    read: |api, targets| Box::pin(read(api, targets)),
};

/// Nothing in a webhook says which of the two routes has a post, so both may have to be asked. It
/// is missing only if both say so.
async fn read(api: &mut dyn Api, targets: &[Target]) -> Result<Answer, ApiError> {
    let id = parse_numeric_id(ID_TYPE, targets[0].id_prefix()).unwrap_or_default();
    let mut routes = ["posts", "bulk-posts"];
    if api.quirks().posts_are_on_bulk_route.holds() {
        routes.reverse();
    }
    let mut refusal = None;
    for route in routes {
        let path = format!("/{route}/{}", global_id(ID_TYPE, id));
        let request = Request::new(path, &["socialPostView", "socialPostViewBulk"]);
        let view = match api.get(request).await {
            Err(ApiError::NotFound(_)) => continue,
            Err(error @ (ApiError::Refused(_) | ApiError::Forbidden(_))) => {
                refusal = Some(error);
                continue;
            }
            other => other?,
        };
        (api.quirks().posts_are_on_bulk_route).weigh(route == "bulk-posts");
        let post = &view["socialPostInfo"];
        let at = |location| observe(post, location, &view["socialPostAnalyticsByLocationId"]);
        let found: Vec<_> = locations_of(post).into_iter().filter_map(at).collect();
        let absence = if found.is_empty() {
            Absence::Unanswerable
        } else {
            Absence::NotFound
        };
        return Ok(Answer::complete(found, targets, absence));
    }
    match refusal {
        Some(error) => Err(error),
        None => Ok(Answer::complete(Vec::new(), targets, Absence::NotFound)),
    }
}

pub(super) const SWEEPS: &[Sweep] = &[
    Sweep::in_flight("posts_in_flight", HOUR, &[Kind::LocalPost]),
    Sweep {
        name: "local_posts",
        every: DAY,
        over: Scope::Each(Kind::Location),
        kinds: &[Kind::LocalPost],
        coverage: Coverage::Everything,
        after: Some(locations::SWEEP),
        list: List {
            routes: &["/locations/ID/posts", "/locations/ID/bulk-posts"],
            fetch: |api, page| Box::pin(list(api, page)),
            way_round: |position| {
                let bulk_list = (position.list == 0).then(|| Position::start_of(1));
                position.past_this_page().or(bulk_list)
            },
        },
        detour: None,
    },
];

/// Reads a location's posts, then its bulk posts unless the first list is known to have them too.
async fn list(api: &mut dyn Api, page: &PageRequest) -> Result<Page, ApiError> {
    let location = location_in(&page.owner)?;
    let is_first_list = page.position.list == 0;
    let (request, size): (_, ChoiceOf<_>) = if is_first_list {
        let request = Request::new(format!("/locations/{location}/posts"), &["postsByLocation"]);
        (request, |quirks| &mut quirks.posts_page)
    } else {
        let path = format!("/locations/{location}/bulk-posts");
        let request = Request::new(path, &["rollupSocialPosts"]).with("tag", "all");
        (request, |quirks| &mut quirks.bulk_posts_page)
    };
    let mut listed = by_offset(api, request, ("perPage", size), "records", &page.position).await?;
    let lists_overlap = &mut api.quirks().posts_include_bulk_posts;
    if is_first_list && listed.items.iter().any(|post| locations_of(post).len() > 1) {
        lists_overlap.weigh(true);
    }
    if is_first_list && listed.next == Next::End && !lists_overlap.holds() {
        listed.next = Next::Page(Position::start_of(1));
    }
    let add = |page: &mut Page, post: &Value| add_listed(page, post, location);
    Ok(Page::of(Kind::LocalPost, &listed.items, listed.next, add))
}

/// Adds a post from the list of `listed_at`. The post itself says where it is.
fn add_listed(page: &mut Page, post: &Value, listed_at: LocationId) -> Option<()> {
    let locations = locations_of(post);
    let first = locations.iter().min().copied().unwrap_or(listed_at);
    if locations.len() <= 1 {
        page.found.push(observe(post, first, &Value::Null)?);
        return Some(());
    }
    // The list has one status for all locations. One read by id, made for the first, has each.
    let location = if locations.contains(&listed_at) {
        listed_at
    } else {
        first
    };
    let seen = observe(post, location, &Value::Null)?;
    let has_ended = is_one_of(&seen.fields, "status", &["deleted", "expired"]);
    let is_due = !has_ended && location == first;
    let lookup = Lookup::unless_same(Target::new(seen.key), seen.fields, is_due);
    page.lookups.push(lookup);
    Some(())
}
