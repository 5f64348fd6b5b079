//! Says whether a store is among some selectors. A group is looked up in the store's own record.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard};

use mirror_model::{LocationId, Record};
use mirror_pipeline::{Store, StoreResult};

use crate::selector::Selector;
use crate::summary::StoreCard;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Standing {
    Outsider,
    /// REST has yet to show the store's groups.
    Undecided,
    Member,
}

/// It keeps its answers, so make a new one every few seconds to see a store join or leave.
pub struct Membership<'a> {
    store: &'a dyn Store,
    /// Empty for the whole account.
    selectors: &'a [Selector],
    looked_up: Mutex<BTreeMap<LocationId, Standing>>,
}

impl<'a> Membership<'a> {
    pub fn new(store: &'a dyn Store, selectors: &'a [Selector]) -> Self {
        Self {
            store,
            selectors,
            looked_up: Mutex::default(),
        }
    }

    /// False for a store that [is undecided](Self::is_undecided).
    pub async fn has(&self, location: Option<LocationId>) -> StoreResult<bool> {
        Ok(self.standing_of(location).await? == Standing::Member)
    }

    pub(crate) async fn standing_of(&self, location: Option<LocationId>) -> StoreResult<Standing> {
        let is_named = |id| self.selectors.contains(&Selector::Id(id));
        if self.selectors.is_empty() || location.is_some_and(is_named) {
            return Ok(Standing::Member);
        }
        self.look_up(location).await?;
        let standing = location.and_then(|id| self.looked_up().get(&id).copied());
        Ok(standing.unwrap_or(Standing::Outsider))
    }

    /// Reads these stores in one call, for the questions that follow.
    pub async fn look_up(&self, ids: impl IntoIterator<Item = LocationId>) -> StoreResult<()> {
        let mut ids = BTreeSet::from_iter(ids);
        ids.retain(|id| !self.looked_up().contains_key(id));
        if ids.is_empty() || !self.selectors.iter().any(Selector::is_group) {
            return Ok(());
        }
        let keys = Vec::from_iter(ids.iter().map(|id| id.key()));
        let records = self.store.records(&keys).await?;
        for id in ids {
            let record = records.iter().find(|it| it.location_id == Some(id));
            self.looked_up().insert(id, self.judge(id, record));
        }
        Ok(())
    }

    /// Whether the store was looked up, and is too new for its groups to be known.
    pub fn is_undecided(&self, id: LocationId) -> bool {
        self.looked_up().get(&id) == Some(&Standing::Undecided)
    }

    /// The stores that it has so far found in a group.
    pub fn found_in_groups(&self) -> BTreeSet<LocationId> {
        let looked_up = self.looked_up();
        let members = looked_up.iter().filter(|(_, it)| **it == Standing::Member);
        members.map(|(id, _)| *id).collect()
    }

    fn judge(&self, id: LocationId, record: Option<&Record>) -> Standing {
        let card = record.map(StoreCard::of).unwrap_or_default();
        // Tags and the folder are among the added fields.
        let was_shown = |it: &Record| it.tracking.added_fields_shown != 0 || it.tracking.gone;
        if self.selectors.iter().any(|it| it.selects(id, &card)) {
            Standing::Member
        } else if record.is_some_and(was_shown) {
            Standing::Outsider
        } else {
            Standing::Undecided
        }
    }

    fn looked_up(&self) -> MutexGuard<'_, BTreeMap<LocationId, Standing>> {
        self.looked_up.lock().expect("nothing panics with the lock")
    }
}
