//! What the summaries know of the log: which entries are about a record, and each day's counts.
//!
//! The items expire with the entries. They also show which entries have been counted, since the feed
//! may repeat one, and a replay may change a delivery's outcome.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use mirror_model::{DAY, Delivery, Origin, Outcome, RecordKey, Time};
use mirror_pipeline::feed::{EntryKey, LOG_RETENTION, Numbering};
use mirror_pipeline::{DeliveryCounts, LogEntry, StoreResult};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::countdown;
use super::draft::{Draft, Halt, Range};

/// An entry is found under this many records, and as many ids in its body, at most.
const MOST_TRAILS: usize = 10;

/// One UTC day's deliveries by outcome, and the changes that were recovered on it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct DayCounts {
    pub applied: u64,
    pub ignored: u64,
    pub quarantined: u64,
    pub recovered: u64,
}

impl DayCounts {
    fn of(&mut self, outcome: Outcome) -> &mut u64 {
        match outcome {
            Outcome::Applied => &mut self.applied,
            Outcome::Ignored => &mut self.ignored,
            Outcome::Quarantined => &mut self.quarantined,
        }
    }
}

fn day_item(time: Time) -> String {
    format!("day#{}", time.date())
}

fn outcome_prefix(outcome: Outcome) -> String {
    format!("outcome#{outcome}#")
}

fn record_prefix(key: &RecordKey) -> String {
    format!("trail#{}#{}#", key.kind, key.id)
}

fn mention_prefix(id: &str) -> String {
    format!("trail#mention#{}#", id.to_lowercase())
}

/// The item for an entry under a prefix. Newer entries come first.
fn item(prefix: &str, entry: &EntryKey) -> String {
    format!("{prefix}{}#{entry}", countdown(entry.time()))
}

fn entry_in(name: &str) -> Option<EntryKey> {
    name.rsplit('#').next()?.parse().ok()
}

/// The values of the members whose names end in `id`. The body need not be valid JSON.
fn ids_in(body: &str) -> impl Iterator<Item = &str> {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    let words = body.split(move |c| !is_in_word(c));
    let words = words.filter(|word| !word.is_empty());
    let pairs = words.clone().zip(words.skip(1));
    pairs
        .filter(|(name, id)| name.ends_with("id") && *id != "null" && id.len() <= 128)
        .map(|(_, id)| id)
}

/// The `trail` items of an entry. The first is a record's, if the entry names one.
fn trail_items(entry: &LogEntry) -> Vec<String> {
    let prefixes = match entry {
        LogEntry::Change(change) => vec![record_prefix(&change.key)],
        LogEntry::Delivery(delivery) => {
            let records = delivery.records.iter().take(MOST_TRAILS);
            let mut prefixes = Vec::from_iter(records.map(record_prefix));
            if delivery.outcome != Outcome::Applied {
                let ids = ids_in(&delivery.body).take(MOST_TRAILS);
                prefixes.extend(ids.map(mention_prefix));
            }
            prefixes
        }
    };
    let key = EntryKey::of(entry);
    prefixes.iter().map(|prefix| item(prefix, &key)).collect()
}

/// An applied delivery needs no `outcome` item, since its record's trail shows that it is counted.
fn needs_outcome_item(delivery: &Delivery) -> bool {
    delivery.outcome != Outcome::Applied || delivery.records.is_empty()
}

fn outcome_items(entry: &EntryKey) -> impl Iterator<Item = (Outcome, String)> {
    let named = |outcome: &Outcome| (*outcome, item(&outcome_prefix(*outcome), entry));
    Outcome::ALL.iter().map(named)
}

impl Draft {
    /// It is safe to repeat.
    pub(super) async fn index(&mut self, entries: &[(Numbering, LogEntry)]) -> Result<(), Halt> {
        let mut names = Vec::new();
        for (_, entry) in entries {
            names.extend(trail_items(entry));
            if let LogEntry::Delivery(delivery) = entry {
                let key = EntryKey::of(entry);
                names.extend(outcome_items(&key).map(|(_, name)| name));
                names.push(day_item(delivery.received_at));
            }
        }
        self.prefetch(names).await?;
        for (numbering, entry) in entries {
            self.index_one(*numbering, entry).await?;
            self.commit_if_full().await?;
        }
        Ok(())
    }

