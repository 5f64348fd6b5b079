//! The simulator judges the mirror, so it is tested apart from the mirror.

mod rest;
mod truth;
mod webhooks;

use serde_json::Value;
use vendor_simulator::{Action, Config, LocationEdit, Millis, Plan, Readings, Response, Simulator};

const SECOND: Millis = 1_000;
const MINUTE: Millis = 60 * SECOND;
const HOUR: Millis = 60 * MINUTE;
const DAY: Millis = 24 * HOUR;
/// A Sunday, at 09:00.
const START: Millis = 1_772_355_600_000;
const LOCATION: u64 = 7001;

fn quiet() -> Config {
    Config {
        start: START,
        quiet: true,
        plan: Plan::per_minute(100_000),
        ..Config::default()
    }
}

fn busy(seed: u64) -> Config {
    Config {
        seed,
        quiet: false,
        events_per_location_per_day: 60.0,
        ..quiet()
    }
}

fn reading(readings: Readings) -> Simulator {
    Simulator::new(Config {
        readings,
        ..quiet()
    })
}

fn without_reviews(readings: Readings) -> Simulator {
    Simulator::new(Config {
        readings,
        reviews_per_location: 0,
        ..quiet()
    })
}

fn get(simulator: &mut Simulator, now: Millis, path: &str) -> Response {
    simulator.get(now, &format!("/api/v4{path}"), Some("API simulated-key"))
}

fn parse(body: &[u8]) -> Value {
    serde_json::from_slice(body).unwrap()
}

/// The answer under `data`, whatever its key.
fn data(simulator: &mut Simulator, now: Millis, path: &str) -> Value {
    let body = parse(&get(simulator, now, path).body);
    assert_eq!(body.get("errors"), None, "{path}");
    body["data"]
        .as_object()
        .unwrap()
        .values()
        .next()
        .unwrap()
        .clone()
}

fn rename(name: &str) -> Action {
    Action::EditLocation {
        location: LOCATION,
        edit: LocationEdit::Name(name.into()),
    }
}

fn add_review(rating: u8) -> Action {
    Action::AddReview {
        location: LOCATION,
        rating,
        content: "Crusty.".into(),
    }
}
