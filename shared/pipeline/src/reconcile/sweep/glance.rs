//! What the first page of a frequent sweep tells at a glance: that nothing has changed, or that the
//! vendor has gained a record which is too old to be on it. Both only save time and calls.

use mirror_model::{Kind, Observation, Page, Time};
use sha2::{Digest, Sha256};

use crate::ledger::Records;
use crate::state::tallies::Tallies;
use crate::store::doc::Doc;
use crate::store::{Store, StoreResult};

pub(super) fn digest(page: &Page) -> String {
    let mut digest = Sha256::new().chain_update(page.total.unwrap_or(0).to_be_bytes());
    for seen in &page.found {
        let shown = (&seen.key, seen.location_id, &seen.fields, &seen.children);
        digest.update(serde_json::to_vec(&shown).unwrap_or_default());
    }
    hex::encode(&digest.finalize()[..12])
}

/// How many of a page's records the mirror's count lacked. `stored` has them as they were before it.
pub(super) fn uncounted(kind: Kind, page: &Page, stored: &Records) -> u64 {
    let is_uncounted = |seen: &&Observation| {
        let is_counted = (stored.get(&seen.key)).is_some_and(|it| it.version > 0 && !it.deleted);
        seen.key.kind == kind && !is_counted
    };
    page.found.iter().filter(is_uncounted).count() as u64
}

/// The mirror's count of a kind, taken before a page is applied.
pub(super) struct CountBefore {
    kind: Kind,
    tallies: Doc<Tallies>,
}

impl CountBefore {
    /// `None` if the mirror has no count that is up to date.
    pub(super) async fn take(
        store: &dyn Store,
        kind: Kind,
        now: Time,
    ) -> StoreResult<Option<Self>> {
        let mut tallies = Tallies::load(store, kind).await?;
        let is_usable = tallies.value.counted_at.is_some()
            && Tallies::catch_up(&mut tallies, store, kind, now).await?;
        Ok(is_usable.then_some(Self { kind, tallies }))
    }

    /// How much the vendor's total has risen beyond what the page itself explains.
    pub(super) async fn missing_records(
        mut self,
        store: &dyn Store,
        page: &Page,
        stored: &Records,
    ) -> StoreResult<u64> {
        let new_on_page = uncounted(self.kind, page, stored) as i64;
        let total = i64::try_from(page.total.unwrap_or(0)).unwrap_or(i64::MAX);
        let surplus = total - self.tallies.value.total(0) - new_on_page;
        let note = |tallies: &mut Tallies| tallies.note_surplus(surplus);
        self.tallies.update(store, note).await
    }
}
