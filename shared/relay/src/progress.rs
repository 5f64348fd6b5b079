//! How far a destination has got, and when it next has something to do.
//!
//! Every message up to `position` has been taken, or is in `retries`. A message that fails holds
//! the position and starts an [`Outage`], during which the destination gets one attempt for each
//! wait. Now and then that attempt is a *probe*: a later message, to learn whether the receiver is
//! down or only objects to the first. A message that fails after a later one was taken is *set
//! aside* in `retries`, and the position moves on.

use std::collections::{BTreeMap, BTreeSet};

use mirror_model::{AlertKind, DAY, LocationId, MINUTE, Notice, RecordKey, Time, redate};
use mirror_pipeline::feed::{Cursor, EntryKey, FeedEntry, Numbering};
use mirror_query::ReportPeriod;
use serde::{Deserialize, Serialize};

use crate::backoff::LONGEST_RETRY_AFTER;
use crate::destination::Destination;
use crate::last_words::{CHECK_AFTER, LastWords};
use crate::pace::Pace;
use crate::setup_error::{Field, SetupError};
use crate::width::Width;

/// With more, the document would near DynamoDB's size limit. The rest are an [`Overflow`].
const MOST_SET_ASIDE: usize = 800;

/// Of successes and of failures each, so that a busy destination keeps its last failures.
const ATTEMPTS_KEPT: usize = 20;

pub(crate) const EARLY_PROBES: u8 = 3;

/// A message's place in the feed. One entry may call for several messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Place {
    pub(crate) cursor: Cursor,
    pub(crate) index: usize,
}

/// A document of the `control` table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(crate) position: Cursor,
    pub(crate) scope: Scope,
    /// Messages beyond the position that need no more sending from there.
    pub(crate) done_ahead: BTreeSet<Place>,
    /// The furthest message that the receiver has taken.
    pub(crate) furthest_taken: Option<Place>,
    /// Probes that were taken, with their records. If an earlier message about one of those is taken
    /// afterwards, the probe is sent again in its place, so that the receiver ends on the later state.
    pub(crate) overtakers: Vec<(Place, Vec<RecordKey>)>,
    /// Messages set aside since one was last taken.
    pub(crate) set_aside_in_a_row: u32,
    pub(crate) outage: Option<Outage>,
    pub(crate) retries: Vec<Retry>,
    /// While the receiver takes nothing at all, its retries share one wait.
    pub(crate) retries_held_until: Time,
    /// When the receiver said that it wants no more.
    pub(crate) disabled_at: Option<Time>,
    /// When entries were last found to have expired before they were sent.
    pub(crate) missed_at: Option<Time>,
    pub(crate) alerts: AlertProgress,
    pub(crate) last_success_at: Option<Time>,
    /// Oldest first.
    pub(crate) attempts: Vec<Attempt>,
    pub(crate) saved_at: Time,
    #[serde(default, skip_serializing_if = "TablesState::is_unchecked")]
    pub(crate) tables: TablesState,
    /// Set until the relay has sent the test message that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) test_asked_at: Option<Time>,
    #[serde(default)]
    pub(crate) test_sample: Sample,
    /// The stores that a `changes` destination has been told of as members of a group. Their erasures
    /// reach it even after they have left.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) known_members: BTreeSet<LocationId>,
    /// The stores whose entries from the given time on wait for REST to show their groups.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) undecided_stores: BTreeMap<LocationId, Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) overflow: Option<Overflow>,
    /// Only a `vendor` destination has these, from its first turn on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) last_words: Option<LastWords>,
    /// How many rebuilt events were refused that lacked an id. They are not tried again.
    #[serde(default)]
    pub(crate) refused_incomplete: u64,
    #[serde(default)]
    pub(crate) width: Width,
    /// When a mail was last refused for good, and why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) rejection: Option<(Time, String)>,
}

/// What a test sends.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sample {
    #[default]
    Plain,
    /// The report on the last full period.
    Report,
}

impl Sample {
    pub(crate) fn check(self, destination: &Destination) -> Result<(), SetupError> {
        match self {
            Self::Plain => Ok(()),
            Self::Report => destination.destination_type().check_takes(Field::Report),
        }
    }
}

/// The messages that were set aside when `retries` was full. Once the receiver has taken half of
/// those, the position goes back to the first of these.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Overflow {
    pub(crate) count: usize,
    pub(crate) after: Cursor,
    pub(crate) oldest: Time,
}

