//! An event's body while it is put together, with marks on what REST cannot give.

use serde_json::{Value, json};

use crate::{LocationId, State, Time};

/// A mark is an object with one of these as its only member.
const STAND_IN: &str = "$stand_in";
const NO_ID: &str = "$no_id";
const NO_FIGURE: &str = "$no_figure";

/// An event that the vendor owes, before its envelope is added.
#[derive(Clone)]
pub(crate) struct Owed {
    pub(crate) name: &'static str,
    pub(super) location_id: Option<LocationId>,
    pub(super) body: Payload,
    pub(super) has_envelope: bool,
    /// It counts as lost, but REST does not say what it was about.
    pub(super) is_unsendable: bool,
    /// By REST, for an event whose words REST cannot check. A webhook from before then is another's.
    pub(crate) happened_at: Option<Time>,
}

impl Owed {
    pub(crate) fn new(name: &'static str, location_id: Option<LocationId>, data: Payload) -> Self {
        Self {
            name,
            location_id,
            body: Payload::default().set("event", name).set("data", data),
            has_envelope: true,
            is_unsendable: false,
            happened_at: None,
        }
    }

    pub(crate) fn without_envelope(
        name: &'static str,
        location: LocationId,
        body: Payload,
    ) -> Self {
        Self {
            body: body.set("event", name),
            has_envelope: false,
            ..Self::new(name, Some(location), Payload::default())
        }
    }

    pub(crate) fn unsendable(name: &'static str) -> Self {
        Self {
            is_unsendable: true,
            ..Self::new(name, None, Payload::default())
        }
    }

    /// Only what is known of it, in the vendor's form.
    pub(super) fn known(&self) -> Value {
        let mut body = Value::from(
            self.body
                .clone()
                .set("location_id", json!(self.location_id)),
        );
        Gaps::fill(&mut body, true);
        body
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

    /// For a member that the vendor calls optional.
    pub(crate) fn set_if_known(self, name: &str, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.set(name, value),
            None => self,
        }
    }

    /// For a required member whose value REST does not have.
    pub(crate) fn assume(self, name: &str, stand_in: impl Into<Value>) -> Self {
        self.set(name, json!({ STAND_IN: stand_in.into() }))
    }

    pub(crate) fn set_or_assume(
        self,
        name: &str,
        value: Option<impl Into<Value>>,
        stand_in: impl Into<Value>,
    ) -> Self {
        self.assume(name, stand_in).set_if_known(name, value)
    }

    /// For an id that receivers key on, which is never made up.
    pub(crate) fn set_id(self, name: &str, id: Option<impl Into<Value>>) -> Self {
        self.set(name, json!({ NO_ID: true }))
            .set_if_known(name, id)
    }

    /// Nor is a figure.
    pub(crate) fn set_figure(self, name: &str, figure: Option<impl Into<Value>>) -> Self {
        self.set(name, json!({ NO_FIGURE: true }))
            .set_if_known(name, figure)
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

    /// For required texts. An empty one stands in for each that `state` lacks.
    pub(crate) fn copy_or_blank(self, state: &State, names: &[&str]) -> Self {
        names.iter().fold(self, |payload, name| {
            payload.set_or_assume(name, state.get(*name).cloned(), "")
        })
    }
}

impl From<Payload> for Value {
    fn from(payload: Payload) -> Self {
        payload.0.into()
    }
}

/// What the marks in a body said.
#[derive(Default)]
pub(super) struct Gaps {
    pub(super) assumed: Vec<String>,
    pub(super) missing: Vec<String>,
    pub(super) lacks_figure: bool,
}

impl Gaps {
    /// Replaces each mark with its stand-in, or removes it.
    pub(super) fn fill(body: &mut Value, omit_unknown: bool) -> Self {
        let mut gaps = Self::default();
        gaps.fill_at("", body, omit_unknown);
        gaps.assumed.sort();
        gaps.assumed.dedup();
        gaps
    }

    /// Returns whether the value stays.
    fn fill_at(&mut self, path: &str, value: &mut Value, omit_unknown: bool) -> bool {
        if let Some(stand_in) = value.get(STAND_IN) {
            if omit_unknown {
                return false;
            }
            *value = stand_in.clone();
            self.assumed.push(path.to_owned());
        } else if value.get(NO_ID).is_some() {
            self.missing.push(path.to_owned());
            return false;
        } else if value.get(NO_FIGURE).is_some() {
            self.lacks_figure = true;
            return false;
        } else if let Some(members) = value.as_object_mut() {
            members.retain(|name, member| {
                let path = format!("{path}.{name}");
                self.fill_at(path.trim_start_matches('.'), member, omit_unknown)
            });
        } else if let Some(items) = value.as_array_mut() {
            items.retain_mut(|item| self.fill_at(&format!("{path}[]"), item, omit_unknown));
        }
        true
    }
}

/// An id that a state holds as text, and a webhook as an integer.
pub(crate) fn integer_id(state: &State, field: &str) -> Option<u64> {
    state.get(field)?.as_str()?.parse().ok()
}
