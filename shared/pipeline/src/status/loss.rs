//! How many recovered changes stand for a webhook that was lost.

use mirror_model::{DAY, Origin, Time};

use super::report::Status;
use crate::{Span, Store, StoreResult};

/// How many changes from before the first webhook are looked at.
const CHANGES_READ: usize = 500;

/// Nothing is lost while the vendor does not yet send here. Nor is a webhook that came and was
/// quarantined, though a sweep has to find its change.
pub(super) async fn count(store: &dyn Store, status: &Status) -> StoreResult<u64> {
    if status.loss.recovered == 0 || status.last_delivery_at.is_none() {
        return Ok(0);
    }
    let first = store.deliveries(Span::ALL, None, 1).await?.items.pop();
    let lost = match first.map(|delivery| delivery.received_at) {
        Some(first_at) if first_at > status.counted_since => {
            recovered_since(store, first_at).await?
        }
        _ => status.loss.recovered,
    };
    Ok(lost.saturating_sub(status.deliveries.quarantined))
}

async fn recovered_since(store: &dyn Store, since: Time) -> StoreResult<u64> {
    let of_whole_days: u64 = store.recovered(since).await?.iter().map(|it| it.1).sum();
    let day = DAY.as_millis() as i64;
    let earlier_that_day = Span {
        from: Time::from_millis(since.millis() / day * day),
        until: since,
        newest_first: true,
    };
    let earlier = store
        .changes(earlier_that_day, None, CHANGES_READ)
        .await?
        .items;
    let recovered = earlier.iter().filter(|it| it.origin == Origin::Recovered);
    Ok(of_whole_days.saturating_sub(recovered.count() as u64))
}
