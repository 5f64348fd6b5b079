//! The worker for the reads that events and people have asked for.
//!
//! A record with a pending read sits in one of the store's two queues, in order of when the read is
//! due. The worker only ever looks at the head of each, so a run costs the same however long they
//! are.

use std::time::Duration;

use futures::TryStreamExt;
use mirror_model::{Record, SECOND, Subject, Target, Time, Work, rules};

use super::caller::{Attempt, Caller, Halt};
use super::recorder::Recorder;
use crate::pages;
use crate::state::budget::Priority;
use crate::state::requests::{LookupOutcome, LookupRequest, Requests, RetryRequest};
use crate::state::set_back;
use crate::state::troubles::Setback;
use crate::store::{Listing, StoreResult};

const BATCH: usize = 100;

/// How long a busy run goes without looking at a queue that it found empty.
const LOOK_EVERY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct PendingReads {
    /// Records whose read is due, and when to look for more once these are done.
    due: Vec<Record>,
    look_again_at: Time,
}

impl PendingReads {
    /// Makes one call for the read that is most due, and for all that can share it. Returns whether
    /// [`Self::has_work`], which comes first, had found any.
    pub(super) async fn step(
        &mut self,
        caller: &mut Caller<'_>,
        recorder: &mut Recorder<'_>,
    ) -> Result<bool, Halt> {
        if let Some(lookup) = recorder.requests.value.waiting_lookup().cloned() {
            look_up(&lookup, caller, recorder).await?;
            return Ok(true);
        }
        if let Some(retry) = recorder.requests.value.retry.clone() {
            retry_failed_reads(&retry, recorder).await?;
            return Ok(true);
        }
        let targets = caller.sharing_a_call(self.due.iter().map(Target::of));
        let Some(first) = targets.first() else {
            return Ok(false);
        };
        match caller.read(&targets, Priority::Urgent).await? {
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
            Attempt::Failed(setback) => self.put_off(&first.subject(), &setback, recorder).await?,
        }
        Ok(true)
    }

    pub(super) async fn has_work(&mut self, recorder: &mut Recorder<'_>) -> StoreResult<bool> {
        self.refresh(recorder).await?;
        let requests = &recorder.requests.value;
        Ok(!self.due.is_empty() || requests.waiting_lookup().is_some() || requests.retry.is_some())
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

    /// Drops the records that have been written since they were loaded, and loads more if none is left.
    async fn refresh(&mut self, recorder: &mut Recorder<'_>) -> StoreResult<()> {
        let (store, now) = (recorder.ledger.store(), recorder.ledger.now());
        let written = std::mem::take(&mut recorder.written);
        self.due
            .retain(|record| !written.keys.contains(&record.key));
        self.look_again_at = self
            .look_again_at
            .min(written.soonest_read.unwrap_or(Time::MAX));
        if !self.due.is_empty() || now < self.look_again_at {
            return Ok(());
        }

        let mut queued = Vec::new();
        for work in [Work::Held, Work::Pending] {
            queued.extend(
                store
                    .list(Listing::Queue(work, now), None, BATCH)
                    .await?
                    .items,
            );
        }
        let may_have_more = queued.len() >= BATCH;
        // The index may still list a record whose read has been made or put off.
        queued.retain(|record| read_due(record).is_some_and(|due| due <= now));
        self.look_again_at = if may_have_more && !queued.is_empty() {
            now
        } else {
            now + LOOK_EVERY
        };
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
        Ok(())
    }
}

fn read_due(record: &Record) -> Option<Time> {
    Some(record.tracking.pending.as_ref()?.due)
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

/// Publishes the new records that no read reached in time, and the changes that no webhook did. Says
/// when either or a pending read next needs a run, given that no call can be made before `calls_from`.
pub(super) async fn announce_overdue(
    recorder: &mut Recorder<'_>,
    calls_from: Time,
) -> StoreResult<Option<Time>> {
    let (ledger, has_key) = (recorder.ledger, !recorder.readable.is_empty());
    let call_due = |record: &Record| Some(read_due(record)?.max(calls_from));
    let (mut times, mut is_any_ahead) = (Vec::new(), false);
    let mut held = pages::record_pages(ledger.store(), Listing::Queue(Work::Held, Time::MAX));
    while let Some(page) = held.try_next().await? {
        let mut has_overdue = false;
        for record in &page {
            let parent = match rules::parent_to_check(record) {
                Some(key) => ledger.record(&key).await?,
                None => None,
            };
            let announced = recorder
                .revise(&record.key, Some(record), |record, context| {
                    rules::end_wait_for_webhook(record?, parent.as_ref(), context)
                        .or_else(|| rules::announce_overdue(record?, context))
                })
                .await?;
            let latest = announced.as_ref().unwrap_or(record);
            is_any_ahead |= set_back::is_ahead(latest, ledger, &recorder.readable);
            if let Some(unannounced) = &latest.tracking.unannounced {
                times.push(unannounced.until);
            } else if latest.version > 0 {
                // The index may also still list one that an earlier run announced.
                has_overdue = true;
            } else {
                times.extend(record.tracking.pending.as_ref().map(|it| it.settle.next()));
            }
            times.extend(call_due(record).filter(|_| has_key));
        }
        // The oldest come first, so the pages after one with none overdue can wait for a later run.
        if !has_overdue {
            break;
        }
    }
    if has_key {
        let queue = Listing::Queue(Work::Pending, Time::MAX - SECOND);
        let first = ledger.store().list(queue, None, 1).await?.items;
        is_any_ahead |= (first.iter()).any(|it| set_back::is_ahead(it, ledger, &recorder.readable));
        // An index entry that its record has outrun says nothing of those behind it.
        let soon = (ledger.now() + LOOK_EVERY).max(calls_from);
        times.extend(first.iter().map(|record| call_due(record).unwrap_or(soon)));
        let requests = &recorder.requests.value;
        if requests.waiting_lookup().is_some() || requests.retry.is_some() {
            times.push(calls_from);
        }
    }
    // The consumer may have worked by a wrong clock that no run of the reconciler saw.
    if is_any_ahead {
        set_back::redate_work_queues(ledger, &recorder.readable).await?;
        times.push(ledger.now());
    }
    Ok(times.into_iter().min().map(|at| at.max(ledger.now())))
}
