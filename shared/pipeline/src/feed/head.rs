//! The feed's one item that never expires.

use mirror_model::Time;
use serde::{Deserialize, Serialize};

use super::id::MirrorId;
use super::page::{FeedPage, LogPart, PageMark};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Head {
    /// Named by every cursor. It changes at a restore.
    pub(super) epoch: u64,
    pub(super) began_at: Option<Time>,
    /// Unset in a mirror from before there were ids.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) id: Option<MirrorId>,
    /// The publisher has noted what the bus took ever since the feed began.
    pub(super) notes_published: bool,
    /// The last page as of the latest repair, so that numbering goes on after every page has
    /// expired. Appending does not update it, which would double the feed's writes.
    pub(super) last_known_page: PageMark,
    /// The repair pass has found every entry dated before these.
    pub(super) changes_checked_until: Time,
    pub(super) deliveries_checked_until: Time,
    /// When the repair pass last went back for deliveries that were logged long after their receipt.
    pub(super) rechecked_at: Time,
}

impl Head {
    /// The last page ever written, given the last that is still stored.
    pub(super) fn last_page(&self, stored: Option<&FeedPage>) -> PageMark {
        match stored {
            Some(page) if page.number >= self.last_known_page.number => page.mark(),
            _ => self.last_known_page,
        }
    }

    /// Marks that are ahead of the clock would pass over new entries, so the log is checked afresh.
    pub(super) fn forget_marks_ahead_of(&mut self, now: Time) {
        let checked_until = self
            .changes_checked_until
            .max(self.deliveries_checked_until);
        if self.rechecked_at.is_ahead_of(now) || checked_until > now {
            self.changes_checked_until = Time::MIN;
            self.deliveries_checked_until = Time::MIN;
            self.rechecked_at = Time::MIN;
        }
    }

    pub(super) fn checked_until(&mut self, part: LogPart) -> &mut Time {
        match part {
            LogPart::Change => &mut self.changes_checked_until,
            LogPart::Delivery => &mut self.deliveries_checked_until,
        }
    }
}
