//! A receiver that follows the vendor's advice: one read for each webhook, and each family's lists
//! at the suggested interval. It notes when it first sees a record differ, and stores nothing else.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mirror_model::{DAY, HOUR, MINUTE, Request, Time};
use serde_json::{Value, json};
use vendor_simulator::{Config, Key, Kind, Millis, Plan, Simulator};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Routes {
    /// Each location's reviews, and its posts hourly.
    PerLocation,
    /// Reviews through the rollup, and posts daily.
    AccountWide,
}

impl Routes {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::PerLocation => "vendor-per-location",
            Self::AccountWide => "vendor-account-wide",
        }
    }
}

pub(super) struct Poller {
    pub(super) vendor: Simulator,
    /// The times at which each record was seen to be new or different.
    pub(super) noticed: BTreeMap<Key, Vec<Millis>>,
    routes: Routes,
    started_at: Time,
    now: Time,
    locations: BTreeSet<u64>,
    hasher: RandomState,
    digests: HashMap<Key, u64>,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

fn global_id(kind: &str, number: &Value) -> String {
    STANDARD.encode(format!("{kind}:{}", text(number)))
}

impl Poller {
    /// Its schedule and the account's activity both begin at `start`.
    pub(super) fn new(account: Config, routes: Routes, start: Time) -> Self {
        // Its calls take no time, so a day's worth would not fit the minute's allowance.
        let plan = Plan::per_minute(1_000_000);
        let mut vendor = Simulator::new(Config { plan, ..account });
        vendor.set_quiet(start.millis(), false);
        Self {
            vendor,
            noticed: BTreeMap::new(),
            routes,
            started_at: start,
            now: start,
            locations: BTreeSet::new(),
            hasher: RandomState::new(),
            digests: HashMap::new(),
        }
    }

    pub(super) fn run_until(&mut self, end: Time) -> Result<()> {
        while self.now < end {
            for webhook in self.vendor.advance_to(self.now.millis()) {
                self.read_after(&serde_json::from_slice(&webhook.body)?)?;
            }
            self.poll()?;
            self.now = self.now + MINUTE;
        }
        Ok(())
    }

    fn poll(&mut self) -> Result<()> {
        let elapsed = self.now.since(self.started_at).as_secs();
        let [is_quarter, is_hour, is_day, is_week] =
            [MINUTE * 15, HOUR, DAY, DAY * 7].map(|every| elapsed.is_multiple_of(every.as_secs()));
        if !is_quarter {
            return Ok(());
        }
        if is_hour {
            self.by_cursor("/locations", true, Self::see_location)?;
            self.by_number("/connected-accounts", 100, |poller, account| {
                poller.see(
                    Kind::ConnectedAccount.key(text(&account["connectedAccountId"])),
                    account,
                );
            })?;
        }
        if self.routes == Routes::AccountWide {
            self.by_cursor("/rollup_interactions", is_day, Self::see_review)?;
        }
        for location in self.locations.clone() {
            if self.routes == Routes::PerLocation {
                self.by_cursor(
                    &format!("/locations/{location}/reviews"),
                    is_day,
                    Self::see_review,
                )?;
            }
            if is_day || (is_hour && self.routes == Routes::PerLocation) {
                for list in ["posts", "bulk-posts"] {
                    self.by_number(&format!("/locations/{location}/{list}"), 50, Self::see_post)?;
                }
            }
            if is_day {
                self.read_listings(location, "premium")?;
                self.read_listings(location, "additional")?;
                self.read_overview(location, 1)?;
            }
            if is_week {
                self.read_overview(location, 7)?;
            }
        }
        Ok(())
    }

    fn read_after(&mut self, webhook: &Value) -> Result<()> {
        let (name, data) = (text(&webhook["event"]), &webhook["data"]);
        let location = &webhook["location_id"];
        match name.split_once('.').unwrap_or_default() {
            ("interaction", _) => {
                let interaction = &data["interaction"];
                let id = interaction["parent_id"]
                    .as_str()
                    .or(interaction["id"].as_str());
                let answer =
                    self.get(request("/reviewDetails").with("interactionIds", json!([id])))?;
                items(&answer["interactions"]).for_each(|review| self.see_review(review));
            }
            ("connection", _) if data["connected_account_id"].is_string() => {
                let id = text(&data["connected_account_id"]);
                let answer = self.get(request(format!("/connected-accounts/{id}/details")))?;
                self.see(Kind::ConnectedAccount.key(id), &answer["details"]);
            }
            ("profile" | "connection", _) => {
                let ids = json!([global_id("Location", location)]);
                let answer = self.get(request("/locations-by-ids").with("ids", ids))?;
                items(&answer).for_each(|location| self.see_location(location));
            }
            ("listing", _) => {
                let location = data["business_id"].as_u64().context("no business_id")?;
                self.read_listings(location, "premium")?;
            }
            ("local_post", _) => {
                let id = global_id("SocialPost", &data["post_id"]);
                let answer = self.get(request(format!("/posts/{id}")))?;
                self.see_post(&answer["socialPostInfo"]);
            }
            // A snapshot needs no read, and the vendor's schedule has nothing for Social.
            _ => {}
        }
        Ok(())
    }

