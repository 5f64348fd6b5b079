//! What an event does to a record: rules 1, 2 and 5 of `docs/promises.md`.

use serde_json::Value;

use super::set_back::redate_notes_before;
use super::write::{Context, Publish, Write, conclude, draft};
use crate::claim::{Claim, ListMerge, Weight};
use crate::event::claim_of_note;
use crate::fields::members;
use crate::personal::redact_payload;
use crate::record::overlay;
use crate::{Event, Origin, Pending, Record, RecordKey, State, Time};

/// Applies an event to one of the records that it is about. `erased` says that the record's
/// review has been erased, which a new reply cannot know by itself.
pub fn apply_event(
    stored: Option<&Record>,
    key: &RecordKey,
    (event, received_at): (&Event, Time),
    erased: bool,
    context: &Context,
) -> Option<Write> {
    let claim = event.claims.iter().find(|claim| claim.key == *key)?;
    if stored.is_none() && claim.only_if_known {
        return None;
    }
    let mut record = draft(stored, key, context);
    record.tracking.erased |= erased;
    record.location_id = record.location_id.or(claim.location_id);
    redate_notes_before(&mut record, received_at, context.now);
    let is_latest = keep_note(&mut record, event, received_at);

    if claim.weight == Weight::Reference {
        if is_latest {
            record.state = claim.fields.clone();
            record.tracking.read_at = Some(received_at.at_most(context.now));
            record.tracking.pending = None;
        }
        let mut write = conclude(
            stored,
            record,
            Some(Publish::Known(Origin::Webhook)),
            context,
        )?;
        (write.change.iter_mut()).for_each(|change| change.events = vec![event.name.into()]);
        return Some(write);
    }

    // An earlier event of the same name needs no read of its own: the later one asked for one.
    if is_latest || may_be_later_than_note(&record, event, received_at, context.now) {
        ask_for_read(&mut record, event.name, claim, received_at, context);
    }
    let readable = context.readable.reads(key.kind);
    if record.tracking.read_at.is_none() || !readable {
        if !is_latest && record.tracking.read_at.is_none() {
            fill_in(&mut record.state, claim);
        }
        let_claims_stand(&mut record, context.now);
    }
    // A first change waits for the first read, so that no alert fires on what REST contradicts.
    let held = record.version == 0 && readable && record.tracking.pending.is_some();
    conclude(
        stored,
        record,
        (!held).then_some(Publish::Known(Origin::Webhook)),
        context,
    )
}

/// Stores the event as a note, unless a later one of the same name is there. If two were received
/// in the same millisecond, their text decides, so that the order of handling makes no difference.
/// Returns whether it was stored.
fn keep_note(record: &mut Record, event: &Event, received_at: Time) -> bool {
    let note = match record.tracking.erased {
        true => redact_payload(&event.note),
        false => event.note.clone(),
    };
    let is_latest = match record.tracking.noted_at.get(event.name) {
        Some(at) if *at == received_at => {
            Some(note.to_string()) > record.notes.get(event.name).map(Value::to_string)
        }
        earlier => earlier < Some(&received_at),
    };
    if is_latest {
        record.notes.insert(event.name.into(), note);
        record
            .tracking
            .noted_at
            .insert(event.name.into(), received_at);
    }
    is_latest
}

/// Whether an event may have come after the note that its date puts it before, because a wrong clock
/// dated one of them. The note's read may then have been made too soon to show this event's news.
fn may_be_later_than_note(record: &Record, event: &Event, received_at: Time, now: Time) -> bool {
    let is_note_misdated = (record.tracking.noted_at.get(event.name))
        .is_some_and(|noted_at| noted_at.is_ahead_of(now) && !received_at.is_ahead_of(now));
    let sent_at = |payload: &Value| payload["timestamp"].as_str()?.parse::<Time>().ok();
    let was_sent_later = (record.notes.get(event.name).and_then(sent_at))
        .is_some_and(|note_sent_at| sent_at(&event.note) > Some(note_sent_at));
    is_note_misdated || was_sent_later
}

fn ask_for_read(
    record: &mut Record,
    name: &str,
    claim: &Claim,
    received_at: Time,
    context: &Context,
) {
    let visible = received_at.at_most(context.now) + context.lag;
    let settle = visible + claim.settle_margin;
    let ready = if claim.hides_later_changes {
        settle
    } else {
        visible
    };
    let pending = record.tracking.pending.get_or_insert_with(|| Pending {
        due: Time::MAX,
        ..Pending::default()
    });
    pending.due = pending.due.min(visible.next());
    pending.ready = pending.ready.max(ready);
    pending.settle = pending.settle.max(settle);
    pending.deferred = false;
    pending.events.insert(name.into());
}

/// The claims of the record's notes, weakest first. Working from the notes makes the result the
/// same in whatever order the events were handled.
pub(super) fn claims_in_order(
    record: &Record,
    keep: impl Fn(&str, Time) -> bool,
) -> Vec<(Claim, Time)> {
    let mut claims: Vec<_> = (record.tracking.noted_at.iter())
        .filter(|(name, at)| keep(name, **at))
        .filter_map(|(name, at)| {
            Some((
                claim_of_note(&record.key, name, record.notes.get(name)?)?,
                *at,
            ))
        })
        .collect();
    claims.sort_by_key(|(claim, at)| (claim.weight, *at));
    claims
}

/// Sets state from the events that came after the last read.
pub(super) fn let_claims_stand(record: &mut Record, now: Time) {
    let read_at = record.tracking.read_at;
    for (claim, at) in claims_in_order(record, |_, at| Some(at) > read_at) {
        if claim.weight == Weight::FirstStage && read_at.is_some() {
            fill_in(&mut record.state, &claim);
        } else if !claim.fields.is_empty() {
            let merged = merged_list(&record.state, &claim.fields, claim.merges);
            overlay(&mut record.state, &claim.fields);
            record.state.extend(merged);
            record.tracking.claimed_at = record.tracking.claimed_at.max(Some(at.at_most(now)));
        }
    }
}

/// Adds what a claim knows and the state does not, and replaces nothing.
fn fill_in(state: &mut State, claim: &Claim) {
    let merged = merged_list(&claim.fields, state, claim.merges);
    for (name, value) in claim.fields.iter().filter(|(_, value)| !value.is_null()) {
        state.entry(name).or_insert_with(|| value.clone());
    }
    state.extend(merged);
}

/// The entries of `newer`'s list, each in place of one in `older`'s that it matches.
fn merged_list(older: &State, newer: &State, merge: Option<ListMerge>) -> Option<(String, Value)> {
    let ListMerge {
        field,
        matched_by,
        id,
    } = merge?;
    let (older, newer) = (members(older.get(field)?), members(newer.get(field)?));
    let (mut entries, mut left) = (newer.to_vec(), older.to_vec());
    for entry in &mut entries {
        let is_alike = |other: &Value| other[matched_by] == entry[matched_by];
        let has_one = |list: &[Value]| list.iter().filter(|it| is_alike(it)).count() == 1;
        let is_certain = has_one(older) && has_one(newer);
        let equal = left.iter().position(|old| old == entry);
        let Some(index) = equal.or_else(|| left.iter().position(is_alike)) else {
            continue;
        };
        let replaced = left.remove(index);
        if is_certain && entry[id].is_null() && !replaced[id].is_null() {
            entry[id] = replaced[id].clone();
        }
    }
    entries.extend(left);
    entries.sort_by_cached_key(|entry| (entry[matched_by].to_string(), entry[id].to_string()));
    Some((field.to_owned(), entries.into()))
}
