//! A sweep can find a change a moment before its webhook arrives. So a change is called
//! `recovered` only once it has waited `lag` for that webhook: promise 7 of `docs/concepts.md`.

use super::heard;
use super::write::{Context, Publish, Write, conclude};
use crate::{Origin, Record, RecordKey, State, Unannounced};

/// Holds back the change of `write` if its webhook may still come. The state is stored all the
/// same, so the other rules go on from it, and whichever of them next publishes includes it.
pub fn await_webhook(stored: Option<&Record>, write: Write, context: &Context) -> Option<Write> {
    let waiting = stored.and_then(|stored| stored.tracking.unannounced.as_ref());
    let until = waiting.map_or(context.now + context.lag, |waiting| waiting.until);
    let is_recovered = (write.change.iter()).any(|change| change.origin == Origin::Recovered);
    // A period's figures are read only hours after its snapshot was due.
    let has_waited = write.record.key.kind.spec().placeholder.is_some() || context.now >= until;
    if !is_recovered || has_waited {
        return Some(write);
    }

    let mut record = write.record;
    if let Some((mut before, change)) = stored.cloned().zip(write.change.as_ref()) {
        (before.tracking.outstanding).retain(|event| !change.missed.contains(event));
        record
            .tracking
            .heard
            .extend(heard::words(&before, change.action));
    }
    let mut unannounced = Unannounced {
        until,
        is_first_read: stored.is_some_and(Record::awaits_first_read),
        events: write.change.into_iter().flat_map(|it| it.events).collect(),
        ..Unannounced::default()
    };
    if let Some(published) = stored.and_then(Record::as_published) {
        unannounced.replaced = replaced(&published.state, &record.state);
        (unannounced.location_id, unannounced.deleted) = (published.location_id, published.deleted);
    }
    record.tracking.unannounced = Some(unannounced);
    (record.version, record.revision) = stored.map_or((0, 0), |it| (it.version, it.revision));
    record.updated_at = stored.map_or(context.now, |stored| stored.updated_at);
    conclude(stored, record, None, context)
}

/// The brand whose archiving would explain a deletion that waits for its webhook. A reply needs no
/// such look, since one call shows it and its review.
pub fn parent_to_check(record: &Record) -> Option<RecordKey> {
    let is_deletion = record.deleted && !record.tracking.unannounced.as_ref()?.deleted;
    let may_have_gone_with_it = is_deletion && record.key.kind.spec().goes_with_parent;
    (record.parent()).filter(|_| may_have_gone_with_it && record.container().is_none())
}

/// Publishes a change whose wait for its webhook is over. `parent` is its [`parent_to_check`].
pub fn end_wait_for_webhook(
    stored: &Record,
    parent: Option<&Record>,
    context: &Context,
) -> Option<Write> {
    if context.now < stored.tracking.unannounced.as_ref()?.until {
        return None;
    }
    let publish = match &stored.tracking.pending {
        Some(pending) if !pending.events.is_empty() => Publish::Known(Origin::Webhook),
        _ if stored.deleted && parent.is_some_and(Record::is_dormant) => Publish::WithParent,
        _ => Publish::Read {
            follows_webhook: false,
        },
    };
    conclude(Some(stored), stored.clone(), Some(publish), context)
}

/// The fields that, laid over `new`, give `old`.
fn replaced(old: &State, new: &State) -> State {
    let names = old.keys().chain(new.keys());
    names
        .filter(|name| old.get(*name) != new.get(*name))
        .map(|name| (name.clone(), old.get(name).cloned().unwrap_or_default()))
        .collect()
}
