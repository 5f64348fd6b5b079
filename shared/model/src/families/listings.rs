//! A location's listings, and the Google and Facebook connections that they show.

use std::collections::BTreeMap;

use serde_json::Value;

use super::connected_accounts::PLATFORMS;
use crate::change::is_one_of;
use crate::event::{Claim, EventSpec};
use crate::fields::{Fields, flag, instant, text, uuid, words};
use crate::ids::{is_plain, numeric_id, parse_numeric_id};
use crate::kind::{Follows, KindSpec};
use crate::quirks::{Choice, ListingTypes};
use crate::read::optional;
use crate::sweep::{Coverage, List};
use crate::{
    Absence, Action, Answer, Api, ApiError, DAY, Family, Kind, LocationId, Next, Observation, Page,
    PageRequest, Reader, Record, RecordKey, Request, SECOND, Scope, State, Sweep, Target,
};

pub(super) const SWEEP: &str = "listings";

const ROUTE: &str = "/locations/ID/listings/premium";

/// The status of a connection whose account has lost access to this one listing.
pub(super) const INACCESSIBLE: &str = "listing_inaccessible";

const STATUSES: &[&str] = &[
    "success SYNCED COMPLETED",
    "incomplete FAILED REQUIRING_ACTION CANNOT_SUBMIT",
    "canceled",
    "available",
    "in_progress",
    "pending_approval",
];

pub(super) static LISTING: KindSpec = KindSpec {
    fields: &[
        "site_name",
        "status",
        "live_link",
        "site_id",
        "site_url",
        "sync_status",
        "display_status",
        "sync_issue",
        "connected_account_id",
        "action_required",
        "verified",
        "last_update",
    ],
    added_fields: &["last_update"],
    id_form: "LOCATION:SITE, such as 7001:42",
    parse_id: |text| {
        let (location, site) = text.split_once(':')?;
        Some(listing_key(location.parse().ok()?, parse_numeric_id("Site", site)?).id)
    },
    owes_webhook: |change| {
        let has_ended = is_one_of(&change.after, "status", &["success", "incomplete"]);
        has_ended
            && ["sync_status", "sync_issue", "live_link"]
                .iter()
                .any(|field| change.touches(field))
    },
    ..KindSpec::plain(Family::Listings, &OF_LOCATION)
};

pub(super) static CONNECTION: KindSpec = KindSpec {
    fields: &["platform", "status", "connected_account_id"],
    id_form: "LOCATION:PLATFORM, such as 7001:google",
    parse_id: |text| {
        let (location, platform) = text.split_once(':')?;
        Some(connection_key(location.parse().ok()?, platform)?.id)
    },
    owes_webhook: |change| {
        change.action != Action::Deleted && change.touches("connected_account_id")
    },
    follows: Some(Follows {
        source: ("connected_account_id", Kind::ConnectedAccount),
        fields: |stored, account| {
            State::from_iter([("status".into(), linked_status(stored, account).into())])
        },
    }),
    ..KindSpec::plain(Family::Connections, &OF_LOCATION)
};

/// A listing shows only which account it is linked to. Whether the link works is on the account.
fn linked_status(stored: Option<&Record>, account: &Record) -> &'static str {
    if account.deleted || account.tracking.read_at.is_none() {
        "connected"
    } else if account.text("status") == Some("reauth_required") {
        "reauth_required"
    } else if account.text("issue") == Some("connected_locations_issue")
        && stored.is_some_and(|stored| has_lost_access(stored, account))
    {
        INACCESSIBLE
    } else {
        "connected"
    }
}

/// The account counts the locations that it cannot reach, and only a webhook names them. That
/// webhook holds from its arrival until the account's issue ends or the location is linked anew.
fn has_lost_access(connection: &Record, account: &Record) -> bool {
    const EVENT: &str = "connection.listing_inaccessible";
    let tracking = &connection.tracking;
    let Some(lost_at) = tracking.noted_at.get(EVENT) else {
        return false;
    };
    let named_account = &connection.notes[EVENT]["data"]["connected_account_id"];
    let is_this_account = uuid(named_account).is_none_or(|id| id == *account.key.id);
    let linked_at = tracking.noted_at.get("connection.location_connected");
    let is_new = tracking.outstanding.contains(EVENT)
        || (tracking.pending.as_ref()).is_some_and(|pending| pending.events.contains(EVENT));
    is_this_account
        && linked_at.is_none_or(|linked_at| linked_at < lost_at)
        && (is_new || connection.text("status") == Some(INACCESSIBLE))
}