/// What is known of a `postgres` destination's database.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TablesState {
    /// It may lack records, so a turn is due whether or not there is news.
    #[default]
    Unchecked,
    /// It has every record as of the position.
    Copied,
    /// `resend` has asked for every record again.
    ToCopyAfresh,
    /// `--replace` has asked for another mirror's rows to be overwritten.
    ToReplace,
}

impl TablesState {
    fn is_unchecked(&self) -> bool {
        *self == Self::Unchecked
    }
}

/// Which entries are the destination's, before its filters: the news since it was added, and
/// whatever past it has asked for.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scope {
    pub(crate) news_after: Cursor,
    /// Set by `--since`.
    pub(crate) past_since: Option<Time>,
}

impl Scope {
    pub(crate) fn includes(&self, entry: &FeedEntry) -> bool {
        let is_news = entry.cursor > self.news_after && entry.numbering != Numbering::History;
        let is_asked_for = |since| EntryKey::of(&entry.entry).time() >= since;
        is_news || self.past_since.is_some_and(is_asked_for)
    }
}

/// The message at the position has failed, and nothing has been taken since.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outage {
    pub(crate) since: Time,
    pub(crate) message: Place,
    pub(crate) refused: bool,
    pub(crate) failures: u32,
    pub(crate) retry_at: Time,
    /// The earliest time for a probe. Unset while no other message could do better.
    pub(crate) probe_at: Option<Time>,
    /// Messages after this have not been looked at for a probe.
    pub(crate) probe_after: Cursor,
    /// The first few probes do not wait for `retry_at`, so that one bad message delays the rest
    /// by little even if they come much later.
    pub(crate) early_probes_left: u8,
}

impl Outage {
    /// Before its first failure is counted. `before` is the position from which `message` is read.
    pub(crate) fn beginning(now: Time, message: Place, before: Cursor) -> Self {
        Self {
            since: now,
            message,
            refused: false,
            failures: 0,
            retry_at: now,
            probe_at: None,
            probe_after: before,
            early_probes_left: EARLY_PROBES,
        }
    }

    pub(crate) fn early_probe_at(&self, end: Cursor) -> Option<Time> {
        if self.early_probes_left == 0 || self.probe_after >= end {
            return None;
        }
        self.probe_at
    }
}

/// A message that is sent on a schedule of its own, not from the position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Retry {
    pub(crate) source: Source,
    /// The message's event, once it has failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) event: Option<String>,
    pub(crate) since: Time,
    pub(crate) failures: u32,
    pub(crate) refused: bool,
    pub(crate) retry_at: Time,
    /// The recipients of a mail that have yet to get it, if others have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) only_to: Vec<String>,
}

impl Retry {
    pub(crate) fn untried(source: Source, now: Time) -> Self {
        Self {
            source,
            event: None,
            since: now,
            failures: 0,
            refused: false,
            retry_at: now,
            only_to: Vec::new(),
        }
    }
}

/// What a retry's message is made from. None holds a review's text, so an erasure reaches them all.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Source {
    SetAside {
        entry: EntryKey,
        index: usize,
    },
    Correction {
        key: RecordKey,
        topic: String,
    },
    Problem(Box<Notice>),
    Digest {
        after: Cursor,
        until: Cursor,
        problems: Vec<Notice>,
    },
    Summary {
        after: Cursor,
        until: Cursor,
    },
    Report(ReportPeriod),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct AlertProgress {
    pub(crate) pace: Pace,
    /// The ids of the mirror's current problems that have been alerted on.
    pub(crate) known_problems: BTreeSet<String>,
    pub(crate) digest_at: Option<Time>,
    pub(crate) problems_for_digest: Vec<Notice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) already_told: Option<AlreadyTold>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) next_report: Option<NextReport>,
}

/// The first period whose report has not been queued.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct NextReport {
    pub(crate) period: ReportPeriod,
    pub(crate) due_at: Time,
}

/// The alerts that a destination was sent about changes which a restore has undone. The sweeps
/// are about to find those changes again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct AlreadyTold {
    pub(crate) until: Time,
    pub(crate) alerts: BTreeSet<(RecordKey, AlertKind)>,
}

impl AlreadyTold {
    pub(crate) fn covers(&self, notice: &Notice) -> bool {
        let is_known = |key: &RecordKey| self.alerts.contains(&(key.clone(), notice.kind));
        notice.at < self.until && notice.record.as_ref().is_some_and(is_known)
    }
}

