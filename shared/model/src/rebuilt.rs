//! Turns a recovered change back into the webhooks that the vendor owed for it.
//!
//! Each family's `rebuild` module does the opposite of its event decoder, and this module adds the
//! envelope. The result has the vendor's documented shape, so a receiver that was written for the
//! vendor takes it unchanged. What REST does not say is left out, never guessed.
//! `docs/rebuilt-events.md` lists those gaps.

use serde_json::{Value, json};

use crate::{Change, LocationId, Origin, Record, Related, State};

/// A webhook that the vendor did not deliver, as it would have read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RebuiltEvent {
    pub name: &'static str,
    pub location_id: Option<LocationId>,
    /// JSON. The same inputs give the same bytes.
    pub body: String,
}

impl RebuiltEvent {
    /// The records that [`for_change`](Self::for_change) should be given.
    pub fn related(change: &Change) -> Related {
        rebuilder_of(change).map_or(Related::NOTHING, |rebuilder| (rebuilder.related)(change))
    }

    /// The webhooks that were owed for a change, in the order in which the vendor sends them.
    /// There are none unless its origin is `recovered`.
    pub fn for_change(
        change: &Change,
        vendor_account_id: Option<u64>,
        related: &[Record],
    ) -> Vec<Self> {
        let Some(rebuilder) = rebuilder_of(change) else {
            return Vec::new();
        };
        let finish = |owed: Owed| {
            let mut body = owed.body;
            body["event"] = owed.name.into();
            if owed.has_envelope {
                // The vendor's timestamp is the time of sending, not of the change.
                body["timestamp"] = change.changed_at.in_whole_seconds().into();
                body["location_id"] = json!(owed.location_id);
                if let Some(id) = vendor_account_id {
                    body["account_id"] = id.into();
                }
            }
            Self {
                name: owed.name,
                location_id: owed.location_id,
                body: body.to_string(),
            }
        };
        let owed = (rebuilder.owed)(change, related);
        owed.into_iter().map(finish).collect()
    }
}

fn rebuilder_of(change: &Change) -> Option<&'static Rebuilder> {
    if change.origin != Origin::Recovered {
        return None;
    }
    change.key.kind.spec().rebuilder
}

/// How a family rebuilds the events of one kind of record.
pub(crate) struct Rebuilder {
    pub(crate) related: fn(&Change) -> Related,
    pub(crate) owed: fn(&Change, &[Record]) -> Vec<Owed>,
}

/// An event, before its name and envelope are added to its body.
pub(crate) struct Owed {
    name: &'static str,
    location_id: Option<LocationId>,
    body: Value,
    has_envelope: bool,
}

impl Owed {
    pub(crate) fn new(name: &'static str, location_id: Option<LocationId>, data: Payload) -> Self {
        Self {
            name,
            location_id,
            body: json!({ "data": Value::from(data) }),
            has_envelope: true,
        }
    }

    pub(crate) fn without_envelope(
        name: &'static str,
        location: LocationId,
        body: Payload,
    ) -> Self {
        Self {
            name,
            location_id: Some(location),
            body: body.into(),
            has_envelope: false,
        }
    }
}

/// A JSON object being put together.
#[derive(Clone, Default)]
pub(crate) struct Payload(State);

impl Payload {
    pub(crate) fn set(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.0.insert(name.to_owned(), value.into());
        self
    }

    pub(crate) fn set_if_known(self, name: &str, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.set(name, value),
            None => self,
        }
    }

    /// Copies the fields that `state` has, and leaves the others out.
    pub(crate) fn copy(self, state: &State, names: &[&str]) -> Self {
        names.iter().fold(self, |payload, name| {
            payload.set_if_known(name, state.get(*name).cloned())
        })
    }

    /// For fields that REST always reports, so that one which `state` lacks is known to be empty.
    pub(crate) fn copy_or_null(self, state: &State, names: &[&str]) -> Self {
        names.iter().fold(self, |payload, name| {
            payload.set(name, state.get(*name).cloned())
        })
    }
}

impl From<Payload> for Value {
    fn from(payload: Payload) -> Self {
        payload.0.into()
    }
}

/// An id that a state holds as text, and a webhook as an integer.
pub(crate) fn integer_id(state: &State, field: &str) -> Option<u64> {
    state.get(field)?.as_str()?.parse().ok()
}
