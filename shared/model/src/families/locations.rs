//! Locations: `profile.*` and Google verification.

use serde_json::{Value, json};

use crate::change::is_one_of;
use crate::event::{Claim, EventSpec, required_location};
use crate::fields::{
    Fields, as_it_came, flag, instant, list_of, members, number, objects, text, unless_empty, words,
};
use crate::kind::KindSpec;
use crate::paging::{Listed, by_cursor};
use crate::quirks::{BATCH_SIZES, IdsParameter};
use crate::sweep::{Coverage, List};
use crate::{
    Action, Answer, Api, ApiError, Change, Family, HOUR, Kind, LocationId, Lookup, MINUTE, Next,
    Observation, Page, PageRequest, Position, Reader, Record, Request, Scope, State, Sweep, Target,
    Time,
};

pub(super) const SWEEP: &str = "locations";

const VERIFICATION: &str = "google_verification_status";
const VERIFICATION_WORDS: &[&str] = &[
    "verified",
    "suspended",
    "duplicate",
    "error_while_fetching",
    "pending_verification",
    "under_review",
    "not_verified",
    "not_connected",
];
const ANNOUNCED_VERIFICATIONS: &[&str] = VERIFICATION_WORDS.split_at(4).0;

/// The plain texts come first.
const FIELDS: &[&str] = &[
    "name",
    "store_id",
    "street",
    "street1",
    "city",
    "state_iso",
    "postal_code",
    "country_iso",
    "phone",
    "biz_url",
    "description",
    "owner_name",
    "owner_email",
    "sub_category_name",
    "plan_name",
    "category_id",
    "sub_category_id",
    "latitude",
    "longitude",
    "temporarily_closed",
    "hide_address",
    "business_hours",
    "archived",
    "archival_scheduled_at",
    VERIFICATION,
    "google_verification_message",
    "tagline",
    "additional_info",
    "topline_message",
    "content_preferred_language",
    "google_ads_phone",
    "primary_gbp_site_category_id",
    "folder_name",
    "booking_url",
    "offerings_url",
    "reservation_url",
    "facebook_url",
    "googleplus_url",
    "instagram_url",
    "linkedin_url",
    "pinterest_url",
    "tiktok_url",
    "twitter_url",
    "youtube_url",
    "additional_phones",
    "additional_category_ids",
    "additional_gbp_site_category_ids",
    "more_hours",
    "service_area",
    "service_items",
    "payment_methods",
    "publisher_attributes",
    "enabled_site_ids",
    "videos",
    "tags",
    "year_of_incorporation",
    "biz_url_utm",
    "place_action_links",
    "custom_attributes",
    "location_photos",
];
const ADDED_FIELDS: &[&str] = FIELDS.split_at(26).1;
const ADDED_TEXTS: &[&str] = ADDED_FIELDS.split_at(18).0;
const ADDED_AS_THEY_CAME: &[&str] = ADDED_FIELDS.split_at(18).1.split_at(13).0;
const NUMBERS: &[&str] = &["category_id", "sub_category_id", "latitude", "longitude"];
const FLAGS: &[&str] = &["temporarily_closed", "hide_address", "archived"];
const TEXTS: &[&str] = FIELDS.split_at(15).0;

/// Fields whose changes are not edits of the profile.
const UNEDITED: &[&str] = &[
    "deleted",
    "plan_name",
    "folder_name",
    "tags",
    "archived",
    "archival_scheduled_at",
    VERIFICATION,
    "google_verification_message",
];

pub(super) static LOCATION: KindSpec = KindSpec {
    fields: FIELDS,
    added_fields: ADDED_FIELDS,
    id_form: "a number such as 7001",
    parse_id: |text| Some(text.parse::<LocationId>().ok()?.to_string()),
    // Archiving takes effect at the end of the billing cycle, long after `profile.deleted`.
    is_deleted: |state| {
        let is_set = |field| state.get(field).is_some_and(|v| !v.is_null() && v != false);
        is_set("archived") || is_set("archival_scheduled_at")
    },
    in_flight_from: |state| {
        let under_way = ["pending_verification", "under_review"];
        is_one_of(state, VERIFICATION, &under_way).then_some(Time::MIN)
    },
    owes_webhook,
    ..KindSpec::plain(Family::Locations, &BY_IDS)
};

fn owes_webhook(change: &Change) -> bool {
    // The by-id route may leave the verification out, and then the list is only filling it in.
    // The list may also hide an archived location until it is restored.
    let was_known = change.before.iter().any(|before| {
        before.contains_key(VERIFICATION) && before.get("archived") != Some(&Value::Bool(true))
    });
    change.action != Action::Updated
        || (was_known && change.became(VERIFICATION, ANNOUNCED_VERIFICATIONS))
        || change
            .changed
            .iter()
            .any(|field| !UNEDITED.contains(&field.as_str()))
}

