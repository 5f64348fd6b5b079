//! A record: its public state and notes, and the private bookkeeping that the rules need.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Account, Kind, LocationId, RecordKey, Time, Word};

/// Field values by name. A stored state holds no null.
pub type State = Map<String, Value>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub account: Account,
    #[serde(flatten)]
    pub key: RecordKey,
    pub location_id: Option<LocationId>,
    /// How many changes have been published for it.
    pub version: u64,
    pub deleted: bool,
    pub updated_at: Time,
    pub state: State,
    /// The latest payload of each event name.
    pub notes: Map<String, Value>,
    /// How many times it has been written. Each write is conditional on the one before.
    pub revision: u64,
    pub tracking: Tracking,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tracking {
    /// When each note was received.
    pub noted_at: BTreeMap<String, Time>,
    /// When the read that last set the state ended. Unset until REST has spoken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_at: Option<Time>,
    /// When the event that last set the state was received.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claimed_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<Pending>,
    /// Its last event was confirmed by an early read.
    #[serde(skip_serializing_if = "is_false")]
    pub was_read_early: bool,
    /// For a location, when REST first showed it, or showed it restored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_since: Option<Time>,
    /// Events whose claims REST had not shown by their settle time. If it shows them later, that
    /// change is still put down to these webhooks, and is not counted as a lost one.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub outstanding: BTreeSet<String>,
    /// What its latest webhooks said, where the notes and `pending` no longer show that. It is kept
    /// until a read has checked them and its change is published.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub heard: BTreeSet<Word>,
    /// The time and a digest of its latest webhooks, if they have no timestamp.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub untimed: BTreeSet<(Time, String)>,
    /// The id of the source that it had before it was left with none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_source: Option<String>,
    /// When it was known to have that source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_source_at: Option<Time>,
    /// The ids of its replies when they were last read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<String>,
    /// REST, asked by id, no longer has it.
    #[serde(skip_serializing_if = "is_false")]
    pub gone: bool,
    /// Personal data has been removed, and is kept out of every later write.
    #[serde(skip_serializing_if = "is_false")]
    pub erased: bool,
    /// A bit for each field added since format 1 that REST has shown, if only as null. The first
    /// value of such a field is an import, and not an edit.
    #[serde(skip_serializing_if = "is_zero")]
    pub added_fields_shown: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unannounced: Option<Unannounced>,
    /// Whether the note that explains a failure is about the present state: see `notice::explanation`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanation_holds: Option<bool>,
}

/// A change that a read has found, and whose webhook may still be on its way. The record has the
/// new state already. This holds what the change replaced, until it is published.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unannounced {
    /// If no webhook has come by then, it is taken to be lost.
    pub until: Time,
    /// The published values of the fields that have changed. Null for one that was absent.
    pub(crate) replaced: State,
    pub(crate) location_id: Option<LocationId>,
    pub(crate) deleted: bool,
    /// The webhooks that led to the read, and told only a part of what it found.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) events: BTreeSet<String>,
    /// What was published came from webhooks alone.
    #[serde(skip_serializing_if = "is_false")]
    pub(crate) is_first_read: bool,
}

/// A read that has been asked for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pending {
    /// When to make the next attempt, other than an early one.
    pub due: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub early: Option<EarlyRead>,
    #[serde(skip_serializing_if = "Urgency::is_single")]
    pub urgency: Urgency,
    /// A read started after this clears the request if it agrees with the events.
    pub ready: Time,
    /// A read started after this clears the request whatever it finds.
    pub settle: Time,
    /// The events that asked. Empty when a sweep or a person did.
    pub events: BTreeSet<String>,
    /// The by-id route could not answer, so the request waits for the kind's list.
    #[serde(skip_serializing_if = "is_false")]
    pub deferred: bool,
    pub failures: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<String>,
}

impl Pending {
    /// Whether the read should not wait for the reconciler's schedule.
    pub fn is_wanted_at_once(&self, now: Time) -> bool {
        self.early.is_some() || (self.urgency == Urgency::Alert && self.due <= now.next())
    }

    /// When the next attempt of either sort is due.
    pub fn next_at(&self) -> Time {
        self.early.map_or(self.due, |it| it.due.min(self.due))
    }
}

/// A read before the API's lag has passed: see `rules::early`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct EarlyRead {
    pub due: Time,
    /// When its event came.
    pub received_at: Time,
}

/// The order in which reads are made, when several are due.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Urgency {
    /// A single event that can raise an alert.
    Alert,
    /// Any other single event, an alert that comes in a bulk, or a read that no event asked for.
    #[default]
    Single,
    Bulk,
}

impl Urgency {
    fn is_single(&self) -> bool {
        *self == Self::Single
    }
}

/// The reconciler's work queues. A record is in one at most.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Work {
    /// Records whose read can raise an alert.
    Urgent,
    /// Other records with a change that waits: for their first read, or for its webhook.
    Held,
    /// Other records with a pending read, and all whose read has failed.
    Pending,
    /// Other records whose event came in a bulk.
    Bulk,
    /// Records that the vendor is still working on.
    InFlight(Kind),
}

impl Work {
    /// The queues of records with a pending read, the most urgent first.
    pub const OF_READS: [Self; 4] = [Self::Urgent, Self::Held, Self::Pending, Self::Bulk];
}

/// Null clears a field, and an absent key leaves it alone.
pub(crate) fn overlay(state: &mut State, fields: &State) {
    for (name, value) in fields {
        match value {
            Value::Null => state.remove(name),
            _ if state.get(name) == Some(value) => continue,
            _ => state.insert(name.clone(), value.clone()),
        };
    }
}

pub(crate) fn is_false(flag: &bool) -> bool {
    !flag
}

fn is_zero(bits: &u64) -> bool {
    *bits == 0
}

