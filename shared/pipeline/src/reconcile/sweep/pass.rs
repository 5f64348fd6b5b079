//! One pass of a sweep, as a state machine. Its state is a [`Pass`], which is stored.
//!
//! ```text
//!      ┌─────────────┐
//!      ▼             │
//! NextList ──▶ List(page) ─┐      Count ──▶ Check ──▶ Finish
//!      │         ▲         │        ▲  │                 ▲
//!      │         └─────────┘        │  └─────────────────┤ nothing is missing, or far too much
//!      └────────────────────────────┴────────────────────┘ no list is left
//! ```
//!
//! Beside its stage, a pass has a queue of records to read by id: those that a list cannot settle,
//! and those that no list showed.
//!
//! Nothing that fails holds a pass up for good. A record is left out. A list is read on from past
//! the bad page, or by the sweep's detour, or else abandoned. The pass names all that it left out.

use mirror_model::{
    DAY, Next, Page, PageRequest, Position, RecordKey, Scope, Sweep, Target, Time, Unreadable, Work,
};

use super::audit::{self, Auditor};
use super::seen::{self, Seen};
use crate::budget::Priority;
use crate::ledger::Records;
use crate::progress::{Audit, Failure, Pass, Progress, Stage};
use crate::reconcile::caller::{Attempt, Caller, Halt};
use crate::reconcile::recorder::Recorder;
use crate::store::{Listing, StoreResult};
use crate::troubles::{self, Fault, Setback, Verdict};

/// How many moves that need no call are made between two saves.
const MOVES_PER_SAVE: usize = 10;

const IN_FLIGHT_BATCH: usize = 50;

pub(super) struct PassRunner<'r, 'c, 'm> {
    pub(super) sweep: &'static Sweep,
    pub(super) progress: &'r mut Progress,
    pub(super) pass: Pass,
    /// The time before which earlier passes have read everything.
    pub(super) since: Time,
    /// A person has confirmed that the records missing from the lists may really be gone.
    pub(super) accepts_deletions: bool,
    pub(super) seen: &'r mut Option<Seen>,
    pub(super) caller: &'r mut Caller<'c>,
    pub(super) recorder: &'r mut Recorder<'m>,
}

