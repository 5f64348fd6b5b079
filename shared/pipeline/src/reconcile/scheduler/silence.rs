//! Notices that webhooks have stopped coming, which may mean that they are being lost.
//!
//! If webhooks stop for unusually long, the full sweeps that run hourly or less often wait half as
//! long, as far as there are calls to spare. A recovered change does the same for its own family.

use mirror_model::{HOUR, Time, sweeps};

use super::Scheduler;
use crate::state::requests::Requests;
use crate::store::{Span, Store, StoreResult};

/// A silence is suspicious once it has lasted as long as the last so many webhooks took to come.
const WEBHOOKS: usize = 20;

impl Scheduler<'_> {
    pub(super) async fn hurry_if_silent(&mut self) -> StoreResult<()> {
        let (store, now) = (self.ledger.store(), self.ledger.now());
        let (schedule, readable) = (&self.sweeps.schedule, &self.recorder.readable);
        let hurried =
            Vec::from_iter(sweeps().filter(|it| it.is_on(readable) && schedule.may_hurry(it)));
        if hurried.is_empty() || !is_silent(store, now).await? {
            return Ok(());
        }
        let hurry = |requests: &mut Requests| {
            for sweep in &hurried {
                requests.hurry(sweep.id, now);
            }
        };
        self.recorder.requests.update(store, hurry).await
    }
}

async fn is_silent(store: &dyn Store, now: Time) -> StoreResult<bool> {
    let newest = Span {
        until: now.next(),
        newest_first: true,
        ..Span::ALL
    };
    let deliveries = store.deliveries(newest, None, WEBHOOKS).await?.items;
    let (Some(last), Some(first)) = (deliveries.first(), deliveries.get(WEBHOOKS - 1)) else {
        return Ok(false);
    };
    let usual = last.received_at.since(first.received_at);
    Ok(now.since(last.received_at) > usual.max(HOUR))
}
