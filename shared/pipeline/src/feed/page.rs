//! The feed's pages, and what the feed needs from storage.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use async_trait::async_trait;
use mirror_model::{DAY, InvalidInput, Time};
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::{LogEntry, Put, StoreResult};

/// How long the log keeps an entry, from the time in its key.
pub const LOG_RETENTION: Duration = DAY.saturating_mul(30);

/// The two partitions of the log.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogPart {
    Change,
    Delivery,
}

impl LogPart {
    pub fn name(self) -> &'static str {
        match self {
            Self::Change => "change",
            Self::Delivery => "delivery",
        }
    }
}

/// Names a log entry. Stored as `change/<id>` or `delivery/<id>`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr)]
pub struct EntryKey {
    pub part: LogPart,
    /// The entry's sort key, which starts with its time.
    pub id: String,
}

impl EntryKey {
    pub fn of(entry: &LogEntry) -> Self {
        let (part, id) = match entry {
            LogEntry::Change(change) => (LogPart::Change, change.log_id()),
            LogEntry::Delivery(delivery) => (LogPart::Delivery, delivery.id.clone()),
        };
        Self { part, id }
    }

    /// When the change was made, or the delivery received.
    pub fn time(&self) -> Time {
        let time = self.id.split('_').next().unwrap_or_default();
        time.parse().unwrap_or_default()
    }

    pub(super) fn has_expired(&self, now: Time) -> bool {
        self.time() + LOG_RETENTION <= now
    }
}

impl fmt::Display for EntryKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.part.name(), self.id)
    }
}

impl FromStr for EntryKey {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let (part, id) = match text.split_once('/') {
            Some(("change", id)) => (LogPart::Change, id.to_owned()),
            Some(("delivery", id)) => (LogPart::Delivery, id.to_owned()),
            _ => return Err(InvalidInput(format!("{text:?} names no log entry"))),
        };
        Ok(Self { part, id })
    }
}

/// Why a page's entries were numbered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Numbering {
    /// They were new in the log.
    New,
    /// `replay` applied them again.
    Replay,
    /// They were logged before the mirror had a feed. They are there for readers that ask for the
    /// past, and are not news.
    History,
}

/// The latest times among the entries of a page and of all pages before it. These never fall
/// from one page to the next, so pages can be searched by time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Newest {
    pub change: Time,
    pub delivery: Time,
}

impl Newest {
    pub(super) fn including(mut self, key: &EntryKey) -> Self {
        match key.part {
            LogPart::Change => self.change = self.change.max(key.time()),
            LogPart::Delivery => self.delivery = self.delivery.max(key.time()),
        }
        self
    }

    pub(super) fn of(self, part: LogPart) -> Time {
        match part {
            LogPart::Change => self.change,
            LogPart::Delivery => self.delivery,
        }
    }

    /// If not, the entry is neither in this page nor in an earlier one.
    pub(super) fn reaches(self, key: &EntryKey) -> bool {
        self.of(key.part) >= key.time()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FeedPage {
    /// From 1, without gaps.
    pub number: u64,
    pub written_at: Time,
    /// When the page before this one was written. A cursor carries its page's time, so one from
    /// another mirror, or from beyond a restored copy, is recognised even if its number exists.
    pub previous_written_at: Time,
    pub numbering: Numbering,
    pub newest: Newest,
    pub entries: Vec<EntryKey>,
}

/// Identifies a page. The default stands for the place before the first page.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct PageMark {
    pub(super) number: u64,
    pub(super) written_at: Time,
}

impl FeedPage {
    /// A page outlasts its entries by long enough for the repair pass to have noted its number.
    pub fn expires_at(&self) -> Time {
        let times = self.entries.iter().map(EntryKey::time);
        let latest = times.filter(|time| time.is_ahead_of(self.written_at)).max();
        latest.unwrap_or(self.written_at) + LOG_RETENTION + DAY * 5
    }

    pub(super) fn mark(&self) -> PageMark {
        PageMark {
            number: self.number,
            written_at: self.written_at,
        }
    }

    pub(super) fn previous(&self) -> PageMark {
        PageMark {
            number: self.number - 1,
            written_at: self.previous_written_at,
        }
    }
}

/// One account's pages, and its log by key. Every read reflects the latest writes.
#[async_trait]
pub trait FeedStore: Send + Sync {
    /// Stores the page unless its number is taken.
    async fn put_page(&self, page: &FeedPage) -> StoreResult<Put>;

    /// The first `limit` pages numbered `from` or higher. Fewer means that there are no more.
    async fn pages(&self, from: u64, limit: usize) -> StoreResult<Vec<FeedPage>>;

    /// The last `limit` pages, latest first.
    async fn last_pages(&self, limit: usize) -> StoreResult<Vec<FeedPage>>;

    /// Those that exist, in no order. `keys` holds no repeats.
    async fn log_entries(&self, keys: &[EntryKey]) -> StoreResult<Vec<LogEntry>>;
}
