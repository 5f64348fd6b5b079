//! What a page of a list does to the records and to its pass, and which page follows it.

use mirror_model::rules::Read;
use mirror_model::{Next, Page, Position, Scope};

use super::counts::NOT_BY_UTC_DAY;
use super::glance::{self, CountBefore};
use super::pass::PassRunner;
use super::seen;
use crate::ledger::Records;
use crate::state::progress::Search;
use crate::state::tallies::counting_sweep;
use crate::store::StoreResult;

impl PassRunner<'_, '_, '_> {
    /// Applies a page to the records, and returns what follows it.
    pub(super) async fn apply_page(
        &mut self,
        page: Page,
        read: Read,
        position: &Position,
    ) -> StoreResult<Next> {
        let (store, kind) = (self.recorder.ledger.store(), self.sweep.kinds[0]);
        let is_glance = !self.sweep.is_full()
            && self.sweep.over == Scope::Account
            && self.pass.narrowing.is_none()
            && self.pass.search.is_none()
            && position.is_first_page();
        let digest = is_glance.then(|| glance::digest(&page));
        if is_glance && digest == self.progress.quiet_page {
            return Ok(Next::End);
        }
        let count_before = match page.total {
            Some(_) if is_glance => CountBefore::take(store, kind, read.ended_at).await?,
            _ => None,
        };

        let (unstorable, stored) = self.recorder.record_page(&page, read).await?;
        self.take_in(&page, &stored).await?;
        if let Some(count) = count_before {
            let missing = count.missing_records(store, &page, &stored).await?;
            let looks_back = false;
            self.pass.search = (missing > 0).then_some(Search {
                missing,
                looks_back,
            });
        } else if let Some(search) = &mut self.pass.search
            && !position.is_first_page()
        {
            let found = glance::uncounted(kind, &page, &stored);
            search.missing = search.missing.saturating_sub(found);
        }
        if let Some(narrowing) = &mut self.pass.narrowing {
            narrowing.answer = page.total;
            if narrowing.is_contradicted_by_page(&page) {
                self.pass.fall_back(self.sweep, NOT_BY_UTC_DAY);
            }
        }
        for problem in page.unreadable.into_iter().chain(unstorable) {
            self.pass.tally.report(self.sweep, problem);
        }

        let is_far_enough =
            (page.goes_on_if).is_some_and(|it| !it.is_needed(stored.get(&it.target.key)));
        let next = if is_far_enough { Next::End } else { page.next };
        let next = self.go_on_searching(next).await?;
        if is_glance {
            let is_quiet = next == Next::End
                && self.pass.todo.is_empty()
                && self.pass.tally.problems.is_empty();
            self.progress.quiet_page = digest.filter(|_| is_quiet);
        }
        Ok(next)
    }

    /// Returns what follows a page, given that the total may have shown new records that it lacks.
    /// The counts find those at any date. In a large account they take hundreds of calls, so the
    /// last few days are listed first.
    async fn go_on_searching(&mut self, next: Next) -> StoreResult<Next> {
        let kind = self.sweep.kinds[0];
        let Some(search) = &mut self.pass.search else {
            return Ok(next);
        };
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

    pub(super) async fn wake_counts(&mut self) -> StoreResult<()> {
        let counting = counting_sweep(self.sweep.kinds[0]).map(|sweep| sweep.id);
        self.recorder.wake(counting).await
    }

    /// Notes what a page showed, and queues the reads by id that it calls for.
    async fn take_in(&mut self, page: &Page, stored: &Records) -> StoreResult<()> {
        if self.sweep.finds_deletions() || self.pass.narrowing.is_some() {
            let found = page.found.iter().map(|seen| seen.key.clone());
            let looked_up = page.lookups.iter().map(|lookup| lookup.target.key.clone());
            let mut shown: Vec<_> = found.chain(looked_up).collect();
            // The list may leave replies out, so a review stands for those that it is known to have.
            let records: Vec<_> = shown.iter().filter_map(|key| stored.get(key)).collect();
            shown.extend(records.into_iter().flat_map(|record| record.children()));
            seen::remember(
                self.recorder.ledger.store(),
                self.sweep,
                &mut self.pass,
                &shown,
            )
            .await?;
        }
        self.pass.tally.items += page.found.len() as u64;
        let needed = (page.lookups.iter()).filter(|it| it.is_needed(stored.get(&it.target.key)));
        self.pass
            .todo
            .extend(needed.map(|lookup| lookup.target.clone()));
        Ok(())
    }
}
