//! A fact about the API that is believed only once it has been seen twice in a row.

use serde::{Deserialize, Serialize};

const SIGHTINGS_NEEDED: u8 = 2;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Evidence(u8);

impl Evidence {
    /// Counts an answer that bears the fact out. One that contradicts it starts the count again.
    pub(crate) fn weigh(&mut self, is_borne_out: bool) {
        self.0 = if is_borne_out {
            SIGHTINGS_NEEDED.min(self.0 + 1)
        } else {
            0
        };
    }

    pub(crate) fn holds(self) -> bool {
        self.0 >= SIGHTINGS_NEEDED
    }
}
