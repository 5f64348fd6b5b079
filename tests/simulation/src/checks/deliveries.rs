//! What becomes of a webhook that was acknowledged.

use std::collections::BTreeMap;

use mirror_model::{Delivery, Kind, Outcome, SECOND, json};
use serde_json::Value;

use super::{Promise, Violation};
use crate::allowance::Allowance;
use crate::queue::DEDUPLICATION;
use crate::world::FaultyWorld;

/// Its bytes are logged and put on the bus, as that delivery or as the one that the queue took it to repeat.
pub(super) fn stored(world: &FaultyWorld) -> Vec<Violation> {
    let journal = world.journal();
    let mut logged = BTreeMap::<_, Vec<_>>::new();
    for (_, delivery) in &journal.applied {
        logged.entry(delivery.bytes()).or_default().push(delivery);
    }
    let mut violations = Vec::new();
    for (at, body) in &journal.acknowledged {
        let near = (*at - DEDUPLICATION - SECOND * 5)..=(*at + SECOND * 5);
        let entries = logged
            .get(&body[..])
            .into_iter()
            .flatten()
            .filter(|delivery| near.contains(&journal.arrived_at(delivery)));
        // A delivery is logged again when it is replayed, and that entry is not relayed.
        let entries = Vec::from_iter(entries);
        let was_replayed = entries.iter().any(|it| it.outcome == Outcome::Quarantined);
        let text = String::from_utf8_lossy(body);
        match entries.last() {
            None => violations.push(Promise::Stored.broken(&text, format!("not logged: {text}"))),
            Some(delivery) if delivery.outcome == Outcome::Quarantined => {
                violations
                    .push(Promise::NotesSurvive.broken(&text, format!("quarantined: {text}")));
            }
            Some(_) if !world.stack.bus().contains(&*text) => {
                let violation = Promise::Published.broken(&text, format!("not relayed: {text}"));
                let allowance = was_replayed.then_some(Allowance::ReplayIsNotOnTheBus);
                violations.extend(world.unless_allowed(violation, allowance));
            }
            Some(_) => {}
        }
    }
    violations
}

/// The latest payload of each name is its record's note, and a snapshot is its record's state.
pub(super) fn noted(world: &FaultyWorld) -> Vec<Violation> {
    let journal = world.journal();
    let mut by_note = BTreeMap::<_, Vec<_>>::new();
    for (_, delivery) in &journal.applied {
        if let (Some(key), Some(event)) = (delivery.records.first(), &delivery.event) {
            by_note.entry((key, event)).or_default().push(delivery);
        }
    }
    let records: BTreeMap<_, _> = world
        .store
        .all_records()
        .into_iter()
        .map(|record| (record.key.clone(), record))
        .collect();
    let mut violations = Vec::new();
    for ((key, event), deliveries) in by_note {
        let record = records.get(key);
        let note = record
            .and_then(|record| record.notes.get(event))
            .unwrap_or(&Value::Null);
        let is_the_note =
            |body: &str| serde_json::from_str(body).is_ok_and(|payload| json::same(&payload, note));
        let noted = Vec::from_iter(deliveries.iter().filter(|it| is_the_note(&it.body)));
        let last_arrival = deliveries.iter().map(|it| journal.arrived_at(it)).max();
        if !noted
            .iter()
            .any(|it| Some(journal.arrived_at(it)) == last_arrival)
        {
            // Ingest on Lambda has only its clock to order receipts by.
            let is_misdated = |it: &Delivery| journal.arrived_at(it) != it.received_at;
            let loses_only_by_wrong_dates = |note: &Delivery| {
                let mut later = (deliveries.iter())
                    .filter(|it| journal.arrived_at(it) > journal.arrived_at(note));
                is_misdated(note) || later.all(|it| is_misdated(it))
            };
            let is_allowed = noted.iter().any(|it| loses_only_by_wrong_dates(it));
            let violation =
                Promise::NotesSurvive.broken_for(key, format!("{key} lacks its latest {event}"));
            violations.extend(
                world.unless_allowed(violation, is_allowed.then_some(Allowance::MisdatedNote)),
            );
        } else if key.kind == Kind::ReviewStats
            && record.and_then(|record| record.text("status")) != Some("snapshot")
        {
            violations
                .push(Promise::NotesSurvive.broken_for(key, format!("{key} lost its snapshot")));
        }
    }
    violations
}
