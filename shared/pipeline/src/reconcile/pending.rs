//! The worker for the reads that events and people have asked for.
//!
//! A record with a pending read sits in one of the store's queues, in order of when the read is
//! due. The worker only ever looks at the head of each, so a run costs the same however long they
//! are. Of the reads that are due, it makes the most urgent.
//!
//! Reads that can raise an alert go first, then those after other single events, then bulk ones.
//! A read that fails goes on being tried, at most an hour apart.
//!
//! Early reads that find nothing may add a tenth to the day's calls, or twelve calls if that is
//! more. After three in a row, the API is taken to trail. Events that can raise no alert then get
//! one early read an hour.

use std::collections::BTreeMap;
use std::time::Duration;

use mirror_model::{Pending, Record, SECOND, Subject, Target, Time, Urgency, Work, rules};

use super::caller::{Attempt, Caller, Halt};
use super::recorder::Recorder;
use crate::state::budget::Priority;
use crate::state::health::Health;
use crate::state::requests::{LookupOutcome, LookupRequest, Requests, RetryRequest};
use crate::state::troubles::Setback;
use crate::store::doc::Doc;
use crate::store::{Listing, StoreResult};

const BATCH: usize = 100;

/// How long a busy run goes without looking at a queue that it found empty.
pub(super) const LOOK_EVERY: Duration = SECOND;

#[derive(Default)]
pub(super) struct PendingReads {
    /// Records whose read is due, the most urgent first, and when to look for more.
    due: Vec<Record>,
    look_again_at: Time,
    /// A queue had more than one batch, or was passed over.
    may_have_more: bool,
    /// When the budget next allows a call, once it has turned one down in this run.
    blocked_until: BTreeMap<Priority, Time>,
}

impl PendingReads {
    /// Makes one call for the most urgent read, and for all that can share it. Returns whether
    /// [`Self::has_work`], which comes first, had found any.
    pub(super) async fn step(
        &mut self,
        caller: &mut Caller<'_>,
        recorder: &mut Recorder<'_>,
        health: &mut Doc<Health>,
    ) -> Result<bool, Halt> {
        if let Some(lookup) = recorder.requests.value.waiting_lookup().cloned() {
            look_up(&lookup, caller, recorder).await?;
            return Ok(true);
        }
        if let Some(retry) = recorder.requests.value.retry.clone() {
            retry_failed_reads(&retry, recorder).await?;
            return Ok(true);
        }
        let Some(first) = self.due.first().cloned() else {
            return Ok(false);
        };
        let (ledger, priority) = (recorder.ledger, priority_of(&first));
        let is_early = pending_of(&first).is_some_and(|it| ledger.now() < it.due);
        let (_, calls_today) = caller.api.budget.value.day(ledger.now());
        // The read at `lag` must not wait for the next minute because of an early one.
        let can_spare_it = health.value.waste.leaves_a_call(calls_today, ledger.now())
            && caller.api.blocked_until(2, priority).is_none();
        if is_early && !can_spare_it {
            self.due.remove(0);
            recorder
                .revise(&first.key, Some(&first), |record, context| {
                    rules::give_up_early_read(record?, context)
                })
                .await?;
            return Ok(true);
        }

        let (calls, changes) = (caller.api.calls, recorder.changes);
        match self.read(priority, caller, recorder).await {
            Err(Halt::OutOfBudget { until }) => self.block(priority, until),
            other => other?,
        }
        let calls = caller.api.calls - calls;
        if is_early && calls > 0 {
            let note = |health: &mut Health| match recorder.changes > changes {
                true => health.waste.note_hit(),
                false => health.waste.note_miss(calls, calls_today, ledger.now()),
            };
            health.update(ledger.store(), note).await?;
        }
        Ok(true)
    }

    async fn read(
        &mut self,
        priority: Priority,
        caller: &mut Caller<'_>,
        recorder: &mut Recorder<'_>,
    ) -> Result<(), Halt> {
        let targets = caller.sharing_a_call(self.due.iter().map(Target::of));
        match caller.read(&targets, priority).await? {
            Attempt::Answered(answer, read) => {
                let answered = recorder
                    .record_answer(&targets, &answer, read, |_| true)
                    .await?;
                self.due
                    .retain(|record| !answered.keys.contains(&record.key));
                for item in answered.unreadable {
                    tracing::warn!(
                        record = item.what,
                        cause = item.cause,
                        "a record cannot be stored"
                    );
                }
            }
            Attempt::AskAgain => {}
            Attempt::Failed(setback) => {
                self.put_off(&targets[0].subject(), &setback, recorder)
                    .await?
            }
        }
        Ok(())
    }

    pub(super) async fn has_work(&mut self, recorder: &mut Recorder<'_>) -> StoreResult<bool> {
        let now = recorder.ledger.now();
        if now < self.blocked_until(Priority::Urgent) {
            return Ok(false);
        }
        self.refresh(recorder).await?;
        let requests = &recorder.requests.value;
        let can_read = |record| self.blocked_until(priority_of(record)) <= now;
        Ok(self.due.first().is_some_and(can_read)
            || requests.waiting_lookup().is_some()
            || requests.retry.is_some())
    }

    /// Whether [`Self::has_work`] has found a read that can raise an alert.
    pub(super) fn has_alert(&self) -> bool {
        (self.due.first()).is_some_and(|record| urgency_of(record) == Urgency::Alert)
    }

    pub(super) fn block(&mut self, priority: Priority, until: Time) {
        self.blocked_until.insert(priority, until);
    }

    /// What holds up one priority holds up those below it too.
    pub(super) fn blocked_until(&self, priority: Priority) -> Time {
        let waits = self.blocked_until.range(..=priority).map(|(_, at)| *at);
        waits.max().unwrap_or_default()
    }

