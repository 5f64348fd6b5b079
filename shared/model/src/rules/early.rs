//! The early read: rule 4 of [`super`].
//!
//! Most webhooks tell the truth, and REST shows it at once. So a read is made as soon as the event
//! is applied. It counts only if it cannot be an old replica agreeing with a late webhook. Otherwise
//! it changes nothing, and the read at `lag` decides.
//!
//! It counts when all of these hold:
//!
//! - no other webhook waits on the record, and no read has changed the record within `lag`;
//! - it shows a value that the event claims and that is new, or for `profile.*` any change;
//! - it contradicts nothing that the event claims.
//!
//! It then takes the place of the read at `lag`, except after a reply or a listing's failure, whose
//! step before can look the same.
//!
//! An event that can raise an alert gets an early read at either pace, and it is tried again after
//! 1, 2, 4, 8 and 16 seconds. Any other single event gets one at the fast pace. A successful
//! `listing.submission` or a `bulk_edit` gets none, since one call at `lag` answers many. Nor does
//! a connection's trouble or a verification, which REST shows on another record or in a list.

use super::claims::claims_in_order;
use super::read::{Read, agrees};
use super::write::{Context, Write, conclude};
use crate::claim::Claim;
use crate::notice::Condition;
use crate::record::overlay;
use crate::{EarlyRead, Observation, Pace, Record, SECOND, State, Time, Urgency};

/// What decides how soon an event's read is made.
#[derive(Debug, Clone, Copy, Default)]
pub struct Haste {
    pub pace: Pace,
    /// Early reads have lately been wasted, so they are kept for what can raise an alert.
    pub api_trails: bool,
    /// The most stars that a poor review has.
    pub alert_max_rating: u8,
}

pub(super) fn urgency(stored: Option<&Record>, claim: &Claim, context: &Context) -> Urgency {
    match (can_alert(stored, claim, context), claim.comes_in_bulk) {
        (true, false) => Urgency::Alert,
        (false, true) => Urgency::Bulk,
        _ => Urgency::Single,
    }
}

/// Whether the claim would take the record into a trouble that it is not in.
fn can_alert(stored: Option<&Record>, claim: &Claim, context: &Context) -> bool {
    let spec = claim.key.kind.spec();
    let trouble = |state: &State| {
        (spec.alerts?.trouble)(Condition {
            state,
            deleted: (spec.is_deleted)(state),
            max_rating: context.haste.alert_max_rating,
        })
    };
    let published = stored.and_then(Record::as_published);
    let mut state = published.map(|it| it.state.clone()).unwrap_or_default();
    let before = trouble(&state);
    overlay(&mut state, &claim.fields);
    trouble(&state).is_some_and(|after| before != Some(after))
}

/// The early read for an event that has just arrived, if one could count and is worth its call.
pub(super) fn plan(
    stored: Option<&Record>,
    claim: &Claim,
    received_at: Time,
    context: &Context,
) -> Option<EarlyRead> {
    let haste = context.haste;
    // One later call answers many events of a bulk.
    let is_worth_it = can_alert(stored, claim, context)
        || (haste.pace == Pace::Fast && !haste.api_trails && !claim.comes_in_bulk);
    let could_count = stored.is_none_or(|stored| {
        let has_news = claim.fields.is_empty() || !stored.holds(&claim.fields);
        stored.tracking.pending.is_none() && is_at_rest(stored, context.now, context) && has_news
    });
    let says_what_to_look_for = !claim.fields.is_empty() || claim.hides_later_changes;
    let received_at = received_at.at_most(context.now);
    let is_possible = context.readable.reads(claim.key.kind)
        && context.now < received_at + context.lag
        && !claim.is_shown_elsewhere;
    (is_possible && is_worth_it && could_count && says_what_to_look_for).then_some(EarlyRead {
        due: context.now,
        received_at,
    })
}

/// Whether every replica has caught up with the record's state.
fn is_at_rest(record: &Record, at: Time, context: &Context) -> bool {
    let tracking = &record.tracking;
    let is_read = tracking.read_at.is_some_and(|it| it + context.lag < at);
    is_read && tracking.claimed_at.is_none() && tracking.unannounced.is_none()
}

/// Whether this read is early for the record, whoever made it.
pub(super) fn is_early(stored: &Record, read: Read) -> bool {
    let pending = stored.tracking.pending.as_ref();
    pending.is_some_and(|it| it.early.is_some() && read.started_at < it.due)
}

/// Whether an early read shows the event's news, and contradicts nothing that it claims.
pub(super) fn confirms(stored: &Record, seen: &Observation, read: Read, context: &Context) -> bool {
    let Some(claim) = awaited_claim(stored) else {
        return false;
    };
    let mut shown = seen.fields.clone();
    if !claim.fields.is_empty() {
        shown.retain(|name, _| claim.fields.contains_key(name));
    }
    let is_news = stored.version == 0
        || (is_at_rest(stored, read.started_at, context) && !stored.holds(&shown));
    is_news && agrees(&claim.fields, seen)
}

fn awaited_claim(record: &Record) -> Option<Claim> {
    let pending = record.tracking.pending.as_ref()?;
    let mut claims = claims_in_order(record, |name, _| pending.events.contains(name));
    claims.pop().map(|(claim, _)| claim)
}

/// The early read ends the request, unless its event may hide a change that only a later read shows.
pub(super) fn accept(record: &mut Record, read: Read, context: &Context) {
    let (Some(claim), Some(mut pending)) = (awaited_claim(record), record.tracking.pending.take())
    else {
        return;
    };
    record.tracking.was_read_early = true;
    if claim.hides_later_changes || claim.is_ambiguous {
        pending.due = pending.ready.max(read.ended_at + context.lag).next();
        // Any alert has been raised.
        pending.urgency = pending.urgency.max(Urgency::Single);
        record.tracking.pending = Some(pending);
    }
}

/// After an early read that did not count. One that can raise an alert is made again once the wait
/// has doubled, so the alert comes within twice the API's delay.
pub(super) fn miss(stored: &Record, read: Read, context: &Context) -> Option<Write> {
    let mut record = stored.clone();
    let pending = record.tracking.pending.as_mut()?;
    let early = pending.early.take_if(|it| it.due <= read.started_at)?;
    let waited = read.started_at.since(early.received_at);
    let due = early.received_at + SECOND.max(waited * 2);
    if pending.urgency == Urgency::Alert && due < pending.due {
        pending.early = Some(EarlyRead { due, ..early });
    }
    conclude(Some(stored), record, None, context)
}

/// Leaves the record to the read at `lag`.
pub fn give_up_early_read(stored: &Record, context: &Context) -> Option<Write> {
    let mut record = stored.clone();
    record.tracking.pending.as_mut()?.early.take()?;
    conclude(Some(stored), record, None, context)
}
