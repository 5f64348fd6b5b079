//! Moves a [`Pass`] on by one step. Each stage has a method, in a module beside this one, that does
//! a little work and returns the next stage.
//!
//! Nothing that fails holds a pass up for good. A record is left out. A list is read on from past
//! the bad page, or by the sweep's detour, or else abandoned. The pass names all that it left out.
//! A shortcut simply ends, and leaves the work to its full sweep.
//!
//! In particular:
//!
//! - When a page fails, reviews are reached by location and then from the other end, locations by
//!   search, and a numbered list from its next page. Stored records that no list reached are read
//!   by id, and are never flagged.
//! - When a numbered list gets shorter, the pass goes back as many items, since unread ones may
//!   have moved up.
//! - When a batch of ids fails, smaller batches find the one id that is to blame.
//! - A pass that has left something out is repeated after 30 minutes, and then at doubling
//!   intervals up to the sweep's own. A repeat is skipped when everything that was left out is
//!   known to fail for good.

use mirror_model::{DAY, RecordKey, Scope, Sweep, Time};

use super::seen::Seen;
use crate::reconcile::caller::{Caller, Halt};
use crate::reconcile::recorder::Recorder;
use crate::state::budget::Priority;
use crate::state::pass::{Pass, Stage, Via};
use crate::state::progress::{Failure, Progress};
use crate::state::schedule::Schedule;
use crate::state::tallies::counting_sweep;
use crate::state::troubles::{self, Fault, Setback, Verdict};
use crate::store::StoreResult;

/// How many moves that need no call are made in one step.
const MOVES_PER_STEP: usize = 10;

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
            if !self.pass.report.not_found.is_empty() {
                self.wake_counts().await?;
            }
        }
        Ok(())
    }

    async fn make_move(&mut self) -> Result<(), Halt> {
        if self.pass.reads_by_id_next() {
            return self.read_by_id().await;
        }
        self.pass.stage = match self.pass.stage.clone() {
            Stage::Listing(lists) => self.list(lists).await?,
            Stage::Narrowing(narrowing) => self.narrow(narrowing).await?,
            Stage::Counting(audit, count) => self.count(audit, count).await?,
            Stage::Checking(audit) => self.check(audit).await?,
            Stage::Confirming(doubt) => self.settle(doubt),
            Stage::Finishing => Stage::Finishing,
        };
        Ok(())
    }

    /// The sweep whose lists are being read: this one, or its detour.
    pub(super) fn listed_sweep(&self) -> &'static Sweep {
        match (self.pass.coverage.via, self.sweep.detour) {
            (Via::Detour, Some(detour)) => detour,
            _ => self.sweep,
        }
    }

    pub(super) fn priority(&self) -> Priority {
        if self.sweep.every < DAY {
            Priority::Routine
        } else {
            Priority::Bulk
        }
    }

    pub(super) fn note_advance(&mut self) {
        self.progress.advanced_at = Some(self.recorder.ledger.now());
        self.progress.failure = None;
    }

    /// Ends a shortcut, and leaves its work to the full sweep.
    pub(super) fn fall_back(&mut self, reason: String) -> Stage {
        tracing::info!(sweep = self.sweep.name, reason, "a shortcut fell back");
        self.pass.report.fell_back = Some(reason);
        Stage::Finishing
    }

    pub(super) async fn wake_counts(&mut self) -> StoreResult<()> {
        let counting = counting_sweep(self.sweep.kinds[0]).map(|sweep| sweep.id);
        self.recorder.wake(counting).await
    }

    /// Has the pass wait where it is, and returns `None`. Or, if the subject is to be given up on,
    /// returns whether it is isolated.
    pub(super) fn wait_or_give_up(&mut self, setback: &Setback) -> Option<bool> {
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
    pub(super) async fn is_owner_archived(
        &self,
        owner: Option<String>,
        setback: &Setback,
    ) -> StoreResult<bool> {
        let (Scope::Each(kind), Some(id)) = (self.listed_sweep().over, owner) else {
            return Ok(false);
        };
        if !matches!(setback.fault, Fault::NotFound | Fault::Forbidden) {
            return Ok(false);
        }
        let owner = self.recorder.ledger.record(&RecordKey { kind, id }).await?;
        Ok(owner.is_some_and(|owner| owner.is_dormant()))
    }
}
