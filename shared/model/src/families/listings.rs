//! A location's listings, and the Google and Facebook connections that they show.

use std::collections::BTreeMap;

use serde_json::Value;

use super::connected_accounts::PLATFORMS;
use crate::change::is_one_of;
use crate::event::{Claim, EventSpec};
use crate::fields::{Fields, flag, text, uuid, words};
use crate::ids::{is_plain, numeric_id, parse_numeric_id};
use crate::kind::KindSpec;
use crate::read::optional;
use crate::sweep::Coverage;
use crate::{
    Absence, Action, Answer, Api, ApiError, DAY, Family, Kind, LocationId, Next, Observation, Page,
    PageRequest, Reader, RecordKey, Request, SECOND, Scope, Sweep, Target,
};

pub(super) const SWEEP: &str = "listings";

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
    ],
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
    ..KindSpec::plain(Family::Connections, &OF_LOCATION)
};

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

/// Depending on the source, `listingType` is required, ignored or refused.
const LISTING_TYPES: [&[Option<&str>]; 3] = [
    &[Some("premium"), Some("additional")],
    &[None],
    &[Some("premium")],
];

/// A location's listings and connections: all of them, or the first list that has all of `wanted`.
async fn fetch(
    api: &mut dyn Api,
    location: LocationId,
    wanted: Option<&[Target]>,
) -> Result<Page, ApiError> {
    const QUIRK: &str = "listing_type";
    const IGNORED: &str = "listing_type_ignored";
    let mut types = api.quirks().way(QUIRK, &LISTING_TYPES);
    if api.quirks().has(IGNORED) {
        types = &types[..1];
    }
    api.afford(types.len() as u32).await?;
    let mut lists = Vec::new();
    for listing_type in types {
        let request = Request::new(
            format!("/locations/{location}/listings/premium"),
            &["listingsForLocation"],
        );
        let request = listing_type
            .iter()
            .fold(request, |r, name| r.with("listingType", name));
        let result = api.get(request).await;
        match api.quirks().judge(QUIRK, LISTING_TYPES.len(), result)? {
            Value::Array(entries) => lists.push(entries),
            _ => return Err(ApiError::unexpected("list of listings")),
        }
        if let (Some(wanted), [first]) = (wanted, &lists[..]) {
            let page = page_of(location, first);
            let is_shown = |target: &Target| page.found.iter().any(|seen| seen.key == target.key);
            if wanted.iter().all(is_shown) {
                return Ok(page);
            }
        }
    }
    if let [premium, additional] = &lists[..]
        && !premium.is_empty()
        && premium
            .iter()
            .map(site_of)
            .eq(additional.iter().map(site_of))
    {
        api.quirks().learn(IGNORED);
    }

    Ok(page_of(location, lists.iter().flatten()))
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
    name: "listings",
    batch: 1,
    shared_by: |target| Some(target.id_prefix().to_owned()),
    read: |api, targets| Box::pin(read(api, targets)),
};

async fn read(api: &mut dyn Api, targets: &[Target]) -> Result<Answer, ApiError> {
    let location = super::locations::location_in(targets[0].id_prefix())?;
    Ok(match optional(fetch(api, location, Some(targets)).await)? {
        Some(page) => Answer::complete(page.found, targets, Absence::NotFound),
        None => Answer::complete(Vec::new(), targets, Absence::Unanswerable),
    })
}

pub(super) const SWEEPS: &[Sweep] = &[Sweep {
    name: SWEEP,
    every: DAY,
    over: Scope::Each(Kind::Location),
    kinds: &[Kind::Listing, Kind::Connection],
    coverage: Coverage::Everything,
    after: Some(super::locations::SWEEP),
    fetch: |api, request| Box::pin(list(api, request)),
}];

async fn list(api: &mut dyn Api, page: &PageRequest) -> Result<Page, ApiError> {
    fetch(api, super::locations::location_in(&page.owner)?, None).await
}
