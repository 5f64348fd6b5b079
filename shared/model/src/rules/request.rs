//! What can happen to a pending read before it is answered.

use std::time::Duration;

use super::write::{Context, Publish, Write, conclude};
use crate::{HOUR, Origin, Pending, Record, SECOND, Time};

/// Asks for a read that starts from now on, as a person or a sweep does.
pub fn request_read(stored: &Record, context: &Context) -> Option<Write> {
    let mut record = stored.clone();
    let earlier = record.tracking.pending.take().unwrap_or_default();
    record.tracking.pending = Some(Pending {
        due: context.now.next(),
        ready: earlier.ready.max(context.now),
        settle: earlier.settle.max(context.now),
        events: earlier.events,
        ..Pending::default()
    });
    conclude(Some(stored), record, None, context)
}

/// Moves the read that an event has just asked for to its settle time, if no earlier read could be
/// final. That saves a call, and delays the change. A record's first read is never put off.
pub fn skip_early_read(stored: Option<&Record>, mut write: Write) -> Write {
    let published = stored.filter(|stored| stored.version > 0);
    if let (Some(stored), Some(pending)) = (published, &mut write.record.tracking.pending)
        && pending.ready == pending.settle
    {
        let already_due = stored
            .tracking
            .pending
            .as_ref()
            .map_or(Time::MAX, |it| it.due);
        pending.due = pending.settle.next().min(already_due);
    }
    write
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
    pending.due = context.now + backoff(pending.failures);
    if stored.version == 0 && context.now <= pending.settle {
        pending.due = pending.due.min(pending.settle.next());
    }
    pending.failures += 1;
    pending.last_error = Some(error.to_owned());
    let overdue = stored.version == 0 && context.now > pending.settle;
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

/// Publishes a new record as its events describe it, once no read has come in time or can come.
/// The read stays pending.
pub fn announce_overdue(stored: &Record, context: &Context) -> Option<Write> {
    let pending = stored.tracking.pending.as_ref()?;
    let overdue = context.now > pending.settle || !context.readable.reads(stored.key.kind);
    let publish = (stored.version == 0 && overdue).then_some(Publish::Known(Origin::Webhook))?;
    conclude(Some(stored), stored.clone(), Some(publish), context)
}

/// Puts a read off for good, because its family is switched off. If the family is switched on
/// again, its sweep answers the read.
pub fn park(stored: &Record, context: &Context) -> Option<Write> {
    let mut record = stored.clone();
    record.tracking.pending.as_mut()?.due = Time::MAX;
    let unpublished = (stored.version == 0).then_some(Publish::Known(Origin::Webhook));
    conclude(Some(stored), record, unpublished, context)
}
