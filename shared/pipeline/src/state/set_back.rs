//! Puts the stored times right after the clock has been set back.
//!
//! Each item that holds times has a `redate`, which brings those that are ahead of the clock back to
//! the latest that they can be. The reconciler tries that on the items that it has loaded anyway.
//! If it would change one, the clock has been set back, and [`redate_everything`] stores the result.
//!
//! No read, sweep or retry is held up for longer than its own wait. Every full sweep runs again,
//! since it may have asked about the wrong dates. Clocks that differ by under 5 seconds count as
//! the same.

use futures::TryStreamExt;
use mirror_model::{Families, Record, SECOND, Time, Work, rules, sweeps};

use crate::identity::Identity;
use crate::ledger::Ledger;
use crate::state::budget::Budget;
use crate::state::dated::Dated;
use crate::state::health::Health;
use crate::state::learned::Learned;
use crate::state::requests::{self, Requests};
use crate::state::schedule::Schedule;
use crate::state::tallies::Tallies;
use crate::store::doc::Doc;
use crate::{Listing, StoreResult, pages};

async fn redate<T: Dated>(doc: &mut Doc<T>, ledger: &Ledger) -> StoreResult<()> {
    (doc.update(ledger.store(), |value| value.redate(ledger))).await
}

/// Writes nothing if no time is ahead. The items that show the jump are written last, so a call
/// that is cut short is made again.
pub(crate) async fn redate_everything(ledger: &Ledger) -> StoreResult<()> {
    let store = ledger.store();
    let mut health = Health::load(store).await?;
    redate_work_queues(ledger, &health.value.readable(&ledger.settings)).await?;
    let mut schedule = Schedule::load(store).await?;
    if schedule.is_ahead(ledger) {
        // Those passes asked about dates that had not come, and so may have missed anything.
        requests::catch_up(ledger).await?;
    }
    for sweep in sweeps() {
        if sweep.classes().is_some() {
            redate(&mut Tallies::load(store, sweep.kinds[0]).await?, ledger).await?;
        }
    }
    for sweep in sweeps() {
        redate(schedule.doc(sweep.id), ledger).await?;
    }
    redate(&mut Requests::load(store).await?, ledger).await?;
    redate(&mut Budget::load(store).await?, ledger).await?;
    redate(&mut Learned::load(store).await?, ledger).await?;
    redate(&mut Identity::load(store).await?, ledger).await?;
    redate(&mut health, ledger).await
}

pub(crate) fn is_ahead(record: &Record, ledger: &Ledger, readable: &Families) -> bool {
    rules::redated(record, &ledger.context(readable)).is_some()
}

/// The records that wait for a read or a webhook. Any other is redated when it is next written.
pub(crate) async fn redate_work_queues(ledger: &Ledger, readable: &Families) -> StoreResult<()> {
    for work in Work::OF_READS {
        let unparked = Listing::Queue(work, Time::MAX - SECOND);
        let mut queued = pages::records(ledger.store(), unparked);
        while let Some(record) = queued.try_next().await? {
            if is_ahead(&record, ledger, readable) {
                ledger
                    .revise(&record.key, Some(&record), readable, |redated, _| {
                        Some(rules::store_redated(redated?))
                    })
                    .await?;
            }
        }
    }
    Ok(())
}
