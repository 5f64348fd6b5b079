//! Numbers the log entries that the stream did not bring.
//!
//! The stream's trigger gives up on a batch after 20 retries, and locally nothing reads the stream
//! while `serve` is stopped. So this pass lists the log from where it last got to and appends
//! whatever the feed lacks. It may run at any time, beside the publisher or another repair.

use std::time::Duration;

use mirror_model::{DAY, MINUTE, Time};

use super::Feed;
use super::append::{ENTRIES_PER_PAGE, Unless};
use super::head::Head;
use super::page::{EntryKey, LogPart, Numbering};
use super::scan::Scan;
use crate::{Batch, Span, StoreResult};

/// An entry normally reaches the log within this long of the time in its key, so each pass lists
/// this stretch again.
const SETTLES_WITHIN: Duration = MINUTE.saturating_mul(5);

/// A delivery is keyed by its receipt and may then wait in a queue, for 14 days at most. Once a
/// day the pass goes back this far for such deliveries.
const QUEUED_AT_MOST: Duration = DAY.saturating_mul(15);

/// A clock that is set back dates changes before where the pass has got to, and if no pass runs until
/// it has caught up, none notices. Once a day the pass goes back this far for such changes.
const CHANGES_RECHECKED: Duration = DAY.saturating_mul(3);

/// Progress is saved once it spares later passes this many entries. Listing a few again is cheaper
/// than a write for each pass, and an idle mirror then writes only once a day.
const WORTH_SAVING: usize = 20;

impl Feed {
    /// Returns how many entries it numbered. It stops early at `deadline`, and the next pass goes on.
    pub async fn repair(&self, deadline: Time) -> StoreResult<usize> {
        let mut head = self.begun_head().await?;
        let now = self.clock.now();
        let mut checked = head.value.clone();
        checked.forget_marks_ahead_of(now);
        let recheck = now >= checked.rechecked_at + DAY;
        if recheck {
            checked.rechecked_at = now;
            for (part, reach) in [
                (LogPart::Delivery, QUEUED_AT_MOST),
                (LogPart::Change, CHANGES_RECHECKED),
            ] {
                let until = checked.checked_until(part);
                *until = (now - reach).min(*until);
            }
        }

        // A feed that began by a wrong clock has no date that sets its history apart.
        let began_at = checked.began_at.unwrap_or(now);
        let began_at = if began_at.is_ahead_of(now) {
            Time::MIN
        } else {
            began_at
        };
        let (mut numbered, mut settled) = (0, 0);
        for part in [LogPart::Change, LogPart::Delivery] {
            let span = Span::since(*checked.checked_until(part));
            let (mut after, mut scan) = (None, None);
            let reached = loop {
                let batch = self.keys_in(part, span, after.as_deref()).await?;
                let is_settled = |key: &&EntryKey| key.time() + SETTLES_WITHIN < now;
                settled += batch.items.iter().filter(is_settled).count();
                if scan.is_none()
                    && let (Some(first), Some(_)) = (batch.items.first(), &batch.next)
                {
                    scan = Some(Scan::starting_at(self, first).await?);
                }
                let mut keys = batch.items.clone();
                if let Some(scan) = &mut scan {
                    scan.drop_listed(&mut keys).await?;
                }
                let (history, new) = keys.split_at(keys.partition_point(|it| it.time() < began_at));
                for (keys, numbering) in [(history, Numbering::History), (new, Numbering::New)] {
                    numbered += self.add(keys, numbering, Unless::Listed).await?;
                }
                match (batch.next, batch.items.last()) {
                    (None, _) => break now,
                    (Some(_), Some(last)) if self.clock.now() >= deadline => break last.time(),
                    (next, _) => after = next,
                }
            };
            *checked.checked_until(part) = reached.min(now - SETTLES_WITHIN).max(span.from);
        }

        if recheck || settled >= WORTH_SAVING {
            let last_page = self.pages.last_pages(1).await?.pop();
            let save = |head: &mut Head| {
                *head = Head {
                    epoch: head.epoch,
                    id: head.id.clone(),
                    last_known_page: head.last_page(last_page.as_ref()),
                    ..checked.clone()
                };
            };
            head.update(&*self.store, save).await?;
        }
        Ok(numbered)
    }

    async fn keys_in(
        &self,
        part: LogPart,
        span: Span,
        after: Option<&str>,
    ) -> StoreResult<Batch<EntryKey>> {
        let key = |id| EntryKey { part, id };
        let (items, next) = match part {
            LogPart::Change => {
                let batch = self.store.changes(span, after, ENTRIES_PER_PAGE).await?;
                let keys = batch.items.iter().map(|change| key(change.log_id()));
                (keys.collect(), batch.next)
            }
            LogPart::Delivery => {
                let batch = self.store.deliveries(span, after, ENTRIES_PER_PAGE).await?;
                let keys = batch.items.into_iter().map(|delivery| key(delivery.id));
                (keys.collect(), batch.next)
            }
        };
        Ok(Batch { items, next })
    }
}
