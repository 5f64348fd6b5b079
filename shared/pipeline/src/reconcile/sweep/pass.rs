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
//! A shortcut simply ends, and leaves the work to its full sweep.

use std::time::Duration;

use mirror_model::{
    DAY, Next, PageRequest, Position, Record, RecordKey, Scope, Shortcut, Sweep, Target, Time,
    Unreadable, Work,
};

use super::audit::{self, Auditor};
use super::counts::{Counter, NOT_BY_UTC_DAY};
use super::seen::Seen;
use crate::reconcile::caller::{Attempt, Caller, Halt};
use crate::reconcile::recorder::Recorder;
use crate::state::budget::Priority;
use crate::state::progress::{Audit, Failure, Pass, Progress, Stage};
use crate::state::schedule::Schedule;
use crate::state::troubles::{self, Fault, Setback, Verdict};
use crate::store::{Listing, StoreResult};

/// How many moves that need no call are made in one step.
const MOVES_PER_STEP: usize = 10;

/// How far back a list is searched for a new record that is not on its first page.
const LOOK_BACK: Duration = DAY.saturating_mul(3);

const IN_FLIGHT_BATCH: usize = 50;
const RECENT_BATCH: usize = 100;

pub(super) struct PassRunner<'r, 'c, 'm> {
    pub(super) sweep: &'static Sweep,
    pub(super) progress: &'r mut Progress,
    /// Every sweep's progress as it was before this step.
    pub(super) schedule: &'r Schedule,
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
        for _ in 0..MOVES_PER_STEP {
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
            if !self.pass.tally.not_found.is_empty() {
                self.wake_counts().await?;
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
        match lists.shortcut {
            Some(Shortcut::Counts(_)) => {
                let full = self.schedule.full_sweep_of(lists.kinds[0]);
                let counter = Counter {
                    ledger,
                    sweep: lists,
                    calls_of_full_pass: full.calls_a_pass,
                    has_alarm: full.disappearance.is_some(),
                    not_found: self.schedule.not_found_by_shortcuts(lists.kinds[0]),
                };
                return counter.go_on(pass).await;
            }
            Some(Shortcut::RecentById(age)) => {
                let days = pass.started_at - age..Time::MAX;
                let batch = (ledger
                    .store()
                    .list_dated(lists.kinds[0], days, after, RECENT_BATCH))
                .await?;
                let known = batch
                    .items
                    .iter()
                    .filter(|it| it.confirmed() && !it.deleted);
                pass.queue_batch(lists, known, batch.next);
                return Ok(());
            }
            _ => {}
        }
        match lists.over {
            Scope::Account if pass.owners_done == 0 => {
                pass.stage = Stage::List(Position::default())
            }
            Scope::Account => pass.end_lists(lists),
            Scope::Each(kind) => {
                let mut batch = ledger.store().list(Listing::ById(kind), after, 1).await?;
                match batch.items.pop() {
                    Some(owner) => {
                        let lag = ledger.settings.lag();
                        let exists = owner.tracking.read_at.is_some() && !owner.tracking.gone;
                        let is_wanted = match lists.shortcut {
                            Some(Shortcut::EditedOwners) => {
                                is_edited_since(&owner, self.since - lag)
                            }
                            _ => !self.progress.has_retired(&owner, lag),
                        };
                        if exists && is_wanted {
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
                pass.queue_batch(lists, &batch.items, batch.next);
            }
        }
        Ok(())
    }

    async fn read_page(&mut self, position: Position) -> Result<(), Halt> {
        let (lists, priority) = (self.lists(), self.priority());
        let mut request = PageRequest {
            owner: self.pass.owner.clone().unwrap_or_default(),
            position,
            started_at: self.pass.started_at,
            since: self.since,
        };
        if self.pass.search.is_some_and(|search| search.looks_back) {
            request.since = self.since - LOOK_BACK;
        }
        let subject = lists.subject(&request.owner, &request.position);
        match self.caller.page(lists, &request, priority).await? {
            Attempt::Answered(page, read) => {
                self.pass.tally.has_any_answer = true;
                let next = self.apply_page(page, read, &request.position).await?;
                self.note_advance();
                match next {
                    _ if self.pass.tally.fell_back.is_some() => {}
                    Next::NotOffered if self.sweep.shortcut.is_some() => {
                        (self.pass).fall_back(self.sweep, "the vendor ignores how it asks");
                    }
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
            Attempt::Failed(setback) => match self.wait_or_give_up(&setback) {
                Some(_) if self.sweep.asks_its_own_way() && setback.fault != Fault::Failed => {
                    self.pass.fall_back(self.sweep, &setback.problem.cause);
                }
                Some(is_isolated) => {
                    self.break_off_list(setback.problem, is_isolated, &request.position);
                }
                None => {}
            },
        }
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
            None if lists.asks_its_own_way() => pass.stage = Stage::Finish,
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
                    let may_flag = |target: &Target| self.pass.may_flag(self.sweep, target);
                    let answered = self
                        .recorder
                        .record_answer(&targets, &answer, read, may_flag)
                        .await?;
                    self.pass
                        .todo
                        .retain(|target| !answered.keys.contains(&target.key));
                    audit::count_withheld(&mut self.pass, &answered.withheld);
                    if let Some(Shortcut::RecentById(_)) = self.sweep.shortcut {
                        self.pass.tally.note_not_found(&answered.withheld);
                    }
                    for problem in answered.unreadable {
                        self.pass.tally.report(self.sweep, problem);
                    }
                    if (self.pass.narrowing.iter()).any(|it| it.is_contradicted_by_answer(&answer))
                    {
                        self.pass.fall_back(self.sweep, NOT_BY_UTC_DAY);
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
                    let api = &self.caller.api;
                    if api.calls > calls
                        && !api.is_clock_far_ahead
                        && culprit.placeholder().is_some()
                    {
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

/// Whether a location has changed, or has had a webhook, since then.
fn is_edited_since(owner: &Record, time: Time) -> bool {
    owner.updated_at >= time || owner.tracking.noted_at.values().any(|at| *at >= time)
}
