//! One turn of one destination: a few seconds of sending, and then one write of its progress.
//!
//! `news` sends from the position, `outage` decides what to try while that fails, and `retries`
//! sends what has a schedule of its own. `tables` is the whole turn of a `postgres` destination.
//! `corrections` follows up on a `vendor` one, `new_stores` on a group's, and `reports` queues
//! reports. See `progress` for the terms.

mod corrections;
mod new_stores;
mod news;
mod outage;
mod reports;
mod retries;
mod tables;
mod window;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mirror_model::{MINUTE, SECOND, Time, Timer};
use mirror_pipeline::Problem;
use mirror_pipeline::feed::{Cursor, FeedError};

use crate::backoff;
use crate::compose::{Composer, Content, Item, Stretch};
use crate::destination::Destination;
use crate::destination_type::DestinationType;
use crate::error::RelayError;
use crate::last_words::LastWords;
use crate::progress::{Attempt, Progress, Retry, Scope, Source};
use crate::relay::Relay;
use crate::roster::Tracked;
use crate::target::Target;
use crate::transport::{Answer, Verdict};

/// A turn starts no attempt after this long. It bounds what a crash repeats, and how long a pause
/// or an edit takes to apply.
const TURN: Duration = SECOND.saturating_mul(2);

/// After a restore, a destination goes back this much further than it had got.
const RESTORE_MARGIN: Duration = MINUTE.saturating_mul(5);

/// How many attempts ended each way.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Tally {
    pub(crate) taken: u64,
    pub(crate) failed: u64,
}

/// How the process that runs a turn follows it.
pub(crate) struct Watch<'a> {
    pub(crate) stopping: &'a AtomicBool,
    pub(crate) on_attempt: &'a (dyn Fn(&Attempt) + Sync),
}

pub(crate) struct Turn<'a> {
    relay: &'a Relay,
    destination: &'a Destination,
    composer: Composer<'a>,
    progress: &'a mut Progress,
    /// The feed's end when the turn was started.
    end: Cursor,
    time_left: Timer,
    watch: Watch<'a>,
    tally: Tally,
}

/// `problems` are the mirror's current ones, if the destination is to hear of them.
pub(crate) async fn take_turn(
    relay: &Relay,
    mut tracked: Tracked,
    end: Cursor,
    problems: Option<Vec<Problem>>,
    stopping: &AtomicBool,
) -> Result<Tally, RelayError> {
    // This has the turn to itself, since the destination may be paused.
    if let Some(redated) = (tracked.progress.value).redated(&tracked.destination, relay.now()) {
        tracked.progress.value = redated;
        let _ = relay.save_progress(&mut tracked.progress).await?;
        return Ok(Tally::default());
    }
    let before = tracked.progress.value.clone();
    let watch = Watch {
        stopping,
        on_attempt: &|_| {},
    };
    let (destination, progress) = (&tracked.destination, &mut tracked.progress.value);
    let mut turn = Turn::new(relay, destination, tracked.max_rating, progress, end, watch)?;
    if let Some(problems) = problems {
        turn.note_problems(&problems);
    }
    let worked = turn.take().await;
    let tally = turn.tally;
    // What was sent is saved even if the turn then failed. A conflict means that the user has just
    // changed the progress. Theirs stands, and what this turn sent may be sent again.
    if tracked.progress.value != before {
        let _ = relay.save_progress(&mut tracked.progress).await?;
    }
    worked?;
    Ok(tally)
}

impl<'a> Turn<'a> {
    pub(crate) fn new(
        relay: &'a Relay,
        destination: &'a Destination,
        max_rating: u8,
        progress: &'a mut Progress,
        end: Cursor,
        watch: Watch<'a>,
    ) -> Result<Self, RelayError> {
        if matches!(destination.target(), Target::Vendor(_)) && progress.last_words.is_none() {
            progress.last_words = Some(LastWords::checked_up_to(progress.position));
        }
        Ok(Self {
            relay,
            destination,
            composer: Composer::new(relay, destination, max_rating, progress)?,
            progress,
            end,
            time_left: Timer::new(relay.now(), TURN),
            watch,
            tally: Tally::default(),
        })
    }

    pub(crate) async fn take(&mut self) -> Result<(), FeedError> {
        let worked = self.work().await;
        self.note_undecided_stores();
        if self.destination.destination_type() == DestinationType::Changes {
            let members = self.composer.membership.found_in_groups();
            self.progress.known_members.extend(members);
        }
        match worked {
            Err(FeedError::Foreign) => self.rejoin_feed().await,
            other => other,
        }
    }

    async fn work(&mut self) -> Result<(), FeedError> {
        // A test has the turn to itself, since the destination may be paused.
        if self.progress.test_asked_at.take().is_some() {
            let attempt = (self
                .relay
                .attempt_test(self.destination, self.progress.test_sample))
            .await;
            self.progress.record(attempt);
            return Ok(());
        }
        if let Target::Postgres(database) = self.destination.target() {
            return self.fill_tables(&database).await;
        }
        self.settle_undecided_stores().await?;
        if let Some(schedule) = &self.destination.setup.digest {
            self.close_digest(schedule);
        } else if self.progress.outage.is_some() {
            self.try_during_outage().await?;
        } else if self.progress.position != self.end {
            self.send_news().await?;
        }
        self.queue_reports().await?;
        self.send_retries().await?;
        self.check_last_words().await
    }

