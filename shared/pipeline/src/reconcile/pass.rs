//! One pass of a sweep: list, read by id what the list cannot settle, and look for deletions.

use mirror_model::{
    Absence, ApiError, DAY, Next, PageRequest, Position, Record, Scope, Sweep, Target, Time,
    Unreadable, Work,
};

use super::observe::sharing_a_call;
use super::progress::{ATTEMPTS, Audit, Failure, Finished, Pass, Progress, Stage};
use super::{Run, Step};
use crate::budget::Priority;
use crate::{Listing, Put, StoreResult};

/// How many moves that need no call are made between two saves.
const MOVES_PER_SAVE: usize = 10;

/// With more unread lists than this, a pass looks for no deletions at all.
pub(super) const MAX_UNREAD_OWNERS: usize = 100;

type Moved = StoreResult<Result<(), ApiError>>;

impl Run<'_> {
    /// Moves a sweep on by one call, and saves where it has got to.
    pub(super) async fn advance_sweep(&mut self, sweep: &'static Sweep) -> StoreResult<Step> {
        let mut progress = self.schedule.of(sweep.name).clone();
        let mut pass = progress.pass.take().unwrap_or_else(|| {
            self.seen.remove(sweep.name);
            progress.advanced_at.get_or_insert(self.mirror.now());
            Pass {
                started_at: self.mirror.now(),
                ..Pass::default()
            }
        });
        self.api.begin_step(if sweep.every < DAY {
            Priority::Urgent
        } else {
            Priority::Bulk
        });
        let calls = self.api.calls;
        let mut outcome = Ok(());
        for _ in 0..MOVES_PER_SAVE {
            outcome = self.make_move(sweep, &mut progress, &mut pass).await?;
            if outcome.is_err() || self.api.calls > calls || pass.is_over() {
                break;
            }
        }

        let now = self.mirror.now();
        let step = match outcome {
            Err(ApiError::OutOfBudget) => Step::OutOfBudget,
            Err(ApiError::KeyRejected) => Step::KeyRejected,
            Err(ApiError::AskAgain) => Step::Done,
            Err(error) => {
                self.fail(sweep, &mut progress, &mut pass, &error).await?;
                Step::Done
            }
            Ok(()) => {
                progress.advanced_at = Some(now);
                progress
                    .failure
                    .take_if(|_| self.api.calls > calls || !pass.tally.incomplete);
                Step::Done
            }
        };
        if step == Step::Done && self.api.calls > calls {
            // Strictly after every other, so that turns go round even while the clock stands still.
            let latest = mirror_model::sweeps()
                .map(|other| self.schedule.of(other.name).served_at)
                .max();
            progress.served_at = now.max(latest.unwrap_or_default().next());
        }
        match pass.is_over() {
            true => finish(sweep, &mut progress, pass, now),
            false => progress.pass = Some(pass),
        }

        let (store, doc) = (self.mirror.store(), self.schedule.doc(sweep.name));
        if std::mem::replace(&mut doc.value, progress) != doc.value
            && doc.save(store).await? == Put::Conflict
        {
            doc.reload(store).await?;
            self.seen.remove(sweep.name);
        }
        Ok(step)
    }

    async fn make_move(
        &mut self,
        sweep: &'static Sweep,
        progress: &mut Progress,
        pass: &mut Pass,
    ) -> Moved {
        if pass.reads_by_id_next() {
            return self.read_todo(sweep, pass).await;
        }
        match pass.stage.clone() {
            Stage::List(position) => return self.read_page(sweep, progress, pass, position).await,
            Stage::NextList => self.find_next_list(sweep, progress, pass).await?,
            Stage::Count(audit) | Stage::Check(audit) => {
                self.audit(sweep, progress, pass, audit).await?
            }
            Stage::Finish => {}
        }
        Ok(Ok(()))
    }

    async fn find_next_list(
        &mut self,
        sweep: &Sweep,
        progress: &Progress,
        pass: &mut Pass,
    ) -> StoreResult<()> {
        let (store, after) = (self.mirror.store(), pass.owner.as_deref());
        match sweep.over {
            Scope::Account if pass.owners_done == 0 => {
                pass.stage = Stage::List(Position::default())
            }
            Scope::Account => pass.end_lists(sweep),
            Scope::Each(kind) => {
                let mut batch = store.list(Listing::ById(kind), after, 1).await?;
                match batch.items.pop() {
                    Some(owner) => {
                        let is_skipped =
                            owner.tracking.read_at.is_none() || self.is_retired(&owner, progress);
                        pass.stage = if is_skipped {
                            Stage::NextList
                        } else {
                            Stage::List(Position::default())
                        };
                        pass.owner = Some(owner.key.id);
                    }
                    None if batch.next.is_some() => pass.owner = batch.next,
                    None => pass.end_lists(sweep),
                }
            }
            Scope::InFlight(kind) => {
                let batch = store
                    .list(Listing::Queue(Work::InFlight(kind), Time::MAX), after, 50)
                    .await?;
                pass.todo.extend(batch.items.iter().map(Target::of));
                pass.owner = batch.next;
                if pass.owner.is_none() {
                    pass.end_lists(sweep);
                }
            }
        }
        Ok(())
    }

    /// Whether an archived location or brand has had its last complete pass.
    pub(super) fn is_retired(&self, owner: &Record, progress: &Progress) -> bool {
        let settled_at = owner.updated_at + self.mirror.settings.lag();
        owner.is_dormant()
            && progress
                .last_complete
                .is_some_and(|(started_at, _)| started_at > settled_at)
    }

    async fn read_page(
        &mut self,
        sweep: &'static Sweep,
        progress: &Progress,
        pass: &mut Pass,
        position: Position,
    ) -> Moved {
        let request = PageRequest {
            owner: pass.owner.clone().unwrap_or_default(),
            position,
            started_at: pass.started_at,
            since: progress
                .last_complete
                .map_or(pass.started_at, |(started_at, _)| started_at),
        };
        let started_at = self.mirror.now();
        let result = sweep.page(&mut self.api, &request).await;
        self.api.end_step()?;
        let read = self.read_since(started_at);
        let page = match result {
            Ok(page) => page,
            Err(error) => return Ok(Err(error)),
        };

        let looked_up = || page.lookups.iter().map(|lookup| &lookup.target.key);
        let stored = self
            .load_for(&page.found, looked_up().cloned().collect())
            .await?;
        let unstorable = self.apply_found(&page.found, &stored, read).await?;
        if sweep.finds_deletions() {
            let shown = || page.found.iter().map(|seen| &seen.key).chain(looked_up());
            // The list may leave replies out, so a review stands for those that it is known to have.
            let inside: Vec<_> = (shown().filter_map(|key| stored.get(key)))
                .flat_map(Record::children)
                .collect();
            super::seen::remember(self.mirror.store(), sweep, pass, shown().chain(&inside)).await?;
        }
        pass.tally.items += page.found.len() as u64;
        for lookup in page.lookups {
            if lookup.is_needed(stored.get(&lookup.target.key)) {
                pass.todo.push(lookup.target);
            }
        }
        for problem in page.unreadable.into_iter().chain(unstorable) {
            pass.tally.report(sweep, problem);
        }
        match page.next {
            Next::Page(position) => pass.stage = Stage::List(position),
            Next::End => pass.end_list(),
            Next::CutShort(cause) => pass.abandon_list(sweep, Some(cause.into())),
            Next::NotOffered => (pass.tally.not_offered, pass.stage) = (true, Stage::Finish),
        }
        Ok(Ok(()))
    }

    async fn read_todo(&mut self, sweep: &Sweep, pass: &mut Pass) -> Moved {
        let answered = match self.read_by_id(&sharing_a_call(pass.todo.clone())).await? {
            Ok(answered) => answered,
            Err(error) => return Ok(Err(error)),
        };
        pass.todo
            .retain(|target| !answered.keys.contains(&target.key));
        for problem in answered.unreadable {
            pass.tally.report(sweep, problem);
        }
        if matches!(sweep.over, Scope::InFlight(_)) {
            self.wake(answered.completed_by).await?;
        }
        Ok(Ok(()))
    }

    /// Keeps the pass where it is for another attempt, or has it go on without what failed. The
    /// count of failures carries over, so that an outage slows a sweep rather than empties it.
    async fn fail(
        &mut self,
        sweep: &Sweep,
        progress: &mut Progress,
        pass: &mut Pass,
        error: &ApiError,
    ) -> StoreResult<()> {
        let now = self.mirror.now();
        if let (ApiError::NotFound(_) | ApiError::Forbidden(_), Scope::Each(kind)) =
            (error, sweep.over)
            && !pass.reads_by_id_next()
            && let Some(id) = pass.owner.clone()
            && let Some(owner) = self
                .mirror
                .record(&mirror_model::RecordKey { kind, id })
                .await?
            && owner.is_dormant()
        {
            pass.abandon_list(sweep, None);
            return Ok(());
        }
        tracing::warn!(sweep = sweep.name, %error, "a read failed");
        self.report.failed_reads += 1;
        let count = progress.failure.as_ref().map_or(0, |failure| failure.count) + 1;
        let is_final = !matches!(error, ApiError::Failed(_));
        progress.failure = Some(Failure {
            count,
            at: now,
            error: error.to_string(),
        });
        if !is_final && !count.is_multiple_of(ATTEMPTS) {
            return Ok(());
        }
        if pass.reads_by_id_next() {
            let target = pass.todo.remove(0);
            if target.placeholder().is_some() {
                self.apply_missing(&target, None, Absence::Unanswerable, self.read_since(now))
                    .await?;
            }
            pass.tally.incomplete = true;
            let (what, cause) = (target.key.to_string(), error.to_string());
            pass.tally.report(sweep, Unreadable { what, cause });
        } else if is_final || sweep.over != Scope::Account || !sweep.is_full() {
            pass.abandon_list(sweep, Some(error.to_string()));
        }
        // A refusal is about one thing, and is no reason to hold back the next.
        progress.failure.take_if(|_| is_final);
        Ok(())
    }
}

