//! The mirror's own count of a kind's records, by day and class, to set against the vendor's.
//!
//! Counting the records each time would mean reading them all. So a full sweep counts them once,
//! and from then on the log's changes move the counts. A count can drift, as when a change lands in
//! the log very late. That costs calls and nothing else: the day looks different, is read, and is
//! counted afresh.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use mirror_model::{Change, Class, DAY, Kind, Record, State, Sweep, Time, sweeps};
use serde::{Deserialize, Serialize};

use crate::ledger::Ledger;
use crate::state::dated::Dated;
use crate::store::doc::Doc;
use crate::store::{Span, Store, StoreResult};

/// Days since 1970. Day 0 holds the records that have no date.
pub(crate) type Day = u32;

/// The last day that a time can hold.
const LAST_DAY: Day = 2_932_893;

pub(crate) const EVERY_DATE: Range<Day> = 1..LAST_DAY;

/// A change is dated before it is written, so the end of the log is read again for this long.
const LANDING_TIME: Duration = Duration::from_secs(5);
const MOST_READ_AGAIN: usize = 100;

/// The counts fill some 40 write units, so fewer changes than this are cheaper to take in again.
const WORTH_SAVING: usize = 100;

/// Changes go on being made while the log is read, so some are later than its `now`.
const LONGEST_CATCH_UP: Duration = Duration::from_secs(150);

const CHANGES_PER_BATCH: usize = 200;
const BATCHES_AT_A_TIME: usize = 50;

pub(crate) fn day_of(time: Time) -> Day {
    (time.since(Time::MIN).as_secs() / DAY.as_secs()) as Day
}

pub(crate) fn start_of(day: Day) -> Time {
    Time::MIN + DAY * day
}

/// The sweep that compares counts of the kind, if one does.
pub(crate) fn counting_sweep(kind: Kind) -> Option<&'static Sweep> {
    sweeps().find(|sweep| sweep.classes().is_some() && sweep.kinds[0] == kind)
}

fn classes(kind: Kind) -> &'static [Class] {
    (counting_sweep(kind).and_then(Sweep::classes)).unwrap_or_default()
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Tallies {
    /// When a full sweep began to count. Unset until one has.
    pub(crate) counted_at: Option<Time>,
    /// The log has been taken in up to this change.
    after: Option<String>,
    /// The changes after that one that have been taken in too. Others may yet land between them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    latest: BTreeSet<String>,
    /// A count for each class, in the order of the sweep's classes.
    days: BTreeMap<Day, Vec<u32>>,
    /// How many more records the vendor had than the mirror, when it was last looked at.
    surplus: i64,
}

impl Dated for Tallies {
    /// Counts that have passed the present would take in no new change, so they are made afresh.
    fn redate(&mut self, ledger: &Ledger) {
        let after = (self.after.as_ref()).and_then(|id| id.split('_').next()?.parse().ok());
        if (self.counted_at.max(after)).is_some_and(|at| at.is_ahead_of(ledger.now())) {
            *self = Self::default();
        }
    }
}

impl Tallies {
    pub(crate) fn starting_at(time: Time) -> Self {
        Self {
            counted_at: Some(time),
            ..Self::default()
        }
    }

    pub(crate) async fn load(store: &dyn Store, kind: Kind) -> StoreResult<Doc<Self>> {
        Doc::load(store, &format!("counts#{kind}")).await
    }

    /// Takes in a stretch of the log. Returns whether that reached its end.
    pub(crate) async fn catch_up(
        doc: &mut Doc<Self>,
        store: &dyn Store,
        kind: Kind,
        now: Time,
    ) -> StoreResult<bool> {
        let span = Span::since(doc.value.counted_at.unwrap_or(Time::MAX));
        let (mut taken_in, mut is_current) = (0, false);
        let (tallies, mut cursor) = (&mut doc.value, None);
        for _ in 0..BATCHES_AT_A_TIME {
            let after = cursor.as_deref().or(tallies.after.as_deref());
            let mut batch = store.changes(span, after, CHANGES_PER_BATCH).await?;
            // Moving past a change that is dated far ahead would pass over all until that date.
            let is_far_ahead = |change: &Change| change.changed_at > now + LONGEST_CATCH_UP;
            if let Some(first) = batch.items.iter().position(is_far_ahead) {
                batch.items.truncate(first);
                batch.next = None;
            }
            for change in &batch.items {
                let id = change.log_id();
                if tallies.latest.insert(id.clone()) {
                    taken_in += 1;
                    if change.key.kind == kind {
                        tallies.apply(change);
                    }
                }
                if change.changed_at + LANDING_TIME < now {
                    tallies.move_past(id);
                }
            }
            is_current = batch.next.is_none();
            if let Some(id) = tallies.latest.iter().nth_back(MOST_READ_AGAIN) {
                tallies.move_past(id.clone());
            }
            if is_current {
                break;
            }
            cursor = batch.next;
        }
        if taken_in >= WORTH_SAVING {
            // If another run has saved first, its counts are as good.
            let _ = doc.save(store).await?;
        }
        Ok(is_current)
    }

