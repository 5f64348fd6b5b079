//! Sends from the position, and moves it.
//!
//! A destination that keeps up gets its messages one at a time, and so in order. One that has fallen
//! behind gets as many at once as its [`Width`](crate::width::Width) allows.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use mirror_model::{MINUTE, RecordKey, Timer};
use mirror_pipeline::feed::FeedError;

use super::window::Window;
use super::{TURN, Turn};
use crate::compose::{Content, Item};
use crate::progress::{Attempt, Overflow, Place, Retry, Source};
use crate::transport::{Answer, Verdict};
use crate::width::Round;

/// After this many, the receiver has probably gone down, and is treated so.
const MOST_SET_ASIDE_IN_A_ROW: u32 = 25;

/// A turn reads on while it holds fewer messages than this for each request in flight. That bounds
/// its memory, and the list of those that have overtaken a slow one.
const READ_AHEAD: usize = 2;

/// How often a destination that is behind looks for entries beyond the feed's last known end.
const LOOK_FOR_MORE_EVERY: Duration = Duration::from_millis(20);

struct Sent {
    item: Arc<Item>,
    round: u32,
    attempt: Attempt,
    answer: Answer,
}

/// One turn's sending.
struct Sending<'a> {
    window: Window,
    in_flight: FuturesUnordered<BoxFuture<'a, Sent>>,
    /// Answers that came during a read of the feed.
    answered: Vec<Sent>,
    round: Round,
    is_behind: bool,
    feed_rests: Timer,
    /// The furthest message that the receiver had taken before this turn.
    overtaken_before: Option<Place>,
    first_failure: Option<(Arc<Item>, Answer)>,
    /// Nothing more is started, and the turn ends with the answers that are outstanding.
    is_ending: bool,
}

impl<'a> Turn<'a> {
    pub(super) async fn send_news(&mut self) -> Result<(), FeedError> {
        let mut sending = Sending {
            window: Window::after(self.progress.position),
            in_flight: FuturesUnordered::new(),
            answered: Vec::new(),
            round: Round::default(),
            is_behind: false,
            feed_rests: Timer::default(),
            overtaken_before: self.progress.furthest_taken,
            first_failure: None,
            is_ending: false,
        };
        self.read_on(&mut sending).await?;
        if sending.window.len() == 0 {
            // The message that was failing has been erased or filtered out, or has expired.
            self.progress.outage = None;
        }
        let mut read = Ok(());
        loop {
            self.start_requests(&mut sending);
            if self.wants_more(&sending) {
                read = self.read_on(&mut sending).await;
                sending.is_ending |= read.is_err();
            } else if let Some(sent) = sending.in_flight.next().await {
                sending.answered.push(sent);
            } else {
                break;
            }
            for sent in std::mem::take(&mut sending.answered) {
                self.note_answer(sent, &mut sending);
            }
            sending.is_ending |= !self.has_time();
        }

        if let Some((item, answer)) = &sending.first_failure {
            self.progress.width.note_failure();
            self.note_failure_at_position(item, answer);
        } else if let Some(first) = sending.window.first()
            && self.may_send()
            && self.must_fold()
        {
            self.send_summary(&first).await?;
        }
        read
    }

    /// A retry is always of one alert, since it may be one that spoils a summary.
    fn must_fold(&self) -> bool {
        self.progress.outage.is_none() && self.progress.alerts.pace.must_fold(self.now())
    }

    fn width(&self, sending: &Sending) -> usize {
        if !sending.is_behind || self.progress.outage.is_some() {
            return 1;
        }
        self.progress.width.within(self.destination.concurrency())
    }

    fn wants_more(&self, sending: &Sending) -> bool {
        let has_grown = !sending.in_flight.is_empty() && !sending.feed_rests.is_running(self.now());
        sending.is_behind
            && !sending.is_ending
            && (sending.window.more || has_grown)
            && sending.window.len() < READ_AHEAD * self.width(sending)
    }

    /// Reads the next stretch of the feed, and keeps the requests going meanwhile.
    async fn read_on(&mut self, sending: &mut Sending<'a>) -> Result<(), FeedError> {
        let stretch = {
            // Each read of the feed costs the same few calls, so a wide destination reads more.
            let limit = self.relay.slots.entries_per_read() * self.width(sending).min(2);
            let mut read = pin!(self.composer.read(sending.window.end, limit, self.progress));
            loop {
                tokio::select! {
                    biased;
                    Some(sent) = sending.in_flight.next() => sending.answered.push(sent),
                    stretch = &mut read => break stretch?,
                }
            }
        };
        if stretch.skipped_expired {
            self.progress.missed_at = Some(self.now());
        }
        sending.window.extend(stretch);
        sending.feed_rests = Timer::new(self.now(), LOOK_FOR_MORE_EVERY);
        self.advance(sending);
        Ok(())
    }

