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
    pub(crate) explained_by: Option<Explanation>,
    pub(crate) related: fn(&Case) -> Related,
    /// Words the notice. `None` if nobody needs to act after all, or another notice covers it.
    pub(crate) describe: fn(&Case) -> Option<Notice>,
}

/// The event that says why a record is in trouble, and the fields that its reason is about.
#[derive(Clone, Copy)]
pub(crate) struct Explanation {
    pub(crate) event: &'static str,
    pub(crate) fields: &'static [&'static str],
}

impl Explanation {
    pub(crate) fn fits_both(self, one: &State, other: &State) -> bool {
        let mut fields = self.fields.iter();
        fields.all(|name| one.get(*name) == other.get(*name))
    }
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
    /// Set when a record is judged as it stands.
    pub(crate) record: Option<&'a Record>,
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

    /// A text that only a webhook carries, if that webhook was about this very failure.
    pub(crate) fn noted(&self, pointer: &str) -> Option<&str> {
        let note = self.explained()?.explanation()?;
        note.pointer(pointer).and_then(Value::as_str)
    }

    /// The record, unless it has moved on from this failure or no webhook led to the change.
    pub(crate) fn explained(&self) -> Option<&Record> {
        let record = find(self.related, self.key)?;
        let explanation = self.key.kind.spec().alerts?.explained_by?;
        // An alert may be worded long after its change, when the note is about a later one.
        if let Some(change) = self.change
            && !(change.has_event(explanation.event)
                && explanation.fits_both(self.state, &record.state))
        {
            return None;
        }
        Some(record)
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
