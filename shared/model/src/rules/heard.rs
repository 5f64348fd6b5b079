//! What a record's webhooks have told its receivers, so that a change can be compared with it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::read::claimed;
use super::write::Context;
use crate::rebuilt::digest;
use crate::{Action, Event, Kind, MINUTE, Record, Repeat, Time, Word};

/// Bounds a record's size while its read waits.
const MOST_KEPT: usize = 16;

/// How long a careful receiver drops a repeated body, as the queue does.
const REPEAT_WINDOW: Duration = MINUTE.saturating_mul(5);

/// What the webhooks said that a change from this record may show.
pub(super) fn words(record: &Record, action: Action) -> BTreeSet<Word> {
    let tracking = &record.tracking;
    let pending = tracking.pending.iter().flat_map(|pending| &pending.events);
    // One event tells of a reply's posting, edits and archiving. If a read has shown the reply with
    // another text since, it was not the last of those.
    let was_shown = tracking.read_at.is_some() && tracking.claimed_at.is_none();
    let are_spent = record.key.kind == Kind::Reply
        && action == Action::Deleted
        && was_shown
        && claimed(record, &tracking.outstanding).get("content") != record.state.get("content");
    let events = pending.chain(tracking.outstanding.iter().filter(|_| !are_spent));
    let noted = events.filter_map(|event| Word::of_note(record, event));
    noted.chain(tracking.heard.iter().cloned()).collect()
}

/// What those said that came too late for the record's last read to show.
pub(super) fn words_ahead_of_read(record: &Record, context: &Context) -> BTreeSet<Word> {
    let tracking = &record.tracking;
    let is_ahead = |event: &&String| {
        let visible_at = tracking.noted_at.get(*event).map(|at| *at + context.lag);
        visible_at > tracking.read_at
    };
    let events = tracking.pending.iter().flat_map(|pending| &pending.events);
    let ahead = events.filter(is_ahead);
    ahead.filter_map(|it| Word::of_note(record, it)).collect()
}

/// Of two webhooks with one name, only one is the note. This keeps what both said, if they wait for
/// the same read. Call it before the note is replaced.
pub(super) fn keep_both(record: &mut Record, event: &Event, word: Word) {
    let pending = record.tracking.pending.as_ref();
    let is_awaited = pending.is_some_and(|pending| pending.events.contains(event.name));
    if let Some(noted) = Word::of_note(record, event.name)
        && is_awaited
        && noted != word
        && record.tracking.heard.len() < MOST_KEPT
    {
        record.tracking.heard.extend([noted, word]);
    }
}

/// Keeps what a webhook said that has lost to the note, if a read or a change is waiting.
pub(super) fn keep_unnoted(record: &mut Record, event: &Event, word: Word) {
    let tracking = &mut record.tracking;
    let is_waiting = tracking.pending.is_some() || tracking.unannounced.is_some();
    if is_waiting && tracking.heard.len() < MOST_KEPT {
        tracking.heard.insert(word);
    }
    if let Some(unannounced) = &mut tracking.unannounced {
        unannounced.events.insert(event.name.into());
    }
}

pub(super) fn note_untimed(record: &mut Record, event: &Event, received_at: Time) {
    let untimed = &mut record.tracking.untimed;
    untimed.insert((received_at, digest(&event.note)));
    let latest = untimed.last().map_or(received_at, |(at, _)| *at);
    untimed.retain(|(at, _)| *at + REPEAT_WINDOW > latest);
    if untimed.len() > MOST_KEPT {
        untimed.pop_first();
    }
}

/// Which of the record's webhooks this one repeats, if any.
pub fn repeat_of(record: &Record, event: &Event, received_at: Time) -> Option<Repeat> {
    let is_recent =
        |(at, _): &&(Time, String)| *at < received_at && received_at < *at + REPEAT_WINDOW;
    let recent = Vec::from_iter(record.tracking.untimed.iter().filter(is_recent));
    let (last_at, last) = recent.last()?;
    let own = digest(&event.note);
    // A rebuilt event may have been sent since.
    let has_moved_on = record.updated_at > *last_at
        && (event.claims.iter()).any(|it| it.fields.get("status") != record.state.get("status"));
    if *last == own && !has_moved_on {
        return Some(Repeat::Last);
    }
    let was_said = recent.iter().any(|(_, said)| *said == own);
    was_said.then_some(Repeat::Earlier)
}
