//! Reads by id. A [`Reader`] is given [`Target`]s, and gives an [`Answer`]: an [`Observation`] of
//! each record that REST showed, and an [`Absence`] for each that it did not.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::api::Call;
use crate::record::{parent_in, source_in};
use crate::{Api, ApiError, HOUR, LocationId, Record, RecordKey, State, SweepName, Time, json};

/// A change holds two states, and must fit in one DynamoDB item and one bus event.
const MAX_STATE_BYTES: usize = 100 * 1024;

/// What a call asks about, so that a failure is blamed on no more than that.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    pub route: String,
    /// The record, or the location or brand whose list it is. Empty for an account-wide list.
    pub owner: String,
    /// A page or a period. Empty for the whole, and for a list's first page.
    pub part: String,
}

/// A record to read by id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Target {
    #[serde(flatten)]
    pub key: RecordKey,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location_id: Option<LocationId>,
    /// Fields that the by-id route lacks or needs, such as a post's brand.
    #[serde(default, skip_serializing_if = "State::is_empty")]
    pub known: State,
}

impl Target {
    pub fn new(key: RecordKey) -> Self {
        Self {
            key,
            location_id: None,
            known: State::new(),
        }
    }

    pub fn of(record: &Record) -> Self {
        let parent = record.key.kind.spec().parent.zip(record.parent());
        Self {
            key: record.key.clone(),
            location_id: record.location_id,
            known: (parent.into_iter())
                .map(|((field, _), parent)| (field.to_owned(), parent.id.into()))
                .collect(),
        }
    }

    pub fn parent(&self) -> Option<RecordKey> {
        parent_in(self.key.kind, &self.known)
    }

    /// The start of a compound id: the location of a listing, the post of a local post.
    pub(crate) fn id_prefix(&self) -> &str {
        self.key.id.split(':').next().unwrap_or_default()
    }

    /// What the call that reads it asks about.
    pub fn subject(&self) -> Subject {
        let reader = self.key.kind.reader();
        let (owner, part) = (reader.asks_about)(self);
        let route = reader.route.into();
        Subject { route, owner, part }
    }

    /// For a reader that asks about each record by itself.
    pub(crate) fn itself(&self) -> (String, String) {
        (self.key.to_string(), String::new())
    }

    /// What to store if REST cannot answer and there is no record yet.
    pub fn placeholder(&self) -> Option<Observation> {
        let fields = self.key.kind.spec().placeholder?(&self.key);
        Some(Observation::new(self.key.clone(), self.location_id, fields))
    }
}

/// A by-id route.
pub struct Reader {
    /// The path, with `ID` where one goes.
    pub route: &'static str,
    /// How many targets are worth gathering for one call.
    pub batch: usize,
    /// The owner and the part of a target's [`Subject`].
    pub(crate) asks_about: fn(&Target) -> (String, String),
    /// One read may answer several parts of the same owner.
    pub(crate) joins_parts: bool,
    pub(crate) read: Fetch,
}

type Fetch = for<'a> fn(&'a mut dyn Api, &'a [Target]) -> Call<'a, Answer>;

impl Reader {
    /// For a route that gives one record.
    pub(crate) const fn by_id(route: &'static str, read: Fetch) -> Self {
        Self {
            route,
            batch: 1,
            asks_about: Target::itself,
            joins_parts: false,
            read,
        }
    }

    /// Whether one call can answer both.
    pub fn shares_call(a: &Target, b: &Target) -> bool {
        let reader = a.key.kind.reader();
        if reader.route != b.key.kind.reader().route {
            return false;
        } else if reader.batch > 1 {
            return true;
        }
        let [(owner_a, part_a), (owner_b, part_b)] = [a, b].map(reader.asks_about);
        owner_a == owner_b && (reader.joins_parts || part_a == part_b)
    }

    /// Reads targets that share a call. At least one is answered; any that is neither
    /// found nor missing has to be asked for again. An error is about the first target alone.
    pub async fn read(&self, api: &mut dyn Api, targets: &[Target]) -> Result<Answer, ApiError> {
        (self.read)(api, targets).await
    }
}

