//! Notes which of the feed's entries the bus has taken, and publishes the others.
//!
//! The stream's trigger gives up on a batch after 20 retries. Its entries get their numbers all the
//! same, from the publisher or from [`Feed::repair`], so the feed cannot show by itself that the bus
//! lacks them. The publisher therefore notes what it has published, and whatever stays unnoted is
//! sent from the log. A note that is lost repeats an event, and never loses one.

use std::collections::BTreeSet;
use std::ops::Range;

use mirror_model::Time;
use serde::{Deserialize, Serialize};

use super::Feed;
use super::append::ENTRIES_PER_PAGE;
use super::page::{EntryKey, FeedPage, Numbering};
use crate::store::doc::Doc;
use crate::{LogEntry, Publisher, StoreResult};

/// Entry `i` of page `n` has the position `n * PAGE + i`.
const PAGE: u64 = ENTRIES_PER_PAGE as u64;

/// A batch is nearly always within this many pages of the end.
const RECENT_PAGES: usize = 4;
const PAGES_PER_READ: usize = 50;

/// Keeps the item small. Beyond this, the shortest stretch is forgotten.
const MOST_STRETCHES: usize = 50;

/// After this many, a pass takes the bus to be down.
const MOST_REFUSALS: usize = 10;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Published {
    /// The positions that the bus is not owed, in order and apart. Normally this is one stretch.
    stretches: Vec<Range<u64>>,
    /// The end of the feed when a pass last found something missing. Later entries may still be
    /// on their way through the stream.
    overdue_before: u64,
}

/// What a pass of [`Feed::publish_missed`] did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Republished {
    pub entries: usize,
    /// The next pass tries these again.
    pub refused: usize,
}

impl Feed {
    /// Notes that the bus has taken these entries.
    pub async fn note_published(&self, entries: &[&LogEntry]) -> StoreResult<()> {
        let mut keys = BTreeSet::from_iter(entries.iter().map(|entry| EntryKey::of(entry)));
        let recent = RECENT_PAGES.max(entries.len() / ENTRIES_PER_PAGE + 1);
        let mut taken = take_positions(&self.pages.last_pages(recent).await?, &mut keys);
        let Some(mut published) = self
            .published(taken.iter().map(|it| it.start).min())
            .await?
        else {
            return Ok(());
        };
        if !keys.is_empty() {
            let first = published.value.first_missing(0) / PAGE;
            let older = self.pages.pages(first, PAGES_PER_READ).await?;
            taken.extend(take_positions(&older, &mut keys));
        }
        published.update(&*self.store, |it| it.add(&taken)).await
    }

    /// Publishes the entries that the bus lacks now, and already lacked at the previous pass. It
    /// stops early at `deadline`, and the next pass goes on.
    pub async fn publish_missed(
        &self,
        publisher: &Publisher,
        deadline: Time,
    ) -> StoreResult<Republished> {
        let mut report = Republished::default();
        let last = self.pages.last_pages(1).await?.pop();
        let end = last.map(|page| (page.number + 1) * PAGE);
        let Some((mut published, end)) = self.published(end).await?.zip(end) else {
            return Ok(report);
        };
        let overdue_before = published.value.overdue_before;
        if published.value.first_missing(0) < end {
            let note_end = |published: &mut Published| published.overdue_before = end;
            published.update(&*self.store, note_end).await?;
        }

        let mut from = published.value.first_missing(0);
        while from < overdue_before && report.refused < MOST_REFUSALS {
            let Some(page) = self.pages.pages(from / PAGE, 1).await?.pop() else {
                break;
            };
            // Pages between `from` and this one have expired.
            let expired = from..page.number * PAGE;
            let mut settled = vec![expired];
            if page.number * PAGE < overdue_before {
                let sent = self.publish_page(&page, &published.value, publisher, &mut report);
                settled.extend(sent.await?);
            }
            let add = |published: &mut Published| published.add(&settled);
            published.update(&*self.store, add).await?;
            from = published.value.first_missing((page.number + 1) * PAGE);
            if self.clock.now() >= deadline {
                break;
            }
        }
        Ok(report)
    }

