//! What a read does to a record: rules 3 and 4 of [`super`].

use std::collections::BTreeSet;

use serde_json::Value;

use super::claims::claims_in_order;
use super::early;
use super::write::{Context, Publish, Write, conclude, draft};
use crate::claim::{Claim, SETTLE_MARGIN, Weight};
use crate::rebuilt::owed_for_edit;
use crate::record::overlay;
use crate::{HOUR, Kind, Observation, Origin, Pending, Record, State, Time, redate};

/// The circumstances of a read.
#[derive(Debug, Clone, Copy)]
pub struct Read {
    pub started_at: Time,
    pub ended_at: Time,
    pub cause: Cause,
}

impl Read {
    /// If the clock has been set back since the read, it is taken to have been made just now.
    pub(super) fn redated(mut self, now: Time) -> Self {
        redate([&mut self.started_at, &mut self.ended_at], now);
        self
    }
}

/// What the record alone cannot say about the origin of a change.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cause {
    /// The read follows a webhook that the record is not waiting on: a reply to this review, say.
    pub follows_webhook: bool,
    /// The kind's first import is under way, and this record is older than the mirror.
    pub is_backfill: bool,
    /// The vendor sends no webhook about this record.
    pub is_silent: bool,
    /// Its review is gone, or its brand archived.
    pub parent_is_dormant: bool,
    /// A list that was read in full did not have it.
    pub is_unlisted: bool,
}

/// Applies what a read saw. `erased` says that the record's review has been erased.
pub fn apply_read(
    stored: Option<&Record>,
    seen: &Observation,
    read: Read,
    erased: bool,
    context: &Context,
) -> Option<Write> {
    let read = read.redated(context.now);
    let pruned = stored.and_then(|stored| without_spent_events(stored, seen, context));
    let stored = pruned.as_ref().or(stored);
    let is_early = stored.is_some_and(|stored| early::is_early(stored, read));
    if let Some(stored) = stored.filter(|_| is_early)
        && !early::confirms(stored, seen, read, context)
    {
        return early::miss(stored, read, context);
    }
    let mut record = draft(stored, &seen.key, context);
    record.tracking.erased |= erased;
    if let Some(pending) = &mut record.tracking.pending {
        pending.early = None;
    }
    if has_snapshot(&record) {
        record.tracking.pending = None;
        return conclude(stored, record, None, context);
    }
    // This route lacks some fields, so it cannot check all that the events claimed. Their claims
    // are dropped, so that the record's first change holds only what REST has shown.
    if record.version == 0 && record.tracking.read_at.is_none() && seen.completed_by.is_some() {
        record.state.clear();
    }
    overlay(&mut record.state, &seen.fields);
    if record.tracking.erased {
        record.redact();
    }
    if let Some(source) = stored
        .and_then(Record::source)
        .filter(|_| record.source().is_none())
    {
        let tracking = &mut record.tracking;
        tracking.last_source = Some(source.id);
        tracking.last_source_at = tracking.read_at.max(tracking.claimed_at);
    }
    record.location_id = seen.location_id.or(record.location_id);
    let is_news = stored.is_none_or(|stored| {
        let has_moved = stored.location_id.is_some() && stored.location_id != record.location_id;
        let is_unread = stored.tracking.read_at.is_none() || stored.tracking.gone;
        let is_claimed = stored.tracking.claimed_at.is_some();
        is_unread || is_claimed || has_moved || stored.state != record.state
    });
    if let Some(stored) = stored.filter(|_| is_news && !is_early)
        && let Some(trusted_from) = too_early(stored, read, context)
    {
        return read_again(stored, trusted_from, context);
    }

    if is_news {
        record.tracking.read_at = Some(read.ended_at);
        record.tracking.claimed_at = None;
        record.tracking.gone = false;
    }
    if refutes_pending_claims(&record, seen, read, context) && !has_late_read(&record, context) {
        // So that those claims cannot stand later, should REST stop answering. Doing it at each read
        // would make every read by another route too early to be believed.
        record.tracking.read_at = Some(read.ended_at);
    }
    let was_active =
        stored.is_some_and(|stored| stored.tracking.read_at.is_some() && !stored.is_dormant());
    if seen.key.kind == Kind::Location && !was_active && !record.is_dormant() {
        record.tracking.active_since = Some(read.ended_at);
    }
    let borne_out = borne_out(stored, &record, seen);
    // An event may also be about the fields that this route lacks. So it stays outstanding if the
    // read finds nothing new, or is the first since the event to find anything.
    let is_partial = lacks_fields(&record, seen);
    let is_unread = |event: &String| {
        stored.is_some_and(|it| it.tracking.noted_at.get(event).copied() > it.tracking.read_at)
    };
    (record.tracking.outstanding).retain(|event| {
        !borne_out.contains(event) || (is_partial && (!is_news || is_unread(event)))
    });
    record.tracking.added_fields_shown |= seen.key.kind.added_fields_in(&seen.fields);
    if let Some(children) = &seen.children {
        record.tracking.children = children.iter().map(|child| child.id.clone()).collect();
        record.tracking.children.sort();
    }
    if is_early {
        early::accept(&mut record, read, context);
    } else {
        settle_request(stored, &mut record, seen, read, context);
    }
    // Where claims stood for want of a read, this is the read that their events asked for.
    let replaces_claims = stored.is_some_and(has_standing_claims);
    let cause = Cause {
        follows_webhook: read.cause.follows_webhook || replaces_claims || !borne_out.is_empty(),
        ..read.cause
    };
    let publish = origin(stored, &record, cause);
    conclude(stored, record, Some(publish), context)
}

