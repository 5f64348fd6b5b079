//! How every rule ends: an edited copy of a record becomes a write, with a change if anything
//! public differs.

use std::collections::BTreeSet;
use std::time::Duration;

use super::early::Haste;
use super::heard;
use crate::rebuilt::untold;
use crate::{Account, Action, Change, Dialect, Families, Origin, Record, RecordKey, Time};

#[derive(Debug, Clone)]
pub struct Context {
    pub account: Account,
    /// How far the API may trail its webhooks.
    pub lag: Duration,
    /// The families for which REST is there to be read. None, without an API key.
    pub readable: Families,
    pub dialect: Dialect,
    pub haste: Haste,
    pub now: Time,
}

/// What to store, in one transaction, if the record is still as the rule saw it.
#[derive(Debug, Clone, PartialEq)]
pub struct Write {
    pub record: Record,
    pub change: Option<Change>,
}

/// Where a change, if there turns out to be one, came from.
#[derive(Clone, Copy)]
pub(super) enum Publish {
    /// No webhook can have been missed.
    Known(Origin),
    /// It went with its review or brand, for which the vendor owes no webhook about it.
    WithParent,
    /// A read found it. It is `recovered` if it owes a webhook that has not come, whatever led to
    /// the read. Otherwise it is `webhook` or `polled`.
    Read { follows_webhook: bool },
}

pub(super) fn draft(stored: Option<&Record>, key: &RecordKey, context: &Context) -> Record {
    let new = || Record::new(context.account.clone(), key.clone(), context.now);
    stored.cloned().unwrap_or_else(new)
}

/// Turns an edited copy into a write, or into nothing if no edit had any effect. Pass `None` for
/// `publish` only if the edits were to the bookkeeping, or the record's first change is held back.
pub(super) fn conclude(
    stored: Option<&Record>,
    mut record: Record,
    publish: Option<Publish>,
    context: &Context,
) -> Option<Write> {
    if record.tracking.erased {
        record.redact();
    }
    record.deleted = record.is_deleted();
    if publish.is_some() {
        record.tracking.unannounced = None;
    }
    let change = publish.and_then(|publish| describe(stored, &record, publish, context));
    let tracking = &record.tracking;
    if tracking.pending.is_none() && tracking.unannounced.is_none() && tracking.claimed_at.is_none()
    {
        record.tracking.heard.clear();
    }
    match &change {
        Some(change) => (record.version, record.updated_at) = (change.version, change.changed_at),
        None if stored == Some(&record) => return None,
        None => {}
    }
    record.judge_explanation(stored);
    record.revision += 1;
    Some(Write { record, change })
}

fn describe(
    stored: Option<&Record>,
    record: &Record,
    publish: Publish,
    context: &Context,
) -> Option<Change> {
    let now = context.now;
    let before = stored.and_then(Record::as_published);
    let before = before.as_deref();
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
    let pending = pending
        .filter_map(|record| record.tracking.pending.as_ref())
        .next();
    let waiting = stored.and_then(|stored| stored.tracking.unannounced.as_ref());
    let mut events = BTreeSet::new();
    events.extend(pending.into_iter().flat_map(|it| it.events.clone()));
    events.extend(waiting.into_iter().flat_map(|it| it.events.clone()));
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
        events: Vec::from_iter(events),
        missed: Vec::new(),
        deleted: record.deleted,
        changed,
        before: before.map(|before| before.state.clone()),
        after: record.state.clone(),
    };
    let changed = change.changed.clone();
    if let Some(before) = before {
        (change.changed).retain(|field| !is_first_shown(field, before, record));
    }
    let publish = match publish {
        Publish::Known(Origin::Erasure) | Publish::WithParent => publish,
        // Whatever made this write, the change that was waiting is one that a read found.
        _ if waiting.is_some() => Publish::Read {
            follows_webhook: !change.events.is_empty(),
        },
        _ => publish,
    };
    if matches!(publish, Publish::Read { .. }) && !record.tracking.erased {
        let mut heard = heard::words(record, action);
        heard.extend(stored.into_iter().flat_map(|it| heard::words(it, action)));
        let ahead = heard::words_ahead_of_read(record, context);
        let news = match stored.is_some_and(Record::awaits_first_read) {
            true => change.as_first(),
            false => change.clone(),
        };
        change.missed = untold(&news, record, &heard, &ahead, context.dialect);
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
        _ if !news.missed.is_empty() => Origin::Recovered,
        Publish::Read {
            follows_webhook: true,
        } => Origin::Webhook,
        _ if news.before.is_some() && news.changed.is_empty() => Origin::Backfill,
        Publish::Known(origin) => origin,
        Publish::Read { .. } | Publish::WithParent => Origin::Polled,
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
