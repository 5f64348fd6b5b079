//! Notices that webhooks have stopped coming, which may mean that they are being lost.

use mirror_model::{HOUR, Time};

use crate::store::{Span, Store, StoreResult};

/// A silence is suspicious once it has lasted as long as the last so many webhooks took to come.
const WEBHOOKS: usize = 20;

pub(super) async fn is_silent(store: &dyn Store, now: Time) -> StoreResult<bool> {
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
