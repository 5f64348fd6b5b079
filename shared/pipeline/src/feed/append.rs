//! Gives log entries their place in the feed.

use std::collections::BTreeSet;

use mirror_model::{DAY, Delivery, Time, Timer};

use super::Feed;
use super::page::{EntryKey, FeedPage, LogPart, Newest, Numbering, PageMark};
use crate::store::doc::{MAX_CONFLICTS, contended};
use crate::{LogEntry, Put, StoreResult};

pub(super) const ENTRIES_PER_PAGE: usize = 100;

/// A batch that the stream delivers again is nearly always within this many pages of the end.
/// If they are small, one read unit covers them.
const RECENT_PAGES: usize = 10;

/// Bounds the first search for entries that already have a number. One from the stream that is not
/// found within it is numbered again, which readers must tolerate anyway.
const PAGES_SEARCHED: usize = 1024;

/// Which earlier listing of an entry makes another needless. A replay's never does, since the bus is
/// not sent those.
#[derive(Clone, Copy)]
pub(super) enum Unless {
    /// As news or as history.
    Listed,
    /// Only as news. An entry that was still in the stream at an upgrade is news, even if
    /// the repair pass reached it first.
    ListedAsNews,
    Never,
}

impl Feed {
    /// Numbers those of the entries that have no number yet.
    pub async fn append(&self, entries: &[LogEntry]) -> StoreResult<()> {
        let keys: Vec<_> = entries.iter().map(EntryKey::of).collect();
        let added = self.add(&keys, Numbering::New, Unless::ListedAsNews);
        added.await.map(drop)
    }

    /// Numbers a replayed delivery again. The stream does not, since a replay only rewrites it.
    pub async fn append_replayed(&self, delivery: &Delivery) -> StoreResult<()> {
        let keys = [EntryKey {
            part: LogPart::Delivery,
            id: delivery.id.clone(),
        }];
        let added = self.add(&keys, Numbering::Replay, Unless::Never);
        added.await.map(drop)
    }

    /// Returns how many it numbered.
    pub(super) async fn add(
        &self,
        keys: &[EntryKey],
        numbering: Numbering,
        unless: Unless,
    ) -> StoreResult<usize> {
        let (mut added, mut recent) = (0, Vec::new());
        for keys in keys.chunks(ENTRIES_PER_PAGE) {
            added += self.add_page(keys, numbering, unless, &mut recent).await?;
        }
        Ok(added)
    }

    /// `recent` has the last pages, newest first, or is empty if they have yet to be read.
    async fn add_page(
        &self,
        keys: &[EntryKey],
        numbering: Numbering,
        unless: Unless,
        recent: &mut Vec<FeedPage>,
    ) -> StoreResult<usize> {
        for _ in 0..MAX_CONFLICTS {
            // The put below succeeds only if these are still the last pages, so two writers that
            // race with the same entry cannot both number it.
            if recent.is_empty() {
                *recent = self.pages.last_pages(RECENT_PAGES).await?;
            }
            let now = self.clock.now();
            let mut missing: BTreeSet<_> = keys.iter().collect();
            // The repair pass may meet an entry that has outlived the page that listed it.
            if matches!(unless, Unless::Listed) {
                missing.retain(|key| !key.has_expired(now));
            }
            self.drop_listed(&mut missing, recent, unless).await?;
            let mut entries = keys.to_vec();
            entries.retain(|key| missing.remove(key));
            if entries.is_empty() {
                return Ok(0);
            }

            let previous = self.last_page_written(recent.first(), now).await?;
            let newest_so_far = recent.first().map(|page| page.newest).unwrap_or_default();
            let page = FeedPage {
                number: previous.number + 1,
                written_at: now,
                previous_written_at: previous.written_at,
                numbering,
                newest: entries.iter().fold(newest_so_far, Newest::including),
                entries,
            };
            if self.pages.put_page(&page).await? == Put::Stored {
                let added = page.entries.len();
                recent.insert(0, page);
                recent.truncate(RECENT_PAGES);
                return Ok(added);
            }
            recent.clear();
        }
        Err(contended(&"the end of the feed"))
    }

    /// A later page cannot have expired before one that was written lately. It can before an old
    /// one, or one that is dated ahead of the clock.
    async fn last_page_written(
        &self,
        stored: Option<&FeedPage>,
        now: Time,
    ) -> StoreResult<PageMark> {
        match stored {
            Some(page) if Timer::new(page.written_at, DAY).is_running(now) => Ok(page.mark()),
            _ => Ok(self.begun_head().await?.value.last_page(stored)),
        }
    }

    /// Takes out of `missing` the entries that a page already lists.
    async fn drop_listed(
        &self,
        missing: &mut BTreeSet<&EntryKey>,
        recent: &[FeedPage],
        unless: Unless,
    ) -> StoreResult<()> {
        unless.drop_those_in(recent, missing);

        // Usually the entries are newer than anything in earlier pages, and no search is needed.
        let Some(oldest_recent) = recent.get(RECENT_PAGES - 1) else {
            return Ok(());
        };
        if matches!(unless, Unless::Never) {
            return Ok(());
        }
        // One entry that is dated ahead of the clock makes every page from its own on reach all
        // entries until that date. So this also leaves out the pages written before an entry was.
        let now = self.clock.now();
        let is_likely = |page: &FeedPage, key: &EntryKey| {
            page.newest.reaches(key) && !key.time().min(now).is_ahead_of(page.written_at)
        };
        self.search(missing, oldest_recent, unless, is_likely, PAGES_SEARCHED)
            .await?;
        // The repair pass meets an entry many times, so it has to be sure.
        if matches!(unless, Unless::Listed) {
            let is_possible = |page: &FeedPage, key: &EntryKey| page.newest.reaches(key);
            self.search(missing, oldest_recent, unless, is_possible, usize::MAX)
                .await?;
        }
        Ok(())
    }

    /// Reads about `most_pages` pages, from the first that may list an entry up to `end`.
    async fn search(
        &self,
        missing: &mut BTreeSet<&EntryKey>,
        end: &FeedPage,
        unless: Unless,
        may_list: impl Fn(&FeedPage, &EntryKey) -> bool,
        most_pages: usize,
    ) -> StoreResult<()> {
        let may_list_one = |page: &FeedPage| missing.iter().any(|key| may_list(page, key));
        if !may_list_one(end) {
            return Ok(());
        }
        let Some(first) = self.first_page_that(may_list_one, end.number - 1).await? else {
            return Ok(());
        };
        let (mut from, mut limit) = (first.number, RECENT_PAGES);
        while !missing.is_empty() && from < end.number && limit < most_pages {
            let pages = self.pages.pages(from, limit).await?;
            unless.drop_those_in(&pages, missing);
            from = pages.last().map_or(u64::MAX, |page| page.number + 1);
            limit = PAGES_SEARCHED.min(limit * 2);
        }
        Ok(())
    }
}

impl Unless {
    fn drop_those_in(self, pages: &[FeedPage], missing: &mut BTreeSet<&EntryKey>) {
        let counts = |page: &&FeedPage| match self {
            Self::Listed => page.numbering != Numbering::Replay,
            Self::ListedAsNews => page.numbering == Numbering::New,
            Self::Never => false,
        };
        for key in pages.iter().filter(counts).flat_map(|page| &page.entries) {
            missing.remove(key);
        }
    }
}
