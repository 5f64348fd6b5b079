//! What a seed decides before the run starts. Each fault is off in many seeds, since faults that
//! are always on hide the bugs that need quiet to show.
//!
//! The faults, by where they occur:
//!
//! - Webhooks: lost, repeated, late, reordered, over the vendor's rate limit; secret rotation.
//! - REST: lagging replicas, 5xx, 429, timeouts, errors inside a 200, partial data, lists that
//!   shift, other programs on the same allowance.
//! - Misleading answers: a stray 400, 401, 403 or 404; refusals inside a 200; absurd rate-limit
//!   headers; a `Retry-After` of a year.
//! - Lasting faults: a route that is forbidden or broken; a page, cursor, location or id that fails
//!   every time.
//! - Accounts: another account's API key; webhooks whose account id is not REST's.
//! - Flurries: a minute in which one record is edited and synced over and over, on a slow store.
//! - Queue: failed and hanging sends, deduplication, redelivery, dead letters that are redriven
//!   hours later.
//! - Store: throttling, writes that succeed but time out, calls that stall for a minute, indexes
//!   that lag.
//! - Functions: a crash after any write, hours of outage, two consumers and overlapping
//!   reconcilers; cold starts.
//! - Bus: single entries that fail.
//! - Clock: jumps of 40 s to 32 days, either way, and back.
//! - Stream: two publishers that race for the feed's next page; batches that come twice at once, or
//!   are given up on for good.
//! - Relay: a crash at any store call or in the middle of a request; overlapping runs; lost
//!   invocations; destinations that are added late, with `--since`.
//! - Receivers: refusals, answers that never come, a message that is always refused, hours of
//!   outage, a 410.
//!
//! One seed in 17 has three accounts, whose location and record ids overlap. Each has a storm of
//! its own and must keep every promise. Ingest, the consumer and the publisher meet all three's
//! messages, in mixed batches, and their reconcilers share two seats.

use std::time::Duration;

use fastrand::Rng;
use mirror_model::{MINUTE, Pace, SECOND};
use mirror_pipeline::Settings;
use vendor_simulator::{self as vendor, Cap, Config, Faults, Readings};

use crate::jumps::WrongClock;

#[derive(Debug, Clone)]
pub(crate) struct Plan {
    pub(crate) vendor: Config,
    pub(crate) settings: Settings,
    pub(crate) pace: Pace,
    pub(crate) storm: Duration,
    /// Whether the calm's sweeps come by the schedule, which takes a day, or by `sync`.
    pub(crate) waits_for_schedule: bool,
    /// Whether the storm's last culprit stays on into the calm, until liveness has been checked.
    pub(crate) culprit_outlasts_storm: bool,
    pub(crate) index_lag: Duration,
    pub(crate) odds: Odds,
    pub(crate) mishaps: Mishaps,
    pub(crate) wrong_clocks: Vec<WrongClock>,
}

/// The chance of each fault of our own side, per call or per message.
#[derive(Debug, Clone, Default)]
pub(crate) struct Odds {
    pub(crate) throttled: f64,
    /// A write takes effect, and its caller is told that it failed.
    pub(crate) lost_reply: f64,
    pub(crate) crash: f64,
    /// A call takes so long that leases and visibility timeouts run out under it.
    pub(crate) stall: f64,
    pub(crate) vendor_timeout: f64,
    pub(crate) queue_failure: f64,
    pub(crate) redelivery: f64,
    /// A message goes straight to the dead letters, to be redriven hours later.
    pub(crate) dead_letter: f64,

    /// These two are per quarter of an hour.
    pub(crate) outage: f64,
    pub(crate) rotation: f64,
}

/// The chance, per quarter of an hour, of each event that is staged on top of the vendor's faults.
#[derive(Debug, Clone)]
pub(crate) struct Mishaps {
    /// A route, a page or an id starts to fail every time.
    pub(crate) lasting_fault: f64,
    pub(crate) foreign_key: f64,
    pub(crate) flurry: f64,
}

pub(crate) fn seldom(rng: &mut Rng, one_seed_in: u8, at_most: f64) -> f64 {
    if rng.u8(..one_seed_in) == 0 {
        at_most * rng.f64()
    } else {
        0.0
    }
}

pub(crate) fn sometimes(rng: &mut Rng, at_most: f64) -> f64 {
    if rng.bool() { at_most * rng.f64() } else { 0.0 }
}

fn cap(rng: &mut Rng, sizes: &[usize]) -> Cap {
    match rng.u8(..4) {
        0 => Cap::Refuse(sizes[rng.usize(1..sizes.len())]),
        _ => Cap::Truncate(sizes[rng.usize(..sizes.len())]),
    }
}

