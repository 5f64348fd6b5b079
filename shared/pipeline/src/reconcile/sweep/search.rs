//! What the first page of a frequent sweep tells: that nothing has changed, or that the vendor has
//! gained a record which is too old to be on it. That record is then searched for.

use mirror_model::rules::Read;
use mirror_model::{Kind, Next, Observation, Page, Position, Scope, Time};
use sha2::{Digest, Sha256};

use super::runner::PassRunner;
use crate::ledger::Records;
use crate::state::pass::Search;
use crate::state::tallies::Tallies;
use crate::store::doc::Doc;
use crate::store::{Store, StoreResult};

impl PassRunner<'_, '_, '_> {
    /// Applies a page, and returns what follows it.
    pub(super) async fn apply_and_search(
        &mut self,
        page: &Page,
        read: Read,
        position: &Position,
        search: &mut Option<Search>,
    ) -> StoreResult<Next> {
        let is_frequent = !self.sweep.is_full() && self.sweep.over == Scope::Account;
        let Some(search) = search else {
            if is_frequent && position.is_first_page() {
                return self.apply_first_page(page, read, search).await;
            }
            return Ok(self.apply_page(page, read).await?.0);
        };
        let (next, stored) = self.apply_page(page, read).await?;
        if !position.is_first_page() {
            let found = uncounted(self.sweep.kinds[0], page, &stored);
            search.missing = search.missing.saturating_sub(found);
        }
        self.go_on_searching(search, next).await
    }

    async fn apply_first_page(
        &mut self,
        page: &Page,
        read: Read,
        search: &mut Option<Search>,
    ) -> StoreResult<Next> {
        let digest = digest(page);
        if self.progress.quiet_page.as_ref() == Some(&digest) {
            return Ok(Next::End);
        }
        let store = self.recorder.ledger.store();
        let count_before = match page.total {
            Some(_) => CountBefore::take(store, self.sweep.kinds[0], read.ended_at).await?,
            None => None,
        };
        let (mut next, stored) = self.apply_page(page, read).await?;
        let missing = match count_before {
            Some(count) => count.missing_records(store, page, &stored).await?,
            None => 0,
        };
        if missing > 0 {
            let search = search.insert(Search {
                missing,
                looks_back: false,
            });
            next = self.go_on_searching(search, next).await?;
        }
        let is_quiet =
            next == Next::End && self.pass.todo.is_empty() && self.pass.report.problems.is_empty();
        self.progress.quiet_page = is_quiet.then_some(digest);
        Ok(next)
    }

    /// Returns what follows a page, given that the total may have shown new records that it lacks.
    /// The counts find those at any date. In a large account they take hundreds of calls, so the
    /// last few days are listed first.
    async fn go_on_searching(&mut self, search: &mut Search, next: Next) -> StoreResult<Next> {
        let kind = self.sweep.kinds[0];
        if search.missing == 0 && search.looks_back {
            return Ok(Next::End);
        }
        if search.missing == 0 || matches!(next, Next::Page(_)) {
            return Ok(next);
        }
        let is_large = self.recorder.costly_sweeps.contains(&kind.full_sweep().id);
        if is_large && !search.looks_back {
            search.looks_back = true;
            return Ok(Next::Page(Position::default()));
        }
        self.wake_counts().await?;
        Ok(next)
    }
}

fn digest(page: &Page) -> String {
    let mut digest = Sha256::new().chain_update(page.total.unwrap_or(0).to_be_bytes());
    for seen in &page.found {
        let shown = (&seen.key, seen.location_id, &seen.fields, &seen.children);
        digest.update(serde_json::to_vec(&shown).unwrap_or_default());
    }
    hex::encode(&digest.finalize()[..12])
}

/// How many of a page's records the mirror's count lacked. `stored` has them as they were before it.
fn uncounted(kind: Kind, page: &Page, stored: &Records) -> u64 {
    let is_uncounted = |seen: &&Observation| {
        let is_counted = (stored.get(&seen.key)).is_some_and(|it| it.version > 0 && !it.deleted);
        seen.key.kind == kind && !is_counted
    };
    page.found.iter().filter(is_uncounted).count() as u64
}

/// The mirror's count of a kind, taken before a page is applied.
struct CountBefore {
    kind: Kind,
    tallies: Doc<Tallies>,
}

impl CountBefore {
    /// `None` if the mirror has no count that is up to date.
    async fn take(store: &dyn Store, kind: Kind, now: Time) -> StoreResult<Option<Self>> {
        let mut tallies = Tallies::load(store, kind).await?;
        let is_usable = tallies.value.counted_at.is_some()
            && Tallies::catch_up(&mut tallies, store, kind, now).await?;
        Ok(is_usable.then_some(Self { kind, tallies }))
    }

    /// How much the vendor's total has risen beyond what the page itself explains.
    async fn missing_records(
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