    pub(super) fn look_now(&mut self) {
        self.look_again_at = Time::MIN;
    }

    /// Leaves out time spent waiting for other accounts, or the more of them there are, the more
    /// often each would look at its empty queues.
    pub(super) fn look_later_by(&mut self, waited: Duration) {
        self.look_again_at = self.look_again_at + waited;
    }

    /// A read that may yet work is tried later. Where REST refuses for good, the events stand.
    async fn put_off(
        &mut self,
        subject: &Subject,
        setback: &Setback,
        recorder: &mut Recorder<'_>,
    ) -> StoreResult<()> {
        let is_affected = |record: &mut Record| Target::of(record).subject() == *subject;
        for record in Vec::from_iter(self.due.extract_if(.., is_affected)) {
            if setback.is_lasting_refusal {
                recorder
                    .record_unanswerable(&Target::of(&record), Some(&record))
                    .await?;
            } else {
                recorder
                    .revise(&record.key, Some(&record), |record, context| {
                        rules::record_failure(record?, &setback.problem.cause, context)
                    })
                    .await?;
            }
        }
        Ok(())
    }

    /// Drops the records that have been written since they were loaded, and looks at each queue of
    /// which none is left.
    async fn refresh(&mut self, recorder: &mut Recorder<'_>) -> StoreResult<()> {
        let (store, now) = (recorder.ledger.store(), recorder.ledger.now());
        let written = std::mem::take(&mut recorder.written);
        self.due
            .retain(|record| !written.keys.contains(&record.key));
        self.look_again_at = self
            .look_again_at
            .min(written.soonest_read.unwrap_or(Time::MAX));
        let needs_more = self.due.is_empty() && std::mem::take(&mut self.may_have_more);
        if now < self.look_again_at && !needs_more {
            return Ok(());
        }

        let mut queued = Vec::new();
        for work in Work::OF_READS {
            let is_in_it = |record: &Record| record.work().is_some_and(|(queue, _)| queue == work);
            if self.due.iter().any(is_in_it) {
                self.may_have_more = true;
                continue;
            }
            let mut listed = store
                .list(Listing::Queue(work, now), None, BATCH)
                .await?
                .items;
            let is_full = listed.len() >= BATCH;
            // The index may still list a record whose read has been made or put off.
            listed.retain(|record| pending_of(record).is_some_and(|it| it.next_at() <= now));
            self.may_have_more |= is_full && !listed.is_empty();
            queued.extend(listed);
        }
        self.look_again_at = now + LOOK_EVERY;
        for record in queued {
            if !recorder.readable.reads(record.key.kind) {
                recorder
                    .revise(&record.key, Some(&record), |record, context| {
                        rules::park(record?, context)
                    })
                    .await?;
            } else if self.due.iter().all(|due| due.key != record.key) {
                self.due.push(record);
            }
        }
        self.due.sort_by_key(urgency_of);
        Ok(())
    }
}

pub(super) fn pending_of(record: &Record) -> Option<&Pending> {
    record.tracking.pending.as_ref()
}

fn urgency_of(record: &Record) -> Urgency {
    pending_of(record).map(|it| it.urgency).unwrap_or_default()
}

pub(super) fn priority_of(record: &Record) -> Priority {
    match urgency_of(record) {
        Urgency::Alert | Urgency::Single => Priority::Urgent,
        Urgency::Bulk => Priority::Bulk,
    }
}

/// Ends the waits of the failed reads in the next batch of the queue, for a `sync`.
async fn retry_failed_reads(retry: &RetryRequest, recorder: &mut Recorder<'_>) -> StoreResult<()> {
    let store = recorder.ledger.store();
    let latest_due = recorder.ledger.now() + rules::LONGEST_BACKOFF;
    let queue = Listing::Queue(Work::Pending, latest_due);
    let batch = store.list(queue, retry.after.as_deref(), BATCH).await?;
    for record in &batch.items {
        recorder
            .revise(&record.key, Some(record), |record, context| {
                rules::retry_now(record?, context)
            })
            .await?;
    }
    let rest = batch.next.map(|after| RetryRequest {
        after: Some(after),
        ..*retry
    });
    let advance = |requests: &mut Requests| {
        // A later `sync` may have asked for a new start.
        if requests.retry.as_ref() == Some(retry) {
            requests.retry.clone_from(&rest);
        }
    };
    recorder.requests.update(store, advance).await
}

/// Serves one `sync KIND ID`, and leaves the outcome where the command will find it.
async fn look_up(
    lookup: &LookupRequest,
    caller: &mut Caller<'_>,
    recorder: &mut Recorder<'_>,
) -> Result<(), Halt> {
    let ledger = recorder.ledger;
    let targets = [match ledger.record(&lookup.key).await? {
        Some(record) => Target::of(&record),
        None => Target::new(lookup.key.clone()),
    }];
    let outcome = match caller.read(&targets, Priority::Urgent).await? {
        Attempt::Answered(answer, read) => {
            let mut answered = recorder
                .record_answer(&targets, &answer, read, |_| true)
                .await?;
            match answered.unreadable.pop() {
                Some(item) => LookupOutcome::Failed(item.cause),
                None if ledger.record(&lookup.key).await?.is_some() => LookupOutcome::Read(()),
                None => LookupOutcome::Failed("REST has no such record".into()),
            }
        }
        Attempt::AskAgain => return Ok(()),
        Attempt::Failed(setback) => LookupOutcome::Failed(setback.problem.cause),
    };
    let answer = |requests: &mut Requests| {
        if let Some(entry) = requests.lookups.iter_mut().find(|entry| *entry == lookup) {
            entry.outcome = Some(outcome.clone());
        }
    };
    Ok(recorder.requests.update(ledger.store(), answer).await?)
}