    /// The position is not one of this feed's, which has been restored or replaced. Going by time
    /// instead may repeat messages, and misses none that the feed has.
    async fn rejoin_feed(&mut self) -> Result<(), FeedError> {
        let progress = &mut *self.progress;
        let mut reached = progress.position.numbered_at();
        let mut held = Vec::new();
        progress
            .retries
            .retain_mut(|retry| match &mut retry.source {
                Source::Digest {
                    after, problems, ..
                } => {
                    reached = reached.min(after.numbered_at());
                    held.append(problems);
                    false
                }
                Source::Summary { .. } => false,
                _ => true,
            });
        progress.alerts.problems_for_digest.append(&mut held);
        if let Some(overflow) = progress.overflow.take() {
            reached = reached.min(overflow.oldest);
        }
        let now = self.relay.now();
        let mut since = reached.at_most(now) - RESTORE_MARGIN;
        if !self.destination.added_at.is_ahead_of(now) {
            since = since.max(self.destination.added_at);
        }
        progress.position = self.relay.feed.cursor_before(since).await?;
        progress.scope = Scope {
            news_after: progress.position,
            past_since: Some(since),
        };
        progress.forget_places();
        if let Some(last_words) = &mut progress.last_words {
            last_words.move_cursors(|_| progress.position);
            last_words.repeats_until = Some(self.end);
        }
        tracing::warn!(destination = %self.destination.name, %since, "the feed was restored, so sending starts again");
        Ok(())
    }

    fn now(&self) -> Time {
        self.relay.now()
    }

    fn has_time(&self) -> bool {
        self.time_left.is_running(self.now())
    }

    /// Whether an attempt may start now.
    fn may_send(&self) -> bool {
        let pace = &self.progress.alerts.pace;
        !self.watch.stopping.load(Ordering::Relaxed)
            && self.progress.disabled_at.is_none()
            && self.now() >= pace.ready_at()
    }

    async fn read(&self, after: Cursor) -> Result<Stretch, FeedError> {
        self.composer
            .read(after, self.relay.slots.entries_per_read(), self.progress)
            .await
    }

    async fn attempt_item(&self, item: &Item) -> (Attempt, Answer) {
        let id = self.relay.message_id(&item.entry, item.place.index);
        self.relay
            .attempt(self.destination, id, &item.content, &[])
            .await
    }

    async fn send(&mut self, id: String, content: &Content, only_to: &[String]) -> Answer {
        let attempted = self.relay.attempt(self.destination, id, content, only_to);
        let (attempt, answer) = attempted.await;
        self.record(attempt, &answer, content);
        answer
    }

    /// Gives a mail that some recipients have got a schedule of its own for the others.
    fn retry_deferred(&mut self, source: Source, content: &Content, answer: &Answer) {
        if !answer.deferred.is_empty() {
            let retry = Retry {
                event: Some(content.event()),
                failures: 1,
                retry_at: self.retry_time(1, answer),
                only_to: answer.deferred.clone(),
                ..Retry::untried(source, self.now())
            };
            self.progress.queue(retry);
        }
    }

    /// Notes what holds for any kind of message.
    fn record(&mut self, attempt: Attempt, answer: &Answer, content: &Content) {
        let (now, pace) = (self.relay.now(), &mut self.progress.alerts.pace);
        match content {
            _ if !answer.is_settled() => {}
            Content::Alert(_) | Content::Digest(_) | Content::Report(_) => pace.note_single(now),
            Content::Summary(_) => pace.note_summary(now),
            _ => {}
        }
        self.record_attempt(attempt, answer);
    }

    fn record_attempt(&mut self, attempt: Attempt, answer: &Answer) {
        let (now, progress) = (self.relay.now(), &mut *self.progress);
        if answer.verdict == Verdict::Taken {
            self.tally.taken += 1;
            progress.last_success_at = Some(now);
            progress.outage = None;
            progress.set_aside_in_a_row = 0;
            progress.retries_held_until = Time::MIN;
        } else {
            self.tally.failed += 1;
            tracing::warn!(
                destination = %self.destination.name,
                message_id = attempt.message_id,
                cause = attempt.error,
                "a message was not taken"
            );
        }
        if answer.verdict == Verdict::Rejected {
            progress.outage = None;
        }
        if let Some(cause) = &answer.rejection {
            progress.rejection = Some((now, cause.clone()));
        }
        if answer.verdict == Verdict::Gone {
            progress.disabled_at = Some(now);
        }
        (self.watch.on_attempt)(&attempt);
        progress.record(attempt);
    }

    /// When to try again after this many failures in a row.
    fn retry_time(&self, failures: u32, answer: &Answer) -> Time {
        self.now() + backoff::wait(failures, answer.retry_after, self.relay.chance())
    }
}
