//! `listing.submission`.

use serde_json::Value;

use super::rest::{STATUSES, host, listing_key};
use crate::LocationId;
use crate::claim::{Claim, EventSpec, MissingId};
use crate::fields::{Fields, text, words};
use crate::ids::numeric_id;

pub(super) const EVENTS: &[EventSpec] = &[EventSpec {
    name: "listing.submission",
    claims: submission,
}];

/// The one event with no envelope: its location is inside `data`, and its status outside.
fn submission(payload: &Value) -> Result<Vec<Claim>, MissingId> {
    let data = &payload["data"];
    let location = ["business_id", "location_id", "v4_business_id"]
        .into_iter()
        .find_map(|name| LocationId::from_json(&data[name]))
        .ok_or(MissingId("data.business_id"))?;
    let site = numeric_id("Site", &data["site"]["id"]).ok_or(MissingId("data.site.id"))?;
    let fields = Fields::of_event(payload)
        .set("site_id", site.to_string())
        .map("site_name", "data.site.name", text)
        .map("site_url", "data.site.url", host)
        .copy(&["status"], words(STATUSES))
        .copy(&["live_link"], text)
        .done();
    Ok(vec![Claim {
        has_timestamp: false,
        comes_in_bulk: true,
        // It does not say which failure REST has.
        is_ambiguous: true,
        ..Claim::new(listing_key(location, site), Some(location), fields)
    }])
}
