//! Reads the feed's pages once, in step with a long pass through one part of the log.
//!
//! Each batch of the pass would otherwise search the feed anew, at many times the cost.

use std::collections::BTreeSet;

use super::Feed;
use super::page::{EntryKey, FeedPage, Newest, Numbering};
use crate::StoreResult;

const PAGES_PER_READ: usize = 50;

pub(super) struct Scan<'a> {
    feed: &'a Feed,
    next_page: u64,
    /// Of the last page that was read.
    newest: Newest,
    /// What the pages that were read list, and the pass has yet to get beyond.
    listed: BTreeSet<EntryKey>,
}

impl<'a> Scan<'a> {
    pub(super) async fn starting_at(feed: &'a Feed, first: &EntryKey) -> StoreResult<Self> {
        let last_page = feed.end().await?.page;
        let may_list = |page: &FeedPage| page.newest.reaches(first);
        let first_page = feed.first_page_that(may_list, last_page).await?;
        Ok(Self {
            feed,
            next_page: first_page.map_or(last_page + 1, |page| page.number),
            newest: Newest::default(),
            listed: BTreeSet::new(),
        })
    }

    /// Takes out of a batch the entries that were numbered in their turn. One that stays may still
    /// be in a later page.
    pub(super) async fn drop_listed(&mut self, batch: &mut Vec<EntryKey>) -> StoreResult<()> {
        let Some((first, last)) = batch.first().cloned().zip(batch.last().cloned()) else {
            return Ok(());
        };
        self.listed = self.listed.split_off(&first);
        loop {
            batch.retain(|key| !self.listed.contains(key));
            // Entries with one time may fill many pages, in any order.
            if batch.is_empty() || self.newest.of(last.part) > last.time() {
                return Ok(());
            }
            let pages = (self.feed.pages.pages(self.next_page, PAGES_PER_READ)).await?;
            let Some(page) = pages.last() else {
                return Ok(());
            };
            (self.next_page, self.newest) = (page.number + 1, page.newest);
            let pages = (pages.into_iter()).filter(|page| page.numbering != Numbering::Replay);
            let keys = pages.flat_map(|page| page.entries);
            (self.listed).extend(keys.filter(|key| key.part == first.part && *key >= first));
        }
    }
}
