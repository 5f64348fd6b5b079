//! What `erase` and `purge` do to a record.

use super::write::{Context, Publish, Write, conclude, draft};
use crate::{Action, LocationId, Origin, Record, RecordKey, Tracking};

/// Removes personal data, and marks the record so that it stays out.
pub fn erase(stored: &Record, context: &Context) -> Option<Write> {
    let mut record = stored.clone();
    record.tracking.erased = true;
    let publish = (stored.version > 0).then_some(Publish::Known(Origin::Erasure));
    conclude(Some(stored), record, publish, context)
}

/// Empties a record of a location and flags it deleted. The change holds nothing of what it was.
pub fn purge(
    stored: Option<&Record>,
    key: &RecordKey,
    location: LocationId,
    context: &Context,
) -> Option<Write> {
    if stored.is_some_and(Record::is_purged) {
        return None;
    }
    let mut record = draft(stored, key, context);
    record.location_id = Some(location);
    record.state.clear();
    record.notes.clear();
    record.tracking = Tracking {
        gone: true,
        read_at: Some(context.now),
        erased: record.tracking.erased,
        ..Tracking::default()
    };
    let publish = (record.version > 0).then_some(Publish::Known(Origin::Erasure));
    let mut write = conclude(stored, record, publish, context)?;
    if let Some(change) = &mut write.change {
        change.action = Action::Deleted;
        change.purge();
    }
    Some(write)
}

impl Write {
    /// For a new record that was erased before a restore lost it.
    pub fn erase(&mut self) {
        self.record.tracking.erased = true;
        self.record.redact();
        self.change.iter_mut().for_each(crate::Change::redact);
    }
}
