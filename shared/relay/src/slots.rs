//! The one bound on a process's sockets and memory, whatever its accounts and destinations.
//!
//! A turn holds a slot, and so does each further request that it has in flight. A destination that
//! is failing or wants more than one gets only spare slots, so it never keeps a healthy one waiting.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::compose::ENTRIES_PER_READ;

/// Well under the 1,024 descriptors of a Lambda function.
const SLOTS: usize = 384;
const NOT_SPARE: usize = 96;

/// About how many entries of the feed all turns together hold. It suits a 128 MB function.
const ENTRIES_IN_MEMORY: usize = 1600;
const FEWEST_ENTRIES_PER_READ: usize = 8;

pub(crate) type Slot = OwnedSemaphorePermit;

/// Clones share the same slots.
#[derive(Clone)]
pub struct Slots {
    sockets: Arc<Semaphore>,
    /// It only counts, since the sockets run out first.
    turns: Arc<Semaphore>,
}

impl Default for Slots {
    fn default() -> Self {
        let [sockets, turns] = [SLOTS; 2].map(Semaphore::new).map(Arc::new);
        Self { sockets, turns }
    }
}

impl Slots {
    pub(crate) fn take_turn(&self, is_failing: bool) -> Option<[Slot; 2]> {
        let socket = if is_failing {
            self.take_spare()
        } else {
            self.take()
        };
        Some([socket?, self.turns.clone().try_acquire_owned().ok()?])
    }

    /// The more turns are under way, the less each reads at a time.
    pub(crate) fn entries_per_read(&self) -> usize {
        let turns = SLOTS - self.turns.available_permits();
        (ENTRIES_IN_MEMORY / turns.max(1)).clamp(FEWEST_ENTRIES_PER_READ, ENTRIES_PER_READ)
    }

    fn take(&self) -> Option<Slot> {
        self.sockets.clone().try_acquire_owned().ok()
    }

    pub(crate) fn take_spare(&self) -> Option<Slot> {
        self.take()
            .filter(|_| self.sockets.available_permits() >= NOT_SPARE)
    }
}