impl Plan {
    /// The plan of each account, of which one seed in 17 has three.
    pub(crate) fn of_each_account(seed: u64) -> Vec<Self> {
        let mut plans = vec![Self::from_seed(seed)];
        let further: &[_] = if seed % 17 == 12 {
            &[(2, "bakery"), (3, "cafe")]
        } else {
            &[]
        };
        for (number, label) in further {
            let mut plan = Self::from_seed(seed.wrapping_add(number << 40));
            plan.settings.account = label.parse().expect("it is a label");
            plan.vendor = Config {
                // The same seed gives the same ids to reviews and posts.
                seed,
                start: plans[0].vendor.start,
                ..plan.vendor.of_agency_account(*number)
            };
            plans.push(plan);
        }
        // Several accounts would share one clock, and their storms end at different times.
        if further.is_empty() {
            plans[0].wrong_clocks = WrongClock::draw(&plans[0]);
        }
        plans
    }

    pub(crate) fn suit_strict_receiver(&mut self) {
        self.vendor.faults.drop = 0.3;
        self.vendor.readings.ten_point_webhook_ratings = false;
        self.vendor.readings.synup_webhook_spellings = false;
    }

    /// A receiver that is written from the reference would refuse the other spellings of webhooks.
    pub(crate) fn has_strict_receiver(&self) -> bool {
        let readings = &self.vendor.readings;
        !readings.ten_point_webhook_ratings && !readings.synup_webhook_spellings
    }

    fn from_seed(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed).fork();
        let faults = Faults {
            drop: [0.0, 0.0, 0.1, 0.3, 0.7, 1.0][rng.usize(..6)],
            repeat: sometimes(rng, 0.3),
            delay: sometimes(rng, 0.5),
            max_delay_ms: [5_000, 90_000, 900_000][rng.usize(..3)],
            webhook_rate_limit: rng.bool(),
            api_lag_ms: [0, 5_000, 30_000, 30_000][rng.usize(..4)],
            latency_ms_per_record: 0,
            server_error: sometimes(rng, 0.15),
            throttle: sometimes(rng, 0.03),
            error_in_200: sometimes(rng, 0.05),
            not_json: sometimes(rng, 0.02),
            partial_data: sometimes(rng, 0.03),
            other_programs_share: sometimes(rng, 0.7),
            stray_refusal: seldom(rng, 3, 0.1),
            odd_rate_header: seldom(rng, 6, 0.02),
        };
        let defaults = Config::default();
        let mut vendor = Config {
            seed,
            start: defaults.start + rng.i64(0..7 * 86_400_000),
            webhook_account_id: (rng.u8(..5) == 0).then_some(defaults.account_id + 1),
            agency_account_id: seed.is_multiple_of(3).then_some(900),
            locations: rng.usize(1..=3),
            reviews_per_location: rng.usize(0..=12),
            sites_per_location: rng.u32(2..=4),
            posts_per_location: rng.usize(0..=3),
            brands: rng.usize(1..=2),
            posts_per_brand: rng.usize(0..=3),
            events_per_location_per_day: [30.0, 120.0, 400.0][rng.usize(..3)],
            plan: [
                vendor::Plan::LAUNCH,
                vendor::Plan::GROWTH,
                vendor::Plan::GROWTH,
            ][rng.usize(..3)],
            page_size: cap(rng, &[4, 20, 100]),
            ids_per_call: cap(rng, &[2, 5, 100]),
            faults,
            readings: Readings::random(seed),
            keep_history: true,
            ..defaults
        };
        let ours_fail = rng.u8(..4) > 0;
        let odds = ours_fail.then(|| Odds {
            throttled: sometimes(rng, 0.03),
            lost_reply: sometimes(rng, 0.05),
            crash: sometimes(rng, 0.03),
            stall: sometimes(rng, 0.005),
            vendor_timeout: sometimes(rng, 0.03),
            queue_failure: sometimes(rng, 0.5),
            redelivery: sometimes(rng, 0.3),
            dead_letter: sometimes(rng, 0.1),

            outage: sometimes(rng, 0.1),
            rotation: sometimes(rng, 0.1),
        });
        // Shortcuts stand in for the full sweep of reviews only where that takes many calls.
        if seed.is_multiple_of(7) {
            vendor.reviews_per_location = 110 / vendor.locations;
            (vendor.page_size, vendor.plan) = (Cap::Truncate(4), vendor::Plan::GROWTH);
        }
        Self {
            vendor,
            pace: Pace::ALL[(seed % 2) as usize],
            settings: Settings {
                budget_share: [0.2, 0.5, 0.5, 1.0][rng.usize(..4)],
                ..Settings::default()
            },
            storm: MINUTE * rng.u32(90..=480),
            waits_for_schedule: rng.u8(..8) == 0,
            culprit_outlasts_storm: rng.u8(..3) > 0,
            index_lag: SECOND * [0, 1, 20][rng.usize(..3)],
            odds: odds.unwrap_or_default(),
            mishaps: Mishaps {
                lasting_fault: seldom(rng, 3, 0.8),
                foreign_key: seldom(rng, 6, 0.4),
                flurry: seldom(rng, 2, 0.5),
            },
            wrong_clocks: Vec::new(),
        }
    }
}
