//! Listings and connections as REST shows them. They can be read only a whole location at a time.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::families::locations::rest::location_in;
use crate::fields::{Fields, flag, instant, text, uuid, words};
use crate::ids::{is_plain, numeric_id};
use crate::quirks::{Choice, ListingTypes, Quirks};
use crate::read::optional;
use crate::{
    Absence, Answer, Api, ApiError, Kind, LocationId, Next, Observation, Page, Reader, RecordKey,
    Request, Target,
};

pub(crate) const PLATFORMS: [&str; 2] = ["google", "facebook"];

pub(super) const ROUTE: &str = "/locations/ID/listings/premium";

/// The status of a connection whose account has lost access to this one listing.
pub(crate) const INACCESSIBLE: &str = "listing_inaccessible";

pub(super) const STATUSES: &[&str] = &[
    "success SYNCED COMPLETED",
    "incomplete FAILED REQUIRING_ACTION CANNOT_SUBMIT",
    "canceled",
    "available",
    "in_progress",
    "pending_approval",
];

pub(super) fn listing_key(location: LocationId, site: u64) -> RecordKey {
    RecordKey::new(Kind::Listing, format!("{location}:{site}"))
}

pub(crate) fn connection_key(location: LocationId, platform: &str) -> Option<RecordKey> {
    let platform = platform.trim().to_ascii_lowercase();
    is_plain(&platform, 32)
        .then(|| RecordKey::new(Kind::Connection, format!("{location}:{platform}")))
}

pub(super) fn host(url: &Value) -> Option<Value> {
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
pub(super) async fn fetch(
    api: &mut dyn Api,
    location: LocationId,
    wanted: Option<&[Target]>,
) -> Result<Page, ApiError> {
    let way = api.quirks().listing_types.way();
    let result = fetch_in(way, api, location, wanted).await;
    let page = api.quirks().listing_types.judge(result)?;
    if way != ListingTypes::Both {
        let shown = api.quirks().listings_shown.entry(way).or_default();
        shown.extend(sites_on(&page));
    } else if wanted.is_none() {
        api.quirks().has_retried_both_types = false;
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
    let has_wanted = |page: &Page| {
        let is_shown = |target: &Target| page.found.iter().any(|seen| seen.key == target.key);
        wanted.is_some_and(|wanted| wanted.iter().all(is_shown))
    };
    let mut additional = None;
    if needs_both && wanted.is_some_and(|wanted| are_additional(wanted, api.quirks())) {
        let listed = entries(api, location, Some("additional")).await?;
        let page = page_of(location, &listed);
        if has_wanted(&page) {
            return Ok(page);
        }
        additional = Some(listed);
    }
    let first_type = (way != ListingTypes::Unstated).then_some("premium");
    let first = entries(api, location, first_type).await?;
    let page = page_of(location, &first);
    if way == ListingTypes::Both {
        api.quirks().premium_sites.extend(sites_on(&page));
    }
    if !needs_both || has_wanted(&page) {
        return Ok(page);
    }
    let second = match additional {
        Some(listed) => listed,
        None => entries(api, location, Some("additional")).await?,
    };
    if !first.is_empty() {
        let are_alike = first.iter().map(site_of).eq(second.iter().map(site_of));
        api.quirks().listing_type_is_ignored.weigh(are_alike);
    }
    Ok(page_of(location, first.iter().chain(&second)))
}

/// Whether the premium list has been read, and has never shown their sites.
fn are_additional(targets: &[Target], quirks: &Quirks) -> bool {
    let premium = &quirks.premium_sites;
    let is_premium = |target: &Target| premium.contains(site_or_platform(&target.key));
    !premium.is_empty() && !targets.iter().any(is_premium)
}

fn sites_on(page: &Page) -> impl Iterator<Item = String> {
    (page.found.iter()).map(|seen| site_or_platform(&seen.key).to_owned())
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

pub(super) static OF_LOCATION: Reader = Reader {
    route: ROUTE,
    batch: 1,
    asks_about: |target| (format!("location {}", target.id_prefix()), String::new()),
    joins_parts: false,
    read: |api, targets| Box::pin(read(api, targets)),
};

async fn read(api: &mut dyn Api, targets: &[Target]) -> Result<Answer, ApiError> {
    let location = location_in(targets[0].id_prefix())?;
    let Some(page) = optional(fetch(api, location, Some(targets)).await)? else {
        return Ok(Answer::complete(Vec::new(), targets, Absence::Unanswerable));
    };
    let mut answer = page.into_answer(targets);
    // A way that may show only some listings proves the absence of those sites that it has shown.
    // Meeting any other is a reason to try the full way again, and the first time for this very read.
    let quirks = api.quirks();
    let Some(shown) = quirks.listings_shown.get(&quirks.listing_types.settled()) else {
        return Ok(answer);
    };
    for (key, absence) in &mut answer.missing {
        if shown.contains(site_or_platform(key)) {
            continue;
        }
        *absence = Absence::Unanswerable;
        quirks.listing_types = Choice::default();
        if !quirks.has_retried_both_types {
            quirks.has_retried_both_types = true;
            return Err(ApiError::AskAgain);
        }
    }
    Ok(answer)
}