    /// Returns the positions that are no longer owed.
    async fn publish_page(
        &self,
        page: &FeedPage,
        published: &Published,
        publisher: &Publisher,
        report: &mut Republished,
    ) -> StoreResult<Vec<Range<u64>>> {
        let mut owed = Vec::from_iter(positions(page).filter(|(position, _)| {
            page.numbering == Numbering::New && !published.has(position.start)
        }));
        let keys = Vec::from_iter(owed.iter().map(|(_, key)| (*key).clone()));
        // An entry that has expired or been purged is not in the log, and so is not sent.
        let mut entries = self.pages.log_entries(&keys).await?;
        entries.sort_by_cached_key(|entry| {
            let key = EntryKey::of(entry);
            keys.iter().position(|listed| *listed == key)
        });

        // One entry that the bus refuses must not hold up those behind it.
        let (mut rest, mut unsent) = (&entries[..], BTreeSet::new());
        while report.refused < MOST_REFUSALS
            && let Err(index) = publisher.publish(rest).await
        {
            report.refused += 1;
            unsent.insert(EntryKey::of(&rest[index]));
            rest = &rest[index + 1..];
        }
        if report.refused == MOST_REFUSALS {
            unsent.extend(rest.iter().map(EntryKey::of));
        }
        report.entries += entries.len() - unsent.len();
        owed.retain(|(_, key)| unsent.contains(key));
        let settled = positions(page).filter(|entry| !owed.contains(entry));
        Ok(settled.map(|(position, _)| position).collect())
    }

    /// The notes. If there are none yet, they are begun. A feed from before there were notes owes
    /// the bus nothing before `present`, and without that they cannot be begun.
    async fn published(&self, present: Option<u64>) -> StoreResult<Option<Doc<Published>>> {
        let mut published = Doc::<Published>::load(&*self.store, "published").await?;
        if published.value.stretches.is_empty() {
            let Some(present) = present else {
                return Ok(None);
            };
            let has_all_notes = self.head().await?.value.notes_published;
            let not_owed = 0..if has_all_notes { PAGE } else { present };
            let begin = |published: &mut Published| {
                if published.stretches.is_empty() {
                    published.stretches.push(not_owed.clone());
                }
            };
            published.update(&*self.store, begin).await?;
        }
        Ok(Some(published))
    }
}

impl Published {
    fn has(&self, position: u64) -> bool {
        self.first_missing(position) != position
    }

    fn first_missing(&self, from: u64) -> u64 {
        let around = self.stretches.iter().find(|it| it.contains(&from));
        around.map_or(from, |stretch| stretch.end)
    }

    fn add(&mut self, positions: &[Range<u64>]) {
        let mut all = [&self.stretches, positions].concat();
        all.retain(|stretch| !stretch.is_empty());
        all.sort_by_key(|stretch| stretch.start);
        self.stretches.clear();
        for stretch in all {
            match self.stretches.last_mut() {
                Some(last) if stretch.start <= last.end => last.end = last.end.max(stretch.end),
                _ => self.stretches.push(stretch),
            }
        }
        while self.stretches.len() > MOST_STRETCHES {
            let length = |index: &usize| self.stretches[*index].end - self.stretches[*index].start;
            let shortest = (1..self.stretches.len()).min_by_key(length);
            self.stretches.remove(shortest.unwrap_or(1));
        }
    }
}

/// Each entry with its position. The last one also takes the page's unused positions, so that the
/// stretches of one page and the next join.
fn positions(page: &FeedPage) -> impl Iterator<Item = (Range<u64>, &EntryKey)> {
    let (first, next_page) = (page.number * PAGE, (page.number + 1) * PAGE);
    let used_until = first + page.entries.len() as u64;
    (first..).zip(&page.entries).map(move |(at, key)| {
        let is_last = at + 1 == used_until;
        (at..if is_last { next_page } else { at + 1 }, key)
    })
}

/// The positions of those `keys` that the pages list as new. It takes these out of `keys`.
fn take_positions(pages: &[FeedPage], keys: &mut BTreeSet<EntryKey>) -> Vec<Range<u64>> {
    let new = pages.iter().filter(|page| page.numbering == Numbering::New);
    let listed = new.flat_map(positions).filter(|(_, key)| keys.remove(key));
    listed.map(|(position, _)| position).collect()
}