    async fn index_one(&mut self, numbering: Numbering, entry: &LogEntry) -> StoreResult<()> {
        let key = EntryKey::of(entry);
        let expires_at = Some(key.time() + LOG_RETENTION);
        let mut was_seen = numbering == Numbering::Replay;
        let mut new_items = Vec::new();
        for name in trail_items(entry) {
            match self.get::<IgnoredAny>(&name).await? {
                Some(_) => was_seen = true,
                None => new_items.push(name),
            }
        }
        for name in new_items {
            self.put(name, (), expires_at);
        }

        match entry {
            LogEntry::Change(change) if change.origin == Origin::Recovered && !was_seen => {
                self.edit_day(key.time(), |day| day.recovered += 1).await
            }
            LogEntry::Change(_) => Ok(()),
            LogEntry::Delivery(delivery) => {
                let mut counted_as = was_seen.then_some(Outcome::Applied);
                for (outcome, name) in outcome_items(&key) {
                    let exists = self.get::<IgnoredAny>(&name).await?.is_some();
                    let should_exist = outcome == delivery.outcome && needs_outcome_item(delivery);
                    if exists {
                        counted_as = Some(outcome);
                    }
                    if should_exist && !exists {
                        self.put(name, (), expires_at);
                    } else if exists && !should_exist {
                        self.delete(name);
                    }
                }
                if counted_as == Some(delivery.outcome) {
                    return Ok(());
                }
                let recount = |day: &mut DayCounts| {
                    if let Some(outcome) = counted_as {
                        *day.of(outcome) = day.of(outcome).saturating_sub(1);
                    }
                    *day.of(delivery.outcome) += 1;
                };
                self.edit_day(key.time(), recount).await
            }
        }
    }

    async fn edit_day(&mut self, time: Time, edit: impl FnOnce(&mut DayCounts)) -> StoreResult<()> {
        let name = day_item(time);
        let mut counts = self.get(&name).await?.unwrap_or_default();
        edit(&mut counts);
        self.put(name, counts, Some(time + LOG_RETENTION + DAY * 2));
        Ok(())
    }

    /// The counts of each day that has any, from the day of `since` on.
    pub(crate) async fn days(&self, since: Time) -> StoreResult<BTreeMap<Date, DayCounts>> {
        let mut days = BTreeMap::new();
        let add = |name: String, counts| {
            if let Ok(day) = name.trim_start_matches("day#").parse() {
                days.insert(day, counts);
            }
        };
        let range = Range::between(&day_item(since), "day#");
        self.visit(&range, usize::MAX, add).await?;
        Ok(days)
    }

    pub(crate) async fn delivery_counts(&self, since: Time) -> StoreResult<DeliveryCounts> {
        let mut counts = DeliveryCounts::default();
        for day in self.days(since).await?.into_values() {
            counts.applied += day.applied;
            counts.ignored += day.ignored;
            counts.quarantined += day.quarantined;
        }
        if counts.quarantined > 0 {
            let latest = self
                .newest(&outcome_prefix(Outcome::Quarantined), 1)
                .await?;
            counts.last_quarantined_at = latest.first().map(EntryKey::time);
        }
        Ok(counts)
    }

    /// The newest `limit` entries that are about the record, and as many that mention its id.
    pub(crate) async fn trail(&self, key: &RecordKey, limit: usize) -> StoreResult<Vec<EntryKey>> {
        let mut entries = BTreeSet::new();
        for prefix in [record_prefix(key), mention_prefix(&key.id)] {
            entries.extend(self.newest(&prefix, limit).await?);
        }
        Ok(entries.into_iter().collect())
    }

    async fn newest(&self, prefix: &str, limit: usize) -> StoreResult<Vec<EntryKey>> {
        let mut entries = Vec::new();
        let add = |name: String, _: IgnoredAny| entries.extend(entry_in(&name));
        self.visit(&Range::prefix(prefix), limit, add).await?;
        Ok(entries)
    }
}
