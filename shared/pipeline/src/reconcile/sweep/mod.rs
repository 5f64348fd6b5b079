//! The worker for sweeps, which find what no webhook told.
//!
//! Each step takes the sweep that has waited longest, and moves its pass on by one call. So every
//! family advances in an account of any size. Where a pass has got to is saved after each step, or
//! every few where calls are plentiful, and a crash only repeats those. [`runner`] makes the steps.
//!
//! # What each sweep reads
//!
//! The first pass of a full sweep is the backfill, and `sync` runs it. A shortcut finds some of
//! what its full sweep would for far fewer calls, and is skipped when that sweep has just run. An
//! archived location or brand gets one more complete pass, and is then left as it is.
//!
//! - `locations` (full): the list. It lacks some fields, so a location is also read by id when it
//!   is new or updated, and once a day.
//! - `verifications`: locations that Google is verifying, by id.
//! - `connected_accounts` (full): the list. Each account's trouble is passed on to its connections,
//!   and ends there when the account is deleted.
//! - `listings` (full): each location's listings. Also when an account goes, or its count of
//!   locations changes, with no webhook, unless a pass takes over 200 calls.
//! - `edited_listings` (shortcut): after a `bulk_edit`, the listings of the locations that have
//!   changed since the last pass.
//! - `new_reviews`: the rollup, newest first, to 2 hours before the last pass; replies where their
//!   count differs. If the total shows a new review that is dated earlier, `review_counts` runs at
//!   once. Where `all_reviews` takes over 200 calls, three more days are listed first.
//! - `new_replies` (shortcut): the rollup, last responded first, as far as it has news.
//! - `replies_in_flight`: queued replies, by id.
//! - `all_reviews` (full): the whole rollup, and every reply by id unless the rollup carries them.
//! - `review_counts` (shortcut): seven counts, and the days on which one differs from the mirror's.
//! - `recent_reviews` (shortcut): the reviews of the last 30 days and their replies, by id.
//! - `recent_replies` (shortcut): older reviews whose replies the mirror has seen arrive in the
//!   last 30 days.
//! - `posts_in_flight`: posts that are being published, and scheduled ones from their start date,
//!   by id.
//! - `local_posts` (full): each location's posts and bulk posts; live bulk posts by id.
//! - `review_stats` (full): the overview, for each day and week of the last 30 days that ended 6
//!   hours ago and has no figures. One call to the timeline gives the averages, and the figures of
//!   the location's other periods.
//! - `brands` (full), `social_channels` (full): the list, and each brand's channels.
//! - `recent_social_posts`: each brand's posts of the last two days and later; by id where they
//!   differ.
//! - `all_social_posts` (full): each brand's posts; by id where they differ or can still be edited.

mod audit;
mod by_id;
mod counts;
mod lists;
mod page;
mod runner;
mod search;
mod seen;

use std::collections::BTreeMap;

use mirror_model::{Sweep, SweepName, Time, sweeps};

use self::runner::PassRunner;
use self::seen::Seen;
use super::caller::{Caller, Halt};
use super::recorder::Recorder;
use crate::state::schedule::Schedule;
use crate::store::{Put, Store, StoreResult};

/// Saving a pass can take ten write units, and not saving it wastes calls after a crash. So one that
/// is going well may leave a tenth of a minute's calls unsaved, and never more steps than this.
const MOST_UNSAVED_STEPS: u32 = 8;

pub(super) struct SweepWorker {
    pub(super) schedule: Schedule,
    /// The sweeps that the budget has turned down in this run, and until when.
    blocked_until: BTreeMap<SweepName, Time>,
    /// What each running pass's lists have shown, once its audit has loaded that.
    seen: BTreeMap<SweepName, Option<Seen>>,
    /// How many steps each sweep has made since it was saved.
    unsaved: BTreeMap<SweepName, u32>,
}

impl SweepWorker {
    pub(super) fn new(schedule: Schedule) -> Self {
        Self {
            schedule,
            blocked_until: BTreeMap::new(),
            seen: BTreeMap::new(),
            unsaved: BTreeMap::new(),
        }
    }

    /// Each sweep that is switched on and waits for no other, and when it can next move.
    fn due_times(&self, recorder: &Recorder) -> impl Iterator<Item = (&'static Sweep, Time)> {
        let on = sweeps().filter(|sweep| sweep.is_on(&recorder.readable));
        let on = on.filter(|sweep| {
            let (readable, requests) = (&recorder.readable, &recorder.requests.value);
            !self.schedule.waits_for_reviews(sweep, readable, requests)
        });
        on.filter_map(|sweep| {
            Some((
                sweep,
                self.schedule.due_at(sweep, &recorder.requests.value)?,
            ))
        })
    }

