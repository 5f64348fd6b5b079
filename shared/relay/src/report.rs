//! How the destinations are doing, for `destination list`, `status` and the alarm.

use std::time::Duration;

use futures::future::try_join_all;
use mirror_model::{DAY, MINUTE, Time};
use mirror_pipeline::feed::{FeedError, LOG_RETENTION};
use mirror_pipeline::{DestinationTrouble, Problem, StoreResult};
use mirror_query::Cadence;
use serde::Serialize;

use crate::compose::{Composer, ENTRIES_PER_READ};
use crate::destination::DestinationName;
use crate::destination_type::DestinationType;
use crate::error::RelayError;
use crate::filter::Filter;
use crate::progress::{Attempt, Retry, Source};
use crate::relay::Relay;
use crate::roster::{Roster, Tracked};
use crate::setup::Setup;

/// Failing for less than this is ordinary: a deploy, or a restart.
const TOLERATED: Duration = MINUTE.saturating_mul(15);

/// A paused destination is a problem from this long before its oldest message expires.
const NOTICE_OF_EXPIRY: Duration = DAY.saturating_mul(7);
/// How many reads of the feed a page may spend on counting one destination's backlog.
const QUICK_READS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DestinationState {
    Active,
    Paused,
    Failing,
    /// The receiver has said that it wants no more.
    Disabled,
}

/// A row of `destination list`. It holds no URL and no secret.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct DestinationSummary {
    pub name: DestinationName,
    #[serde(rename = "type")]
    pub destination_type: DestinationType,
    pub state: DestinationState,
    /// Messages that have yet to be taken, those set aside included.
    pub waiting: u64,
    pub set_aside: u64,
    /// Rebuilt events that lacked an id and were refused. They are not tried again.
    pub refused_incomplete: u64,
    pub last_success_at: Option<Time>,
    /// Unset once everything that failed has been taken.
    pub last_error: Option<String>,
    pub filter: Filter,
    pub alerts: Option<Vec<mirror_model::AlertKind>>,
    pub digest: Option<String>,
    pub max_rating: Option<u8>,
    pub report: Option<Cadence>,
}

/// A destination as the console shows it.
#[derive(Debug, Clone)]
pub struct DestinationDetails {
    pub summary: DestinationSummary,
    /// Counting stopped early, so more may be waiting than the summary says.
    pub more_may_wait: bool,
    pub setup: Setup,
    /// Oldest first.
    pub attempts: Vec<Attempt>,
    pub awaits_test: bool,
    /// Tells it from an earlier destination of the same name.
    pub added_at: Time,
}

impl Relay {
    /// Reads the feed from each destination's position, to count what waits.
    pub async fn list(&self) -> Result<Vec<DestinationSummary>, RelayError> {
        let mut rows = Vec::new();
        for tracked in self.roster().await?.tracked {
            rows.push(self.describe(tracked, usize::MAX).await?.summary);
        }
        Ok(rows)
    }

    /// Every destination. It reads only the start of a long backlog.
    pub async fn all_details(&self) -> Result<Vec<DestinationDetails>, RelayError> {
        let all = self.roster().await?.tracked.into_iter();
        try_join_all(all.map(|tracked| self.describe(tracked, QUICK_READS))).await
    }

    pub async fn details(&self, name: &DestinationName) -> Result<DestinationDetails, RelayError> {
        self.describe(self.tracked(name).await?, QUICK_READS).await
    }

    async fn describe(
        &self,
        tracked: Tracked,
        most_reads: usize,
    ) -> Result<DestinationDetails, RelayError> {
        let (unsent, more_may_wait) = self.count_unsent(&tracked, most_reads).await?;
        let state = tracked.state();
        let (destination, progress) = (tracked.destination, tracked.progress.value);
        let is_set_aside = |retry: &&Retry| matches!(retry.source, Source::SetAside { .. });
        let has_failed = progress.retries.iter().any(|retry| retry.failures > 0);
        let is_troubled = has_failed || progress.outage.is_some();
        let overflow = progress.overflow.as_ref().map_or(0, |it| it.count);
        let setup = destination.setup;
        let summary = DestinationSummary {
            name: destination.name,
            destination_type: setup.destination_type,
            state,
            waiting: unsent + (progress.retries.len() + overflow) as u64,
            set_aside: (progress.retries.iter().filter(is_set_aside).count() + overflow) as u64,
            refused_incomplete: progress.refused_incomplete,
            last_success_at: progress.last_success_at,
            last_error: progress
                .last_error()
                .filter(|_| is_troubled)
                .map(str::to_owned),
            filter: setup.filter.clone(),
            alerts: setup.alerts.clone().map(Vec::from_iter),
            digest: setup.digest.as_ref().map(ToString::to_string),
            max_rating: setup.max_rating,
            report: setup.report,
        };
        Ok(DestinationDetails {
            summary,
            more_may_wait,
            setup,
            added_at: destination.added_at,
            awaits_test: progress.test_asked_at.is_some(),
            attempts: progress.attempts,
        })
    }

