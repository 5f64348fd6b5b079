//! Shares one process fairly among the reconcilers of many accounts.
//!
//! A step of a reconciler holds a page in memory, so only a few may run at once. Each takes a seat,
//! in order of arrival, and then goes to the back of the queue. So a huge account gets no more turns
//! than a small one. A step that waits, for its budget or for a slow vendor, gives its seat up
//! for that long.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// With these, a hundred accounts can make five calls each within ten seconds. A sweep that started
/// later into a run would miss its next turn by a minute.
const SEATS: usize = 24;

pub(crate) type Seat = OwnedSemaphorePermit;

/// Clones share the same seats.
#[derive(Clone)]
pub struct Seats(Arc<Semaphore>);

impl Default for Seats {
    fn default() -> Self {
        Self::new(SEATS)
    }
}

impl Seats {
    pub fn new(count: usize) -> Self {
        Self(Arc::new(Semaphore::new(count)))
    }

    pub(crate) async fn take(&self) -> Seat {
        let seat = self.0.clone().acquire_owned().await;
        seat.expect("the semaphore is never closed")
    }
}
