//! The messages that a turn has read and not yet finished with, in the feed's order.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use mirror_model::RecordKey;
use mirror_pipeline::feed::Cursor;

use crate::compose::{Item, Stretch};
use crate::progress::Place;

pub(super) struct Window {
    /// From the first that is not done. Each is with whether it has been started.
    items: VecDeque<(Arc<Item>, bool)>,
    /// The records of the messages in flight.
    busy: BTreeSet<RecordKey>,
    /// How far the feed has been read, and whether it had more then.
    pub(super) end: Cursor,
    pub(super) more: bool,
}

impl Window {
    pub(super) fn after(position: Cursor) -> Self {
        Self {
            items: VecDeque::new(),
            busy: BTreeSet::new(),
            end: position,
            more: true,
        }
    }

    pub(super) fn extend(&mut self, stretch: Stretch) {
        let unstarted = stretch.items.into_iter().map(|it| (Arc::new(it), false));
        self.items.extend(unstarted);
        (self.end, self.more) = (stretch.end, stretch.more);
    }

    pub(super) fn len(&self) -> usize {
        self.items.len()
    }

    pub(super) fn first(&self) -> Option<Arc<Item>> {
        self.items.front().map(|(item, _)| item.clone())
    }

    /// The first message that waits for no earlier one about any of its records.
    pub(super) fn start_next(&mut self) -> Option<Arc<Item>> {
        let mut passed_over = BTreeSet::new();
        let mut unstarted = self.items.iter().enumerate().filter(|(_, it)| !it.1);
        let (index, _) = unstarted.find(|(_, (item, _))| {
            let must_wait = |key| self.busy.contains(key) || passed_over.contains(key);
            let is_free = !item.records.iter().any(must_wait);
            passed_over.extend(&item.records);
            is_free
        })?;
        let (item, is_started) = &mut self.items[index];
        *is_started = true;
        self.busy.extend(item.records.iter().cloned());
        Some(item.clone())
    }

    pub(super) fn note_answered(&mut self, item: &Item) {
        for key in &item.records {
            self.busy.remove(key);
        }
    }

    /// Forgets all from this message on, so that the position does not pass it in this turn.
    pub(super) fn rewind_to(&mut self, item: &Item) {
        self.items.retain(|(other, _)| other.place < item.place);
        self.end = self.end.min(item.before);
    }

    /// Drops the messages at the front that are done, and returns the position that is then reached.
    pub(super) fn advance(&mut self, done: &BTreeSet<Place>) -> Cursor {
        while (self.items.front()).is_some_and(|(item, _)| done.contains(&item.place)) {
            self.items.pop_front();
        }
        self.items.front().map_or(self.end, |(item, _)| item.before)
    }
}
