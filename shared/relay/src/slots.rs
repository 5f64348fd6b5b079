//! The one bound on a process's sockets and memory, whatever its accounts and destinations.
//!
//! A turn holds a slot, and so does each further request that it has in flight. A destination that
//! is failing or wants more than one gets only spare slots, so it never keeps a healthy one waiting.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Well under the 1,024 descriptors of a Lambda function.
const SLOTS: usize = 384;
const NOT_SPARE: usize = 96;

pub(crate) type Slot = OwnedSemaphorePermit;

/// Clones share the same slots.
#[derive(Clone)]
pub struct Slots(Arc<Semaphore>);

impl Default for Slots {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(SLOTS)))
    }
}

impl Slots {
    pub(crate) fn take(&self) -> Option<Slot> {
        self.0.clone().try_acquire_owned().ok()
    }

    pub(crate) fn take_spare(&self) -> Option<Slot> {
        self.take()
            .filter(|_| self.0.available_permits() >= NOT_SPARE)
    }
}