    fn move_past(&mut self, id: String) {
        self.latest.retain(|later| *later > id);
        self.after = Some(id);
    }

    fn apply(&mut self, change: &Change) {
        let was_deleted = change.deleted != change.changed.iter().any(|name| name == "deleted");
        if let Some(before) = change.before.as_ref().filter(|_| !was_deleted) {
            self.add(change.key.kind, before, -1);
            // The vendor's count fell when the record went, and the mirror's has now followed.
            self.surplus += i64::from(change.deleted && self.surplus < 0);
        }
        if !change.deleted {
            self.add(change.key.kind, &change.after, 1);
        }
    }

    /// Counts a record as the log has it so far, since the log will bring the rest.
    pub(crate) fn count(&mut self, record: &Record) {
        if let Some(published) = record.as_published().filter(|it| !it.deleted) {
            self.add(record.key.kind, &published.state, 1);
        }
    }

    fn add(&mut self, kind: Kind, state: &State, step: i32) {
        let date = kind.dated_by().and_then(|field| state.get(field)?.as_str());
        let day = date.and_then(|date| date.parse().ok()).map_or(0, day_of);
        let (classes, counts) = (classes(kind), self.days.entry(day).or_default());
        counts.resize(classes.len(), 0);
        for (count, class) in counts.iter_mut().zip(classes) {
            if class.holds(state) {
                *count = count.saturating_add_signed(step);
            }
        }
    }

    /// Replaces the counts of some days with those of a fresh count.
    pub(crate) fn replace(&mut self, days: &Range<Day>, fresh: &Self) {
        // The vendor has gained nothing by the mirror's count being corrected.
        self.surplus += self.within(0, days.clone()) - fresh.within(0, days.clone());
        self.days.retain(|day, _| !days.contains(day));
        let fresh = fresh.days.range(days.clone());
        (self.days).extend(fresh.map(|(day, counts)| (*day, counts.clone())));
    }

    fn by_day(&self, class: usize, days: Range<Day>) -> impl Iterator<Item = (Day, i64)> {
        let count = move |counts: &Vec<u32>| i64::from(counts.get(class).copied().unwrap_or(0));
        (self.days.range(days)).map(move |(day, counts)| (*day, count(counts)))
    }

    pub(crate) fn within(&self, class: usize, days: Range<Day>) -> i64 {
        self.by_day(class, days).map(|(_, count)| count).sum()
    }

    /// Undated records included.
    pub(crate) fn total(&self, class: usize) -> i64 {
        self.within(class, 0..Day::MAX)
    }

    pub(crate) fn busiest_day(&self) -> Option<Day> {
        let busiest = self.by_day(0, EVERY_DATE).max_by_key(|(_, count)| *count);
        Some(busiest?.0)
    }

    /// The day at which to split `days` so that each part has about half of the records. `None` if
    /// all of them are on one day.
    pub(crate) fn middle(&self, days: Range<Day>) -> Option<Day> {
        let total = self.within(0, days.clone());
        let (mut before, mut splits) = (0, Vec::new());
        for (day, count) in self.by_day(0, days).filter(|(_, count)| *count > 0) {
            if before > 0 {
                splits.push(((total - 2 * before).abs(), day));
            }
            before += count;
        }
        Some(splits.into_iter().min()?.1)
    }

    /// Notes how many more records the vendor has. Returns how many it has gained since last time.
    pub(crate) fn note_surplus(&mut self, surplus: i64) -> u64 {
        let before = std::mem::replace(&mut self.surplus, surplus);
        u64::try_from(surplus.saturating_sub(before)).unwrap_or(0)
    }
}