impl Pass {
    /// By-id reads are gathered while more may come, so that they share calls.
    fn reads_by_id_next(&self) -> bool {
        let Some(first) = self.todo.first() else {
            return false;
        };
        matches!(self.stage, Stage::Count(_) | Stage::Finish)
            || self.todo.len() >= first.key.kind.reader().batch
    }

    fn is_over(&self) -> bool {
        self.stage == Stage::Finish && self.todo.is_empty()
    }

    fn end_list(&mut self) {
        self.owners_done += 1;
        self.stage = Stage::NextList;
    }

    /// Goes on without the rest of a list, which then proves nothing about what it did not show.
    fn abandon_list(&mut self, sweep: &Sweep, cause: Option<String>) {
        let owner = self.owner.clone().unwrap_or_default();
        if let Some(cause) = cause {
            let what = match sweep.over {
                Scope::Each(kind) => format!("the list of {kind} {owner}"),
                _ => "the list".into(),
            };
            self.tally.incomplete = true;
            self.tally.report(sweep, Unreadable { what, cause });
        }
        if self.unread_owners.len() <= MAX_UNREAD_OWNERS {
            self.unread_owners.push(owner);
        }
        self.end_list();
    }

    fn end_lists(&mut self, sweep: &Sweep) {
        let most_unread = if sweep.over == Scope::Account {
            0
        } else {
            MAX_UNREAD_OWNERS
        };
        self.stage = match sweep.finds_deletions() && self.unread_owners.len() <= most_unread {
            true => Stage::Count(Audit::default()),
            false => Stage::Finish,
        };
    }
}

fn finish(sweep: &Sweep, progress: &mut Progress, pass: Pass, now: Time) {
    let Pass {
        started_at, tally, ..
    } = pass;
    tracing::debug!(
        sweep = sweep.name,
        items = tally.items,
        complete = !tally.incomplete,
        "a sweep ended"
    );
    if tally.incomplete {
        progress.incomplete_in_a_row += 1;
    } else {
        (progress.last_complete, progress.incomplete_in_a_row) = (Some((started_at, now)), 0);
        (progress.failure, progress.disappearance) = (None, None);
    }
    progress.passes += 1;
    progress.last = Some(Finished {
        started_at,
        ended_at: now,
        tally,
    });
}
