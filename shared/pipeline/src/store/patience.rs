//! Waits out a throttled table, for a long job that a person has started.

use mirror_model::SECOND;

use crate::{Clock, StoreError, StoreResult};

/// About two minutes in all.
const WAITS_IN_SECONDS: [u32; 8] = [1, 2, 4, 8, 15, 30, 30, 30];

/// Makes a call that is safe to repeat, and again after growing waits while the store is unavailable.
pub async fn patiently<T, F>(clock: &dyn Clock, call: impl Fn() -> F) -> StoreResult<T>
where
    F: Future<Output = StoreResult<T>>,
{
    for seconds in WAITS_IN_SECONDS {
        match call().await {
            Err(StoreError::Unavailable(_)) => {
                clock.sleep_until(clock.now() + SECOND * seconds).await
            }
            other => return other,
        }
    }
    call().await
}
