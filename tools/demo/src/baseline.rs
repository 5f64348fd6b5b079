//! A receiver with no reconciliation: the mirror's own rules for events, and never a read.

use std::collections::BTreeMap;
use std::time::Duration;

use mirror_model::rules::{self, Context};
use mirror_model::{Account, Event, Families, Record, RecordKey, Time};
use vendor_simulator::{Difference, Millis, Problem, Simulator};

pub struct Baseline(BTreeMap<RecordKey, Record>);

impl Baseline {
    pub fn starting_from(records: Vec<Record>) -> Self {
        let by_key = records
            .into_iter()
            .map(|record| (record.key.clone(), record));
        Self(by_key.collect())
    }

    pub fn receive(&mut self, body: &[u8], now: Time) {
        let Ok(event) = Event::decode(body) else {
            return;
        };
        let context = Context {
            account: Account::default(),
            lag: Duration::ZERO,
            readable: Families::default(),
            dialect: Default::default(),
            haste: Default::default(),
            now,
        };
        for key in event.keys() {
            let write = rules::apply_event(self.0.get(&key), &key, (&event, now), false, &context);
            self.0.extend(write.map(|write| (key, write.record)));
        }
    }

    /// A field that it merely lacks is not held against it, since many are in no webhook.
    pub fn mistakes(&self, vendor: &mut Simulator, now: Millis) -> Vec<Difference> {
        let mut differences = vendor.differences(now, self.0.values().map(Record::to_json));
        differences.retain(|it| !matches!(it.problem, Problem::Wrong { found: None, .. }));
        differences
    }
}