    /// The latest successes and failures, oldest first.
    pub async fn attempts(&self, name: &DestinationName) -> Result<Vec<Attempt>, RelayError> {
        Ok(self.tracked(name).await?.progress.value.attempts)
    }

    /// What `status` should say of the destinations. Each problem names its fix.
    pub async fn problems(&self) -> StoreResult<Vec<Problem>> {
        let roster = self.roster().await?;
        let mut problems = self.problems_of(&roster).await?;
        for tracked in &roster.tracked {
            if let Some(since) = self.overdue_since(tracked).await? {
                let destination = tracked.destination.name.to_string();
                problems.push(Problem::RelayStopped { destination, since });
                break;
            }
        }
        Ok(problems)
    }

    /// The destinations that are failing, or that are about to lose messages by being paused.
    pub(crate) async fn problems_of(&self, roster: &Roster) -> StoreResult<Vec<Problem>> {
        let mut problems = roster.problems(self.now());
        for tracked in &roster.tracked {
            // Tables are copied afresh, and so miss nothing.
            if tracked.destination.paused && !tracked.destination.keeps_tables() {
                problems.extend(self.problem_of_pause(tracked).await?);
            }
        }
        Ok(problems)
    }

    async fn problem_of_pause(&self, tracked: &Tracked) -> StoreResult<Option<Problem>> {
        let (name, now) = (&tracked.destination.name, self.now());
        let Some(oldest) = self
            .oldest_unsent_before(tracked, now + NOTICE_OF_EXPIRY - LOG_RETENTION)
            .await?
        else {
            return Ok(None);
        };
        let expires_at = oldest + LOG_RETENTION;
        let trouble = match now < expires_at {
            true => DestinationTrouble::PausedUntilExpiry { expires_at },
            false => DestinationTrouble::PausedPastExpiry,
        };
        let name = name.to_string();
        Ok(Some(Problem::Destination { name, trouble }))
    }

    /// The time of the oldest message that waits, if that is before `limit`. It is the earliest time
    /// there is if entries have expired unread.
    async fn oldest_unsent_before(
        &self,
        tracked: &Tracked,
        limit: Time,
    ) -> StoreResult<Option<Time>> {
        let progress = &tracked.progress.value;
        let time_of = |retry: &Retry| match &retry.source {
            Source::SetAside { entry, .. } => Some(entry.time()),
            Source::Digest { .. } | Source::Summary { .. } => Some(retry.since),
            Source::Correction { .. } | Source::Problem(_) | Source::Report(_) => None,
        };
        let mut oldest = progress
            .retries
            .iter()
            .filter_map(time_of)
            .min()
            .unwrap_or(Time::MAX);
        let Ok(composer) = Composer::of(self, tracked) else {
            return Ok(None);
        };
        let mut after = progress.position;
        while oldest >= limit && after.numbered_at() < limit {
            let stretch = match composer.read(after, ENTRIES_PER_READ, progress).await {
                Ok(stretch) if stretch.skipped_expired => return Ok(Some(Time::MIN)),
                Ok(stretch) => stretch,
                Err(FeedError::Store(error)) => return Err(error),
                Err(_) => break,
            };
            let times = stretch.items.iter().map(|item| item.entry.time());
            oldest = times.fold(oldest, Time::min);
            after = stretch.end;
            if !stretch.more {
                break;
            }
        }
        Ok((oldest < limit).then_some(oldest))
    }

