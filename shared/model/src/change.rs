//! A published change of a record's state.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, IntoStaticStr, VariantArray};

use crate::names::by_name;
use crate::{Account, InvalidInput, LocationId, RecordKey, State, SweepName, Time};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[derive(Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Created,
    Updated,
    Deleted,
}

impl Action {
    pub const ALL: &[Self] = Self::VARIANTS;
}

impl FromStr for Action {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        by_name("action", text)
    }
}

/// How the mirror came to know of a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[derive(Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Origin {
    Webhook,
    Recovered,
    Polled,
    Backfill,
    Erasure,
}

impl Origin {
    pub const ALL: &[Self] = Self::VARIANTS;
}

impl FromStr for Origin {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        by_name("origin", text)
    }
}

/// Serialized as is for the CLI and the bus.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub account: Account,
    #[serde(flatten)]
    pub key: RecordKey,
    pub location_id: Option<LocationId>,
    pub location_name: Option<String>,
    pub version: u64,
    /// A record's later version always has a later time.
    pub changed_at: Time,
    pub action: Action,
    pub origin: Origin,
    /// The names of the webhooks that led to it.
    pub events: Vec<String>,
    /// The names of the webhooks that were owed for it, and had not come.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missed: Vec<String>,
    /// The record's flag after the change.
    pub deleted: bool,
    /// The state fields that differ, and `deleted` or `location_id` when those do.
    pub changed: Vec<String>,
    pub before: Option<State>,
    pub after: State,
}

impl Change {
    /// Unique, and in time order: its place in the log.
    pub fn log_id(&self) -> String {
        let RecordKey { kind, id } = &self.key;
        format!("{}_{kind}_{id}_{}", self.changed_at, self.version)
    }

    /// The review of a reply, or the brand of a social post or channel.
    pub fn parent(&self) -> Option<RecordKey> {
        crate::record::parent_in(self.key.kind, &self.after)
    }

    /// The sweep that this change shows to be due.
    pub fn sweep_due(&self) -> Option<SweepName> {
        match self.origin {
            Origin::Recovered | Origin::Polled => (self.key.kind.spec().wakes)(self),
            _ => None,
        }
    }

    pub(crate) fn touches(&self, field: &str) -> bool {
        self.changed.iter().any(|changed| changed == field)
    }

    /// Whether `field` has just become one of `words`.
    pub(crate) fn became(&self, field: &str, words: &[&str]) -> bool {
        self.touches(field) && is_one_of(&self.after, field, words)
    }

    pub(crate) fn has_event(&self, name: &str) -> bool {
        self.events.iter().any(|event| event == name)
    }
}

pub(crate) fn is_one_of(state: &State, field: &str, words: &[&str]) -> bool {
    let word = state.get(field).and_then(Value::as_str);
    word.is_some_and(|word| words.contains(&word))
}
