//! Chooses the one attempt that a failing destination gets for each wait.

use std::time::Duration;

use mirror_model::{SECOND, Time};
use mirror_pipeline::feed::{Cursor, FeedError};

use super::Turn;
use crate::compose::Item;
use crate::progress::{EARLY_PROBES, Outage};
use crate::transport::{Answer, Verdict};

/// An outage shorter than this ends with every message still in order.
const PATIENCE: Duration = SECOND.saturating_mul(20);

impl Turn<'_> {
    pub(super) fn note_failure_at_position(&mut self, item: &Item, answer: &Answer) {
        let beginning = Outage::beginning(self.now(), item.place, item.before);
        let outage = self.progress.outage.get_or_insert(beginning);
        outage.message = item.place;
        outage.refused = answer.verdict == Verdict::Refused;
        self.prolong_outage(answer);
    }

    /// Starts the next wait.
    pub(super) fn prolong_outage(&mut self, answer: &Answer) {
        let Some(mut outage) = self.progress.outage.take() else {
            return;
        };
        outage.failures += 1;
        outage.retry_at = self.retry_time(outage.failures, answer);
        outage.probe_at = self.probe_time(&outage, answer);
        self.progress.outage = Some(outage);
    }

    fn probe_time(&self, outage: &Outage, answer: &Answer) -> Option<Time> {
        if answer.verdict == Verdict::Unavailable {
            return None;
        }
        // A receiver that has turned down single messages before is probably doing so again.
        let is_choosy = outage.refused || !self.progress.retries.is_empty();
        let patience = if is_choosy { Duration::ZERO } else { PATIENCE };
        let soonest = match answer.retry_after {
            Some(_) => outage.retry_at,
            None => self.now() + SECOND / 2,
        };
        Some(soonest.max(outage.since + patience))
    }

    pub(super) async fn try_during_outage(&mut self) -> Result<(), FeedError> {
        let (now, Some(outage)) = (self.now(), self.progress.outage.clone()) else {
            return Ok(());
        };
        if !self.may_send() {
            return Ok(());
        }
        // A crash may have hidden that one was sent.
        if outage.probe_at.is_some_and(|at| at <= now) {
            self.note_probed_up_to(self.end);
        }
        if outage.early_probe_at(self.end).is_some_and(|at| at <= now) {
            return self.probe_early(&outage).await;
        }
        if now < outage.retry_at {
            return Ok(());
        }
        // Attempts alternate between the message at the position and another.
        let mut answer = None;
        if outage.failures % 2 == 1 && outage.probe_at.is_some_and(|at| at <= now) {
            if outage.failures % 4 == 3 {
                answer = self.send_oldest_retry().await?;
            }
            if answer.is_none() {
                answer = self.probe_in_turn(&outage).await?;
            }
        }
        match answer {
            Some(answer) => self.prolong_outage(&answer),
            None => self.send_news().await?,
        }
        Ok(())
    }

    async fn probe_early(&mut self, outage: &Outage) -> Result<(), FeedError> {
        let Some(item) = self.find_unseen(outage).await? else {
            return Ok(());
        };
        let answer = self.probe(&item).await;
        let probe_at = self.probe_time(outage, &answer);
        if let Some(outage) = &mut self.progress.outage {
            // A receiver that refuses is up, so whatever comes next is always worth a try.
            let fewest = u8::from(outage.refused && answer.verdict == Verdict::Refused);
            outage.early_probes_left = fewest.max(outage.early_probes_left - 1);
            outage.probe_at = probe_at;
        }
        if answer.retry_after.is_some() {
            self.prolong_outage(&answer);
        }
        Ok(())
    }

    /// `None` if there is no later message.
    async fn probe_in_turn(&mut self, outage: &Outage) -> Result<Option<Answer>, FeedError> {
        let item = match self.find_unseen(outage).await? {
            Some(item) => Some(item),
            None => self.find_at_random(outage).await?,
        };
        match item {
            Some(item) => Ok(Some(self.probe(&item).await)),
            None => Ok(None),
        }
    }

    /// The receiver may have kept a probe, and would then drop that message in its place.
    fn note_probed_up_to(&mut self, cursor: Cursor) {
        if let Some(last_words) = &mut self.progress.last_words {
            last_words.repeats_until = last_words.repeats_until.max(Some(cursor));
        }
    }

    async fn probe(&mut self, item: &Item) -> Answer {
        // It may have been numbered since the turn began.
        self.note_probed_up_to(item.place.cursor);
        let (attempt, answer) = self.attempt_item(item).await;
        self.record(attempt, &answer, &item.content);
        if answer.is_settled() {
            self.note_settled(item, &answer);
            // People can read two alerts in either order, and would mind a repeat.
            if !self.destination.gets_alerts() {
                let overtaker = (item.place, item.records.clone());
                self.progress.overtakers.push(overtaker);
            }
        }
        answer
    }

    /// Looks on from where the last search ended. The first probe is the nearest message. Later
    /// ones are the newest, of another event if there is one, which is the least likely to be bad too.
    async fn find_unseen(&mut self, outage: &Outage) -> Result<Option<Item>, FeedError> {
        let last_failed = self.progress.attempts.last().map(|it| it.event.clone());
        let is_first = outage.early_probes_left == EARLY_PROBES;
        let (mut after, mut found) = (outage.probe_after.max(self.progress.position), None);
        loop {
            let stretch = self.read(after).await?;
            let mut later = later_than(outage, stretch.items);
            if is_first && let Some(nearest) = later.next() {
                (after, found) = (nearest.place.cursor, Some(nearest));
                break;
            }
            let candidates = found.into_iter().chain(later);
            found = candidates.max_by_key(|item| Some(item.content.event()) != last_failed);
            after = stretch.end;
            if !stretch.more || !self.has_time() {
                break;
            }
        }
        if let Some(outage) = &mut self.progress.outage {
            outage.probe_after = after;
        }
        Ok(found)
    }

    /// Gives every waiting message a chance, in case both the nearest and the newest are bad.
    async fn find_at_random(&self, outage: &Outage) -> Result<Option<Item>, FeedError> {
        let (mut after, mut found) = (self.progress.position, None);
        loop {
            let stretch = self.read(after).await?;
            let mut later: Vec<_> = later_than(outage, stretch.items).collect();
            if !later.is_empty() {
                let index = (self.relay.chance() * later.len() as f64) as usize;
                found = Some(later.swap_remove(index));
            }
            let stops_here = found.is_some() && self.relay.chance() < 0.5;
            if stops_here || !stretch.more || !self.has_time() {
                return Ok(found);
            }
            after = stretch.end;
        }
    }
}

fn later_than(outage: &Outage, items: Vec<Item>) -> impl Iterator<Item = Item> {
    items.into_iter().filter(|item| item.place > outage.message)
}