fn listing_key(location: LocationId, site: u64) -> RecordKey {
    RecordKey::new(Kind::Listing, format!("{location}:{site}"))
}

pub(super) fn connection_key(location: LocationId, platform: &str) -> Option<RecordKey> {
    let platform = platform.trim().to_ascii_lowercase();
    is_plain(&platform, 32)
        .then(|| RecordKey::new(Kind::Connection, format!("{location}:{platform}")))
}

pub(super) const EVENTS: &[EventSpec] = &[EventSpec {
    name: "listing.submission",
    claims: submission,
}];

/// The one event with no envelope: its location is inside `data`, and its status outside.
fn submission(payload: &Value) -> Result<Vec<Claim>, &'static str> {
    let data = &payload["data"];
    let location = ["business_id", "location_id", "v4_business_id"]
        .into_iter()
        .find_map(|name| LocationId::from_json(&data[name]))
        .ok_or("data.business_id")?;
    let site = numeric_id("Site", &data["site"]["id"]).ok_or("data.site.id")?;
    let fields = Fields::of_event(payload)
        .set("site_id", site.to_string())
        .map("site_name", "data.site.name", text)
        .map("site_url", "data.site.url", host)
        .copy(&["status"], words(STATUSES))
        .copy(&["live_link"], text)
        .done();
    Ok(vec![Claim {
        // With no timestamp, a real repeat has the same bytes, and the queue drops it for 5 minutes.
        settle_margin: SECOND * 305,
        hides_later_changes: true,
        ..Claim::new(listing_key(location, site), Some(location), fields)
    }])
}

fn host(url: &Value) -> Option<Value> {
    let url = url.as_str()?.trim();
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    Some(rest.split('/').next()?.to_ascii_lowercase().into())
}

fn site_of(entry: &Value) -> Option<u64> {
    ["databaseId", "id"]
        .into_iter()
        .find_map(|name| numeric_id("Site", &entry["site"][name]))
}

fn observe_listing(location: LocationId, entry: &Value) -> Option<Observation> {
    let site = site_of(entry)?;
    let fields = Fields::of_rest(entry)
        .set("site_id", site.to_string())
        .map("site_name", "site.name", text)
        .map("site_url", "site.url", host)
        .map("status", "syncStatus", words(STATUSES))
        .map("live_link", "listingUrl", text)
        .map("verified", "verfied", flag)
        .copy(&["sync_status", "display_status", "sync_issue"], text)
        .copy(&["connected_account_id"], uuid)
        .copy(&["action_required", "verified"], flag)
        .copy(&["last_update"], instant)
        .done();
    Some(Observation::new(
        listing_key(location, site),
        Some(location),
        fields,
    ))
}

fn observe_connection(location: LocationId, listing: &Observation) -> Option<Observation> {
    let platform = match listing
        .fields
        .get("site_url")?
        .as_str()?
        .trim_start_matches("www.")
    {
        "maps.google.com" => PLATFORMS[0],
        "facebook.com" => PLATFORMS[1],
        _ => return None,
    };
    let mut fields = Fields::of_rest(&Value::Null).set("platform", platform);
    if let Some(account) = listing.fields.get("connected_account_id") {
        let status = if account.is_null() {
            "disconnected"
        } else {
            "connected"
        };
        fields = fields
            .set("connected_account_id", account.clone())
            .set("status", status);
    }
    Some(Observation::new(
        connection_key(location, platform)?,
        Some(location),
        fields.done(),
    ))
}

/// A location's listings and connections. With `wanted`, it stops at the first list that has them.
async fn fetch(
    api: &mut dyn Api,
    location: LocationId,
    wanted: Option<&[Target]>,
) -> Result<Page, ApiError> {
    let way = api.quirks().listing_types.way();
    let result = fetch_in(way, api, location, wanted).await;
    let page = api.quirks().listing_types.judge(result)?;
    if way != ListingTypes::Both {
        let shown = api.quirks().listings_shown.entry(way).or_default();
        shown.extend((page.found.iter()).map(|seen| site_or_platform(&seen.key).to_owned()));
    }
    Ok(page)
}

