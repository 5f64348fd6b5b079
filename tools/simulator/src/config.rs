//! What to simulate: the account's size, the vendor's limits, and what goes wrong.

use serde::{Deserialize, Serialize};

use crate::{Millis, Readings};

/// Everything that decides a run. Equal configurations and equal calls give equal bytes.
#[derive(Clone, Debug)]
pub struct Config {
    pub seed: u64,
    pub start: Millis,
    /// The account's id in REST.
    pub account_id: u64,
    /// The account's id in webhooks, if it is not the same.
    pub webhook_account_id: Option<u64>,
    /// Set for an account that an agency manages.
    pub agency_account_id: Option<u64>,
    /// Location ids count up from this one.
    pub first_location: u64,
    pub locations: usize,
    pub reviews_per_location: usize,
    /// Site 1 is Google, site 2 is Facebook, and every third site is an additional one.
    pub sites_per_location: u32,
    pub posts_per_location: usize,
    pub brands: usize,
    pub posts_per_brand: usize,
    /// How often something happens at random. Some things send no webhook and some send several.
    pub events_per_location_per_day: f64,
    /// The account changes only through [`Simulator::perform`](crate::Simulator::perform).
    pub quiet: bool,
    pub plan: Plan,
    pub page_size: Cap,
    pub ids_per_call: Cap,
    pub api_key: String,
    pub secret: String,
    pub faults: Faults,
    pub readings: Readings,
    /// Keep every record's history and a log of calls. Both grow without bound.
    pub keep_history: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            seed: 1,
            // 2026-03-01T09:00:00Z: a Sunday, so the first night brings both kinds of snapshot.
            start: 1_772_355_600_000,
            account_id: 5150,
            webhook_account_id: None,
            agency_account_id: None,
            first_location: 7001,
            locations: 4,
            reviews_per_location: 20,
            sites_per_location: 6,
            posts_per_location: 2,
            brands: 1,
            posts_per_brand: 3,
            events_per_location_per_day: 12.0,
            quiet: false,
            plan: Plan::GROWTH,
            page_size: Cap::Truncate(100),
            ids_per_call: Cap::Truncate(100),
            api_key: "simulated-key".into(),
            secret: "simulated-secret".into(),
            faults: Faults::default(),
            readings: Readings::default(),
            keep_history: false,
        }
    }
}

impl Config {
    /// An agency's second account, its third and so on, with the same location ids as this one. The
    /// key and the secret end in `-2`, `-3`.
    pub fn of_agency_account(&self, number: u64) -> Self {
        Self {
            seed: self.seed.wrapping_add(number),
            account_id: self.account_id + 10_000 * number,
            webhook_account_id: None,
            agency_account_id: None,
            api_key: format!("{}-{number}", self.api_key),
            secret: format!("{}-{number}", self.secret),
            ..self.clone()
        }
    }

    /// Another customer's account of the same size, which shares no id, key or secret with this.
    pub fn of_another_account(&self) -> Self {
        Self {
            seed: !self.seed,
            account_id: self.account_id + 1000,
            webhook_account_id: None,
            agency_account_id: None,
            first_location: self.first_location + 50_000,
            api_key: format!("another-{}", self.api_key),
            secret: format!("another-{}", self.secret),
            ..self.clone()
        }
    }
}

/// Requests allowed in each calendar window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    pub per_minute: u32,
    pub per_hour: u32,
    pub per_day: u32,
}

impl Plan {
    pub const LAUNCH: Self = Self::per_minute(10);
    pub const GROWTH: Self = Self::per_minute(50);

    /// A plan with the proportions of the published ones.
    pub const fn per_minute(requests: u32) -> Self {
        Self {
            per_minute: requests,
            per_hour: requests.saturating_mul(60),
            per_day: requests.saturating_mul(720),
        }
    }
}

/// A maximum, and what happens to a request for more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cap {
    /// The answer silently holds this many.
    Truncate(usize),
    /// The answer is 400.
    Refuse(usize),
}

/// What goes wrong. Each `f64` is from 0 to 1, and by default nothing goes wrong.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Faults {
    /// The chance that a webhook is lost. 1 switches webhooks off.
    pub drop: f64,
    /// The chance that the same bytes arrive again.
    pub repeat: f64,
    /// The chance that a webhook is late, by up to `max_delay_ms`, which also reorders them.
    pub delay: f64,
    pub max_delay_ms: Millis,
    /// Webhooks beyond the plan's minute or day figure are lost.
    pub webhook_rate_limit: bool,
    /// Each read is answered by a replica that trails by up to this much; an hour at most.
    pub api_lag_ms: Millis,
    /// An answer takes this long for each record that it shows.
    pub latency_ms_per_record: Millis,
    pub server_error: f64,
    /// The chance of a 429 that the rate-limit headers gave no warning of.
    pub throttle: f64,
    pub error_in_200: f64,
    pub not_json: f64,
    pub partial_data: f64,
    /// The chance that a good request gets a 400, 401, 403 or 404, or a refusal inside a 200.
    /// It never happens to a route or a request twice in a row.
    pub stray_refusal: f64,
    /// The chance of an absurd value in a rate-limit header, or a `Retry-After` of a year.
    pub odd_rate_header: f64,
    /// The share of every rate-limit window that the customer's own programs take.
    pub other_programs_share: f64,
}
