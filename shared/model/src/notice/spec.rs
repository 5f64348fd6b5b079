//! What a family supplies so that its records raise alerts.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::content::{NamedStore, Notice};
use super::kinds::AlertKind;
use super::link::Link;
use crate::change::is_one_of;
use crate::related::find;
use crate::{Change, Kind, LocationId, Record, RecordKey, Related, State, Time};

pub(crate) struct AlertSpec {
    /// What is wrong with a record in this condition, if anything.
    pub(crate) trouble: fn(Condition) -> Option<AlertKind>,
    pub(crate) related: fn(&Case) -> Related,
    /// Words the notice. `None` if nobody needs to act after all, or another notice covers it.
    pub(crate) describe: fn(&Case) -> Option<Notice>,
}

/// A record at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Condition<'a> {
    pub(crate) state: &'a State,
    pub(crate) deleted: bool,
    /// The most stars that a poor review has.
    pub(crate) max_rating: u8,
}

impl Condition<'_> {
    /// Whether the record is not deleted, and `field` is one of `words`.
    pub(crate) fn is_live_and(self, field: &str, words: &[&str]) -> bool {
        !self.deleted && is_one_of(self.state, field, words)
    }
}

/// A record that is in trouble.
pub(crate) struct Case<'a> {
    pub(crate) kind: AlertKind,
    pub(crate) key: &'a RecordKey,
    pub(crate) state: &'a State,
    pub(crate) at: Time,
    pub(crate) store: Option<NamedStore>,
    /// The change that brought the trouble. `None` when a record is judged as it stands.
    pub(crate) change: Option<&'a Change>,
    pub(crate) related: &'a [Record],
}

impl Case<'_> {
    /// Starts a notice about the record and its store, linked to the vendor's dashboard.
    pub(crate) fn notice(&self, title: &str, advice: &str) -> Notice {
        let mut notice = Notice::new(self.kind, self.at, title, advice);
        notice.record = Some(self.key.clone());
        notice.link = Some(Link::dashboard());
        notice.with_stores(self.store.iter().cloned().collect())
    }

    pub(crate) fn text(&self, field: &str) -> Option<&str> {
        self.state.get(field)?.as_str()
    }

    pub(crate) fn state_before(&self) -> Option<&State> {
        self.change?.before.as_ref()
    }

    pub(crate) fn store_label(&self) -> String {
        let label = self.store.as_ref().map(NamedStore::label);
        label.unwrap_or_else(|| "an unknown location".into())
    }

    /// The record itself, for a family that asks for it in order to read its notes.
    pub(crate) fn own_record(&self) -> Related {
        Related::record(Some(self.key.clone()))
    }

    /// A text that only a webhook carries. For a change, it must be a webhook that led to that
    /// change: an older one may be about an earlier failure.
    pub(crate) fn noted(&self, event: &str, pointer: &str) -> Option<&str> {
        if self.change.is_some_and(|change| !change.has_event(event)) {
            return None;
        }
        let note = find(self.related, self.key)?.notes.get(event)?;
        note.pointer(pointer).and_then(Value::as_str)
    }

    /// The stores, with the names that the related records give them.
    pub(crate) fn named(&self, stores: BTreeSet<LocationId>) -> Vec<NamedStore> {
        let names: BTreeMap<LocationId, &str> = (self.related.iter())
            .filter(|record| record.key.kind == Kind::Location)
            .filter_map(|location| Some((location.location_id?, location.text("name")?)))
            .collect();
        let named = |id| NamedStore {
            id,
            name: names.get(&id).map(|name| (*name).to_owned()),
        };
        stores.into_iter().map(named).collect()
    }
}
