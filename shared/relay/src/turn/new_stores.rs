//! Gives a group's destination the first events of a new store.
//!
//! Those can come before REST has shown the store's tags, folder and code. The position passes
//! them, so that they delay no other store's. They are sent if the store turns out to be a member.

use mirror_model::{DAY, LocationId, Time, has_passed};
use mirror_pipeline::feed::{EntryKey, FeedError};

use super::Turn;
use crate::compose::ENTRIES_PER_READ;
use crate::progress::{Retry, Source};

/// The log keeps nothing for longer.
const LONGEST_WAIT: std::time::Duration = DAY.saturating_mul(30);

impl Turn<'_> {
    pub(super) fn note_undecided_stores(&mut self) {
        for (id, since) in self.composer.take_left_undecided() {
            let oldest = self.progress.undecided_stores.entry(id).or_insert(since);
            *oldest = since.min(*oldest);
        }
    }

    /// The read that shows a store publishes a change, so a turn follows it.
    pub(super) async fn settle_undecided_stores(&mut self) -> Result<(), FeedError> {
        let stores = self.progress.undecided_stores.clone();
        let ids = Vec::from_iter(stores.keys().copied());
        self.composer.membership.look_up(ids).await?;
        let queued = self.progress.retries.len();
        for (id, since) in stores {
            let is_settled = if self.composer.membership.has(Some(id)).await? {
                self.queue_passed_entries(id, since).await?
            } else {
                !self.composer.membership.is_undecided(id)
                    || has_passed(LONGEST_WAIT, since, self.now())
            };
            if is_settled {
                self.progress.undecided_stores.remove(&id);
            }
        }
        // They are older than the news, so they go first.
        if self.progress.retries.len() > queued {
            self.send_retries().await?;
        }
        Ok(())
    }

    /// Returns false if there was no room for them all. The rest then wait for the next turn.
    async fn queue_passed_entries(
        &mut self,
        store: LocationId,
        since: Time,
    ) -> Result<bool, FeedError> {
        let (feed, position) = (&self.relay.feed, self.progress.position);
        let mut after = feed.cursor_before(since).await?;
        while after < position {
            let batch = feed.read_surviving(after, ENTRIES_PER_READ).await?;
            for listed in &batch.entries {
                let entry = EntryKey::of(&listed.entry);
                let was_passed = listed.cursor <= position
                    && listed.entry.location_id() == Some(store)
                    && entry.time() >= since
                    && self.progress.scope.includes(listed);
                if !was_passed {
                    continue;
                }
                for (index, _) in self.composer.messages(&listed.entry).await? {
                    let source = Source::SetAside {
                        entry: entry.clone(),
                        index,
                    };
                    if !self.progress.queue(Retry::untried(source, self.now())) {
                        self.progress.undecided_stores.insert(store, entry.time());
                        return Ok(false);
                    }
                }
            }
            if !batch.more {
                break;
            }
            after = batch.next;
        }
        Ok(true)
    }
}
