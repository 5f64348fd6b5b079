//! Reads by id the records that a pass has queued. This goes on beside every stage.

use mirror_model::rules::Read;
use mirror_model::{Answer, Scope, Shortcut, Target};

use super::counts::NOT_BY_UTC_DAY;
use super::runner::PassRunner;
use crate::reconcile::caller::{Attempt, Halt};
use crate::state::pass::Stage;
use crate::store::StoreResult;

impl PassRunner<'_, '_, '_> {
    pub(super) async fn read_by_id(&mut self) -> Result<(), Halt> {
        // What is set aside takes no call, so it is all dropped in one move.
        let (calls, priority) = (self.caller.api.calls, self.priority());
        while self.caller.api.calls == calls && !self.pass.todo.is_empty() {
            let targets = self.caller.sharing_a_call(self.pass.todo.iter().cloned());
            let (first, subject) = (&targets[0], targets[0].subject());
            match self.caller.read(&targets, priority).await? {
                Attempt::Answered(answer, read) => {
                    self.apply_answer(&targets, &answer, read).await?
                }
                Attempt::AskAgain => {}
                Attempt::Failed(setback)
                    if self
                        .is_owner_archived(self.owner_of(first), &setback)
                        .await? =>
                {
                    self.caller.api.learned.troubles.forget(&subject);
                    self.pass.todo.clear();
                    self.note_advance();
                }
                Attempt::Failed(setback) => {
                    let Some(is_isolated) = self.wait_or_give_up(&setback) else {
                        break;
                    };
                    let api = &self.caller.api;
                    if api.calls > calls
                        && !api.learned.is_clock_far_ahead
                        && first.placeholder().is_some()
                    {
                        self.recorder.record_unanswerable(first, None).await?;
                    }
                    self.pass.todo.retain(|target| target.subject() != subject);
                    self.pass
                        .report
                        .leave_out(self.sweep, setback.problem, is_isolated);
                }
            }
        }
        Ok(())
    }

    /// The owner whose list queued a record. Those that are read in batches, or in the audit, may be
    /// any owner's.
    fn owner_of(&self, target: &Target) -> Option<String> {
        match &self.pass.stage {
            Stage::Listing(lists) if target.key.kind.reader().batch == 1 => lists.owner.clone(),
            _ => None,
        }
    }

    async fn apply_answer(
        &mut self,
        targets: &[Target],
        answer: &Answer,
        mut read: Read,
    ) -> StoreResult<()> {
        self.pass.report.has_any_answer = true;
        read.cause.is_unlisted = self.pass.is_checking_unlisted(self.sweep);
        let may_flag = |target: &Target| self.pass.may_flag(self.sweep, target);
        let answered = self
            .recorder
            .record_answer(targets, answer, read, may_flag)
            .await?;
        self.pass
            .todo
            .retain(|target| !answered.keys.contains(&target.key));
        self.count_withheld(&answered.withheld);
        if let Some(Shortcut::RecentById(_)) = self.sweep.shortcut {
            self.pass.report.note_not_found(&answered.withheld);
        }
        for problem in answered.unreadable {
            self.pass.report.note_problem(self.sweep, problem);
        }
        if let Stage::Narrowing(narrowing) = &self.pass.stage
            && narrowing.is_contradicted_by_answer(answer)
        {
            self.pass.stage = self
                .stop_narrowing(narrowing.has_lead(), NOT_BY_UTC_DAY.into())
                .await?;
        }
        if matches!(self.sweep.over, Scope::InFlight(_)) {
            self.recorder.wake(answered.completed_by).await?;
        }
        self.note_advance();
        Ok(())
    }
}
