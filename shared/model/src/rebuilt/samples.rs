//! One of each event that can be rebuilt, about records that are made up.

use serde::Deserialize;

use super::{Form, RebuiltEvent};
use crate::record::overlay;
use crate::{Account, Action, Change, LocationId, Origin, Record, RecordKey, State, Time};

#[derive(Deserialize)]
struct Sample {
    #[serde(flatten)]
    key: RecordKey,
    location_id: Option<LocationId>,
    /// Each is laid over the state that those before it have left.
    steps: Vec<State>,
}

impl RebuiltEvent {
    /// They are made as real ones are, with the same stand-ins and the same ids missing.
    pub fn samples(form: Form, now: Time) -> Vec<Self> {
        let samples: Vec<Sample> =
            serde_json::from_str(include_str!("samples.json")).expect("the samples are valid");
        let mut events: Vec<Self> = Vec::new();
        for sample in samples {
            let mut record = Record::new(Account::default(), sample.key, now);
            record.location_id = sample.location_id;
            for step in &sample.steps {
                let change = take_step(&mut record, step);
                for event in Self::for_change(&change, form, &[]) {
                    if events.iter().all(|earlier| earlier.name != event.name) {
                        events.push(event);
                    }
                }
            }
        }
        events
    }
}

fn take_step(record: &mut Record, step: &State) -> Change {
    let before = (record.version > 0).then(|| record.state.clone());
    overlay(&mut record.state, step);
    (record.version, record.deleted) = (record.version + 1, record.is_deleted());
    let first = Change::first_of(record);
    Change {
        origin: Origin::Recovered,
        action: match first.action {
            Action::Created if before.is_some() => Action::Updated,
            action => action,
        },
        changed: step.keys().cloned().collect(),
        before,
        ..first
    }
}
