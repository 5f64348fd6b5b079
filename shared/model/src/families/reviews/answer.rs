//! Whether a review has been answered.
//!
//! The vendor's `responded` also counts a reply that the site did not take, which no customer sees.

use crate::{Kind, Record};

impl Record {
    /// Whether it is a reply that never reached the site.
    pub fn is_failed_reply(&self) -> bool {
        self.key.kind == Kind::Reply && !self.deleted && self.text("status") == Some("failed")
    }

    fn has_only_failed_replies(&self, replies: &[Record]) -> bool {
        let counted = self.state.get("response_count").and_then(|it| it.as_u64());
        // A list may count a reply before any read has shown it.
        let are_all_known = counted.unwrap_or(0) <= self.tracking.children.len() as u64;
        are_all_known && !replies.is_empty() && replies.iter().all(Self::is_failed_reply)
    }

    /// Whether REST shows the review to have a reply that has not failed. `replies` are those of
    /// its replies that are not deleted.
    pub fn is_answered(&self, replies: &[Record]) -> bool {
        let responded = self.state.get("responded").is_some_and(|it| *it == true);
        responded && !self.has_only_failed_replies(replies)
    }
}
