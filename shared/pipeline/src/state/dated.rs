//! What a stored item does when the clock has been set back. [`set_back`](super::set_back) calls it.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::ledger::Ledger;

/// An item of the `control` table that holds times.
pub(crate) trait Dated: Serialize + DeserializeOwned + Default + Clone + PartialEq {
    fn redate(&mut self, ledger: &Ledger);

    fn is_ahead(&self, ledger: &Ledger) -> bool {
        let mut redated = self.clone();
        redated.redate(ledger);
        redated != *self
    }
}
