//! What `erase` and `purge` do to a record.

use super::write::{Context, Publish, Write, conclude};
use crate::{Action, Origin, Record, Tracking};

/// Removes personal data, and marks the record so that it stays out.
pub fn erase(stored: &Record, context: &Context) -> Option<Write> {
    let mut record = stored.clone();
    record.tracking.erased = true;
    let publish = (stored.version > 0).then_some(Publish::Known(Origin::Erasure));
    conclude(Some(stored), record, publish, context)
}

/// Empties a record and flags it deleted. The change holds nothing of what it was.
pub fn purge(stored: &Record, context: &Context) -> Option<Write> {
    if stored.is_purged() {
        return None;
    }
    let mut record = stored.clone();
    record.state.clear();
    record.notes.clear();
    record.tracking = Tracking {
        gone: true,
        read_at: Some(context.now),
        erased: stored.tracking.erased,
        ..Tracking::default()
    };
    let publish = (stored.version > 0).then_some(Publish::Known(Origin::Erasure));
    let mut write = conclude(Some(stored), record, publish, context)?;
    if let Some(change) = &mut write.change {
        change.action = Action::Deleted;
        change.purge();
    }
    Some(write)
}
