//! A local post as REST shows it, and the read by id.

use serde_json::Value;

use crate::fields::{Fields, as_it_came, list_of, members, objects, text, unless_empty, words};
use crate::ids::{global_id, numeric_id, parse_numeric_id};
use crate::{
    Absence, Answer, Api, ApiError, Kind, LocationId, Observation, Reader, RecordKey, Request,
    Target,
};

pub(super) const ID_TYPE: &str = "SocialPost";
pub(super) const POST_TYPES: &[&str] = &["STANDARD ANNOUNCEMENT", "EVENT", "OFFER"];
const STATUSES: &[&str] = &[
    "created PUBLISHING INPROGRESS",
    "scheduled",
    "published SUCCESS",
    "rejected ERROR",
    "deleted",
    "expired",
];

pub(super) const FIELDS: &[&str] = &[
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

pub(super) const ADDED_FIELDS: &[&str] = FIELDS.split_at(7).1;
const DATES: &[&str] = ADDED_FIELDS.split_at(5).0;

pub(super) fn key(post: u64, location: LocationId) -> RecordKey {
    RecordKey::new(Kind::LocalPost, format!("{post}:{location}"))
}

fn google_entry(per_site: &Value) -> Option<&Value> {
    members(per_site)
        .iter()
        .find(|entry| entry["site"] == "GOOGLE")
}

pub(super) fn locations_of(post: &Value) -> Vec<LocationId> {
    members(&post["locationIds"])
        .iter()
        .filter_map(LocationId::from_json)
        .collect()
}

/// `per_location` is the by-id read's breakdown, which the lists lack.
pub(super) fn observe(
    post: &Value,
    location: LocationId,
    per_location: &Value,
) -> Option<Observation> {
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

pub(super) static BY_ID: Reader = Reader {
    route: "/posts/ID",
    batch: 1,
    asks_about: |target| (format!("local_post {}", target.id_prefix()), String::new()),
    joins_parts: false,
    read: |api, targets| Box::pin(read(api, targets)),
};

/// Nothing in a webhook says which of the two routes has a post, so both may have to be asked. It
/// is missing only if both say so, and a route that fails does not hide the posts of the other.
async fn read(api: &mut dyn Api, targets: &[Target]) -> Result<Answer, ApiError> {
    let id = parse_numeric_id(ID_TYPE, targets[0].id_prefix()).unwrap_or_default();
    let mut routes = ["posts", "bulk-posts"];
    if api.quirks().posts_are_on_bulk_route.holds() {
        routes.reverse();
    }
    let mut failure = None;
    for route in routes {
        let path = format!("/{route}/{}", global_id(ID_TYPE, id));
        let request = Request::new(path, &["socialPostView", "socialPostViewBulk"]);
        let view = match api.get(request).await {
            Err(ApiError::NotFound(_)) => continue,
            Err(error) if error.is_about_the_request() => {
                // A failure that may pass counts before a refusal, which would end the read.
                if !matches!(failure, Some(ApiError::Failed(_) | ApiError::TimedOut(_))) {
                    failure = Some(error.on_route(&format!("/{route}/ID")));
                }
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
    match failure {
        Some(error) => Err(error),
        None => Ok(Answer::complete(Vec::new(), targets, Absence::NotFound)),
    }
}
