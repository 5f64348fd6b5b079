//! A place in the feed.

use std::fmt;
use std::str::FromStr;

use mirror_model::{InvalidInput, Time};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::page::{FeedPage, PageMark};

/// More entries than any page has.
const WHOLE_PAGE: u8 = u8::MAX;

/// The place just after one entry. To users it is opaque text. Cursors of one feed compare in
/// the feed's order.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr,
)]
pub struct Cursor {
    pub(super) epoch: u64,
    pub(super) page: u64,
    /// How many of the page's entries come before this place.
    passed: u8,
    written_at: Time,
}

impl Cursor {
    /// No cursor's text is longer.
    pub const LONGEST_TEXT: usize = 52;

    /// For text that was given as a cursor, and is none.
    pub fn refusal(text: &str) -> InvalidInput {
        InvalidInput(format!(
            "{text:?} is not a cursor: copy one whole, as the mirror gave it"
        ))
    }

    pub(super) fn after_page(epoch: u64, page: PageMark) -> Self {
        Self {
            epoch,
            page: page.number,
            passed: WHOLE_PAGE,
            written_at: page.written_at,
        }
    }

    pub(super) fn after_entry(epoch: u64, page: &FeedPage, index: usize) -> Self {
        let mut cursor = Self::after_page(epoch, page.mark());
        if index + 1 < page.entries.len() {
            cursor.passed = index as u8 + 1;
        }
        cursor
    }

    /// When the entry before this place was numbered.
    pub fn numbered_at(self) -> Time {
        self.written_at
    }

    /// The same place once the epoch of `old` has been renewed to that of `new`. Only a cursor that
    /// was restored along with the feed may be carried over. One of another epoch stays as it is.
    pub fn carried_over(mut self, old: Self, new: Self) -> Self {
        if self.epoch == old.epoch {
            self.epoch = new.epoch;
        }
        self
    }

    pub(super) fn mark(self) -> PageMark {
        PageMark {
            number: self.page,
            written_at: self.written_at,
        }
    }

    pub(super) fn entries_passed(self) -> usize {
        self.passed.into()
    }

    pub(super) fn ends_its_page(self) -> bool {
        self.passed == WHOLE_PAGE
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (epoch, page, passed) = (self.epoch, self.page, self.passed);
        let written_at = self.written_at.millis();
        write!(f, "{epoch:x}-{page:x}-{passed:x}-{written_at:012x}")
    }
}

impl FromStr for Cursor {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let parse = || {
            let parts: Vec<_> = text.trim().trim_matches('"').split('-').collect();
            let [epoch, page, passed, written_at] = parts[..] else {
                return None;
            };
            if written_at.len() != 12 {
                return None;
            }
            Some(Self {
                epoch: u64::from_str_radix(epoch, 16).ok()?,
                page: i64::from_str_radix(page, 16).ok()?.unsigned_abs(),
                passed: u8::from_str_radix(passed, 16).ok()?,
                written_at: Time::from_millis(i64::from_str_radix(written_at, 16).ok()?),
            })
        };
        parse().ok_or_else(|| Self::refusal(text))
    }
}