/// Whether events have set its state, and no read has yet checked them.
pub(super) fn has_standing_claims(record: &Record) -> bool {
    record.tracking.claimed_at.is_some() && !record.tracking.outstanding.is_empty()
}

/// The outstanding events that a read bears out: all of them, or else each whose news it is the
/// first to show. So an event that was overtaken before REST showed it does not hide the others.
fn borne_out(stored: Option<&Record>, record: &Record, seen: &Observation) -> BTreeSet<String> {
    let is_shown = |claims: &State| agrees(claims, seen) && !awaits_list(record, claims, seen);
    let is_news =
        |name: &String| stored.is_some_and(|it| it.state.get(name) != record.state.get(name));
    let mut events = record.tracking.outstanding.clone();
    if !is_shown(&claimed(record, &events)) {
        events.retain(|event| {
            let claims = claimed(record, &[event.clone()].into());
            // An edit's event claims no field, so there is none to compare.
            is_shown(&claims) && (claims.is_empty() || claims.keys().any(is_news))
        });
    }
    events
}

/// The record without the outstanding events that cannot account for what this read shows, or `None`
/// if it has none of those. They would hide a lost webhook of the same name.
fn without_spent_events(stored: &Record, seen: &Observation, context: &Context) -> Option<Record> {
    let tracking = &stored.tracking;
    if tracking.read_at.is_none() || tracking.claimed_at.is_some() {
        return None;
    }
    let spent = Vec::from_iter(
        (tracking.outstanding.iter()).filter(|it| is_spent(stored, it, seen, context)),
    );
    if spent.is_empty() {
        return None;
    }
    let mut record = stored.clone();
    (record.tracking.outstanding).retain(|event| !spent.contains(&event));
    Some(record)
}

/// Whether REST has shown an event's claims already, and has now moved on.
fn was_overtaken(stored: &Record, event: &str, seen: &Observation) -> bool {
    let is_as_read = stored.tracking.read_at.is_some() && stored.tracking.claimed_at.is_none();
    let claims = claimed(stored, &[event.to_owned()].into());
    let was_shown =
        |(name, claim): (&String, &Value)| shows(stored.key.kind, &stored.state, name, claim);
    is_as_read && claims.iter().all(was_shown) && !agrees(&claims, seen)
}

/// The same for any event, an edit included.
fn is_spent(stored: &Record, event: &str, seen: &Observation, context: &Context) -> bool {
    if !claimed(stored, &[event.to_owned()].into()).is_empty() {
        return was_overtaken(stored, event, seen);
    }
    let kind = stored.key.kind;
    let held = |name: &str| stored.state.get(name).unwrap_or(&Value::Null);
    // An edit claims no field. Once it has been read, it is outstanding only for the fields that a list lacks.
    let is_listed_news = |(name, value): &(&String, &Value)| {
        held(name) != *value && !kind.spec().added_fields.contains(&name.as_str())
    };
    let changed = seen
        .fields
        .iter()
        .filter(is_listed_news)
        .map(|it| it.0.clone());
    let settled_at =
        (stored.tracking.noted_at.get(event)).map(|at| *at + context.lag + SETTLE_MARGIN);
    stored.tracking.read_at > settled_at
        && owed_for_edit(stored, changed.collect())
            .iter()
            .any(|owed| owed.name == event)
}

/// Whether a read disagrees with the events that await it, and is late enough to have seen them.
fn refutes_pending_claims(
    record: &Record,
    seen: &Observation,
    read: Read,
    context: &Context,
) -> bool {
    let Some(pending) = &record.tracking.pending else {
        return false;
    };
    // The date of a note that is ahead of the clock says nothing, and that of its read does.
    let is_visible = |at: &Time| match at.is_ahead_of(context.now) {
        true => read.started_at > pending.ready,
        false => read.started_at > *at + context.lag,
    };
    record.tracking.noted_at.values().all(is_visible)
        && !agrees(&claimed(record, &pending.events), seen)
}

