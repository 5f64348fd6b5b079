//! Lines each published change up with the steps that its record took at the vendor.
//!
//! The checks of order, of loss and of rebuilt events all start from this. It goes field by field,
//! since two routes may each show some of a record's fields.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mirror_model::{Change, Kind, MINUTE, Origin, Outcome, RecordKey, State, Time, Tracking};
use serde_json::Value;
use vendor_simulator::{Fate, Revision, Simulator, TruthRecord};

use super::history;
use crate::world::Journal;

/// A step may come this long before a change, and yet be missing from the read behind that change.
const UNSEEN_FOR: Duration = MINUTE.saturating_mul(2);

pub(super) struct Placed<'a> {
    pub(super) change: &'a Change,
    pub(super) tracking: &'a Tracking,
    pub(super) made_at: Time,
    /// No change before it has come from a read.
    pub(super) is_first_read: bool,
    /// The record's steps until then.
    pub(super) past: &'a [Revision],
    /// The steps that this change may be the first to show.
    pub(super) news: Vec<Step<'a>>,
    /// The fields that take a value which they have not had since their last published one.
    pub(super) out_of_order: Vec<&'a str>,
}

pub(super) struct Step<'a> {
    pub(super) revision: &'a Revision,
    pub(super) previous: Option<&'a Revision>,
    /// The mirror had not handled the webhook that was to tell of it.
    pub(super) is_missed: bool,
}

impl Step<'_> {
    pub(super) fn is_first(&self) -> bool {
        self.previous.is_none()
    }

    pub(super) fn alters(&self, field: &str) -> bool {
        let new = &self.revision.record;
        self.previous
            .is_none_or(|Revision { record: old, .. }| match field {
                "deleted" => old.deleted != new.deleted,
                _ => old.state.get(field) != new.state.get(field),
            })
    }
}

pub(super) fn place_changes<'a>(vendor: &'a Simulator, journal: &'a Journal) -> Vec<Placed<'a>> {
    let handled = Handled::of(journal);
    // The earliest step that each field's published value can be from.
    let mut reached = BTreeMap::<(&RecordKey, &str), usize>::new();
    let mut last_read_at = BTreeMap::<&RecordKey, Time>::new();
    let (mut placed, mut have_been_read) = (Vec::new(), BTreeSet::new());
    for (change, tracking) in &journal.changes {
        let (key, made_at) = (&change.key, journal.made_at(change));
        let all = history(vendor, key);
        let past = &all[..all.partition_point(|step| step.at <= made_at.millis())];
        let step_at = |index: usize| Step {
            revision: &past[index],
            previous: past[..index].last(),
            is_missed: handled.has_missed(key, &past[..=index], made_at),
        };
        // A recovered change is published only once it has waited for its webhook.
        let read_at = (tracking.read_at).filter(|_| change.origin == Origin::Recovered);
        let waited = read_at.map_or(Duration::ZERO, |at| change.changed_at.since(at));
        let unseen_from = (last_read_at.insert(key, made_at - waited)).map(|at| at - UNSEEN_FOR);

        let (mut news, mut out_of_order) = (BTreeSet::new(), Vec::new());
        let is_first_read = tracking.read_at.is_some() && have_been_read.insert(key);
        if change.before.is_none() || is_first_read || key.kind == Kind::ReviewStats {
            news.extend(0..past.len());
        }
        for field in &change.changed {
            let from = reached.get(&(key, field)).copied();
            let is_news = |index: &usize| {
                let revision = &past[*index];
                let is_recent = Some(Time::from_millis(revision.at)) >= unseen_from;
                step_at(*index).alters(field) && (is_recent || shows(change, field, revision))
            };
            news.extend((from.map_or(1, |from| from + 1)..past.len()).filter(is_news));

            // What the events claim before the first read is no step of the vendor's.
            if tracking.read_at.is_none() {
                continue;
            }
            let is_source = |index: &usize| may_be_from(change, field, &past[*index]);
            match (from.unwrap_or(0)..past.len()).find(is_source) {
                Some(index) => drop(reached.insert((key, field), index)),
                None => out_of_order.push(field.as_str()),
            }
        }
        placed.push(Placed {
            change,
            tracking,
            made_at,
            is_first_read,
            past,
            news: news.into_iter().map(step_at).collect(),
            out_of_order,
        });
    }
    placed
}

/// Whether the change gives a field the value that it had at this step.
pub(super) fn shows(change: &Change, field: &str, Revision { record, .. }: &Revision) -> bool {
    match field {
        "deleted" => change.deleted == record.deleted,
        "location_id" => change.location_id.map(|id| id.to_string()) == record.location_id,
        _ => same(change.after.get(field), record.state.get(field)),
    }
}

fn may_be_from(change: &Change, field: &str, step: &Revision) -> bool {
    let is_disconnected = |state: &State| state["status"] == "disconnected";
    match (change.key.kind, field) {
        // The rest of its status comes from its account's record, and so has an order of its own.
        (Kind::Connection, "status") => {
            is_disconnected(&change.after) == is_disconnected(&step.record.state)
        }
        // It may be listed and yet unknown by id, so either flag is what REST says.
        (Kind::ConnectedAccount, "deleted") if is_disconnected(&step.record.state) => true,
        _ => shows(change, field, step),
    }
}

/// Equality as the simulator judges it.
fn same(published: Option<&Value>, truth: Option<&Value>) -> bool {
    let state_with =
        |value: Option<&Value>| State::from_iter(value.map(|it| ("field".into(), it.clone())));
    let record = TruthRecord {
        state: state_with(truth),
        location_id: None,
        deleted: false,
        optional: false,
        dormant: false,
    };
    record.agrees_with(false, &state_with(published).into())
}

/// When the mirror first applied each webhook, by its record and its arrival.
struct Handled<'a>(BTreeMap<(&'a RecordKey, i64), Time>);

impl<'a> Handled<'a> {
    fn of(journal: &'a Journal) -> Self {
        let mut handled_at = BTreeMap::new();
        for (at, delivery) in &journal.applied {
            if delivery.outcome != Outcome::Applied {
                continue;
            }
            let arrived_at = journal.arrived_at(delivery).millis();
            for key in &delivery.records {
                handled_at.entry((key, arrived_at)).or_insert(*at);
            }
        }
        Self(handled_at)
    }

    /// Whether the last of `steps` had a webhook, and the mirror had not handled that by `time`.
    fn has_missed(&self, key: &RecordKey, steps: &[Revision], time: Time) -> bool {
        let was_handled = |(_, fate): &(&str, Fate)| match fate {
            Fate::Sent { arrives_at } => {
                (self.0.get(&(key, *arrives_at))).is_some_and(|at| *at < time)
            }
            _ => false,
        };
        announcer(key, steps).is_some_and(|step| !step.webhooks.iter().any(was_handled))
    }
}

/// The step whose webhook tells of the last of `steps`.
fn announcer<'a>(key: &RecordKey, steps: &'a [Revision]) -> Option<&'a Revision> {
    let last = steps.last()?;
    // This event is about a connection, and REST shows it on the account.
    let is_lost_access = key.kind == Kind::ConnectedAccount
        && (last.webhooks.iter()).any(|(name, _)| *name == "connection.listing_inaccessible");
    if last.webhook_owed || is_lost_access {
        return Some(last);
    }
    // The vendor suppresses an edit's event if it has sent one in the last minute.
    let is_edit = |step: &Revision| {
        step.payloads
            .iter()
            .any(|it| it["event"] == "profile.updated")
    };
    if !is_edit(last) {
        return None;
    }
    steps
        .iter()
        .rfind(|step| step.webhook_owed && is_edit(step))
}
