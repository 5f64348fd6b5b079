//! What it means when REST, asked by id, has nothing to show: rule 6 of [`super`].

use super::claims::{claims_in_order, let_claims_stand};
use super::early;
use super::read::{Cause, Read, claimed, has_standing_claims, origin, read_again, too_early};
use super::write::{Context, Write, conclude};
use crate::record::overlay;
use crate::{Absence, Record};

pub fn apply_absence(
    stored: &Record,
    absence: Absence,
    read: Read,
    context: &Context,
) -> Option<Write> {
    let read = read.redated(context.now);
    if early::is_early(stored, read) {
        return early::miss(stored, read, context);
    }
    let pending = stored.tracking.pending.clone().unwrap_or_default();
    // The API may simply not have caught up with its webhook.
    if read.started_at <= pending.settle {
        return read_again(stored, pending.settle.next(), context);
    }
    if let Some(trusted_from) = too_early(stored, read, context).filter(|_| !stored.tracking.gone) {
        return read_again(stored, trusted_from, context);
    }

    let mut record = stored.clone();
    record.tracking.pending = None;
    let only_announced = stored.tracking.read_at.is_none() && !pending.events.is_empty();
    let awaits_sweep = only_announced && !read.cause.is_unlisted;
    match absence {
        Absence::Unanswerable => {
            // With no event waiting, a note that is dated after the last read is only misdated.
            if !pending.events.is_empty() || stored.tracking.read_at.is_none() {
                let_claims_stand(&mut record, context.now);
            }
            // A sweep may yet read what these events announced. Their webhooks were not lost.
            record.tracking.outstanding.extend(pending.events.clone());
        }
        // REST may just be slow to show a new record, so it is left for a full sweep to confirm.
        Absence::NotFound if awaits_sweep && !is_explained(stored, read.cause) => {
            record.tracking.outstanding = pending.events.clone();
        }
        Absence::NotFound | Absence::Removed if stored.tracking.gone => {}
        Absence::NotFound | Absence::Removed => {
            record.tracking.gone = true;
            record.tracking.read_at = Some(read.ended_at);
            record.tracking.claimed_at = None;
            let claimed = claimed(stored, &pending.events);
            if (stored.key.kind.spec().is_deleted)(&claimed) {
                overlay(&mut record.state, &claimed);
            }
        }
    }
    let container_is_gone = absence == Absence::NotFound && stored.container().is_some();
    // One event name tells of a reply's posting and of its archiving. Where its claim stood for want
    // of a read, this is the read that says which it was.
    let follows_webhook = absence == Absence::Removed && has_standing_claims(stored);
    let was_announced =
        (stored.key.kind.spec().is_deleted)(&claimed(stored, &stored.tracking.outstanding));
    let cause = Cause {
        follows_webhook: read.cause.follows_webhook || follows_webhook || was_announced,
        parent_is_dormant: read.cause.parent_is_dormant || container_is_gone,
        ..read.cause
    };
    let publish = origin(Some(stored), &record, cause);
    conclude(Some(stored), record, Some(publish), context)
}

/// Whether something explains why REST lacks a record that its events call live. Either it went with
/// its parent, or an event did announce its deletion, and an earlier event arrived after that one.
fn is_explained(stored: &Record, cause: Cause) -> bool {
    let spec = stored.key.kind.spec();
    let claims = claims_in_order(stored, |_, _| true);
    let was_deleted = (claims.iter()).any(|(claim, _)| (spec.is_deleted)(&claim.fields));
    !stored.deleted && (was_deleted || (cause.parent_is_dormant && spec.goes_with_parent))
}