/// Whether the read that it records was late enough to have seen all its events.
fn has_late_read(record: &Record, context: &Context) -> bool {
    let tracking = &record.tracking;
    (tracking.noted_at.values()).all(|at| tracking.read_at > Some(*at + context.lag))
}

fn has_snapshot(record: &Record) -> bool {
    let is_reference = |(claim, _): &(Claim, Time)| claim.weight == Weight::Reference;
    // Only kinds with a placeholder have snapshots. Checking that first saves decoding the notes.
    record.key.kind.spec().placeholder.is_some()
        && claims_in_order(record, |_, _| true)
            .iter()
            .any(is_reference)
}

/// A read that starts soon after the state was set may have hit a replica that is further behind.
/// If this one did start that soon, returns the time from which a read can be trusted.
pub(super) fn too_early(record: &Record, read: Read, context: &Context) -> Option<Time> {
    let set_at = record.tracking.read_at.max(record.tracking.claimed_at)?;
    let trusted_from = (set_at + context.lag).next();
    (read.started_at < trusted_from).then_some(trusted_from)
}

/// Leaves the state alone, and asks for a read that can tell an old replica from a new edit.
pub(super) fn read_again(stored: &Record, at: Time, context: &Context) -> Option<Write> {
    let mut record = stored.clone();
    let pending = record.tracking.pending.get_or_insert_default();
    (pending.due, pending.early) = (pending.due.max(at), None);
    conclude(Some(stored), record, None, context)
}

/// Decides as much of a change's origin as the circumstances of the read can.
pub(super) fn origin(stored: Option<&Record>, record: &Record, cause: Cause) -> Publish {
    let went_with_parent =
        cause.parent_is_dormant && record.key.kind.spec().goes_with_parent && record.is_deleted();
    let pending = stored.and_then(|stored| stored.tracking.pending.as_ref());
    let follows_webhook =
        cause.follows_webhook || pending.is_some_and(|pending| !pending.events.is_empty());
    let is_silent = cause.is_silent || went_with_parent;
    if follows_webhook {
        // No webhook is missed for a record that is older than the mirror. Nor for what replaces
        // the claims that stood after a read, since one that came late may have undone it.
        let fills_in = stored.is_some_and(|stored| match stored.tracking.read_at {
            None => cause.is_backfill,
            Some(_) => stored.tracking.claimed_at.is_some(),
        });
        if is_silent || fills_in || record.tracking.read_at.is_none() {
            return Publish::Known(Origin::Webhook);
        }
    } else if cause.is_backfill && stored.is_none() {
        return Publish::Known(Origin::Backfill);
    } else if went_with_parent {
        return Publish::WithParent;
    } else if is_silent {
        return Publish::Known(Origin::Polled);
    }
    Publish::Read { follows_webhook }
}

/// What the named events claim, taken together.
pub(super) fn claimed(record: &Record, events: &BTreeSet<String>) -> State {
    let claims = claims_in_order(record, |name, _| events.contains(name));
    claims
        .into_iter()
        .flat_map(|(claim, _)| claim.fields)
        .collect()
}

/// Whether a value from REST is the claimed one, or a finer word for it.
fn bears_out(kind: Kind, shown: &Value, claim: &Value) -> bool {
    let is_finer =
        |(broad, finer): &(&str, &[&str])| claim == broad && finer.iter().any(|word| shown == word);
    shown == claim || kind.spec().broad_words.iter().any(is_finer)
}

fn shows(kind: Kind, state: &State, name: &str, claim: &Value) -> bool {
    let is_deleted = kind.spec().is_deleted;
    // REST may show a deletion in another field, as it does an archiving that is scheduled.
    let claims_deletion = || is_deleted(&State::from_iter([(name.to_owned(), claim.clone())]));
    bears_out(kind, state.get(name).unwrap_or(&Value::Null), claim)
        || (is_deleted(state) && claims_deletion())
}

pub(super) fn agrees(claimed: &State, seen: &Observation) -> bool {
    claimed.iter().all(|(name, claim)| {
        !seen.fields.contains_key(name) || shows(seen.key.kind, &seen.fields, name, claim)
    })
}

/// Whether another route has shown fields of the record that this read does not have.
fn lacks_fields(record: &Record, seen: &Observation) -> bool {
    record.tracking.added_fields_shown & !seen.key.kind.added_fields_in(&seen.fields) != 0
}