    pub(super) fn next_due(&self, recorder: &Recorder) -> Option<Time> {
        let unblocked = |(sweep, due): (&Sweep, Time)| {
            due.max(
                self.blocked_until
                    .get(&sweep.id)
                    .copied()
                    .unwrap_or_default(),
            )
        };
        self.due_times(recorder).map(unblocked).min()
    }

    pub(super) fn is_any_blocked_until(&self, time: Time) -> bool {
        self.blocked_until.values().any(|until| *until == time)
    }

    /// The sweep whose turn it is, if any can move now.
    pub(super) fn longest_waiting(&self, recorder: &Recorder) -> Option<&'static Sweep> {
        let now = recorder.ledger.now();
        let is_blocked = |sweep: &Sweep| self.blocked_until.get(&sweep.id) > Some(&now);
        (self.due_times(recorder))
            .filter(|(sweep, due)| *due <= now && !is_blocked(sweep))
            .map(|(sweep, _)| sweep)
            .min_by_key(|sweep| self.schedule.of(sweep.id).served_at)
    }

    /// Moves one sweep on. Returns whether any was due. If the budget turns it down, the others
    /// still get their turn, since a cheaper or more urgent call may fit.
    pub(super) async fn step(
        &mut self,
        caller: &mut Caller<'_>,
        recorder: &mut Recorder<'_>,
    ) -> Result<bool, Halt> {
        let Some(sweep) = self.longest_waiting(recorder) else {
            return Ok(false);
        };
        match self.advance(sweep, caller, recorder).await {
            Err(Halt::OutOfBudget { until }) => drop(self.blocked_until.insert(sweep.id, until)),
            other => other?,
        }
        Ok(true)
    }

    async fn advance(
        &mut self,
        sweep: &'static Sweep,
        caller: &mut Caller<'_>,
        recorder: &mut Recorder<'_>,
    ) -> Result<(), Halt> {
        let (ledger, calls) = (recorder.ledger, caller.api.calls);
        let mut progress = self.schedule.of(sweep.id).clone();
        // A new pass answers any `sync` before it, so it must know of one that ends a route's wait.
        if progress.pass.is_none() && !progress.is_working() {
            recorder.requests.reload(ledger.store()).await?;
            caller.synced_at = recorder.requests.value.synced_at;
        }
        let request = recorder.requests.value.of(sweep.id);
        let seen = self.seen.entry(sweep.id).or_default();
        let pass = progress.resume(request.synced_at).unwrap_or_else(|| {
            *seen = None;
            progress.begin(sweep, ledger.now())
        });
        let mut runner = PassRunner {
            sweep,
            schedule: &self.schedule,
            since: self.schedule.read_up_to(sweep).unwrap_or(pass.started_at),
            accepts_deletions: request.accept_deletions
                && !progress.has_run_since(request.synced_at),
            progress: &mut progress,
            pass,
            seen,
            caller,
            recorder,
        };
        let outcome = runner.advance().await;
        if let Err(Halt::Store(_)) = outcome {
            return outcome;
        }
        let mut pass = runner.pass;
        pass.report.calls += caller.api.calls - calls;
        pass.report.note_unsettled(&mut recorder.written.unsettled);
        if outcome.is_ok() && caller.api.calls > calls {
            // Strictly after every other, so that turns go round even while the clock stands still.
            progress.served_at = ledger.now().max(self.schedule.last_served_at().next());
        }
        progress.keep(sweep, pass, ledger.now());

        let doc = self.schedule.doc(sweep.id);
        let is_routine = outcome.is_ok() && doc.value.is_under_way() && progress.is_under_way();
        if progress != doc.value {
            doc.value = progress;
            *self.unsaved.entry(sweep.id).or_default() += 1;
        }
        let (budget, share) = (&caller.api.budget.value, ledger.settings.budget_share);
        let most_unsaved = (budget.per_minute(share, ledger.now()) / 10).min(MOST_UNSAVED_STEPS);
        let unsaved = self.unsaved.get(&sweep.id).copied().unwrap_or(0);
        if !is_routine || unsaved >= most_unsaved {
            self.save(sweep.id, ledger.store()).await?;
        }
        recorder.imports = self.schedule.imports();
        outcome
    }

    pub(super) async fn save_all(&mut self, store: &dyn Store) -> StoreResult<()> {
        while let Some(&sweep) = self.unsaved.keys().next() {
            self.save(sweep, store).await?;
        }
        Ok(())
    }

    async fn save(&mut self, sweep: SweepName, store: &dyn Store) -> StoreResult<()> {
        let doc = self.schedule.doc(sweep);
        if self.unsaved.remove(&sweep).is_some() && doc.save(store).await? == Put::Conflict {
            // Another run has moved the same pass on. Its progress wins.
            doc.reload(store).await?;
            self.seen.remove(&sweep);
        }
        Ok(())
    }
}
