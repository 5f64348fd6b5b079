//! The end of a run: publishes what has waited long enough, and says when there is next a read.

use futures::TryStreamExt;
use mirror_model::{Record, SECOND, Time, Work, rules};

use super::pending::{LOOK_EVERY, pending_of, priority_of};
use super::recorder::Recorder;
use crate::pages;
use crate::state::budget::Priority;
use crate::state::set_back;
use crate::store::{Listing, StoreResult};

#[derive(Default)]
pub(super) struct Outlook {
    /// When a pending read or a waiting change next needs a run.
    pub(super) next_due: Option<Time>,
    pub(super) next_early_read: Option<Time>,
}

impl Outlook {
    fn note(&mut self, due: Time) {
        self.next_due = Some(due.min(self.next_due.unwrap_or(Time::MAX)));
    }

    fn note_read(&mut self, record: &Record, calls_from: Time) {
        let Some(pending) = pending_of(record) else {
            return;
        };
        let due = pending.next_at().max(calls_from);
        self.note(due);
        if due < pending.due {
            self.next_early_read = Some(due.min(self.next_early_read.unwrap_or(Time::MAX)));
        }
    }
}

/// Publishes the new records that no read reached in time, and the changes that no webhook did.
/// `calls_from` gives the time before which no call can be made.
pub(super) async fn announce_overdue(
    recorder: &mut Recorder<'_>,
    calls_from: impl Fn(Priority) -> Time,
) -> StoreResult<Outlook> {
    let (ledger, has_key) = (recorder.ledger, !recorder.readable.is_empty());
    let (mut outlook, mut is_any_ahead) = (Outlook::default(), false);
    for work in [Work::Urgent, Work::Held] {
        let mut queue = pages::record_pages(ledger.store(), Listing::Queue(work, Time::MAX));
        while let Some(page) = queue.try_next().await? {
            let mut has_overdue = false;
            for record in &page {
                let announced = announce(record, recorder).await?;
                let latest = announced.as_ref().unwrap_or(record);
                is_any_ahead |= set_back::is_ahead(latest, ledger, &recorder.readable);
                let context = ledger.context(&recorder.readable);
                if let Some(unannounced) = &latest.tracking.unannounced {
                    outlook.note(unannounced.until);
                } else if let Some(until) = rules::held_until(latest, &context) {
                    outlook.note(until.next());
                } else {
                    // The index may also still list one that an earlier run announced.
                    has_overdue = true;
                }
                if has_key {
                    outlook.note_read(record, calls_from(priority_of(record)));
                }
            }
            // The oldest come first, so the pages after one with none overdue can wait for a later run.
            if !has_overdue {
                break;
            }
        }
    }
    for work in [Work::Pending, Work::Bulk].into_iter().filter(|_| has_key) {
        let queue = Listing::Queue(work, Time::MAX - SECOND);
        let Some(first) = ledger.store().list(queue, None, 1).await?.items.pop() else {
            continue;
        };
        is_any_ahead |= set_back::is_ahead(&first, ledger, &recorder.readable);
        let calls_from = calls_from(priority_of(&first));
        outlook.note_read(&first, calls_from);
        // An index entry that its record has outrun says nothing of those behind it.
        if first.work().is_none_or(|(queue, _)| queue != work) {
            outlook.note((ledger.now() + LOOK_EVERY).max(calls_from));
        }
    }
    let requests = &recorder.requests.value;
    if has_key && (requests.waiting_lookup().is_some() || requests.retry.is_some()) {
        outlook.note(calls_from(Priority::Urgent));
    }
    // The consumer may have worked by a wrong clock that no run of the reconciler saw.
    if is_any_ahead {
        set_back::redate_work_queues(ledger, &recorder.readable).await?;
        outlook.note(ledger.now());
    }
    outlook.next_due = outlook.next_due.map(|at| at.max(ledger.now()));
    Ok(outlook)
}

/// Returns the record, if it was written.
async fn announce(record: &Record, recorder: &mut Recorder<'_>) -> StoreResult<Option<Record>> {
    let parent = match rules::parent_to_check(record) {
        Some(key) => recorder.ledger.record(&key).await?,
        None => None,
    };
    recorder
        .revise(&record.key, Some(record), |record, context| {
            rules::end_wait_for_webhook(record?, parent.as_ref(), context)
                .or_else(|| rules::announce_overdue(record?, context))
        })
        .await
}
