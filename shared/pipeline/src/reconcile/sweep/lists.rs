//! The stage in which a pass reads the vendor's lists: which comes next, and what follows the last.

use std::time::Duration;

use mirror_model::{DAY, Position, Record, Scope, Shortcut, Target, Time, Work};

use super::page::Onward;
use super::runner::PassRunner;
use crate::reconcile::caller::{Attempt, Halt};
use crate::state::audit::{Audit, Count};
use crate::state::pass::{Lists, Stage, Via};
use crate::store::{Batch, Listing, StoreResult};

/// How far back a list is searched for a new record that is not on its first page.
const LOOK_BACK: Duration = DAY.saturating_mul(3);

const IN_FLIGHT_BATCH: usize = 50;
const RECENT_BATCH: usize = 100;

impl PassRunner<'_, '_, '_> {
    pub(super) async fn list(&mut self, mut lists: Lists) -> Result<Stage, Halt> {
        let Some(position) = lists.position.take() else {
            self.note_advance();
            return Ok(self.find_next_list(lists).await?);
        };
        match self.read_page(&mut lists, position).await? {
            Onward::Page(position) => lists.position = Some(position),
            Onward::NextList => lists.owners_done += 1,
            Onward::Detour => {
                self.pass.coverage.via = Via::Detour;
                lists = Lists::default();
            }
            Onward::Finish => return Ok(Stage::Finishing),
            Onward::FallBack(reason) => return Ok(self.fall_back(reason)),
        }
        Ok(Stage::Listing(lists))
    }

    async fn read_page(&mut self, lists: &mut Lists, position: Position) -> Result<Onward, Halt> {
        let mut request = self.page_request(position);
        request.owner = lists.owner.clone().unwrap_or_default();
        if lists.search.is_some_and(|search| search.looks_back) {
            request.since = self.since - LOOK_BACK;
        }
        Ok(match self.fetch(&request).await? {
            Attempt::Answered(page, read) => {
                let next = self
                    .apply_and_search(&page, read, &request.position, &mut lists.search)
                    .await?;
                self.after_page(next, &request)
            }
            Attempt::AskAgain => Onward::Page(request.position),
            Attempt::Failed(setback)
                if self
                    .is_owner_archived(lists.owner.clone(), &setback)
                    .await? =>
            {
                let subject = self
                    .listed_sweep()
                    .subject(&request.owner, &request.position);
                self.caller.api.learned.troubles.forget(&subject);
                self.pass.coverage.mark_unread(&request.owner);
                self.note_advance();
                Onward::NextList
            }
            Attempt::Failed(setback) => self.after_failure(setback, &request),
        })
    }

    async fn find_next_list(&mut self, mut lists: Lists) -> StoreResult<Stage> {
        let (store, sweep) = (self.recorder.ledger.store(), self.listed_sweep());
        let (after, started_at) = (lists.owner.as_deref(), self.pass.started_at);
        if let Some(Shortcut::RecentById(age)) = sweep.shortcut {
            let days = started_at - age..Time::MAX;
            let mut batch = store
                .list_dated(sweep.kinds[0], days, after, RECENT_BATCH)
                .await?;
            batch.items.retain(|it| it.confirmed() && !it.deleted);
            return Ok(self.queue(batch, lists));
        }
        match sweep.over {
            Scope::Account if lists.owners_done == 0 => lists.position = Some(Position::default()),
            Scope::Account => return Ok(self.end_lists(&lists)),
            Scope::Each(kind) => {
                let mut batch = store.list(Listing::ById(kind), after, 1).await?;
                match batch.items.pop() {
                    Some(owner) => {
                        lists.position = self.wants_list_of(&owner).then(Position::default);
                        lists.owner = Some(owner.key.id);
                    }
                    None if batch.next.is_some() => lists.owner = batch.next,
                    None => return Ok(self.end_lists(&lists)),
                }
            }
            Scope::InFlight(kind) => {
                let in_flight = Listing::Queue(Work::InFlight(kind), started_at);
                let batch = store.list(in_flight, after, IN_FLIGHT_BATCH).await?;
                return Ok(self.queue(batch, lists));
            }
        }
        Ok(Stage::Listing(lists))
    }

    fn wants_list_of(&self, owner: &Record) -> bool {
        let lag = self.recorder.ledger.settings.lag();
        let exists = owner.tracking.read_at.is_some() && !owner.tracking.gone;
        let is_wanted = match self.listed_sweep().shortcut {
            Some(Shortcut::EditedOwners) => is_edited_since(owner, self.since - lag),
            _ => !self.progress.has_retired(owner, lag),
        };
        exists && is_wanted
    }

    /// Queues stored records to be read by id, for a sweep that has no list.
    fn queue(&mut self, batch: Batch<Record>, mut lists: Lists) -> Stage {
        self.pass.todo.extend(batch.items.iter().map(Target::of));
        if batch.next.is_none() {
            return self.end_lists(&lists);
        }
        lists.owner = batch.next;
        Stage::Listing(lists)
    }

    fn end_lists(&mut self, lists: &Lists) -> Stage {
        // A detour with no location to go by has covered nothing.
        if self.pass.coverage.via == Via::Detour && lists.owners_done == 0 {
            self.pass.report.is_all_isolated = false;
            self.pass.coverage.mark_unread("");
        }
        if self.listed_sweep().finds_deletions() {
            Stage::Counting(Audit::default(), Count::default())
        } else {
            Stage::Finishing
        }
    }
}

/// Whether a location has changed, or has had a webhook, since then.
fn is_edited_since(owner: &Record, time: Time) -> bool {
    owner.updated_at >= time || owner.tracking.noted_at.values().any(|at| *at >= time)
}
