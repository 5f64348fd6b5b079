//! One page of a list: what it does to the records and to its pass, and where the pass goes next.

use mirror_model::rules::Read;
use mirror_model::{Next, Page, PageRequest, Position, Unreadable};

use super::runner::PassRunner;
use super::seen;
use crate::ledger::Records;
use crate::reconcile::caller::{Attempt, Halt};
use crate::state::troubles::{self, Fault, Setback};
use crate::store::StoreResult;

/// Where a pass goes once it has asked for a page.
pub(super) enum Onward {
    /// This may be the same page again.
    Page(Position),
    NextList,
    Detour,
    Finish,
    /// A shortcut leaves its work to the full sweep, for this reason.
    FallBack(String),
}

impl PassRunner<'_, '_, '_> {
    /// For an account-wide list.
    pub(super) fn page_request(&self, position: Position) -> PageRequest {
        PageRequest {
            owner: String::new(),
            position,
            started_at: self.pass.started_at,
            since: self.since,
        }
    }

    pub(super) async fn fetch(&mut self, request: &PageRequest) -> Result<Attempt<Page>, Halt> {
        let (sweep, priority) = (self.listed_sweep(), self.priority());
        let attempt = self.caller.page(sweep, request, priority).await?;
        if let Attempt::Answered(..) = attempt {
            self.pass.report.has_any_answer = true;
            self.note_advance();
        }
        Ok(attempt)
    }

    /// Applies a page, and queues the reads by id that it calls for. Returns what follows it, and
    /// the records as they were.
    pub(super) async fn apply_page(
        &mut self,
        page: &Page,
        read: Read,
    ) -> StoreResult<(Next, Records)> {
        let (unstorable, stored) = self.recorder.record_page(page, read).await?;
        if self.sweep.finds_deletions() || self.sweep.classes().is_some() {
            self.remember(page, &stored).await?;
        }
        self.pass.report.items += page.found.len() as u64;
        for problem in page.unreadable.iter().cloned().chain(unstorable) {
            self.pass.report.note_problem(self.sweep, problem);
        }
        let needed = (page.lookups.iter()).filter(|it| it.is_needed(stored.get(&it.target.key)));
        self.pass
            .todo
            .extend(needed.map(|lookup| lookup.target.clone()));

        let next = match &page.goes_on_if {
            Some(last) if !last.is_needed(stored.get(&last.target.key)) => Next::End,
            _ => page.next.clone(),
        };
        Ok((next, stored))
    }

    async fn remember(&mut self, page: &Page, stored: &Records) -> StoreResult<()> {
        let found = page.found.iter().map(|seen| seen.key.clone());
        let looked_up = page.lookups.iter().map(|lookup| lookup.target.key.clone());
        let mut shown: Vec<_> = found.chain(looked_up).collect();
        // The list may leave replies out, so a review stands for those that it is known to have.
        let records: Vec<_> = shown.iter().filter_map(|key| stored.get(key)).collect();
        shown.extend(records.into_iter().flat_map(|record| record.children()));

        let store = self.recorder.ledger.store();
        seen::remember(store, self.sweep, &mut self.pass, &shown).await
    }

    pub(super) fn after_page(&mut self, next: Next, request: &PageRequest) -> Onward {
        match next {
            Next::Page(position) => Onward::Page(position),
            Next::End => Onward::NextList,
            Next::NotOffered if self.sweep.shortcut.is_some() => {
                Onward::FallBack("the vendor ignores how it asks".into())
            }
            Next::NotOffered => {
                self.pass.report.not_offered = true;
                Onward::Finish
            }
            Next::CutShort(cause) => {
                let subject = self
                    .listed_sweep()
                    .subject(&request.owner, &request.position);
                let (what, cause) = (troubles::name(&subject, ""), cause.into());
                self.break_off_list(Unreadable { what, cause }, false, request)
            }
        }
    }

    pub(super) fn after_failure(&mut self, setback: Setback, request: &PageRequest) -> Onward {
        let Some(is_isolated) = self.wait_or_give_up(&setback) else {
            return Onward::Page(request.position.clone());
        };
        if self.sweep.asks_its_own_way() && setback.fault != Fault::Failed {
            return Onward::FallBack(setback.problem.cause);
        }
        self.break_off_list(setback.problem, is_isolated, request)
    }

    /// Goes on without a page: by the sweep's detour, or from past the page, or with the next list.
    fn break_off_list(
        &mut self,
        problem: Unreadable,
        is_isolated: bool,
        request: &PageRequest,
    ) -> Onward {
        let (listed, pass) = (self.listed_sweep(), &mut self.pass);
        pass.report.has_broken_list = true;
        if listed.detour.is_some() {
            // The detour reads everything, so it is what that leaves out that counts.
            pass.report.leave_out(self.sweep, problem, true);
            return Onward::Detour;
        }
        pass.report.leave_out(self.sweep, problem, is_isolated);
        pass.coverage.mark_unread(&request.owner);
        match listed.way_round(&request.position) {
            Some(position) => Onward::Page(position),
            None if listed.asks_its_own_way() => Onward::Finish,
            None => Onward::NextList,
        }
    }
}
