//! Locations, listings, connections and connected accounts.

use serde_json::{Value, json};

use super::TruthRecord;
use crate::{
    Key, Platform, Simulator, SyncStatus,
    account::{Listing, Location, Site},
    time,
    words::{Issue, lower},
};

impl Simulator {
    pub(super) fn location(&self, id: u64) -> Option<TruthRecord> {
        let location = self.account.locations.get(&id)?;
        let slots = json!([{"start": "07:00am", "end": location.closes_at}]);
        let mut state = json!({
            "name": location.name,
            "store_id": format!("store-{id}"),
            "street": location.street,
            "city": location.city,
            "state_iso": location.state,
            "postal_code": "00501",
            "country_iso": "US",
            "phone": location.phone,
            "biz_url": format!("https://bakery.example.com/{id}"),
            "description": location.description,
            "owner_email": "owner@example.com",
            "sub_category_name": "Bakeries",
            "plan_name": "Simulated",
            "archival_scheduled_at": location.archival_scheduled_at.map(time::seconds),
            "category_id": 12,
            "sub_category_id": 340,
            "latitude": location.latitude,
            "longitude": location.longitude,
            "archived": location.is_archived(),
            "temporarily_closed": location.temporarily_closed,
            "hide_address": false,
            "business_hours": [
                {"day": "SATURDAY", "type": "OPEN", "slots": slots},
                {"day": "SUNDAY", "type": "CLOSED"},
                {"day": "SPECIAL", "type": "OPEN", "slots": slots, "special_date": "2026-12-24"},
            ],
            "google_verification_status": lower(location.verification),
            "google_verification_message": location.verification.message(),
        });
        add_optional_fields(&mut state, id, location);
        let deleted = location.is_archived() || location.archival_scheduled_at.is_some();
        Some(TruthRecord::new(Some(id), deleted, state))
    }

    pub(super) fn listing(&self, id: &str) -> Option<TruthRecord> {
        use SyncStatus::*;
        let (location, site) = id.split_once(':')?;
        let (location, site) = (location.parse().ok()?, site.parse().ok()?);
        let listing = self.account.listings.get(&(location, site))?;
        let status = match listing.status {
            Synced | Completed => "success".into(),
            Failed | RequiringAction | CannotSubmit => "incomplete".into(),
            other => lower(other),
        };
        let state = json!({
            "site_id": site.to_string(),
            "site_name": Site(site).name(),
            "site_url": Site(site).host(),
            "status": status,
            "sync_status": listing.status,
            "live_link": listing.link,
            "display_status": listing.status.display(),
            "sync_issue": listing.status.issue(),
            "connected_account_id": listing.login,
            "action_required": listing.status == RequiringAction,
            "verified": listing.status == Completed,
            "last_update": time::seconds(listing.updated_at),
        });
        Some(TruthRecord::new(Some(location), false, state))
    }

    pub(super) fn connection(&self, id: &str) -> Option<TruthRecord> {
        let (location, platform, listing) = self.link(id)?;
        let status = match listing.login.as_ref().map(|id| &self.account.logins[id]) {
            None => "disconnected",
            Some(login) => match login.issue {
                Some(Issue::CredentialsInvalidated | Issue::Expired) => "reauth_required",
                Some(Issue::ConnectedLocations) if login.inaccessible.contains(&location) => {
                    "listing_inaccessible"
                }
                _ => "connected",
            },
        };
        let state = json!({
            "platform": lower(platform), "connected_account_id": listing.login, "status": status,
        });
        Some(TruthRecord::new(Some(location), false, state))
    }

    /// Whether a connection has ever lost access, and its account has that issue now. REST does
    /// not say which locations the issue is about, so a mirror cannot be sure of this one.
    pub(crate) fn may_be_inaccessible(&self, connection: &str) -> bool {
        self.link(connection)
            .is_some_and(|(location, platform, listing)| {
                let issue = listing
                    .login
                    .as_ref()
                    .and_then(|id| self.account.logins[id].issue);
                issue == Some(Issue::ConnectedLocations)
                    && self
                        .account
                        .ever_lost_access
                        .contains(&(location, platform.site()))
            })
    }

    /// The location and platform in a connection's id, and the listing that holds the link.
    fn link(&self, connection: &str) -> Option<(u64, Platform, &Listing)> {
        let (location, name) = connection.split_once(':')?;
        let location = location.parse().ok()?;
        let platform = Platform::ALL
            .into_iter()
            .find(|platform| lower(platform) == name)?;
        let listing = self.account.listings.get(&(location, platform.site()))?;
        Some((location, platform, listing))
    }

    pub(super) fn connected_account(&self, key: &Key) -> Option<TruthRecord> {
        let login = self.account.logins.get(&key.1)?;
        let status = match login.issue {
            _ if login.disconnected => "disconnected",
            Some(Issue::CredentialsInvalidated | Issue::Expired) => "reauth_required",
            Some(Issue::ConnectedLocations) => "connectivity_issue",
            None => "connected",
        };
        let state = json!({
            "platform": lower(login.platform),
            "email": login.email,
            "client_name": "Example Bakery",
            "connected_locations_count": login.locations,
            "issue": login.issue.map(lower),
            "status": status,
        });
        let readings = &self.config.readings;
        let unlisted = login.disconnected && readings.lists_hide_disconnected_accounts;
        let deleted = unlisted && readings.disconnected_account_is_not_found;
        let mut record = TruthRecord::new(None, deleted, state);
        record.optional |= unlisted && !self.gateway.told.shown.contains(key);
        Some(record)
    }
}

/// The fields that many customers leave empty.
fn add_optional_fields(state: &mut Value, id: u64, location: &Location) {
    state["tagline"] = json!(location.tagline);
    state["tags"] = json!(location.tags);
    state["folder_name"] = json!(location.folder);
    state["facebook_url"] = json!(location.facebook_url);
    state["additional_phones"] = json!(location.additional_phones);
    state["additional_category_ids"] = json!(location.additional_categories);
    state["payment_methods"] = json!(location.payment_methods);
    if location.has_more_hours {
        let slots = json!([{"start": "07:00am", "end": "10:30am"}]);
        state["more_hours"] = json!([{
            "hours_type_id": "BREAKFAST",
            "more_hours_periods": [{"day": "SATURDAY", "type": "OPEN", "slots": slots}],
        }]);
    }
    if location.has_service_area {
        state["service_area"] = json!({
            "business_type": "CUSTOMER_AND_BUSINESS_LOCATION",
            "place_infos": [{"name": location.city, "place_id": format!("place-{id}")}],
        });
    }
    if let Some(uri) = &location.order_link {
        state["place_action_links"] =
            json!([{"place_action_type": "FOOD_ORDERING", "uri": uri, "is_preferred": true}]);
    }
    if let Some(url) = &location.logo {
        state["location_photos"] = json!([{"type": "LOGO", "url": url, "starred": false}]);
    }
}
