//! The working state that earlier releases stored still loads.

use mirror_testbed::frozen;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::state::budget::Budget;
use crate::state::health::Health;
use crate::state::learned::Learned;
use crate::state::progress::Progress;
use crate::state::requests::Requests;
use crate::state::tallies::Tallies;

fn through<T: Serialize + DeserializeOwned>(body: &str) -> Value {
    json!(serde_json::from_str::<T>(body).unwrap())
}

/// What reading an item has lost, apart from what the reconciler simply makes again.
fn losses(name: &str, old: &Value, new: &Value) -> Vec<String> {
    let made_again: &[&str] = match name.split('#').next().unwrap() {
        "health" => &["/leased_until", "/quirks", "/quirks_expire_at"],
        "sweep" => &["/pass"],
        _ => &[],
    };
    let mut lost = frozen::losses(old, new);
    lost.retain(|path| !made_again.contains(&path.as_str()));
    lost
}

#[test]
fn the_version_floor_and_an_outage_are_read_whole() {
    let items = frozen::lines("format-1/service/control.jsonl");
    for (item, read) in items.iter().zip([through::<Health>, through::<Learned>]) {
        let [old, new] = [through::<Value>, read].map(|read| read(item["body"].as_str().unwrap()));
        let name = item["sk"].as_str().unwrap();
        assert_eq!(losses(name, &old, &new), [""; 0], "{name}");
    }
}

/// Their members have defaults, so a renamed one would be lost without an error.
#[test]
fn the_documents_of_version_1_are_read_whole() {
    let paced = frozen::lines("format-1/pace/control.jsonl");
    let leads = frozen::lines("format-1/pace/leads.jsonl");
    for item in [frozen::format_1_items("control"), paced, leads].concat() {
        let (name, body) = (item["sk"].as_str().unwrap(), item["body"].as_str());
        let read = match name.split('#').next().unwrap() {
            "counts" => through::<Tallies>,
            "health" => through::<Health>,
            "learned" => through::<Learned>,
            "budget" => through::<Budget>,
            "requests" => through::<Requests>,
            "sweep" => through::<Progress>,
            "seen" => through::<String>,
            _ => continue,
        };
        let [old, new] = [through::<Value>, read].map(|read| read(body.unwrap()));
        assert_eq!(losses(name, &old, &new), [""; 0], "{name}");
    }
}
