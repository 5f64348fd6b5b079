//! One page of a sweep: what it is asked with, and what it gives the reconciler to do.

use serde_json::Value;

use crate::{
    Absence, Answer, Kind, Next, Observation, Position, Record, Target, Time, Unreadable, json,
};

#[derive(Debug, Clone)]
pub struct PageRequest {
    /// The id of the location or brand. Empty for an account-wide list.
    pub owner: String,
    pub position: Position,
    pub started_at: Time,
    /// When the last complete pass started, or this one if there was none.
    pub since: Time,
}

#[derive(Default)]
pub struct Page {
    pub found: Vec<Observation>,
    pub lookups: Vec<Lookup>,
    pub unreadable: Vec<Unreadable>,
    pub next: Next,
    /// How many records match, where the reconciler is to compare that with its own count.
    pub total: Option<u64>,
    /// The next page is worth reading only if this lookup would be needed.
    pub goes_on_if: Option<Lookup>,
}

type Test = Box<dyn Fn(Option<&Record>) -> bool + Send + Sync>;

/// A listed record that has to be read by id unless the mirror already has what the list shows.
pub struct Lookup {
    pub target: Target,
    needed: Test,
}

impl Lookup {
    pub(crate) fn when(
        target: Target,
        needed: impl Fn(Option<&Record>) -> bool + Send + Sync + 'static,
    ) -> Self {
        let needed = Box::new(needed);
        Self { target, needed }
    }

    /// Needed if `forced`, if the record is not as `listed`, or if part of it is only an event's claim.
    pub(crate) fn unless_same(target: Target, listed: crate::State, forced: bool) -> Self {
        Self::when(target, move |stored| {
            let same = |record: &Record| {
                record.tracking.read_at.is_some()
                    && record.tracking.claimed_at.is_none()
                    && !record.tracking.gone
                    && record.holds(&listed)
            };
            forced || !stored.is_some_and(same)
        })
    }

    pub fn is_needed(&self, stored: Option<&Record>) -> bool {
        (self.needed)(stored)
    }
}

impl Page {
    /// Builds a page item by item. `add` gives `None` for an item with no usable id.
    pub(crate) fn of<'a>(
        kind: Kind,
        items: impl IntoIterator<Item = &'a Value>,
        next: Next,
        mut add: impl FnMut(&mut Self, &Value) -> Option<()>,
    ) -> Self {
        let mut page = Self {
            next,
            ..Self::default()
        };
        for item in items {
            if add(&mut page, item).is_none() {
                page.unreadable.push(Unreadable {
                    what: format!("{kind} {}", json::cut(&item["id"].to_string(), 64)),
                    cause: "it has no valid id".into(),
                });
            }
        }
        page
    }

    /// What a whole list, read for some of its records, says about them. An item that could not
    /// be read may be any of them.
    pub(crate) fn into_answer(self, targets: &[Target]) -> Answer {
        let absence = if self.unreadable.is_empty() {
            Absence::NotFound
        } else {
            Absence::Unanswerable
        };
        Answer::complete(self.found, targets, absence)
    }

    /// A page on which each item is one record, in full.
    pub(crate) fn of_records<'a>(
        kind: Kind,
        items: impl IntoIterator<Item = &'a Value>,
        next: Next,
        observe: impl Fn(&Value) -> Option<Observation>,
    ) -> Self {
        Self::of(kind, items, next, |page, item| {
            observe(item).map(|seen| page.found.push(seen))
        })
    }
}