async fn fetch_in(
    way: ListingTypes,
    api: &mut dyn Api,
    location: LocationId,
    wanted: Option<&[Target]>,
) -> Result<Page, ApiError> {
    // A read by id can flag a listing, so it never relies on the second list adding nothing.
    let needs_both = way == ListingTypes::Both
        && (wanted.is_some() || !api.quirks().listing_type_is_ignored.holds());
    api.afford(if needs_both { 2 } else { 1 }).await?;
    let first_type = (way != ListingTypes::Unstated).then_some("premium");
    let first = entries(api, location, first_type).await?;
    let page = page_of(location, &first);
    let is_shown = |target: &Target| page.found.iter().any(|seen| seen.key == target.key);
    if !needs_both || wanted.is_some_and(|wanted| wanted.iter().all(is_shown)) {
        return Ok(page);
    }
    let second = entries(api, location, Some("additional")).await?;
    if !first.is_empty() {
        let are_alike = first.iter().map(site_of).eq(second.iter().map(site_of));
        api.quirks().listing_type_is_ignored.weigh(are_alike);
    }
    Ok(page_of(location, first.iter().chain(&second)))
}

async fn entries(
    api: &mut dyn Api,
    location: LocationId,
    listing_type: Option<&str>,
) -> Result<Vec<Value>, ApiError> {
    let path = format!("/locations/{location}/listings/premium");
    let request = Request::new(path, &["listingsForLocation"]);
    match api
        .get(request.with_optional("listingType", listing_type))
        .await?
    {
        Value::Array(entries) => Ok(entries),
        _ => Err(ApiError::unexpected("list of listings")),
    }
}

/// What is alike in the listings, or the connections, of different locations.
fn site_or_platform(key: &RecordKey) -> &str {
    key.id.rsplit(':').next().unwrap_or_default()
}

/// Of two entries for one site, the first counts.
fn page_of<'a>(location: LocationId, entries: impl IntoIterator<Item = &'a Value>) -> Page {
    let mut by_key = BTreeMap::new();
    let mut page = Page::of(Kind::Listing, entries, Next::End, |_, entry| {
        let listing = observe_listing(location, entry)?;
        for seen in observe_connection(location, &listing)
            .into_iter()
            .chain([listing])
        {
            by_key.entry(seen.key.clone()).or_insert(seen);
        }
        Some(())
    });
    page.found.extend(by_key.into_values());
    page
}

static OF_LOCATION: Reader = Reader {
    route: ROUTE,
    batch: 1,
    asks_about: |target| (format!("location {}", target.id_prefix()), String::new()),
    read: |api, targets| Box::pin(read(api, targets)),
};

async fn read(api: &mut dyn Api, targets: &[Target]) -> Result<Answer, ApiError> {
    let location = super::locations::location_in(targets[0].id_prefix())?;
    let Some(page) = optional(fetch(api, location, Some(targets)).await)? else {
        return Ok(Answer::complete(Vec::new(), targets, Absence::Unanswerable));
    };
    let mut answer = page.into_answer(targets);
    // A way that may show only some listings proves the absence of those sites that it has shown.
    // Meeting any other is a reason to try the full way again.
    let quirks = api.quirks();
    if let Some(shown) = quirks.listings_shown.get(&quirks.listing_types.settled()) {
        for (key, absence) in &mut answer.missing {
            if !shown.contains(site_or_platform(key)) {
                *absence = Absence::Unanswerable;
                quirks.listing_types = Choice::default();
            }
        }
    }
    Ok(answer)
}

pub(super) const SWEEPS: &[Sweep] = &[Sweep {
    name: SWEEP,
    every: DAY,
    over: Scope::Each(Kind::Location),
    kinds: &[Kind::Listing, Kind::Connection],
    coverage: Coverage::Everything,
    after: Some(super::locations::SWEEP),
    list: List::new(&[ROUTE], |api, page| Box::pin(list(api, page))),
    detour: None,
}];

async fn list(api: &mut dyn Api, page: &PageRequest) -> Result<Page, ApiError> {
    fetch(api, super::locations::location_in(&page.owner)?, None).await
}
