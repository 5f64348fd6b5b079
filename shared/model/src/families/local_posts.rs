//! Google Business Profile posts: `local_post.*`. A record is one post at one location.

use serde_json::Value;

use super::locations::{self, location_in};
use crate::change::is_one_of;
use crate::event::{Claim, EventSpec, Weight, required_location};
use crate::fields::{Fields, list_of, members, text, words};
use crate::ids::{global_id, numeric_id, parse_numeric_id};
use crate::kind::KindSpec;
use crate::paging::{PAGE_SIZES, by_offset};
use crate::sweep::Coverage;
use crate::{
    Absence, Action, Answer, Api, ApiError, DAY, Family, HOUR, Kind, LocationId, Lookup, Next,
    Observation, Page, PageRequest, Position, Reader, RecordKey, Request, Scope, Sweep, Target,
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

pub(super) static LOCAL_POST: KindSpec = KindSpec {
    fields: &[
        "name",
        "post_type",
        "status",
        "content",
        "post_id",
        "sites",
        "published_url",
    ],
    id_form: "POST:LOCATION, such as 88:7001",
    parse_id: |text| {
        let (post, location) = text.split_once(':')?;
        Some(key(parse_numeric_id(ID_TYPE, post)?, location.parse().ok()?).id)
    },
    is_deleted: |state| is_one_of(state, "status", &["deleted"]),
    in_flight: |state| is_one_of(state, "status", &["created"]),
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
    name: "post",
    batch: 1,
    shared_by: |target| Some(target.id_prefix().to_owned()),
    read: |api, targets| Box::pin(read(api, targets)),
};

/// Nothing in a webhook says which of the two routes has a post, so the last to answer goes first.
async fn read(api: &mut dyn Api, targets: &[Target]) -> Result<Answer, ApiError> {
    const QUIRK: &str = "post_route";
    const ROUTES: [&str; 2] = ["posts", "bulk-posts"];
    let id = parse_numeric_id(ID_TYPE, targets[0].id_prefix()).unwrap_or_default();
    let first = api.quirks().get(QUIRK);
    for route in [first, first + 1].map(|route| route % ROUTES.len()) {
        let path = format!("/{}/{}", ROUTES[route], global_id(ID_TYPE, id));
        let view = match api
            .get(Request::new(
                path,
                &["socialPostView", "socialPostViewBulk"],
            ))
            .await
        {
            Err(ApiError::NotFound(_)) => continue,
            Err(ApiError::Refused(_)) if route == first => continue,
            other => other?,
        };
        api.quirks().set(QUIRK, route);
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
    Ok(Answer::complete(Vec::new(), targets, Absence::NotFound))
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
        fetch: |api, request| Box::pin(list(api, request)),
    },
];

/// Reads a location's posts, then its bulk posts unless the first list is known to have them too.
async fn list(api: &mut dyn Api, page: &PageRequest) -> Result<Page, ApiError> {
    const OVERLAP: &str = "posts_list_has_bulk_posts";
    let location = location_in(&page.owner)?;
    let is_first_list = page.position.list == 0;
    let request = match is_first_list {
        true => Request::new(format!("/locations/{location}/posts"), &["postsByLocation"]),
        false => Request::new(
            format!("/locations/{location}/bulk-posts"),
            &["rollupSocialPosts"],
        )
        .with("tag", "all"),
    };
    let mut listed = by_offset(
        api,
        request,
        ("perPage", &PAGE_SIZES[1..]),
        "records",
        &page.position,
    )
    .await?;
    if is_first_list && listed.items.iter().any(|post| locations_of(post).len() > 1) {
        api.quirks().learn(OVERLAP);
    }
    if is_first_list && listed.next == Next::End && !api.quirks().has(OVERLAP) {
        listed.next = Next::Page(Position {
            list: 1,
            ..Position::default()
        });
    }
    Ok(Page::of(
        Kind::LocalPost,
        &listed.items,
        listed.next,
        |page, post| {
            let seen = observe(post, location, &Value::Null)?;
            let locations = locations_of(post);
            if locations.len() <= 1 {
                page.found.push(seen);
                return Some(());
            }
            // The list has one status for all locations. One read by id, made for the first, has each.
            let has_ended = is_one_of(&seen.fields, "status", &["deleted", "expired"]);
            let forced = !has_ended && locations.iter().min() == Some(&location);
            page.lookups.push(Lookup::unless_same(
                Target::new(seen.key),
                seen.fields,
                forced,
            ));
            Some(())
        },
    ))
}