/// What one read saw of one record.
#[derive(Debug, Clone, PartialEq)]
pub struct Observation {
    pub key: RecordKey,
    pub location_id: Option<LocationId>,
    /// Null clears a field, and an absent key leaves it alone.
    pub fields: State,
    /// All of its replies, when the response lists them.
    pub children: Option<Vec<RecordKey>>,
    /// This response lacks fields that the named sweep may have.
    pub completed_by: Option<&'static str>,
    /// The vendor announces nothing about this one, whatever it does for others of its kind.
    pub sends_no_webhook: bool,
    /// When the vendor sends its one webhook, if that is at a set time.
    pub webhook_due_at: Option<Time>,
}

impl Observation {
    pub fn new(key: RecordKey, location_id: Option<LocationId>, fields: State) -> Self {
        Self {
            key,
            location_id,
            fields,
            children: None,
            completed_by: None,
            sends_no_webhook: false,
            webhook_due_at: None,
        }
    }

    pub fn parent(&self) -> Option<RecordKey> {
        parent_in(self.key.kind, &self.fields)
    }

    /// The record that it takes part of its state from.
    pub fn source(&self) -> Option<RecordKey> {
        source_in(self.key.kind, &self.fields)
    }

    /// Whether it differs from `stored` in a field that a read by id may lack.
    pub fn has_news_that_only_a_list_shows(&self, stored: &Record) -> bool {
        self.key.kind.spec().list_only_fields.iter().any(|name| {
            let held = stored.state.get(*name).unwrap_or(&serde_json::Value::Null);
            self.fields.get(*name).is_some_and(|seen| seen != held)
        })
    }

    /// Adds the fields that REST shows only on [`Self::source`].
    pub fn follow(&mut self, stored: Option<&Record>, source: &Record) {
        if let Some(follows) = self.key.kind.spec().follows {
            self.fields.extend((follows.fields)(stored, source));
        }
    }

    /// The sweep that [`Self::completed_by`] names.
    pub fn completing_sweep(&self) -> Option<SweepName> {
        self.completed_by?.parse().ok()
    }

    /// The date that the vendor gives it, if its kind has one.
    pub fn date(&self) -> Option<Time> {
        self.fields.get("date")?.as_str()?.parse().ok()
    }

    /// A time by which the vendor had it. A post has only a day of creation, in no zone.
    pub fn existed_by(&self) -> Option<Time> {
        let created_on = || {
            self.fields
                .get("created_at")?
                .as_str()?
                .parse::<Time>()
                .ok()
        };
        self.date().or_else(|| Some(created_on()? + HOUR * 36))
    }

    /// The replies that `stored` had and that this read no longer lists.
    pub fn lost_children(&self, stored: &Record) -> BTreeSet<RecordKey> {
        let is_lost = |key: &RecordKey| {
            self.children
                .as_ref()
                .is_some_and(|listed| !listed.contains(key))
        };
        stored.children().filter(is_lost).collect()
    }

    pub fn check_size(&self) -> Result<(), Unreadable> {
        match json::size(&self.fields) {
            0..=MAX_STATE_BYTES => Ok(()),
            size => Err(Unreadable {
                what: self.key.to_string(),
                cause: format!("its fields take {size} bytes, and {MAX_STATE_BYTES} is the limit"),
            }),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Absence {
    /// REST does not know the id. It may never have.
    NotFound,
    /// Its parent was read in full, and does not have it.
    Removed,
    /// REST has no way to say.
    Unanswerable,
}

/// An item or a read that was given up on, and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unreadable {
    pub what: String,
    pub cause: String,
}

#[derive(Debug, Default)]
pub struct Answer {
    /// Everything that the call showed, asked for or not.
    pub found: Vec<Observation>,
    pub missing: Vec<(RecordKey, Absence)>,
}

impl Answer {
    /// For a call that shows all there is: each target that it did not show is missing.
    pub fn complete(found: Vec<Observation>, targets: &[Target], absence: Absence) -> Self {
        let shown: BTreeSet<_> = found.iter().map(|seen| &seen.key).collect();
        let missing = (targets.iter())
            .filter(|target| !shown.contains(&target.key))
            .map(|target| (target.key.clone(), absence))
            .collect();
        Self { found, missing }
    }

    pub fn has(&self, key: &RecordKey) -> bool {
        self.found.iter().any(|seen| seen.key == *key) || self.missing.iter().any(|m| m.0 == *key)
    }
}

/// A 404 as "no such record", for routes that take the id in their path.
pub(crate) fn optional<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Err(ApiError::NotFound(_)) => Ok(None),
        other => other.map(Some),
    }
}
