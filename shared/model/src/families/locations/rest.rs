//! A location as REST shows it, and the read by id.

use serde_json::{Value, json};

use crate::fields::{
    Fields, as_it_came, flag, instant, list_of, members, number, objects, text, unless_empty, words,
};
use crate::paging::{Listed, by_cursor};
use crate::quirks::{BATCH_SIZES, IdsParameter};
use crate::{
    Answer, Api, ApiError, HOUR, Kind, LocationId, Lookup, Next, Observation, Page, PageRequest,
    Position, Reader, Record, Request, SweepName, Target, Time,
};

pub(super) const VERIFICATION: &str = "google_verification_status";
/// Fields whose changes are not edits of the profile.
pub(super) const UNEDITED: &[&str] = &[
    "deleted",
    "plan_name",
    "folder_name",
    "tags",
    "archived",
    "archival_scheduled_at",
    VERIFICATION,
    "google_verification_message",
];
pub(super) const VERIFICATION_WORDS: &[&str] = &[
    "verified",
    "suspended",
    "duplicate",
    "error_while_fetching",
    "pending_verification",
    "under_review",
    "not_verified",
    "not_connected",
];

/// The plain texts come first.
pub(super) const FIELDS: &[&str] = &[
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

pub(super) const ADDED_FIELDS: &[&str] = FIELDS.split_at(26).1;
const ADDED_TEXTS: &[&str] = ADDED_FIELDS.split_at(18).0;
const ADDED_AS_THEY_CAME: &[&str] = ADDED_FIELDS.split_at(18).1.split_at(13).0;
const NUMBERS: &[&str] = &["category_id", "sub_category_id", "latitude", "longitude"];
const FLAGS: &[&str] = &["temporarily_closed", "hide_address", "archived"];
const TEXTS: &[&str] = FIELDS.split_at(15).0;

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

pub(super) static BY_IDS: Reader = Reader {
    route: "/locations-by-ids",
    batch: BATCH_SIZES[0],
    asks_about: Target::itself,
    joins_parts: false,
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
        seen.completed_by = (!has(VERIFICATION) || !has("archival_scheduled_at"))
            .then_some(SweepName::Locations.name());
    }
    let looked_up = api.quirks().location_batch.surely_looked_up(nodes.len());
    Ok(page.into_answer(&targets[..looked_up.min(asked)]))
}

pub(crate) async fn list_page(api: &mut dyn Api, position: &Position) -> Result<Listed, ApiError> {
    by_cursor(
        api,
        |quirks| &mut quirks.locations_page,
        position,
        |size| Request::new("/locations", &["allLocations"]).with("first", usize::from(size)),
    )
    .await
}

pub(super) async fn list(api: &mut dyn Api, page: &PageRequest) -> Result<Page, ApiError> {
    Ok(page_of(list_page(api, &page.position).await?, page))
}

/// The lists lack some fields that a customer can edit. So a location is also read by id when it is
/// new to the mirror or has been updated, and once a day in case an edit leaves no such trace.
pub(super) fn page_of(listed: Listed, request: &PageRequest) -> Page {
    // A first pass may read a page twice, after a crash, and then its locations no longer look new.
    let is_first_ever = request.since == request.started_at;
    let is_first_today = is_first_ever || request.since.date() != request.started_at.date();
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
pub(crate) fn location_in(id: &str) -> Result<LocationId, ApiError> {
    id.parse()
        .map_err(|error| ApiError::Refused(format!("{error}")))
}
