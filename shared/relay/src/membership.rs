//! Says whether a store is one of a destination's. A group is looked up in the store's own record.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use mirror_model::LocationId;
use mirror_pipeline::{Store, StoreResult};
use mirror_query::{Selector, StoreCard};

/// It lasts for one turn, so a store that joins or leaves is seen within seconds.
pub(crate) struct Membership<'a> {
    store: &'a dyn Store,
    /// Empty for the whole account.
    selectors: &'a [Selector],
    looked_up: Mutex<BTreeMap<LocationId, bool>>,
}

impl<'a> Membership<'a> {
    pub(crate) fn new(store: &'a dyn Store, selectors: &'a [Selector]) -> Self {
        Self {
            store,
            selectors,
            looked_up: Mutex::default(),
        }
    }

    pub(crate) async fn has(&self, location: Option<LocationId>) -> StoreResult<bool> {
        let Some(id) = location.filter(|_| !self.selectors.is_empty()) else {
            return Ok(self.selectors.is_empty());
        };
        let is_named = self.selectors.contains(&Selector::Id(id));
        if is_named || !self.selectors.iter().any(Selector::is_group) {
            return Ok(is_named);
        }
        if let Some(known) = self.looked_up().get(&id) {
            return Ok(*known);
        }
        let record = self.store.records(&[id.key()]).await?.pop();
        let card = record.as_ref().map(StoreCard::of).unwrap_or_default();
        let is_member = self.selectors.iter().any(|it| it.selects(id, &card));
        self.looked_up().insert(id, is_member);
        Ok(is_member)
    }

    /// The stores that it has so far found in a group.
    pub(crate) fn found_in_groups(&self) -> BTreeSet<LocationId> {
        let looked_up = self.looked_up();
        let members = looked_up.iter().filter(|(_, is_member)| **is_member);
        members.map(|(id, _)| *id).collect()
    }

    fn looked_up(&self) -> std::sync::MutexGuard<'_, BTreeMap<LocationId, bool>> {
        self.looked_up.lock().expect("nothing panics with the lock")
    }
}
