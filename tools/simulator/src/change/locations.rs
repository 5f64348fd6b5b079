//! Locations, their Google verification, and their listings.

use serde_json::json;

use super::{Change, Event, Outcome, find, open, require};
use crate::{
    Archiving, Kind, LocationEdit, Platform, SyncStatus, Verification,
    account::{Feed, Listing, Location, Site},
    ids::{global_id, uuid},
    sample::{TOWNS, pick},
    time::HOUR,
    timeline::Timeline,
    words::lower,
};

const TAGS: [&[&str]; 4] = [&["Flagship", "Cafe"], &["Cafe"], &["Drive-through"], &[]];
const FOLDERS: [&str; 3] = ["North", "South", "Coast"];
const STATES: [&str; 3] = ["OR", "WA", "ID"];

impl Change<'_> {
    pub(super) fn create_location(&mut self, name: String) -> String {
        let number = self.account.locations.len();
        let id = self.account.first_location + number as u64;
        // Every other location has the optional fields filled in.
        let is_detailed = number % 2 == 1;
        let location = Location {
            uid: uuid(self.rng),
            name,
            street: format!("{} Example Street", self.rng.u16(1..900)),
            city: TOWNS[number % TOWNS.len()],
            phone: format!("20255501{:02}", self.rng.u8(..100)),
            description: self.rng.bool().then(|| "Bread, buns and coffee.".into()),
            tagline: is_detailed.then(|| "Warm from the oven".into()),
            tags: TAGS[number % TAGS.len()]
                .iter()
                .map(|it| it.to_string())
                .collect(),
            folder: Some(FOLDERS[number % FOLDERS.len()].into()),
            state: STATES[number % TOWNS.len() % STATES.len()],
            additional_phones: Vec::from_iter(is_detailed.then(|| "2025550199".into())),
            additional_categories: Vec::from_iter(is_detailed.then_some(609)),
            has_more_hours: is_detailed,
            has_service_area: is_detailed,
            order_link: is_detailed.then(|| format!("https://order.example.com/{id}")),
            facebook_url: is_detailed.then(|| format!("https://facebook.example.com/{id}")),
            payment_methods: if is_detailed { &["VISA", "CASH"] } else { &[] },
            logo: is_detailed.then(|| format!("https://media.example.com/{id}.png")),
            latitude: f64::from(self.rng.i32(33_000_000..45_000_000)) / 1e6,
            longitude: f64::from(self.rng.i32(-115_000_000..-85_000_000)) / 1e6,
            closes_at: "05:00pm",
            temporarily_closed: false,
            verification: Verification::NotConnected,
            archival_scheduled_at: None,
            archived_at: None,
            created_at: self.now,
            updated_at: self.now,
        };
        self.account
            .locations
            .insert(id, Timeline::new(self.now, location));
        self.account.feeds.insert(Some(id), Feed::default());
        for site in 1..=self.account.sites {
            let status = pick(self.rng, &[SyncStatus::Available, SyncStatus::InProgress]);
            let listing = Listing {
                status,
                link: None,
                login: None,
                updated_at: self.now,
            };
            self.account
                .listings
                .insert((id, site), Timeline::new(self.now, listing));
            self.touched.push(Kind::Listing.pair(id, site));
            let platform = Platform::of_site(site);
            self.touched
                .extend(platform.map(|it| Kind::Connection.pair(id, lower(it))));
        }
        let data = json!({"source": "api"});
        self.announce("profile.created", Some(id), Kind::Location.key(id), data);
        id.to_string()
    }

    pub(super) fn edit_location(&mut self, id: u64, edit: LocationEdit, source: &str) -> Outcome {
        use LocationEdit::*;
        self.active(id)?;
        let location = self.update_location(id);
        let field = match edit {
            Name(name) => set("name", &mut location.name, name),
            Phone(phone) => set("phone", &mut location.phone, phone),
            Street(street) => set("address1", &mut location.street, street),
            Description(text) => set("description", &mut location.description, text),
            TemporarilyClosed(closed) => set(
                "temporarily_closed",
                &mut location.temporarily_closed,
                closed,
            ),
            OpenLate(true) => set("business_hours", &mut location.closes_at, "09:30pm"),
            OpenLate(false) => set("business_hours", &mut location.closes_at, "05:00pm"),
            Tagline(tagline) => set("tagline", &mut location.tagline, tagline),
            AdditionalPhones(phones) => {
                set("additional_phones", &mut location.additional_phones, phones)
            }
            AdditionalCategories(ids) => set(
                "additional_category_ids",
                &mut location.additional_categories,
                ids,
            ),
            MoreHours(has_them) => set("more_hours", &mut location.has_more_hours, has_them),
            ServiceArea(has_one) => set("service_area", &mut location.has_service_area, has_one),
            OrderLink(link) => set("place_action_links", &mut location.order_link, link),
        };
        let data = json!({"source": source, "changed_fields": [field]});
        self.announce("profile.updated", Some(id), Kind::Location.key(id), data);
        Ok(id.to_string())
    }

    /// These are no part of the profile, so no webhook is sent.
    pub(super) fn regroup_location(
        &mut self,
        id: u64,
        tags: Vec<String>,
        folder: Option<String>,
    ) -> Outcome {
        self.active(id)?;
        let location = self.update_location(id);
        (location.tags, location.folder) = (tags, folder);
        Ok(id.to_string())
    }

    pub(super) fn bulk_edit(&mut self, edit: &LocationEdit) -> Outcome {
        let ids = self.account.locations.keys().copied();
        for id in ids
            .filter(|id| self.active(*id).is_ok())
            .collect::<Vec<_>>()
        {
            self.edit_location(id, edit.clone(), "bulk_edit")?;
        }
        Ok(String::new())
    }

    pub(super) fn archive_location(&mut self, id: u64) -> Outcome {
        let scheduled = self.active(id)?.archival_scheduled_at.is_some();
        require(!scheduled, "its archival is already scheduled")?;
        if self.readings.archiving == Archiving::Immediate {
            self.set_archived(id, true);
        } else {
            let end_of_cycle = self.now + self.rng.i64(HOUR..48 * HOUR);
            self.update_location(id).archival_scheduled_at = Some(end_of_cycle);
        }
        if self.readings.archiving != Archiving::AnnouncedOnEffect {
            self.announce_archival(id);
        }
        Ok(id.to_string())
    }

    pub(super) fn complete_archival(&mut self, id: u64) -> Outcome {
        require(
            self.active(id)?.archival_scheduled_at.is_some(),
            "no archival is scheduled",
        )?;
        self.set_archived(id, true);
        if self.readings.archiving == Archiving::AnnouncedOnEffect {
            self.announce_archival(id);
        }
        Ok(id.to_string())
    }

    pub(super) fn restore_location(&mut self, id: u64) -> Outcome {
        let location = find(&self.account.locations, &id, "no such location")?;
        if location.is_archived() {
            self.set_archived(id, false);
        } else {
            require(
                location.archival_scheduled_at.is_some(),
                "the location is not archived",
            )?;
            self.update_location(id).archival_scheduled_at = None;
        }
        Ok(id.to_string())
    }

    pub(super) fn set_verification(&mut self, id: u64, status: Verification) -> Outcome {
        require(
            self.active(id)?.verification != status,
            "it has that status already",
        )?;
        let location = open(&mut self.account.locations, &id, self.now);
        location.verification = status;
        if self.readings.verification_moves_updated_at {
            location.updated_at = self.now;
        }
        let key = Kind::Location.key(id);
        let mut data = json!({"platform": "google", "connected_account_id": null});
        if status == Verification::Verified {
            self.announce(
                "connection.google_verification_verified",
                Some(id),
                key,
                data,
            );
        } else if let Some(reason) = status.message() {
            let transient = status == Verification::ErrorWhileFetching;
            data["failure_type"] = json!(if transient { "transient" } else { "rejected" });
            data["reason"] = json!(format!("Verification stopped. {reason}"));
            self.announce("connection.google_verification_failed", Some(id), key, data);
        } else {
            self.touched.push(key);
        }
        Ok(id.to_string())
    }

    pub(super) fn submit(
        &mut self,
        location: u64,
        site: u32,
        status: SyncStatus,
        canceled: bool,
    ) -> Outcome {
        self.active(location)?;
        require(
            self.account.listings.contains_key(&(location, site)),
            "no such site",
        )?;
        let host = Site(site).host();
        let listing = open(&mut self.account.listings, &(location, site), self.now);
        listing.status = status;
        listing.updated_at = self.now;
        if status.is_live() {
            listing.link = Some(format!("https://listings.example.com/{site}/{location}"));
        } else if status != SyncStatus::InProgress {
            listing.link = None;
        }

        let key = Kind::Listing.pair(location, site);
        self.touched.push(key.clone());
        let mut body = match status.issue() {
            _ if canceled => json!({"status": "canceled"}),
            _ if status.is_live() => json!({"status": "success", "live_link": listing.link}),
            Some(issue) => json!({"status": "incomplete", "error_message": format!("{issue}.")}),
            None => return Ok(key.1),
        };
        let url = if self.readings.synup_webhook_spellings {
            host
        } else {
            format!("https://{host}")
        };
        let name = "listing.submission";
        body["event"] = json!(name);
        body["data"] = json!({
            "business_id": location,
            "v4_business_id": global_id("Location", location),
            "location_id": global_id("Location", location),
            "site": {"id": site, "name": Site(site).name(), "url": url},
        });
        self.events.push(Event {
            name,
            location: Some(location),
            subject: Some(key.clone()),
            body,
        });
        Ok(key.1)
    }

    fn announce_archival(&mut self, id: u64) {
        let data = json!({"source": "user"});
        self.announce("profile.deleted", Some(id), Kind::Location.key(id), data);
    }

    fn set_archived(&mut self, id: u64, archived: bool) {
        let now = self.now;
        let location = self.update_location(id);
        location.archived_at = archived.then_some(now);
        location.archival_scheduled_at = None;
        if self.readings.rollup_hides_archived_locations {
            let reviews = *self.account.feeds[&Some(id)].listed;
            let listed = self.account.feeds.entry(None).or_default().listed.edit(now);
            *listed = if archived {
                *listed - reviews
            } else {
                *listed + reviews
            };
        }
    }

    fn update_location(&mut self, id: u64) -> &mut Location {
        self.touched.push(Kind::Location.key(id));
        let location = open(&mut self.account.locations, &id, self.now);
        location.updated_at = self.now;
        location
    }
}

/// Sets a field, and returns its name as the vendor's `changed_fields` has it.
fn set<T>(name: &'static str, field: &mut T, value: T) -> &'static str {
    *field = value;
    name
}