pub(super) const EVENTS: &[EventSpec] = &[
    EventSpec {
        name: "profile.created",
        claims: |payload| profile(payload, State::new()),
    },
    EventSpec {
        name: "profile.updated",
        claims: |payload| profile(payload, State::new()),
    },
    EventSpec {
        name: "profile.deleted",
        claims: |payload| {
            profile(
                payload,
                Fields::of_event(payload).set("archived", true).done(),
            )
        },
    },
    EventSpec {
        name: "connection.google_verification_verified",
        claims: |payload| verification(payload, "verified"),
    },
    EventSpec {
        name: "connection.google_verification_failed",
        claims: |payload| match payload["data"]["failure_type"].as_str() {
            Some("transient") => verification(payload, "error_while_fetching"),
            _ => verification(payload, "rejected"),
        },
    },
];

fn profile(payload: &Value, fields: State) -> Result<Vec<Claim>, &'static str> {
    let location = required_location(payload)?;
    Ok(vec![Claim {
        hides_later_changes: true,
        wakes: (payload["data"]["source"] == "bulk_edit").then_some(super::listings::SWEEP),
        ..Claim::new(location.key(), Some(location), fields)
    }])
}

fn verification(payload: &Value, status: &str) -> Result<Vec<Claim>, &'static str> {
    let location = required_location(payload)?;
    let fields = Fields::of_event(payload).set(VERIFICATION, status).done();
    Ok(vec![Claim::new(location.key(), Some(location), fields)])
}

pub(crate) fn id_of(node: &Value) -> Option<LocationId> {
    LocationId::from_json(&node["databaseId"]).or_else(|| LocationId::from_json(&node["id"]))
}

/// Only the attributes that are filled in. The vendor lists every one that could be.
fn custom_attributes(all: &Value) -> Option<Value> {
    let is_set = |one: &&Value| as_it_came(&one["value"]).is_some_and(|value| !value.is_null());
    let set: Value = members(all).iter().filter(is_set).cloned().collect();
    objects(|one| one.copy(&["name"], text).copy(&["value"], as_it_came))(&set)
}

fn observe(node: &Value) -> Option<Observation> {
    let location = id_of(node)?;
    let slot = |slot: &Value| Some(Fields::of_rest(slot).copy(&["start", "end"], text).nested());
    let day = |day: &Value| {
        let fields = Fields::of_rest(day).copy(&["day", "type", "special_date"], text);
        Some(fields.copy(&["slots"], list_of(slot)).nested())
    };
    let fields = Fields::of_rest(node)
        .copy(TEXTS, text)
        .copy(NUMBERS, number)
        .copy(FLAGS, flag)
        .copy(ADDED_TEXTS, unless_empty(text))
        .copy(ADDED_AS_THEY_CAME, as_it_came)
        .copy(&["custom_attributes"], custom_attributes)
        // The other members of these two change without anyone editing them.
        .copy(
            &["place_action_links"],
            objects(|link| {
                link.copy(&["place_action_type", "uri"], text)
                    .copy(&["is_preferred"], flag)
            }),
        )
        .copy(
            &["location_photos"],
            objects(|photo| photo.copy(&["type", "url"], text).copy(&["starred"], flag)),
        )
        .copy(&["business_hours"], list_of(day))
        .copy(&["archival_scheduled_at"], |at: &Value| {
            instant(at).or_else(|| text(at).filter(|at| at != ""))
        })
        .map(
            VERIFICATION,
            "googleVerificationStatus.status",
            words(VERIFICATION_WORDS),
        )
        .map(
            "google_verification_message",
            "googleVerificationStatus.message",
            text,
        )
        .done();
    Some(Observation::new(location.key(), Some(location), fields))
}

static BY_IDS: Reader = Reader {
    route: "/locations-by-ids",
    batch: BATCH_SIZES[0],
    asks_about: Target::itself,
    read: |api, targets| Box::pin(read(api, targets)),
};