impl Record {
    pub(crate) fn new(account: Account, key: RecordKey, now: Time) -> Self {
        Self {
            account,
            key,
            location_id: None,
            version: 0,
            deleted: false,
            updated_at: now,
            state: State::new(),
            notes: Map::new(),
            revision: 0,
            tracking: Tracking::default(),
        }
    }

    pub fn confirmed(&self) -> bool {
        self.tracking.read_at.is_some() && self.tracking.pending.is_none()
    }

    /// Whether a read from `time` on has set its state. A read that is dated ahead of the clock
    /// may have been made at any time, and does not count.
    pub fn was_read_since(&self, time: Time, now: Time) -> bool {
        (self.tracking.read_at).is_some_and(|at| at >= time && !at.is_ahead_of(now))
    }

    /// Whether its state has each of these values. A null stands for a field that it lacks.
    pub fn holds(&self, fields: &State) -> bool {
        let held = |name| self.state.get(name).unwrap_or(&Value::Null);
        fields.iter().all(|(name, value)| held(name) == value)
    }

    /// Whether no change from a read has been published for it.
    pub(crate) fn awaits_first_read(&self) -> bool {
        let waiting = self.tracking.unannounced.as_ref();
        self.tracking.read_at.is_none() || waiting.is_some_and(|it| it.is_first_read)
    }

    /// The value that `deleted` should have.
    pub(crate) fn is_deleted(&self) -> bool {
        self.tracking.gone || (self.key.kind.spec().is_deleted)(&self.state)
    }

    /// The record as its latest change left it, or `None` if it has had none.
    pub fn as_published(&self) -> Option<Cow<'_, Self>> {
        if self.version == 0 {
            return None;
        }
        let Some(unannounced) = &self.tracking.unannounced else {
            return Some(Cow::Borrowed(self));
        };
        let mut record = self.clone();
        overlay(&mut record.state, &unannounced.replaced);
        (record.location_id, record.deleted) = (unannounced.location_id, unannounced.deleted);
        Some(Cow::Owned(record))
    }

    /// The record as the CLI prints it.
    pub fn to_json(&self) -> Value {
        json!({
            "account": self.account,
            "kind": self.key.kind,
            "id": self.key.id,
            "location_id": self.location_id,
            "version": self.version,
            "confirmed": self.confirmed(),
            "deleted": self.deleted,
            "updated_at": self.updated_at,
            "state": self.state,
            "notes": self.notes,
        })
    }

    pub fn text(&self, field: &str) -> Option<&str> {
        self.state.get(field)?.as_str()
    }

    /// The date that the vendor gives it, if its kind is listed by date.
    pub fn date(&self) -> Option<&str> {
        self.text(self.key.kind.dated_by()?)
    }

    /// The queue that it is in, and when it is due there.
    pub fn work(&self) -> Option<(Work, Time)> {
        let kind = self.key.kind;
        if let Some(unannounced) = &self.tracking.unannounced {
            let read_due = self
                .tracking
                .pending
                .as_ref()
                .map_or(Time::MAX, Pending::next_at);
            return Some((Work::Held, unannounced.until.min(read_due)));
        }
        match &self.tracking.pending {
            Some(pending) => {
                let queue = match pending.urgency {
                    _ if pending.failures > 0 && self.version > 0 => Work::Pending,
                    Urgency::Alert => Work::Urgent,
                    _ if self.version == 0 => Work::Held,
                    Urgency::Single => Work::Pending,
                    Urgency::Bulk => Work::Bulk,
                };
                Some((queue, pending.next_at()))
            }
            None if self.deleted => None,
            None => Some((
                Work::InFlight(kind),
                (kind.spec().in_flight_from)(&self.state)?,
            )),
        }
    }

    /// The review of a reply, or the brand of a social post or channel.
    pub fn parent(&self) -> Option<RecordKey> {
        parent_in(self.key.kind, &self.state)
    }

    /// The record that it takes part of its state from: the connected account of a connection.
    pub fn source(&self) -> Option<RecordKey> {
        source_in(self.key.kind, &self.state)
    }

    /// Whether `purge` has emptied it. Its key and version stay, so that versions go on rising if
    /// it ever comes back.
    pub fn is_purged(&self) -> bool {
        self.tracking.gone && self.state.is_empty() && self.notes.is_empty()
    }

    /// The parent inside which REST shows it: the review of a reply.
    pub fn container(&self) -> Option<RecordKey> {
        self.parent()
            .filter(|parent| parent.kind.reader().route == self.key.kind.reader().route)
    }

    /// The records that REST last showed inside it: the replies of a review.
    pub fn children(&self) -> impl Iterator<Item = RecordKey> {
        let ids = self.tracking.children.iter();
        ids.map(|id| RecordKey::new(Kind::Reply, id))
    }

    /// The location or brand under which the vendor lists it.
    pub fn owner(&self) -> Option<RecordKey> {
        let owner = self.location_id.map(LocationId::key);
        owner.or_else(|| self.parent()).filter(|o| *o != self.key)
    }

    /// Whether nothing more can happen under this location or brand. One whose archiving is only
    /// scheduled is flagged deleted, but stays active until then.
    pub fn is_dormant(&self) -> bool {
        self.tracking.gone || self.state.get("archived") == Some(&Value::Bool(true))
    }
}

pub(crate) fn parent_in(kind: Kind, state: &State) -> Option<RecordKey> {
    let (field, parent_kind) = kind.spec().parent?;
    RecordKey::from_uuid(parent_kind, state.get(field)?)
}

pub(crate) fn source_in(kind: Kind, state: &State) -> Option<RecordKey> {
    let (field, source_kind) = kind.spec().follows?.source;
    RecordKey::from_uuid(source_kind, state.get(field)?)
}
