//! Sends the messages that have a schedule of their own: those that were set aside, corrections,
//! digests, reports, and alerts on the mirror's own problems.

use std::time::Duration;

use mirror_alerts::DigestSchedule;
use mirror_model::{DAY, MINUTE, Notice, has_passed};
use mirror_pipeline::Problem;
use mirror_pipeline::feed::FeedError;
use mirror_query::{QueryError, ReportPeriod};
use serde_json::json;

use super::Turn;
use crate::compose::Content;
use crate::progress::{Retry, Source};
use crate::transport::{Answer, Verdict};

/// A receiver that has taken nothing for this long may be down, so its retries share one wait.
const SILENCE: Duration = MINUTE.saturating_mul(5);

/// A recipient whose mail is put off for this long is given up on, as mail servers do.
const LONGEST_DEFERRAL: Duration = DAY.saturating_mul(3);

const ATTEMPTS_WITHOUT_ID: u32 = 6;

impl Turn<'_> {
    /// Queues one alert for each problem that is new. One that ends and comes back is new again.
    pub(super) fn note_problems(&mut self, problems: &[Problem]) {
        let (now, progress) = (self.relay.now(), &mut *self.progress);
        for problem in problems {
            if progress.alerts.known_problems.contains(&problem.id()) || !progress.can_set_aside() {
                continue;
            }
            let notice = Notice::mirror_problem(&problem.text(self.relay.further_label()), now);
            if self.destination.setup.digest.is_some() {
                progress.alerts.problems_for_digest.push(notice);
            } else {
                let source = Source::Problem(Box::new(notice));
                progress.retries.push(Retry::untried(source, now));
            }
        }
        progress.alerts.known_problems = problems.iter().map(Problem::id).collect();
    }

    /// At the digest's time, queues one message for all that has come since the last.
    pub(super) fn close_digest(&mut self, schedule: &DigestSchedule) {
        let (now, progress) = (self.relay.now(), &mut *self.progress);
        match progress.alerts.digest_at {
            Some(due) if now < due => return,
            Some(_) => {
                let source = Source::Digest {
                    after: progress.position,
                    until: self.end,
                    problems: std::mem::take(&mut progress.alerts.problems_for_digest),
                };
                progress.retries.push(Retry::untried(source, now));
                progress.advance_to(self.end);
            }
            None => {}
        }
        progress.alerts.digest_at = Some(schedule.next_after(now));
    }

    /// Sends at least one if any is due, so that a long backlog does not starve them.
    pub(super) async fn send_retries(&mut self) -> Result<(), FeedError> {
        while let Some((index, due)) = self.progress.next_retry()
            && due <= self.now()
            && self.may_send()
        {
            self.send_retry(index).await?;
            if !self.has_time() {
                break;
            }
        }
        Ok(())
    }

    /// `None` if nothing was sent.
    pub(super) async fn send_oldest_retry(&mut self) -> Result<Option<Answer>, FeedError> {
        let retries = self.progress.retries.iter().enumerate();
        match retries.min_by_key(|(_, retry)| retry.retry_at) {
            Some((index, _)) => self.send_retry(index).await,
            None => Ok(None),
        }
    }

    async fn send_retry(&mut self, index: usize) -> Result<Option<Answer>, FeedError> {
        let mut retry = self.progress.retries[index].clone();
        let message = match self.message_of(&retry.source).await {
            Ok(message) => message,
            Err(QueryError::Feed(error)) => return Err(error),
            Err(QueryError::Store(error)) => return Err(error.into()),
            // A report waits while the summaries are being built.
            Err(_) => {
                self.progress.retries[index].retry_at = self.now() + MINUTE;
                return Ok(None);
            }
        };
        let Some((id, content)) = message else {
            self.progress.retries.remove(index);
            self.progress.return_to_overflow_if_room();
            return Ok(None);
        };
        // Unlike a probe, this message says nothing about the one at the position. Its outage goes
        // on, so that `status` still knows how long that has been failing.
        let outage = self.progress.outage.clone();
        let answer = self.send(id, &content, &retry.only_to).await;
        self.progress.outage = outage;
        if !retry.only_to.is_empty() && has_passed(LONGEST_DEFERRAL, retry.since, self.now()) {
            let cause = answer.error.clone().filter(|_| !answer.is_settled());
            if let Some(cause) = cause {
                self.progress.retries.remove(index);
                let cause = format!("{}: {cause}", retry.only_to.join(", "));
                self.progress.rejection = Some((self.now(), cause));
                return Ok(Some(answer));
            }
        }
        if answer.is_settled() {
            self.progress.retries.remove(index);
            self.retry_deferred(retry.source.clone(), &content, &answer);
            if let Source::SetAside { entry, .. } = &retry.source {
                self.note_last_word(&content, entry.time(), true);
            }
            self.progress.return_to_overflow_if_room();
            return Ok(Some(answer));
        }
        // A receiver that takes others may fail on the missing id, and not say so with a 400.
        let fails_alone = retry.failures >= ATTEMPTS_WITHOUT_ID
            && answer.status.is_some()
            && self.progress.last_success_at > Some(self.now() - SILENCE);
        if content.lacks_an_id() && (answer.verdict == Verdict::Refused || fails_alone) {
            self.progress.retries.remove(index);
            self.progress.refused_incomplete += 1;
            return Ok(Some(answer));
        }
        retry.event = Some(content.event());
        retry.failures += 1;
        retry.refused = answer.verdict == Verdict::Refused;
        retry.retry_at = self.retry_time(retry.failures, &answer);
        let last_success_at = self.progress.last_success_at.unwrap_or_default();
        if answer.verdict == Verdict::Unavailable || self.now() > last_success_at + SILENCE {
            self.progress.retries_held_until = retry.retry_at;
        }
        self.progress.retries[index] = retry;
        Ok(Some(answer))
    }

    /// `None` if there is nothing to send any more.
    async fn message_of(
        &mut self,
        source: &Source,
    ) -> Result<Option<(String, Content)>, QueryError> {
        match source {
            Source::SetAside { entry, index } => {
                let Some(logged) = self.relay.feed.entry(entry).await? else {
                    self.progress.missed_at = Some(self.now());
                    return Ok(None);
                };
                let mut messages = self.composer.messages(&logged).await?.into_iter();
                let message = messages.find(|(own_index, _)| own_index == index);
                Ok(message.map(|(_, content)| (self.relay.message_id(entry, *index), content)))
            }
            Source::Correction { key, topic } => {
                let id = self
                    .relay
                    .id_for(&format!("correction/{key}/{topic}/{}", self.now()));
                let content = self.composer.correction(key, topic).await?;
                self.doubt_if_awaited(key, topic, content.is_some()).await?;
                Ok(content.map(|content| (id, content)))
            }
            Source::Problem(notice) => {
                let id = self.relay.id_for(&format!("problem/{}", json!(notice)));
                Ok(Some((id, Content::Alert(notice.clone()))))
            }
            Source::Digest {
                after,
                until,
                problems,
            } => {
                let mut notices = problems.clone();
                notices.extend(
                    self.composer
                        .alerts_between(*after, *until, self.progress)
                        .await?,
                );
                let id = self.relay.id_for(&format!("digest/{after}/{until}"));
                Ok((!notices.is_empty()).then_some((id, Content::Digest(notices))))
            }
            Source::Report(period) => {
                let ReportPeriod { cadence, first_day } = period;
                let unique = format!("report/{}/{cadence}/{first_day}", self.destination.id);
                let report = self.relay.report_for(self.destination, *period).await?;
                Ok(report.map(|report| (self.relay.id_for(&unique), report)))
            }
            Source::Summary { after, until } => {
                let notices = self.composer.alerts_between(*after, *until, self.progress);
                let (notices, id) = (
                    notices.await?,
                    self.relay.id_for(&format!("summary/{until}")),
                );
                Ok((!notices.is_empty()).then_some((id, Content::Summary(notices))))
            }
        }
    }
}