/// Whether the events claim a new value for a field that only the list shows.
fn awaits_list(record: &Record, claimed: &State, seen: &Observation) -> bool {
    let is_unchecked_news = |(name, value): (&String, &Value)| {
        let differs = |held| !bears_out(record.key.kind, held, value);
        !seen.fields.contains_key(name) && record.state.get(name).is_some_and(differs)
    };
    seen.completed_by.is_some() && claimed.iter().any(is_unchecked_news)
}

/// The events that a later read may yet bear out, although this one was their last.
fn unconfirmed(record: &Record, events: BTreeSet<String>, seen: &Observation) -> BTreeSet<String> {
    // A route that lacks some fields may have missed the very edit that an event announced.
    if lacks_fields(record, seen) {
        let mut unrefuted = events.clone();
        unrefuted.retain(|event| agrees(&claimed(record, &[event.clone()].into()), seen));
        if !unrefuted.is_empty() {
            return unrefuted;
        }
    }
    let claimed = claimed(record, &events);
    if agrees(&claimed, seen) && !awaits_list(record, &claimed, seen) {
        return BTreeSet::new();
    }
    events
}

/// What a read means for the request that is pending on its record.
enum Progress {
    /// The read is the last word, so the request ends.
    Final,
    /// It is late enough, but its route lacks fields that the events are about. The list has them.
    NeedsList,
    /// It is the read that was due, and it is too early to be final.
    NeedsAnother { after: Time },
    /// A sweep happened to read the record before its own read was due.
    NotDue,
}

fn progress_of(pending: &Pending, claimed: &State, seen: &Observation, read: Read) -> Progress {
    let was_due = read.started_at >= pending.due;
    let is_past_ready = read.started_at > pending.ready;
    let is_past_settle = read.started_at > pending.settle;
    let agrees = agrees(claimed, seen);
    let confirms_every_claim = agrees && claimed.keys().all(|name| seen.fields.contains_key(name));
    let has_waited_for_list = pending.deferred && was_due;
    let needs_list = seen.completed_by.is_some() && !confirms_every_claim && !has_waited_for_list;

    if is_past_settle && needs_list {
        Progress::NeedsList
    } else if is_past_settle || (is_past_ready && agrees && !needs_list) {
        Progress::Final
    } else if !was_due {
        Progress::NotDue
    } else if is_past_ready {
        Progress::NeedsAnother {
            after: pending.settle,
        }
    } else {
        Progress::NeedsAnother {
            after: pending.ready,
        }
    }
}

/// Ends the record's request if this read is the last word on it, or says when to read again.
fn settle_request(
    stored: Option<&Record>,
    record: &mut Record,
    seen: &Observation,
    read: Read,
    context: &Context,
) {
    let Some(mut pending) = record.tracking.pending.take() else {
        return;
    };
    let claimed = claimed(record, &pending.events);
    match progress_of(&pending, &claimed, seen, read) {
        Progress::Final => {
            record.tracking.was_read_early = false;
            let mut unconfirmed = unconfirmed(record, pending.events, seen);
            unconfirmed.retain(|event| !stored.is_some_and(|it| was_overtaken(it, event, seen)));
            record.tracking.outstanding.extend(unconfirmed);
            // Where REST has said nothing of a field, the events' value is the best there is.
            for (name, value) in claimed {
                if !value.is_null() && !seen.fields.contains_key(&name) {
                    record.state.entry(name).or_insert(value);
                }
            }
            return;
        }
        Progress::NeedsList if !pending.deferred => {
            (pending.deferred, pending.due) = (true, context.now + HOUR);
        }
        Progress::NeedsAnother { after } => pending.due = after.next(),
        Progress::NeedsList | Progress::NotDue => {}
    }
    (pending.failures, pending.last_error) = (0, None);
    record.tracking.pending = Some(pending);
}

/// Brings a record in line with its source, such as a connection with its connected account.
pub fn follow(stored: &Record, source: &Record, cause: Cause, context: &Context) -> Option<Write> {
    let follows = stored.key.kind.spec().follows?;
    // Until REST has spoken for the record, its events do.
    stored.tracking.read_at?;
    if stored.deleted || stored.source()? != source.key {
        return None;
    }
    let mut record = stored.clone();
    overlay(&mut record.state, &(follows.fields)(Some(stored), source));
    if record.state == stored.state {
        return None;
    }
    let outstanding = std::mem::take(&mut record.tracking.outstanding);
    let cause = Cause {
        follows_webhook: !outstanding.is_empty(),
        ..cause
    };
    let publish = match cause.is_backfill {
        true => Publish::Known(Origin::Backfill),
        false => origin(Some(stored), &record, cause),
    };
    conclude(Some(stored), record, Some(publish), context)
}
