//! Reads the feed from a cursor.

use std::collections::{BTreeMap, BTreeSet};

use mirror_model::{SECOND, Time};

use super::Feed;
use super::cursor::Cursor;
use super::page::{EntryKey, FeedPage, Numbering};
use crate::{LogEntry, Span, StoreError, StoreResult};

/// Pages hold from one entry to a hundred, so a read asks for a few and then for more.
const FIRST_PAGES_READ: usize = 4;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FeedError {
    #[error(
        "the cursor is too old: the log keeps 30 days, and some of what came after it has expired"
    )]
    Expired,
    #[error("the cursor is from another mirror, or from before this one was restored")]
    Foreign,
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Debug, Clone, PartialEq)]
pub struct FeedEntry {
    /// Where to go on from once this entry is handled.
    pub cursor: Cursor,
    pub numbering: Numbering,
    pub entry: LogEntry,
}

#[derive(Debug, Clone, PartialEq)]
pub struct FeedBatch {
    pub entries: Vec<FeedEntry>,
    /// Where to go on from once all of them are handled.
    pub next: Cursor,
    /// Whether to read again at once.
    pub more: bool,
    /// Entries between the cursor and `next` have expired. [`Feed::read`] refuses instead.
    pub skipped_expired: bool,
}

/// The entries after a cursor, before their bodies are read.
struct Listed {
    keys: Vec<(Cursor, Numbering, EntryKey)>,
    next: Cursor,
    more: bool,
    skipped_expired: bool,
}

impl Feed {
    /// Up to `limit` entries after the cursor. It passes over none.
    pub async fn read(&self, after: Cursor, limit: usize) -> Result<FeedBatch, FeedError> {
        let batch = self.read_surviving(after, limit).await?;
        if batch.skipped_expired {
            return Err(FeedError::Expired);
        }
        Ok(batch)
    }

    /// As [`Self::read`], for a reader that would rather go on with what has not expired.
    pub async fn read_surviving(
        &self,
        after: Cursor,
        limit: usize,
    ) -> Result<FeedBatch, FeedError> {
        let listed = self.list(after, limit.max(1)).await?;
        let keys: BTreeSet<_> = listed.keys.iter().map(|(.., key)| key.clone()).collect();
        let bodies = self.pages.log_entries(&Vec::from_iter(keys)).await?;
        let bodies: BTreeMap<_, _> = bodies
            .into_iter()
            .map(|entry| (EntryKey::of(&entry), entry))
            .collect();

        let mut batch = FeedBatch {
            entries: Vec::new(),
            next: listed.next,
            more: listed.more,
            skipped_expired: listed.skipped_expired,
        };
        for (cursor, numbering, key) in listed.keys {
            match bodies.get(&key) {
                Some(entry) => batch.entries.push(FeedEntry {
                    cursor,
                    numbering,
                    entry: entry.clone(),
                }),
                None if numbering == Numbering::History => {}
                // Only expiry removes an entry, and the clock that it went by may have been wrong.
                None => batch.skipped_expired = true,
            }
        }
        Ok(batch)
    }

    /// One entry as the log has it now.
    pub async fn entry(&self, key: &EntryKey) -> StoreResult<Option<LogEntry>> {
        let keys = std::slice::from_ref(key);
        Ok(self.pages.log_entries(keys).await?.pop())
    }

    /// Log entries that are later than any in the feed, and so wait for their number: up to `limit`
    /// changes and as many deliveries.
    pub async fn unnumbered(&self, limit: usize) -> StoreResult<Vec<LogEntry>> {
        let last = self.pages.last_pages(1).await?.pop();
        let newest = last.as_ref().map(|page| page.newest).unwrap_or_default();
        let now = self.clock.now();
        let numbered_at = last.map_or(now, |page| page.written_at.min(now));
        // An entry that is dated ahead of the clock says nothing of where the feed has got to.
        let after = |newest: Time| match newest.is_ahead_of(numbered_at) {
            true => Span::since(numbered_at - SECOND),
            false => Span::since(newest.next()),
        };
        let (deliveries, changes) = futures::try_join!(
            self.store.deliveries(after(newest.delivery), None, limit),
            self.store.changes(after(newest.change), None, limit),
        )?;
        let deliveries = deliveries.items.into_iter().map(LogEntry::Delivery);
        let changes = changes.items.into_iter().map(LogEntry::Change);
        Ok(deliveries.chain(changes).collect())
    }

    async fn list(&self, after: Cursor, limit: usize) -> Result<Listed, FeedError> {
        let head = self.head().await?.value;
        if after.epoch != head.epoch {
            return Err(FeedError::Foreign);
        }
        let (pages, mut more) = self.pages_from(after, limit).await?;
        let mut listed = Listed {
            keys: Vec::new(),
            next: after,
            more: false,
            skipped_expired: false,
        };
        for page in &pages {
            let at = listed.next;
            let mut passed = 0;
            if page.number == at.page {
                if page.mark() != at.mark() {
                    return Err(FeedError::Foreign);
                }
                passed = at.entries_passed();
            } else if page.number == at.page + 1 {
                if page.previous() != at.mark() {
                    return Err(FeedError::Foreign);
                }
                listed.skipped_expired |= !at.ends_its_page();
            } else {
                listed.skipped_expired = true;
            }
            for (index, key) in page.entries.iter().enumerate().skip(passed) {
                if listed.keys.len() == limit {
                    more = true;
                    break;
                }
                listed.next = Cursor::after_entry(head.epoch, page, index);
                listed.keys.push((listed.next, page.numbering, key.clone()));
            }
            if listed.keys.len() == limit {
                more |= pages.last() != Some(page);
                break;
            }
            listed.next = Cursor::after_page(head.epoch, page.mark());
        }
        listed.more = more;

        // No stored page is left, but the head may know of later ones that have expired.
        let known_end = Cursor::after_page(head.epoch, head.last_known_page);
        if !more && listed.next != known_end {
            if listed.next < known_end {
                (listed.next, listed.skipped_expired) = (known_end, true);
            } else if pages.is_empty() {
                return Err(FeedError::Foreign);
            }
        }
        Ok(listed)
    }

    /// The cursor's own page and enough after it for `limit` entries, and whether there may be more.
    async fn pages_from(&self, after: Cursor, limit: usize) -> StoreResult<(Vec<FeedPage>, bool)> {
        let (mut pages, mut from, mut wanted) = (Vec::new(), after.page, FIRST_PAGES_READ);
        loop {
            let read = self.pages.pages(from, wanted).await?;
            let more = read.len() == wanted;
            pages.extend(read);
            let later = pages.iter().filter(|page| page.number > after.page);
            let entries: usize = later.map(|page| page.entries.len()).sum();
            if !more || entries >= limit {
                return Ok((pages, more));
            }
            from = pages.last().map_or(from, |page| page.number + 1);
            wanted = (limit - entries).div_ceil((entries / pages.len()).max(1));
        }
    }
}