    fn advance(&mut self, sending: &mut Sending) {
        let position = sending.window.advance(&self.progress.done_ahead);
        self.progress.advance_to(position);
        let would_take = self.progress.width.time_for(sending.window.len());
        sending.is_behind |= sending.window.more || would_take > TURN;
    }

    fn start_requests(&mut self, sending: &mut Sending<'a>) {
        let (relay, destination) = (self.relay, self.destination);
        sending.is_ending |= !self.may_send() || self.must_fold();
        while !sending.is_ending && sending.in_flight.len() < self.width(sending) {
            // The first request goes in the turn's own slot.
            let slot = relay.slots.take_spare();
            if slot.is_none() && !sending.in_flight.is_empty() {
                return;
            }
            let slot = slot.filter(|_| !sending.in_flight.is_empty());
            let Some(item) = sending.window.start_next() else {
                return;
            };
            let round = sending.round.number;
            let request = async move {
                let id = relay.message_id(&item.entry, item.place.index);
                let (attempt, answer) = relay.attempt(destination, id, &item.content, &[]).await;
                drop(slot);
                Sent {
                    item,
                    round,
                    attempt,
                    answer,
                }
            };
            sending.in_flight.push(request.boxed());
        }
    }

    fn note_answer(&mut self, sent: Sent, sending: &mut Sending) {
        let (item, answer, delay_ms) = (sent.item, sent.answer, sent.attempt.duration_ms);
        self.record(sent.attempt, &answer, &item.content);
        sending.window.note_answered(&item);
        if answer.is_settled() {
            let (width, cap) = (&mut self.progress.width, self.destination.concurrency());
            if !sending.is_behind {
                width.note_delay(delay_ms);
            } else if sent.round == sending.round.number && sending.first_failure.is_none() {
                width.note_taken(delay_ms, &mut sending.round, cap);
            }
            let overtakers = self.progress.overtakers.len();
            self.note_settled(&item, &answer);
            if self.progress.overtakers.len() < overtakers {
                // One of them is unsent again, and is missing from the window.
                sending.window.rewind_to(&item);
                sending.is_ending = true;
            }
        } else if answer.verdict == Verdict::Refused && item.content.lacks_an_id() {
            self.give_up_on_incomplete(&item);
        } else if self.is_at_fault(&item, &answer, sending.overtaken_before) {
            self.set_aside(&item, &answer);
        } else {
            sending.is_ending = true;
            let is_first = |(other, _): &(Arc<Item>, _)| item.place < other.place;
            if sending.first_failure.as_ref().is_none_or(is_first) {
                sending.first_failure = Some((item, answer));
            }
        }
        self.advance(sending);
    }

    pub(super) fn note_settled(&mut self, item: &Item, answer: &Answer) {
        self.retry_deferred(item.source(), &item.content, answer);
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
    fn is_at_fault(&self, item: &Item, answer: &Answer, furthest_taken: Option<Place>) -> bool {
        let progress = &self.progress;
        let is_overtaken = furthest_taken.is_some_and(|taken| item.place < taken);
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
            Verdict::Taken | Verdict::Rejected | Verdict::Unavailable | Verdict::Gone => false,
        }
    }

    fn give_up_on_incomplete(&mut self, item: &Item) {
        self.progress.refused_incomplete += 1;
        self.progress.done_ahead.insert(item.place);
        self.progress.outage = None;
    }

    fn set_aside(&mut self, item: &Item, answer: &Answer) {
        let retry = Retry {
            event: Some(item.content.event()),
            failures: 1,
            refused: answer.verdict == Verdict::Refused,
            retry_at: self.retry_time(1, answer),
            ..Retry::untried(item.source(), self.now())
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
        let answer = self.send(id, &content, &[]).await;
        if answer.verdict == Verdict::Taken {
            let after = first.before;
            self.retry_deferred(Source::Summary { after, until }, &content, &answer);
            self.progress.advance_to(until);
        } else {
            // Even a rejection may be for one of its alerts, so they are now tried one by one.
            self.note_failure_at_position(first, &answer);
        }
        Ok(())
    }
}