impl PassRunner<'_, '_, '_> {
    /// Moves on until a call has been made, or the pass must wait or is over.
    pub(super) async fn advance(&mut self) -> Result<(), Halt> {
        let calls = self.caller.api.calls;
        for _ in 0..MOVES_PER_SAVE {
            self.make_move().await?;
            let must_wait = self.progress.failure.is_some();
            if must_wait || self.caller.api.calls > calls || self.pass.is_over() {
                break;
            }
        }
        if self.pass.is_over() {
            for kind in self.sweep.kinds {
                self.recorder.update_followers(*kind).await?;
            }
        }
        Ok(())
    }

    async fn make_move(&mut self) -> Result<(), Halt> {
        if self.pass.reads_by_id_next() {
            return self.read_by_id().await;
        }
        match self.pass.stage.clone() {
            Stage::List(position) => return self.read_page(position).await,
            Stage::NextList => self.find_next_list().await?,
            Stage::Count(audit) | Stage::Check(audit) => self.audit(audit).await?,
            Stage::Finish => audit::settle_doubt(self.sweep, self.progress, &mut self.pass),
        }
        self.note_advance();
        Ok(())
    }

    /// The sweep whose lists are being read: this one, or its detour.
    fn lists(&self) -> &'static Sweep {
        match self.sweep.detour {
            Some(detour) if self.pass.is_on_detour => detour,
            _ => self.sweep,
        }
    }

    fn priority(&self) -> Priority {
        if self.sweep.every < DAY {
            Priority::Urgent
        } else {
            Priority::Bulk
        }
    }

    fn note_advance(&mut self) {
        self.progress.advanced_at = Some(self.recorder.ledger.now());
        self.progress.failure = None;
    }

    async fn find_next_list(&mut self) -> StoreResult<()> {
        let (ledger, lists, pass) = (self.recorder.ledger, self.lists(), &mut self.pass);
        let after = pass.owner.as_deref();
        match lists.over {
            Scope::Account if pass.owners_done == 0 => {
                pass.stage = Stage::List(Position::default())
            }
            Scope::Account => pass.end_lists(lists),
            Scope::Each(kind) => {
                let mut batch = ledger.store().list(Listing::ById(kind), after, 1).await?;
                match batch.items.pop() {
                    Some(owner) => {
                        let exists = owner.tracking.read_at.is_some() && !owner.tracking.gone;
                        if exists && !self.progress.has_retired(&owner, ledger.settings.lag()) {
                            pass.stage = Stage::List(Position::default());
                        }
                        pass.owner = Some(owner.key.id);
                    }
                    None if batch.next.is_some() => pass.owner = batch.next,
                    None => pass.end_lists(lists),
                }
            }
            Scope::InFlight(kind) => {
                let queue = Listing::Queue(Work::InFlight(kind), pass.started_at);
                let batch = ledger.store().list(queue, after, IN_FLIGHT_BATCH).await?;
                pass.todo.extend(batch.items.iter().map(Target::of));
                pass.owner = batch.next;
                if pass.owner.is_none() {
                    pass.end_lists(lists);
                }
            }
        }
        Ok(())
    }

    async fn read_page(&mut self, position: Position) -> Result<(), Halt> {
        let (lists, priority) = (self.lists(), self.priority());
        let request = PageRequest {
            owner: self.pass.owner.clone().unwrap_or_default(),
            position,
            started_at: self.pass.started_at,
            since: self.since,
        };
        let subject = lists.subject(&request.owner, &request.position);
        match self.caller.page(lists, &request, priority).await? {
            Attempt::Answered(page, read) => {
                self.pass.tally.has_any_answer = true;
                let (unstorable, stored) = self.recorder.record_page(&page, read).await?;
                self.take_in(&page, &stored).await?;
                for problem in page.unreadable.into_iter().chain(unstorable) {
                    self.pass.tally.report(self.sweep, problem);
                }
                self.note_advance();
                match page.next {
                    Next::Page(position) => self.pass.stage = Stage::List(position),
                    Next::End => self.pass.end_list(),
                    Next::NotOffered => self.pass.end_as_not_offered(),
                    Next::CutShort(cause) => {
                        let (what, cause) = (troubles::name(&subject, ""), cause.into());
                        self.break_off_list(Unreadable { what, cause }, false, &request.position);
                    }
                }
            }
            Attempt::AskAgain => {}
            Attempt::Failed(setback) if self.is_owner_archived(&setback).await? => {
                self.caller.api.learned.troubles.forget(&subject);
                self.pass.mark_list_unread();
                self.pass.end_list();
                self.note_advance();
            }
            Attempt::Failed(setback) => {
                if let Some(is_isolated) = self.wait_or_give_up(&setback) {
                    self.break_off_list(setback.problem, is_isolated, &request.position);
                }
            }
        }
        Ok(())
    }

    /// Notes what a page showed, and queues the reads by id that it calls for.
    async fn take_in(&mut self, page: &Page, stored: &Records) -> StoreResult<()> {
        if self.sweep.finds_deletions() {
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

    /// Goes on without a page: by the sweep's detour, or from past the page, or with the next list.
    fn break_off_list(&mut self, problem: Unreadable, is_isolated: bool, position: &Position) {
        let (lists, pass) = (self.lists(), &mut self.pass);
        pass.tally.has_broken_list = true;
        if lists.detour.is_some() {
            // The detour reads everything, so it is what that leaves out that counts.
            pass.tally.leave_out(self.sweep, problem, true);
            pass.begin_detour();
            return;
        }
        pass.tally.leave_out(self.sweep, problem, is_isolated);
        pass.mark_list_unread();
        match lists.way_round(position) {
            Some(position) => pass.stage = Stage::List(position),
            None => pass.end_list(),
        }
    }

    async fn read_by_id(&mut self) -> Result<(), Halt> {
        // What is set aside takes no call, so it is all dropped in one move.
        let (calls, priority) = (self.caller.api.calls, self.priority());
        while self.caller.api.calls == calls && !self.pass.todo.is_empty() {
            let targets = self.caller.sharing_a_call(self.pass.todo.iter().cloned());
            match self.caller.read(&targets, priority).await? {
                Attempt::Answered(answer, mut read) => {
                    self.pass.tally.has_any_answer = true;
                    read.cause.is_unlisted = self.pass.is_checking_unlisted(self.sweep);
                    let may_flag = |target: &Target| self.pass.may_flag(target);
                    let answered = self
                        .recorder
                        .record_answer(&targets, &answer, read, may_flag)
                        .await?;
                    self.pass
                        .todo
                        .retain(|target| !answered.keys.contains(&target.key));
                    audit::count_withheld(&mut self.pass, &answered.withheld);
                    for problem in answered.unreadable {
                        self.pass.tally.report(self.sweep, problem);
                    }
                    if matches!(self.sweep.over, Scope::InFlight(_)) {
                        self.recorder.wake(answered.completed_by).await?;
                    }
                    self.note_advance();
                }
                Attempt::AskAgain => {}
                Attempt::Failed(setback) if self.is_owner_archived(&setback).await? => {
                    self.caller
                        .api
                        .learned
                        .troubles
                        .forget(&targets[0].subject());
                    self.pass.todo.clear();
                    self.note_advance();
                }
                Attempt::Failed(setback) => {
                    let Some(is_isolated) = self.wait_or_give_up(&setback) else {
                        break;
                    };
                    let (culprit, subject) = (&targets[0], targets[0].subject());
                    if self.caller.api.calls > calls && culprit.placeholder().is_some() {
                        self.recorder.record_unanswerable(culprit, None).await?;
                    }
                    self.pass.todo.retain(|target| target.subject() != subject);
                    self.pass
                        .tally
                        .leave_out(self.sweep, setback.problem, is_isolated);
                }
            }
        }
        Ok(())
    }

    /// Has the pass wait where it is, and returns `None`. Or, if the subject is to be given up on,
    /// returns whether it is isolated.
    fn wait_or_give_up(&mut self, setback: &Setback) -> Option<bool> {
        let (count, route_down_until) = match setback.verdict {
            Verdict::TryAgain { failures } => (failures, None),
            Verdict::WaitForRoute { until } => (troubles::ATTEMPTS, Some(until)),
            Verdict::GiveUp { is_isolated } => {
                self.progress.failure = None;
                return Some(is_isolated);
            }
        };
        self.progress.failure = Some(Failure {
            count,
            at: self.recorder.ledger.now(),
            error: setback.problem.cause.clone(),
            route_down_until,
        });
        None
    }

    /// Whether the vendor merely has nothing to say of an archived location or brand.
    async fn is_owner_archived(&self, setback: &Setback) -> StoreResult<bool> {
        let is_denial = matches!(setback.fault, Fault::NotFound | Fault::Forbidden);
        // Records that are read in batches, or in the audit, may be any owner's.
        let is_about_owner = match self.pass.todo.first() {
            Some(target) if self.pass.reads_by_id_next() => {
                target.key.kind.reader().batch == 1 && self.pass.is_listing()
            }
            _ => true,
        };
        let (Scope::Each(kind), Some(id)) = (self.lists().over, self.pass.owner.clone()) else {
            return Ok(false);
        };
        if !is_denial || !is_about_owner {
            return Ok(false);
        }
        let owner = self.recorder.ledger.record(&RecordKey { kind, id }).await?;
        Ok(owner.is_some_and(|owner| owner.is_dormant()))
    }

    async fn audit(&mut self, audit: Audit) -> StoreResult<()> {
        let (ledger, lists) = (self.recorder.ledger, self.lists());
        let seen = match self.seen {
            Some(seen) => seen,
            None => (self.seen).insert(Seen::load(ledger.store(), self.sweep, &self.pass).await?),
        };
        let auditor = Auditor {
            ledger,
            readable: &self.recorder.readable,
            sweep: lists,
            seen,
            accepts_deletions: self.accepts_deletions,
        };
        let had_alarm = self.progress.disappearance.is_some();
        auditor
            .next_batch(self.progress, &mut self.pass, audit)
            .await?;
        if !had_alarm && self.progress.disappearance.is_some() {
            // The list may have lost them because of how it was asked for.
            self.caller.api.learned.quirks.start_afresh();
            self.caller.save().await?;
        }
        Ok(())
    }
}
