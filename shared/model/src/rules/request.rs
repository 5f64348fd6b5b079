//! What can happen to a pending read before it is answered.

use std::time::Duration;

use super::early::give_up_early_read;
use super::write::{Context, Publish, Write, conclude};
use crate::claim::SETTLE_MARGIN;
use crate::{HOUR, Origin, Pending, Record, SECOND, Time, Urgency};

/// Asks for a read that starts from now on, as a person or a sweep does.
pub fn request_read(stored: &Record, context: &Context) -> Option<Write> {
    let mut record = stored.clone();
    let earlier = record.tracking.pending.take().unwrap_or_default();
    record.tracking.pending = Some(Pending {
        due: context.now.next(),
        ready: earlier.ready.max(context.now),
        settle: earlier.settle.max(context.now),
        events: earlier.events,
        urgency: earlier.urgency.min(Urgency::Single),
        ..Pending::default()
    });
    conclude(Some(stored), record, None, context)
}

/// The longest that a read is put off after a failure.
pub const LONGEST_BACKOFF: Duration = HOUR;

/// 2 s, 8 s, 32 s and so on, up to an hour.
pub(super) fn backoff(earlier_failures: u32) -> Duration {
    (SECOND * 2 * 4_u32.pow(earlier_failures.min(6))).min(LONGEST_BACKOFF)
}

/// Puts a read off after it failed.
pub fn record_failure(stored: &Record, error: &str, context: &Context) -> Option<Write> {
    let mut record = stored.clone();
    let pending = record.tracking.pending.as_mut()?;
    if pending.early.is_some() && context.now < pending.due {
        return give_up_early_read(stored, context);
    }
    (pending.due, pending.early) = (context.now + backoff(pending.failures), None);
    let held_until = held_until(stored, context);
    if let Some(until) = held_until.filter(|until| context.now <= *until) {
        pending.due = pending.due.min(until.next());
    }
    pending.failures += 1;
    pending.last_error = Some(error.to_owned());
    let overdue = held_until.is_some_and(|until| context.now > until);
    conclude(
        Some(stored),
        record,
        overdue.then_some(Publish::Known(Origin::Webhook)),
        context,
    )
}

/// Makes a read that has failed due now. Its error is dropped, since a new attempt is owed. Its
/// count of failures is kept, so that it goes back to its long waits if that attempt fails too.
pub fn retry_now(stored: &Record, context: &Context) -> Option<Write> {
    let mut record = stored.clone();
    let pending = record.tracking.pending.as_mut()?;
    pending.last_error.take()?;
    pending.due = pending.due.min(context.now);
    conclude(Some(stored), record, None, context)
}

/// Until when a new record's first change waits for its read: the settle time of its first event.
pub fn held_until(record: &Record, context: &Context) -> Option<Time> {
    let pending = record.tracking.pending.as_ref()?;
    // Until its first change, `updated_at` is when it was first stored.
    let first_settle = record.updated_at + context.lag + SETTLE_MARGIN;
    (record.version == 0).then(|| pending.settle.min(first_settle))
}

/// Publishes a new record as its events describe it, once no read has come in time or can come.
/// The read stays pending.
pub fn announce_overdue(stored: &Record, context: &Context) -> Option<Write> {
    let until = held_until(stored, context)?;
    let overdue = context.now > until || !context.readable.reads(stored.key.kind);
    let publish = overdue.then_some(Publish::Known(Origin::Webhook))?;
    conclude(Some(stored), stored.clone(), Some(publish), context)
}

/// Puts a read off for good, because its family is switched off. If the family is switched on
/// again, its sweep answers the read.
pub fn park(stored: &Record, context: &Context) -> Option<Write> {
    let mut record = stored.clone();
    let pending = record.tracking.pending.as_mut()?;
    (pending.due, pending.early, pending.urgency) = (Time::MAX, None, Urgency::Single);
    let unpublished = (stored.version == 0).then_some(Publish::Known(Origin::Webhook));
    conclude(Some(stored), record, unpublished, context)
}
