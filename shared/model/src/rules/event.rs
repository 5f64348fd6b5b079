//! What an event does to a record: rules 1, 2 and 5 of [`super`].

use serde_json::Value;

use super::claims::{fill_in, let_claims_stand};
use super::set_back::redate_notes_before;
use super::unannounced::await_webhook;
use super::write::{Context, Publish, Write, conclude, draft};
use super::{early, heard};
use crate::claim::{Claim, SETTLE_MARGIN, Weight};
use crate::delivery::sent_at;
use crate::personal::redact_payload;
use crate::{Event, Origin, Pace, Pending, Record, RecordKey, Time, Word};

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
    let is_answered = stored.is_some_and(|it| repeats_answered_note(it, event, context));
    let mut record = draft(stored, key, context);
    record.tracking.erased |= erased;
    record.location_id = record.location_id.or(claim.location_id);
    redate_notes_before(&mut record, received_at, context.now);
    let readable = context.readable.reads(key.kind);
    let word = || Word::of_claim(event.name, claim, &event.note);
    if readable {
        heard::keep_both(&mut record, event, word());
    }
    if !claim.has_timestamp {
        heard::note_untimed(&mut record, event, received_at);
    }
    let is_latest = keep_note(&mut record, event, received_at);

    if is_answered && claim.weight != Weight::Reference {
        return conclude(stored, record, None, context);
    }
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
    if is_latest
        || may_be_later_than_note(&record, event, received_at, context.now)
        || may_be_unread(&record, event)
    {
        ask_for_read(stored, &mut record, (event, received_at), claim, context);
    }
    if readable && record.notes.get(event.name) != Some(&event.note) {
        heard::keep_unnoted(&mut record, event, word());
    }
    if record.tracking.read_at.is_none() || !readable {
        if !is_latest && record.tracking.read_at.is_none() {
            fill_in(&mut record.state, claim);
        }
        let_claims_stand(&mut record, context.now);
    }
    // A first change waits for the first read, so that no alert fires on what REST contradicts.
    let held = record.version == 0 && readable && record.tracking.pending.is_some();
    let publish = (!held).then_some(Publish::Known(Origin::Webhook));
    // A change that was waiting may also lack another webhook than this one.
    await_webhook(stored, conclude(stored, record, publish, context)?, context)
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
        Some(at) if is_dated_too_early(record, *at, event, received_at) => false,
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

/// Whether the vendor has sent a note again that a read has answered already. Were it to ask for
/// a read that REST then refused, it would stand in place of all that has happened since.
fn repeats_answered_note(record: &Record, event: &Event, context: &Context) -> bool {
    let tracking = &record.tracking;
    let is_answered = |noted_at: &Time| tracking.read_at > Some(*noted_at + context.lag);
    record.notes.get(event.name) == Some(&event.note)
        && sent_at(&event.note).is_some()
        && tracking.noted_at.get(event.name).is_some_and(is_answered)
}

/// Whether the note came after this event, though a clock that was behind dated it before. That shows
/// in a receipt from before the note was sent.
fn is_dated_too_early(record: &Record, noted_at: Time, event: &Event, received_at: Time) -> bool {
    let note_sent_at = record.notes.get(event.name).and_then(sent_at);
    note_sent_at
        .zip(sent_at(&event.note))
        .is_some_and(|(note, own)| {
            note.is_ahead_of(noted_at) && !own.is_ahead_of(received_at) && note > received_at
        })
}

/// Whether an event may have come after the note that its date puts it before, because a wrong clock
/// dated one of them. The note's read may then have been made too soon to show this event's news.
fn may_be_later_than_note(record: &Record, event: &Event, received_at: Time, now: Time) -> bool {
    let is_note_misdated = (record.tracking.noted_at.get(event.name))
        .is_some_and(|noted_at| noted_at.is_ahead_of(now) && !received_at.is_ahead_of(now));
    let was_sent_later = (record.notes.get(event.name).and_then(sent_at))
        .is_some_and(|note_sent_at| sent_at(&event.note) > Some(note_sent_at));
    is_note_misdated || was_sent_later
}

/// Whether the note's read is an early one, which a replica may have answered that lacked this event.
fn may_be_unread(record: &Record, event: &Event) -> bool {
    let tracking = &record.tracking;
    let awaits_early_read = tracking.pending.iter().any(|it| it.early.is_some());
    (tracking.was_read_early || awaits_early_read)
        && record.notes.get(event.name) != Some(&event.note)
}

fn ask_for_read(
    stored: Option<&Record>,
    record: &mut Record,
    (event, received_at): (&Event, Time),
    claim: &Claim,
    context: &Context,
) {
    let visible = received_at.at_most(context.now) + context.lag;
    let settle = visible + SETTLE_MARGIN;
    let ready = if claim.hides_later_changes {
        settle
    } else {
        visible
    };
    // The thrifty pace saves a read that cannot be final, unless it is the record's first.
    let is_published = stored.is_some_and(|it| it.version > 0);
    let due = if context.haste.pace == Pace::Thrifty && is_published {
        ready
    } else {
        visible
    };
    let urgency = early::urgency(stored, claim, context);
    let pending = record.tracking.pending.get_or_insert_with(|| Pending {
        due: Time::MAX,
        urgency,
        ..Pending::default()
    });
    pending.due = pending.due.min(due.next());
    pending.ready = pending.ready.max(ready);
    pending.settle = pending.settle.max(settle);
    pending.deferred = false;
    pending.events.insert(event.name.into());
    pending.urgency = pending.urgency.min(urgency);
    pending.early = early::plan(stored, claim, received_at, context);
}
