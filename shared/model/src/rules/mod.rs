//! How events and reads become state: pure functions of a record, an input and the time.
//!
//! Webhooks come late, twice, out of order or not at all, and carry no version. So an event is
//! only a claim: it leaves a note and asks for a read, and sets state just until REST has spoken.
//! A read is the reference, but replicas trail each other by up to `lag`, so it replaces only a
//! state that is older than that. `docs/promises.md` states the rules in full.

mod absence;
mod event;
mod read;
mod request;

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;

pub use absence::apply_absence;
pub use event::apply_event;
pub use read::{Cause, Read, apply_read};
pub use request::{announce_overdue, park, record_failure, request_read};

use crate::{Account, Action, Change, Families, Origin, Record, RecordKey, State, Time, Tracking};

#[derive(Debug, Clone)]
pub struct Context {
    pub account: Account,
    /// How far the API may trail its webhooks.
    pub lag: Duration,
    /// The families for which REST is there to be read. None, without an API key.
    pub readable: Families,
    pub now: Time,
}

/// What to store, in one transaction, if the record is still as the rule saw it.
#[derive(Debug, Clone, PartialEq)]
pub struct Write {
    pub record: Record,
    pub change: Option<Change>,
}

/// Removes personal data, and marks the record so that it stays out.
pub fn erase(stored: &Record, context: &Context) -> Option<Write> {
    let mut record = stored.clone();
    record.tracking.erased = true;
    let publish = (stored.version > 0).then_some(Publish::Known(Origin::Erasure));
    conclude(Some(stored), record, publish, context)
}

/// Empties a record and flags it deleted. The change holds nothing of what it was.
pub fn purge(stored: &Record, context: &Context) -> Option<Write> {
    if stored.is_purged() {
        return None;
    }
    let mut record = stored.clone();
    record.state.clear();
    record.notes.clear();
    record.tracking = Tracking {
        gone: true,
        read_at: Some(context.now),
        erased: stored.tracking.erased,
        ..Tracking::default()
    };
    let publish = (stored.version > 0).then_some(Publish::Known(Origin::Erasure));
    let mut write = conclude(Some(stored), record, publish, context)?;
    if let Some(change) = &mut write.change {
        change.action = Action::Deleted;
        change.purge();
    }
    Some(write)
}

/// Brings a record in line with its source, such as a connection with its connected account.
pub fn follow(stored: &Record, source: &Record, context: &Context) -> Option<Write> {
    let follows = stored.key.kind.spec().follows?;
    // Until REST has spoken for the record, its events do.
    stored.tracking.read_at?;
    if stored.deleted || stored.source()? != source.key {
        return None;
    }
    let mut record = stored.clone();
    overlay(&mut record.state, &(follows.fields)(Some(stored), source));
    if record.state == stored.state {
        return None;
    }
    let outstanding = std::mem::take(&mut record.tracking.outstanding);
    let cause = Cause {
        follows_webhook: !outstanding.is_empty(),
        is_silent: true,
        ..Cause::default()
    };
    let publish = read::origin(Some(stored), &record, cause);
    conclude(Some(stored), record, Some(publish), context)
}

/// Where a change, if there turns out to be one, came from.
#[derive(Clone, Copy)]
enum Publish {
    Known(Origin),
    /// A read found it unannounced: recovered if a webhook was owed, polled if not.
    Unannounced,
}

fn draft(stored: Option<&Record>, key: &RecordKey, context: &Context) -> Record {
    let new = || Record::new(context.account.clone(), key.clone(), context.now);
    stored.cloned().unwrap_or_else(new)
}

/// Null clears a field, and an absent key leaves it alone.
fn overlay(state: &mut State, fields: &State) {
    for (name, value) in fields {
        match value {
            Value::Null => state.remove(name),
            _ if state.get(name) == Some(value) => continue,
            _ => state.insert(name.clone(), value.clone()),
        };
    }
}