/// Asks for as many of `locations` as one call takes. Returns the nodes, and how many were asked.
pub(crate) async fn nodes_by_id(
    api: &mut dyn Api,
    locations: &[LocationId],
) -> Result<(Vec<Value>, usize), ApiError> {
    let quirks = api.quirks();
    let asked = locations.iter().take(quirks.location_batch.size());
    let ids: Vec<_> = asked.map(|location| location.global()).collect();
    let way = quirks.location_ids_parameter.way();
    let is_on_trial = way != quirks.location_ids_parameter.settled();
    let list_unless = |other| (way != other).then(|| json!(ids));
    let request = Request::new("/locations-by-ids", &["getLocationsByIds"])
        .with_optional("ids", list_unless(IdsParameter::LocationIds))
        .with_optional("locationIds", list_unless(IdsParameter::Ids));
    let result = api.get(request).await.and_then(|list| match list {
        // A name that is ignored gives this too, so it does not show that the name works.
        Value::Array(nodes) if nodes.is_empty() && is_on_trial => {
            Err(ApiError::Refused("no way of asking shows it".into()))
        }
        Value::Array(nodes) => Ok(nodes),
        _ => Err(ApiError::unexpected("list of locations")),
    });
    let quirks = api.quirks();
    let result = quirks.location_ids_parameter.judge(result);
    Ok((quirks.location_batch.judge(ids.len(), result)?, ids.len()))
}

async fn read(api: &mut dyn Api, targets: &[Target]) -> Result<Answer, ApiError> {
    let locations = targets.iter().map(|target| location_in(&target.key.id));
    let (nodes, asked) = nodes_by_id(api, &locations.collect::<Result<Vec<_>, _>>()?).await?;
    let mut page = Page::of_records(Kind::Location, &nodes, Next::End, observe);
    for seen in &mut page.found {
        let has = |field| seen.fields.contains_key(field);
        seen.completed_by = (!has(VERIFICATION) || !has("archival_scheduled_at")).then_some(SWEEP);
    }
    let looked_up = api.quirks().location_batch.surely_looked_up(nodes.len());
    Ok(page.into_answer(&targets[..looked_up.min(asked)]))
}

pub(super) const SWEEPS: &[Sweep] = &[
    Sweep {
        list: List::new(&["/locations"], |api, page| Box::pin(list(api, page))),
        detour: Some(&BY_SEARCH),
        ..BY_SEARCH
    },
    Sweep::in_flight("verifications", MINUTE.saturating_mul(5), &[Kind::Location]),
];

const BY_SEARCH: Sweep = Sweep {
    name: SWEEP,
    every: HOUR,
    over: Scope::Account,
    kinds: &[Kind::Location],
    coverage: Coverage::Everything,
    after: None,
    list: List::new(&["/locations/search"], |api, page| {
        Box::pin(search(api, page))
    }),
    detour: None,
};

pub(crate) async fn list_page(api: &mut dyn Api, position: &Position) -> Result<Listed, ApiError> {
    by_cursor(
        api,
        |quirks| &mut quirks.locations_page,
        position,
        |size| Request::new("/locations", &["allLocations"]).with("first", usize::from(size)),
    )
    .await
}

async fn list(api: &mut dyn Api, page: &PageRequest) -> Result<Page, ApiError> {
    Ok(page_of(list_page(api, &page.position).await?, page))
}

/// A search for nothing in particular finds every location.
async fn search(api: &mut dyn Api, page: &PageRequest) -> Result<Page, ApiError> {
    let listed = by_cursor(
        api,
        |quirks| &mut quirks.location_search_page,
        &page.position,
        |size| {
            Request::new("/locations/search", &["searchLocations"]).with("first", usize::from(size))
        },
    );
    Ok(page_of(listed.await?, page))
}

/// The lists lack some fields that a customer can edit. So a location is also read by id when it is
/// new to the mirror or has been updated, and once a day in case an edit leaves no such trace.
fn page_of(listed: Listed, request: &PageRequest) -> Page {
    let is_first_today = request.since.date() != request.started_at.date();
    Page::of(Kind::Location, &listed.items, listed.next, |page, node| {
        let seen = observe(node)?;
        let updated_at = node["updatedAt"].as_str().and_then(|at| at.parse().ok());
        // The last pass may have read a replica that was behind.
        let is_updated = updated_at.is_none_or(|at: Time| at >= request.since - HOUR);
        let is_new = |stored: Option<&Record>| {
            stored.is_none_or(|stored| stored.tracking.added_fields_shown == 0)
        };
        let needed = move |stored: Option<&Record>| is_first_today || is_updated || is_new(stored);
        (page.lookups).push(Lookup::when(Target::new(seen.key.clone()), needed));
        page.found.push(seen);
        Some(())
    })
}

/// The location named in a stored id.
pub(super) fn location_in(id: &str) -> Result<LocationId, ApiError> {
    id.parse()
        .map_err(|error| ApiError::Refused(format!("{error}")))
}