/// One request or mail. Serialized as is for the CLI.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub time: Time,
    /// The same for every attempt at one message.
    pub message_id: String,
    /// The event, the kind of alert, `summary`, `digest`, `report` or `test`.
    pub event: String,
    /// `recovered` or `correction`, for a webhook that the mirror has made.
    #[serde(default)]
    pub origin: Option<String>,
    pub status: Option<u16>,
    pub duration_ms: u64,
    /// Unset if the message was taken.
    pub error: Option<String>,
    /// The start of what the receiver said.
    pub answer: String,
}

impl Progress {
    pub(crate) fn starting_after(position: Cursor, now: Time) -> Self {
        Self {
            position,
            scope: Scope {
                news_after: position,
                past_since: None,
            },
            done_ahead: BTreeSet::new(),
            furthest_taken: None,
            overtakers: Vec::new(),
            set_aside_in_a_row: 0,
            outage: None,
            retries: Vec::new(),
            retries_held_until: Time::MIN,
            disabled_at: None,
            missed_at: None,
            alerts: AlertProgress::default(),
            last_success_at: None,
            attempts: Vec::new(),
            saved_at: now,
            tables: TablesState::default(),
            test_asked_at: None,
            test_sample: Sample::default(),
            known_members: BTreeSet::new(),
            undecided_stores: BTreeMap::new(),
            overflow: None,
            last_words: None,
            refused_incomplete: 0,
            width: Width::default(),
            rejection: None,
        }
    }

    pub(crate) fn advance_to(&mut self, position: Cursor) {
        self.position = position;
        self.done_ahead.retain(|place| place.cursor > position);
        self.overtakers.retain(|(place, _)| place.cursor > position);
    }

    /// Goes back to `position`, to send again whatever is dated `since` or later.
    pub(crate) fn rewind(&mut self, position: Cursor, since: Time) {
        // An earlier rewind that is still under way keeps what it has yet to send.
        let earlier_since = match self.scope.past_since {
            Some(earlier) if self.position < self.scope.news_after => earlier,
            _ => since,
        };
        self.scope = Scope {
            news_after: self.scope.news_after.max(self.position),
            past_since: Some(since.min(earlier_since)),
        };
        if let Some(last_words) = &mut self.last_words {
            last_words.rewind(position, self.position);
        }
        self.overflow
            .take_if(|it| position <= it.after && since <= it.oldest);
        self.position = self.position.min(position);
        self.forget_places();
    }

    /// For when the position has jumped.
    pub(crate) fn forget_places(&mut self) {
        self.done_ahead.clear();
        self.overtakers.clear();
        self.furthest_taken = None;
        self.outage = None;
    }

    /// Ends every wait, for when the user has mended something.
    pub(crate) fn hurry(&mut self, now: Time) {
        if let Some(outage) = &mut self.outage {
            (outage.failures, outage.retry_at) = (0, now);
        }
        for retry in &mut self.retries {
            retry.retry_at = retry.retry_at.min(now);
        }
        self.retries_held_until = Time::MIN;
        self.rejection = None;
        // The URL may now be that of another database.
        if self.tables == TablesState::Copied {
            self.tables = TablesState::Unchecked;
        }
    }

    /// The progress with no time that is ahead of the clock, or `None` if it has none. That is so
    /// unless the clock has been set back.
    pub(crate) fn redated(&self, destination: &Destination, now: Time) -> Option<Self> {
        let mut progress = self.clone();
        // Each wait began no later than it was saved, so it is moved back as far as that is.
        let set_back_by = self.saved_at.since(self.saved_at.at_most(now));
        let redate_wait = |until: &mut Time| {
            *until = (*until - set_back_by).at_most(now + LONGEST_RETRY_AFTER);
        };
        if let Some(outage) = &mut progress.outage {
            redate([&mut outage.since], now);
            redate_wait(&mut outage.retry_at);
            outage.probe_at.iter_mut().for_each(redate_wait);
        }
        for retry in &mut progress.retries {
            redate([&mut retry.since], now);
            redate_wait(&mut retry.retry_at);
        }
        redate_wait(&mut progress.retries_held_until);
        redate([&mut progress.saved_at], now);
        redate(&mut progress.missed_at, now);
        redate(progress.rejection.as_mut().map(|(at, _)| at), now);
        redate(&mut progress.last_success_at, now);
        redate(&mut progress.test_asked_at, now);

        if let Some(last_words) = &mut progress.last_words {
            redate(&mut last_words.check_at, now + CHECK_AFTER);
        }

        let alerts = &mut progress.alerts;
        alerts.pace.redate(now);
        if let Some(told) = &mut alerts.already_told {
            redate([&mut told.until], now + DAY * 2);
        }
        (alerts.next_report).take_if(|next| next.due_at > now + DAY * 33);
        // A machine whose clock is a moment behind must not make the digest that has just gone due.
        if let Some(schedule) = &destination.setup.digest {
            redate(&mut alerts.digest_at, schedule.next_after(now + MINUTE));
        }
        (progress != *self).then_some(progress)
    }