    fn read_listings(&mut self, location: u64, listing_type: &str) -> Result<()> {
        let path = format!("/locations/{location}/listings/premium");
        for listing in items(&self.get(request(path).with("listingType", listing_type))?) {
            let site = text(&listing["site"]["databaseId"]);
            self.see(Kind::Listing.key(format!("{location}:{site}")), listing);
        }
        Ok(())
    }

    fn read_overview(&mut self, location: u64, days: u32) -> Result<()> {
        let overview = request(format!("/locations/{location}/review-analytics-overview"))
            .with("startDate", (self.now - DAY * days).date())
            .with("endDate", (self.now - DAY).date());
        self.get(overview).map(drop)
    }

    /// Reads the first page, or with `is_whole` every page. Ten of a location's newest reviews are
    /// plenty for a quarter of an hour.
    fn by_cursor(&mut self, path: &str, is_whole: bool, see: fn(&mut Self, &Value)) -> Result<()> {
        let is_small = !is_whole && self.routes == Routes::PerLocation;
        let first = request(path).with("first", if is_small { 10 } else { 100 });
        let mut next = first.clone();
        loop {
            let page = self.get(next)?;
            items(&page["edges"]).for_each(|edge| see(self, &edge["node"]));
            if !is_whole || page["pageInfo"]["hasNextPage"] != true {
                return Ok(());
            }
            next = (first.clone()).with("after", text(&page["pageInfo"]["endCursor"]));
        }
    }

    fn by_number(&mut self, path: &str, size: usize, see: fn(&mut Self, &Value)) -> Result<()> {
        for number in 1.. {
            let page = self.get(request(path).with("page", number).with("perPage", size))?;
            items(&page["records"]).for_each(|record| see(self, record));
            if page["pageInfo"]["hasNextPage"] != true {
                break;
            }
        }
        Ok(())
    }

    /// The answer's result, which is null if there is no such record.
    fn get(&mut self, request: Request) -> Result<Value> {
        let path = mirror_vendor::path_and_query(&request);
        let key = format!("API {}", self.vendor.config().api_key);
        let response = self.vendor.get(self.now.millis(), &path, Some(&key));
        let status = response.status;
        ensure!(matches!(status, 200 | 404), "{path} answered {status}");
        let mut body: Value = serde_json::from_slice(&response.body)?;
        let results = body["data"].as_object_mut().context("no data")?;
        Ok(results
            .values_mut()
            .next()
            .map(Value::take)
            .unwrap_or_default())
    }

    fn see_location(&mut self, location: &Value) {
        let Some(id) = location["databaseId"].as_u64() else {
            return;
        };
        if location["archived"] == true {
            self.locations.remove(&id);
        } else {
            self.locations.insert(id);
        }
        let telling = json!([location["updatedAt"], location["googleVerificationStatus"]]);
        self.see(Kind::Location.key(id), &telling);
    }

    fn see_review(&mut self, review: &Value) {
        let telling = json!([review["rating"], review["content"], review["responseCount"]]);
        self.see(Kind::Review.key(text(&review["id"])), &telling);
        for reply in items(&review["responses"]) {
            self.see(Kind::Reply.key(text(&reply["id"])), &reply["content"]);
        }
    }

    fn see_post(&mut self, post: &Value) {
        let id = STANDARD.decode(text(&post["id"])).unwrap_or_default();
        let id = String::from_utf8_lossy(&id);
        let number = id.trim_start_matches("SocialPost:");
        for location in items(&post["locationIds"]) {
            self.see(
                Kind::LocalPost.key(format!("{number}:{location}")),
                &post["publishDetails"],
            );
        }
    }

    fn see(&mut self, key: Key, shown: &Value) {
        let digest = self.hasher.hash_one(shown);
        let is_news = self.digests.insert(key.clone(), digest) != Some(digest);
        if is_news && self.now > self.started_at {
            self.noticed.entry(key).or_default().push(self.now.millis());
        }
    }
}

fn request(path: impl Into<String>) -> Request {
    Request::new(path, &[])
}
