//! What a clock that has been set back means for the times in a record.
//!
//! Those that were taken before the jump are now in the future. Left so, they would put off the
//! record's reads, have every read refused as too early, and let an old note beat a new one.

use std::time::Duration;

use super::request::backoff;
use super::write::{Context, Write};
use crate::claim::SETTLE_MARGIN;
use crate::{HOUR, MINUTE, Pending, Record, Time, has_passed, redate};

/// A webhook is applied within this long of its receipt, unless it is replayed or was held up.
const JUST_RECEIVED: Duration = MINUTE.saturating_mul(5);

/// The record with its waits begun anew, or `None` if it has no time ahead of the clock. Every rule
/// is given this copy. `updated_at` stays, since the log keeps a record's changes in order by it.
pub fn redated(stored: &Record, context: &Context) -> Option<Record> {
    let (now, mut tracking) = (context.now, stored.tracking.clone());
    if context.readable.reads(stored.key.kind) {
        // The read may have been made a moment ago, so the next one must still wait for the lag.
        redate(&mut tracking.read_at, now);
    } else if tracking.read_at.is_some_and(|at| at.is_ahead_of(now)) {
        // Only events set the state now, and they must be later than the read to do so.
        tracking.read_at = Some(now - JUST_RECEIVED);
    }
    redate(&mut tracking.claimed_at, now);
    if let Some(unannounced) = &mut tracking.unannounced {
        redate([&mut unannounced.until], now + context.lag);
    }
    if let Some(pending) = &mut tracking.pending {
        redate_read(pending, context);
    }
    (tracking != stored.tracking).then(|| Record {
        tracking,
        ..stored.clone()
    })
}

/// Stores the copy that [`redated`] has made, which moves the record up in its work queue.
pub fn store_redated(redated: &Record) -> Write {
    let mut record = redated.clone();
    record.revision += 1;
    Write {
        record,
        change: None,
    }
}

/// The read is then made as if its latest event, or its latest failure, had just come.
fn redate_read(pending: &mut Pending, context: &Context) {
    let (now, visible) = (context.now, context.now + context.lag);
    let latest_settle = match pending.events.is_empty() {
        true => visible,
        false => visible + SETTLE_MARGIN,
    };
    let excess = pending.settle.since(pending.settle.at_most(latest_settle));
    pending.early.take_if(|it| it.received_at.is_ahead_of(now));
    pending.ready = pending.ready - excess;
    pending.settle = pending.settle - excess;
    // A read that is parked has no time.
    if pending.due == Time::MAX {
        return;
    }
    pending.due = pending.due - excess;
    let mut latest_due = pending.settle.max(visible).next();
    if pending.deferred {
        latest_due = latest_due.max(now + HOUR);
    }
    if pending.failures > 0 {
        latest_due = latest_due.max(now + backoff(pending.failures - 1));
    }
    redate([&mut pending.due], latest_due);
}

/// A webhook that has just arrived is later than every note, whatever their dates say. So this dates
/// the notes that are ahead of the clock just before it, in the order that they have.
pub(super) fn redate_notes_before(record: &mut Record, received_at: Time, now: Time) {
    if has_passed(JUST_RECEIVED, received_at, now) {
        return;
    }
    let noted_at = record.tracking.noted_at.values_mut();
    let mut misdated = Vec::from_iter(noted_at.filter(|at| at.is_ahead_of(now)));
    misdated.sort();
    let mut before = received_at;
    for at in misdated.into_iter().rev() {
        before = before - Duration::from_millis(1);
        *at = before;
    }
}
