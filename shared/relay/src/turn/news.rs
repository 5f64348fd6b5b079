//! Sends from the position, and moves it.

use std::collections::BTreeSet;

use futures::future::join_all;
use mirror_model::{MINUTE, RecordKey};
use mirror_pipeline::feed::FeedError;

use super::Turn;
use crate::compose::{Content, Item};
use crate::progress::{Overflow, Place, Retry, Source};
use crate::transport::{Answer, Verdict};

/// Requests in flight at once, while a destination catches up.
const MOST_IN_FLIGHT: usize = 8;

/// After this many, the receiver has probably gone down, and is treated so.
const MOST_SET_ASIDE_IN_A_ROW: u32 = 25;

impl Turn<'_> {
    pub(super) async fn send_news(&mut self) -> Result<(), FeedError> {
        let stretch = self.read(self.progress.position).await?;
        if stretch.skipped_expired {
            self.progress.missed_at = Some(self.now());
        }
        if stretch.items.is_empty() {
            // The message that was failing has been erased or filtered out, or has expired.
            self.progress.outage = None;
        }
        // A destination that keeps up gets its messages one at a time, and so in order.
        let may_widen = stretch.more && !self.destination.gets_alerts();
        let (mut unsent, mut width) = (&stretch.items[..], 1);
        while let Some(first) = unsent.first()
            && self.may_send()
        {
            // A retry is always of one alert, since it may be one that spoils a summary.
            if self.progress.outage.is_none() && self.progress.alerts.pace.must_fold(self.now()) {
                self.progress.advance_to(first.before);
                return self.send_summary(first).await;
            }
            let (wave, rest) = unsent.split_at(independent_run(unsent, width));
            unsent = rest;
            let overtakers = self.progress.overtakers.len();
            let go_on = self.send_wave(wave).await;
            if self.progress.overtakers.len() < overtakers {
                // One of them is unsent again, and is missing from this stretch.
                self.progress.advance_to(first.before);
                return Ok(());
            }
            if !go_on || !self.has_time() {
                break;
            }
            if may_widen {
                width = MOST_IN_FLIGHT.min(width * 2);
            }
        }
        let is_unsent = |item: &&Item| !self.progress.done_ahead.contains(&item.place);
        let first_unsent = stretch.items.iter().find(is_unsent);
        let position = first_unsent.map_or(stretch.end, |item| item.before);
        self.progress.advance_to(position);
        Ok(())
    }

    /// Sends the items at once. Returns whether to go on.
    async fn send_wave(&mut self, wave: &[Item]) -> bool {
        let results = join_all(wave.iter().map(|item| self.attempt_item(item))).await;
        let (mut taken, mut first_failure) = (Vec::new(), None);
        for (item, (attempt, answer)) in wave.iter().zip(results) {
            self.record(attempt, &answer, &item.content);
            if answer.verdict == Verdict::Taken {
                taken.push(item);
            } else if answer.verdict == Verdict::Refused && item.content.lacks_an_id() {
                self.give_up_on_incomplete(item);
            } else if self.is_at_fault(item, &answer) {
                self.set_aside(item, &answer);
            } else {
                first_failure.get_or_insert((item, answer));
            }
        }
        for item in taken {
            self.note_taken(item);
        }
        if let Some((item, answer)) = &first_failure {
            self.note_failure_at_position(item, answer);
        }
        first_failure.is_none()
    }

    pub(super) fn note_taken(&mut self, item: &Item) {
        let progress = &mut *self.progress;
        progress.done_ahead.insert(item.place);
        progress.furthest_taken = progress.furthest_taken.max(Some(item.place));
        let overtook_it = |(place, records): &mut (Place, Vec<RecordKey>)| {
            *place > item.place && records.iter().any(|key| item.records.contains(key))
        };
        let overtakers = Vec::from_iter(progress.overtakers.extract_if(.., overtook_it));
        for (place, _) in &overtakers {
            progress.done_ahead.remove(place);
        }
        // The receiver may drop those as repeats.
        self.note_last_word(&item.content, item.entry.time(), !overtakers.is_empty());
    }

    /// Whether the failure is the message's, and not a sign that the receiver is down.
    fn is_at_fault(&self, item: &Item, answer: &Answer) -> bool {
        let progress = &self.progress;
        let is_overtaken = (progress.furthest_taken).is_some_and(|taken| item.place < taken);
        match answer.verdict {
            Verdict::Refused => {
                let event = Some(item.content.event());
                let is_alike = |retry: &Retry| retry.refused && retry.event == event;
                is_overtaken || progress.retries.iter().any(is_alike)
            }
            Verdict::Failed => {
                let is_recent = |at| self.now() < at + MINUTE * 2;
                is_overtaken
                    && progress.last_success_at.is_some_and(is_recent)
                    && progress.set_aside_in_a_row < MOST_SET_ASIDE_IN_A_ROW
            }
            Verdict::Taken | Verdict::Unavailable | Verdict::Gone => false,
        }
    }

    fn give_up_on_incomplete(&mut self, item: &Item) {
        self.progress.refused_incomplete += 1;
        self.progress.done_ahead.insert(item.place);
        self.progress.outage = None;
    }

    fn set_aside(&mut self, item: &Item, answer: &Answer) {
        let retry = Retry {
            source: Source::SetAside {
                entry: item.entry.clone(),
                index: item.place.index,
            },
            event: Some(item.content.event()),
            since: self.now(),
            failures: 1,
            refused: answer.verdict == Verdict::Refused,
            retry_at: self.retry_time(1, answer),
        };
        let progress = &mut *self.progress;
        if !progress.queue(retry) {
            let overflow = progress.overflow.get_or_insert(Overflow {
                count: 0,
                after: item.before,
                oldest: item.entry.time(),
            });
            overflow.count += 1;
            overflow.oldest = overflow.oldest.min(item.entry.time());
        }
        progress.done_ahead.insert(item.place);
        progress.set_aside_in_a_row += u32::from(answer.verdict == Verdict::Failed);
        progress.outage = None;
    }

    /// Folds every waiting alert into one message, if it is time for one.
    async fn send_summary(&mut self, first: &Item) -> Result<(), FeedError> {
        if self.now() < self.progress.alerts.pace.news_at() {
            return Ok(());
        }
        let until = self.end.max(first.place.cursor);
        let notices = self
            .composer
            .alerts_between(first.before, until, self.progress);
        let content = Content::Summary(notices.await?);
        let id = self.relay.id_for(&format!("summary/{until}"));
        let answer = self.send(id, &content).await;
        match answer.verdict {
            Verdict::Taken => self.progress.advance_to(until),
            _ => self.note_failure_at_position(first, &answer),
        }
        Ok(())
    }
}

/// How many of the first `width` items can go together: up to the second about any one record.
fn independent_run(items: &[Item], width: usize) -> usize {
    let mut records = BTreeSet::new();
    let is_independent = |item: &&Item| item.records.iter().all(|key| records.insert(key.clone()));
    items
        .iter()
        .take(width)
        .take_while(is_independent)
        .count()
        .max(1)
}