    /// When a turn fell due, if that was long ago and none has come.
    async fn overdue_since(&self, tracked: &Tracked) -> StoreResult<Option<Time>> {
        let progress = &tracked.progress.value;
        let end = self.feed.end().await?;
        let Some(due) = progress.due_at(&tracked.destination, end) else {
            return Ok(None);
        };
        // A time in the future is from a clock that was wrong, and hides no problem.
        let believed = |time: Time| {
            if time.is_ahead_of(self.now()) {
                Time::MIN
            } else {
                time
            }
        };
        let mut due = due.max(believed(progress.saved_at));
        match self.feed.read_surviving(progress.position, 1).await {
            Ok(next) => due = due.max(believed(next.next.numbered_at())),
            Err(FeedError::Store(error)) => return Err(error),
            Err(_) => {}
        }
        Ok((self.now() >= due + TOLERATED).then_some(due))
    }

    /// Also says whether it stopped before the feed's end.
    async fn count_unsent(
        &self,
        tracked: &Tracked,
        most_reads: usize,
    ) -> Result<(u64, bool), RelayError> {
        let composer = Composer::of(self, tracked)?;
        let progress = &tracked.progress.value;
        let copies = u64::from(progress.awaits_copy(&tracked.destination));
        let (mut after, mut count) = (progress.position, copies);
        for _ in 0..most_reads {
            let stretch = match composer.read(after, ENTRIES_PER_READ, progress).await {
                // The relay's next turn finds the destination a place in the restored feed.
                Err(FeedError::Foreign) => return Ok((count, false)),
                other => other?,
            };
            count += stretch.items.len() as u64;
            after = stretch.end;
            if !stretch.more {
                return Ok((count, false));
            }
        }
        Ok((count, true))
    }
}

impl Roster {
    fn problems(&self, now: Time) -> Vec<Problem> {
        let unreadable = self.unreadable.iter();
        let unreadable = unreadable.map(|error| Problem::UnreadableDestination {
            cause: error.to_string(),
        });
        let failing = self
            .tracked
            .iter()
            .filter_map(|tracked| tracked.problem(now));
        unreadable.chain(failing).collect()
    }
}

impl Tracked {
    fn state(&self) -> DestinationState {
        let progress = &self.progress.value;
        let is_stuck = |retry: &Retry| {
            retry.failures > 0
                && !matches!(
                    retry.source,
                    Source::SetAside { .. } | Source::Correction { .. }
                )
        };
        if self.destination.paused {
            DestinationState::Paused
        } else if progress.disabled_at.is_some() {
            DestinationState::Disabled
        } else if progress.outage.is_some() || progress.retries.iter().any(is_stuck) {
            DestinationState::Failing
        } else {
            DestinationState::Active
        }
    }

    fn problem(&self, now: Time) -> Option<Problem> {
        let (name, progress) = (&self.destination.name, &self.progress.value);
        if self.destination.paused {
            return None;
        }
        let cause = progress
            .last_error()
            .unwrap_or("no cause is known")
            .to_owned();
        // Someone is waiting for an alert, and one that was refused is unlikely to get through.
        let is_urgent = |refused: bool| refused && self.destination.gets_alerts();
        let is_stuck = |retry: &&Retry| {
            retry.failures > 0 && (is_urgent(retry.refused) || now >= retry.since + TOLERATED)
        };
        let stuck = Vec::from_iter(progress.retries.iter().filter(is_stuck));
        let outage = progress.outage.as_ref();

        let trouble = if progress.disabled_at.is_some() {
            DestinationTrouble::Disabled { cause }
        } else if outage.is_some_and(|outage| is_urgent(outage.refused)) {
            DestinationTrouble::RefusedAlert { cause }
        } else if let Some(outage) = outage.filter(|outage| now >= outage.since + TOLERATED) {
            DestinationTrouble::Failing {
                since: outage.since,
                cause,
            }
        } else if !stuck.is_empty() {
            let are_alerts = self.destination.gets_alerts();
            DestinationTrouble::Refused {
                count: stuck.len() + progress.overflow.as_ref().map_or(0, |it| it.count),
                events: stuck.iter().filter_map(|it| it.event.clone()).collect(),
                are_alerts,
                cause,
            }
        } else if let Some((at, cause)) = progress.rejection.clone().filter(|it| now < it.0 + DAY) {
            DestinationTrouble::Rejected { at, cause }
        } else if progress.missed_at.is_some_and(|at| now < at + DAY) {
            DestinationTrouble::MissedMessages
        } else {
            return None;
        };
        let name = name.to_string();
        Some(Problem::Destination { name, trouble })
    }
}
