//! The numbered feed: the log's entries in one order that never changes.
//!
//! A log entry is keyed by a time taken before its write, so it can land behind one that a reader
//! has already passed. The feed fixes that by listing entries in *pages*. A page holds references
//! to a batch of entries, and is written under the next free number by a conditional put. So page
//! `n + 1` exists only once page `n` does, and a reader that goes by number misses nothing.
//!
//! The publisher appends what the log's stream gives it, and [`Feed::repair`] appends what the
//! stream missed. Bodies are read from the log by each reader, so an erasure reaches whatever has
//! not been read yet.

mod append;
mod cursor;
mod head;
mod id;
mod page;
pub mod probe;
pub(crate) mod publish;
mod published;
mod read;
mod repair;
mod scan;

use std::sync::Arc;

use mirror_model::{Account, Time};

pub use cursor::Cursor;
pub use id::MirrorId;
pub use page::{EntryKey, FeedPage, FeedStore, LOG_RETENTION, LogPart, Newest, Numbering};
pub use published::Republished;
pub use read::{FeedBatch, FeedEntry, FeedError};

use crate::removals::Redactor;
use crate::store::doc::Doc;
use crate::{Clock, LogEntry, Store, StoreResult};
use head::Head;
use page::PageMark;

/// One account's feed.
#[derive(Clone)]
pub struct Feed {
    store: Arc<dyn Store>,
    pages: Arc<dyn FeedStore>,
    clock: Arc<dyn Clock>,
}

impl Feed {
    pub fn new(store: Arc<dyn Store>, pages: Arc<dyn FeedStore>, clock: Arc<dyn Clock>) -> Self {
        Self {
            store,
            pages,
            clock,
        }
    }

    /// Notes that the feed exists from now on, unless that is noted already. Whatever the log
    /// held before is [`Numbering::History`].
    pub async fn begin(&self) -> StoreResult<()> {
        self.begun_head().await.map(drop)
    }

    /// The id of `account`, whose feed this is. `None` until the feed has begun.
    pub async fn id(&self, account: &Account) -> StoreResult<Option<MirrorId>> {
        let head = self.head().await?.value;
        let derived = head.began_at.map(|at| MirrorId::derived(account, at));
        Ok(head.id.or(derived))
    }

    /// The same, for a feed that begins now if it has not.
    pub async fn begun_id(&self, account: &Account) -> StoreResult<MirrorId> {
        self.begin().await?;
        Ok(self
            .id(account)
            .await?
            .expect("a feed that has begun has an id"))
    }

    /// For a mirror that has taken over another's records.
    pub async fn adopt_id(&self, id: &MirrorId) -> StoreResult<()> {
        let adopt = |head: &mut Head| head.id = Some(id.clone());
        self.begun_head().await?.update(&*self.store, adopt).await
    }

    /// Zero, or the time of the latest restore in milliseconds.
    pub(crate) async fn epoch(&self) -> StoreResult<u64> {
        Ok(self.head().await?.value.epoch)
    }

    /// For a feed that an earlier release began, the time of the latest restore or else of that beginning.
    pub async fn inherited_epoch_began_at(&self) -> StoreResult<Option<Time>> {
        let head = self.head().await?.value;
        let restored_at = Time::from_millis(head.epoch.cast_signed());
        let began_at = head.began_at.filter(|_| head.id.is_none());
        Ok(began_at.map(|began_at| began_at.max(restored_at)))
    }

    /// Takes out of entries whatever has been erased or purged since they were logged.
    pub async fn redact(&self, entries: impl Iterator<Item = &mut LogEntry>) -> StoreResult<()> {
        let redactor = Redactor::load(&*self.store).await?;
        for entry in entries {
            redactor.redact(entry);
        }
        Ok(())
    }

    /// Makes every cursor given out so far invalid, as a restore must.
    pub async fn renew_epoch(&self) -> StoreResult<()> {
        let now = self.clock.now().millis().unsigned_abs();
        let renew = |head: &mut Head| head.epoch = now.max(head.epoch + 1);
        self.head().await?.update(&*self.store, renew).await
    }

    /// The cursor before the first entry that the feed ever had.
    pub async fn start(&self) -> StoreResult<Cursor> {
        let epoch = self.head().await?.value.epoch;
        Ok(Cursor::after_page(epoch, PageMark::default()))
    }

    /// The cursor after the latest entry.
    pub async fn end(&self) -> StoreResult<Cursor> {
        let head = self.head().await?.value;
        let last = head.last_page(self.pages.last_pages(1).await?.first());
        Ok(Cursor::after_page(head.epoch, last))
    }

    /// The latest cursor that every entry dated `time` or later comes after. Some older entries
    /// may come after it too.
    pub async fn cursor_before(&self, time: Time) -> StoreResult<Cursor> {
        let end = self.end().await?;
        let reaches = |page: &FeedPage| page.reaches(time);
        Ok(match self.first_page_that(reaches, end.page).await? {
            Some(page) => Cursor::after_page(end.epoch, page.previous()),
            None => end,
        })
    }

    /// Searches the pages up to `last`, for a test that stays true once it has become true.
    ///
    /// It goes back from `last` in growing strides, and halves once it has gone too far. So a page
    /// near the end costs no more to find in a long feed than in a short one.
    async fn first_page_that(
        &self,
        test: impl Fn(&FeedPage) -> bool,
        last: u64,
    ) -> StoreResult<Option<FeedPage>> {
        let (mut low, mut high, mut found) = (1, last, None);
        let mut stride: u64 = 0;
        while low <= high {
            let middle = low + (high - low) / 2;
            let number = high.saturating_sub(stride).max(middle);
            stride = stride.saturating_mul(4).max(3);
            // If that page has expired, this is the next one that has not.
            match self.pages.pages(number, 1).await?.pop() {
                Some(page) if !test(&page) => low = page.number + 1,
                page => {
                    found = page.filter(|page| page.number <= last).or(found);
                    high = number - 1;
                }
            }
        }
        Ok(found)
    }

    async fn head(&self) -> StoreResult<Doc<Head>> {
        Doc::load(&*self.store, "feed").await
    }

    async fn begun_head(&self) -> StoreResult<Doc<Head>> {
        let (mut head, now) = (self.head().await?, self.clock.now());
        let begin = |head: &mut Head| {
            if head.began_at.is_none() {
                (head.began_at, head.id) = (Some(now), Some(MirrorId::random()));
                head.notes_published = true;
            }
        };
        head.update(&*self.store, begin).await?;
        Ok(head)
    }
}

impl FeedPage {
    /// Whether this page or an earlier one has an entry dated `time` or later.
    fn reaches(&self, time: Time) -> bool {
        self.newest.change.max(self.newest.delivery) >= time
    }
}