/// Turns an edited copy into a write, or into nothing if no edit had any effect. `publish` is
/// `None` only while the public part is untouched or has never been published.
fn conclude(
    stored: Option<&Record>,
    mut record: Record,
    publish: Option<Publish>,
    context: &Context,
) -> Option<Write> {
    if record.tracking.erased {
        record.redact();
    }
    record.deleted = record.is_deleted();
    let change = publish.and_then(|publish| describe(stored, &record, publish, context.now));
    match &change {
        Some(change) => (record.version, record.updated_at) = (change.version, change.changed_at),
        None if stored == Some(&record) => return None,
        None => {}
    }
    record.revision += 1;
    Some(Write { record, change })
}

fn describe(
    stored: Option<&Record>,
    record: &Record,
    publish: Publish,
    now: Time,
) -> Option<Change> {
    let before = stored.filter(|stored| stored.version > 0);
    let changed = differences(before, record);
    if before.is_some() && changed.is_empty() {
        return None;
    }
    let action = match before {
        _ if record.deleted && !before.is_some_and(|before| before.deleted) => Action::Deleted,
        None => Action::Created,
        Some(_) => Action::Updated,
    };
    let pending = [Some(record), stored].into_iter().flatten();
    let events = pending
        .filter_map(|record| record.tracking.pending.as_ref())
        .next();
    let mut change = Change {
        account: record.account.clone(),
        key: record.key.clone(),
        location_id: record.location_id,
        location_name: None,
        version: record.version + 1,
        // Clocks differ between machines, and the log must keep a record's changes in order.
        changed_at: before.map_or(now, |before| now.max(before.updated_at.next())),
        action,
        origin: Origin::Polled,
        events: events.into_iter().flat_map(|p| p.events.clone()).collect(),
        deleted: record.deleted,
        changed,
        before: before.map(|before| before.state.clone()),
        after: record.state.clone(),
    };
    let changed = change.changed.clone();
    if let Some(before) = before {
        (change.changed).retain(|field| !is_first_shown(field, before, record));
    }
    change.origin = origin_of(&change, publish);
    change.changed = changed;
    if record.tracking.erased {
        change.redact();
    }
    Some(change)
}

/// Whether REST has just shown a field that was added since format 1, for the first time. Its value
/// was there all along, so it says nothing about what happened at the vendor.
fn is_first_shown(field: &str, before: &Record, after: &Record) -> bool {
    let newly_shown = after.tracking.added_fields_shown & !before.tracking.added_fields_shown;
    let added = after.key.kind.spec().added_fields;
    let position = added.iter().position(|name| *name == field);
    position.is_some_and(|position| newly_shown & (1 << position) != 0)
}

/// `news` is the change without the fields that were shown for the first time.
fn origin_of(news: &Change, publish: Publish) -> Origin {
    match publish {
        Publish::Known(origin @ (Origin::Webhook | Origin::Erasure)) => origin,
        _ if news.before.is_some() && news.changed.is_empty() => Origin::Backfill,
        Publish::Known(origin) => origin,
        Publish::Unannounced if (news.key.kind.spec().owes_webhook)(news) => Origin::Recovered,
        Publish::Unannounced => Origin::Polled,
    }
}

fn differences(before: Option<&Record>, after: &Record) -> Vec<String> {
    let old = |name: &str| before.and_then(|before| before.state.get(name));
    let names = before
        .into_iter()
        .chain([after])
        .flat_map(|r| r.state.keys());
    let mut changed: BTreeSet<&str> = names
        .map(String::as_str)
        .filter(|name| old(name) != after.state.get(*name))
        .collect();
    if before.is_some_and(|before| before.deleted) != after.deleted {
        changed.insert("deleted");
    }
    if before.is_some_and(|before| before.location_id != after.location_id) {
        changed.insert("location_id");
    }
    changed.into_iter().map(str::to_owned).collect()
}