    /// Whether its tables are waiting for a copy, or for the rest of one.
    pub(crate) fn awaits_copy(&self, destination: &Destination) -> bool {
        destination.keeps_tables() && self.tables != TablesState::Copied
    }

    pub(crate) fn can_set_aside(&self) -> bool {
        self.retries.len() < MOST_SET_ASIDE
    }

    /// Returns false if there is no room for it.
    pub(crate) fn queue(&mut self, retry: Retry) -> bool {
        if self
            .retries
            .iter()
            .any(|other| other.source == retry.source)
        {
            return true;
        }
        let has_room = self.can_set_aside();
        if has_room {
            self.retries.push(retry);
        }
        has_room
    }

    pub(crate) fn return_to_overflow_if_room(&mut self) {
        let has_room = self.retries.len() < MOST_SET_ASIDE / 2;
        if let Some(overflow) = self.overflow.take_if(|_| has_room) {
            self.rewind(overflow.after, overflow.oldest);
        }
    }

    /// A check is left out of [`Self::due_at`], since no run should wait for one.
    pub(crate) fn is_check_due(&self, destination: &Destination, now: Time) -> bool {
        let check_at = self.last_words.as_ref().and_then(|it| it.check_at);
        !destination.paused && self.disabled_at.is_none() && check_at.is_some_and(|at| at <= now)
    }

    pub(crate) fn record(&mut self, attempt: Attempt) {
        let is_alike = |other: &Attempt| other.error.is_some() == attempt.error.is_some();
        if self.attempts.iter().filter(|other| is_alike(other)).count() >= ATTEMPTS_KEPT
            && let Some(oldest) = self.attempts.iter().position(is_alike)
        {
            self.attempts.remove(oldest);
        }
        self.attempts.push(attempt);
    }

    pub(crate) fn last_error(&self) -> Option<&str> {
        let mut latest_first = self.attempts.iter().rev();
        latest_first.find_map(|attempt| attempt.error.as_deref())
    }

    /// When a turn must next see to its reports, if it gets any.
    pub(crate) fn report_at(&self, destination: &Destination) -> Option<Time> {
        let cadence = destination.setup.report?;
        let next = self.alerts.next_report;
        let next = next.filter(|next| next.period.cadence == cadence);
        Some(next.map_or(Time::MIN, |next| next.due_at))
    }

    /// When a turn would next have work, given the feed's end. It may be in the past.
    pub(crate) fn due_at(&self, destination: &Destination, end: Cursor) -> Option<Time> {
        if self.test_asked_at.is_some() {
            return self.test_asked_at;
        }
        if destination.paused || self.disabled_at.is_some() {
            return None;
        }
        let from_position = match &self.outage {
            _ if destination.setup.digest.is_some() => {
                Some(self.alerts.digest_at.unwrap_or_default())
            }
            Some(outage) => {
                let early_probe = outage.early_probe_at(end).unwrap_or(Time::MAX);
                Some(outage.retry_at.min(early_probe))
            }
            None if self.position == end && !self.awaits_copy(destination) => None,
            None => Some(self.alerts.pace.news_at()),
        };
        let retry = self.next_retry().map(|(_, due)| due);
        let dues = [from_position, retry, self.report_at(destination)];
        let due = dues.into_iter().flatten().min()?;
        Some(due.max(self.alerts.pace.ready_at()))
    }

    /// The index of the retry that is due first, and when. During an outage, those that have
    /// failed before take turns with the outage's own attempts instead.
    pub(crate) fn next_retry(&self) -> Option<(usize, Time)> {
        let due = |(index, retry): (usize, &Retry)| match retry.failures {
            0 => Some((index, retry.retry_at)),
            _ if self.outage.is_some() => None,
            _ => Some((index, retry.retry_at.max(self.retries_held_until))),
        };
        let all = self.retries.iter().enumerate().filter_map(due);
        all.min_by_key(|(index, due)| (*due, self.retries[*index].retry_at))
    }
}
