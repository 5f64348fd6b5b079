//! How far a sweep has got. This is stored, so that any run can go on from it.

use std::time::Duration;

use mirror_model::{
    Kind, MINUTE, Position, Record, SECOND, Scope, Sweep, Target, Time, Unreadable, redate,
};
use serde::{Deserialize, Serialize};

use crate::ledger::Ledger;
use crate::state::narrowing::Narrowing;
use crate::state::set_back::Dated;
use crate::state::tallies::Tallies;

const MAX_PROBLEMS: usize = 20;
const MAX_NOT_FOUND: usize = 200;

/// With more unread lists than this, a pass flags nothing at all.
const MAX_UNREAD_OWNERS: usize = 100;

/// An import that one lasting fault keeps from completing ends after this many passes all the same.
const MAX_IMPORT_PASSES: u64 = 8;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Progress {
    pub(crate) pass: Option<Pass>,
    pub(crate) passes: u64,
    pub(crate) last: Option<Finished>,
    /// When the last pass that missed nothing started and ended.
    pub(crate) last_complete: Option<(Time, Time)>,
    /// The same for the last pass that missed only what is known to fail for good, and how many
    /// such passes there have been.
    pub(crate) last_covered: Option<(Time, Time)>,
    pub(crate) covered_passes: u64,
    pub(crate) incomplete_in_a_row: u32,
    /// When it last had a turn, and last got somewhere.
    pub(crate) served_at: Time,
    pub(crate) advanced_at: Option<Time>,
    pub(crate) failure: Option<Failure>,
    pub(crate) disappearance: Option<Disappearance>,
    /// A running mean of the calls that a pass takes.
    pub(crate) calls_a_pass: f64,
    /// The digest of the first page, if the last pass needed nothing else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) quiet_page: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Pass {
    pub(crate) started_at: Time,
    pub(crate) stage: Stage,
    /// The location or brand being listed, or the last one that was.
    pub(crate) owner: Option<String>,
    pub(crate) owners_done: u64,
    /// The sweep's own list broke off, and the lists of its detour are being read.
    pub(crate) is_on_detour: bool,
    /// Owners whose list was not read in full. An account-wide list has the owner `""`.
    pub(crate) unread_owners: Vec<String>,
    /// Records to read by id.
    pub(crate) todo: Vec<Target>,
    /// What the lists have shown: the latest here, and the rest in this many items of their own.
    pub(crate) seen: String,
    pub(crate) seen_items: u32,
    pub(crate) doubt: Option<Doubt>,
    /// What the audit has counted so far, if another sweep compares counts of its kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tallies: Option<Tallies>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) narrowing: Option<Narrowing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) search: Option<Search>,
    pub(crate) tally: Tally,
}

/// A search down a list that is newest first, for new records that its first page lacks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Search {
    /// How many are yet to be found.
    pub(crate) missing: u64,
    /// The usual pages have been read, and the list is being read again to an earlier date.
    pub(crate) looks_back: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    /// Finds the next list to read.
    #[default]
    NextList,
    List(Position),
    /// Counts the stored records that no list showed.
    Count(Audit),
    /// Queues those records to be read by id.
    Check(Audit),
    /// Reads what is still queued, and settles any doubt.
    Finish,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Audit {
    /// An index into the sweep's kinds, and the last id of that kind that was looked at.
    pub(crate) kind: usize,
    pub(crate) after: Option<String>,
    pub(crate) stored: u64,
    /// How many no list showed: those that a working list would have, and all that could be flagged.
    pub(crate) vanished: u64,
    pub(crate) at_risk: u64,
    pub(crate) has_any_to_check: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Tally {
    pub(crate) items: u64,
    pub(crate) calls: u32,
    pub(crate) incomplete: bool,
    /// All that it left out is known to fail for good, so a new pass would get no further.
    pub(crate) is_all_isolated: bool,
    pub(crate) has_broken_list: bool,
    pub(crate) has_any_answer: bool,
    pub(crate) not_offered: bool,
    /// Why a shortcut left its work to the full sweep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) fell_back: Option<String>,
    /// The first few things that could not be read or stored.
    pub(crate) problems: Vec<Unreadable>,
    /// The ids of the records that a shortcut did not find, and left for the counts to confirm.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) not_found: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finished {
    pub(crate) started_at: Time,
    pub(crate) ended_at: Time,
    pub(crate) tally: Tally,
}

/// The failure that a pass is waiting to try again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(crate) count: u32,
    pub(crate) at: Time,
    pub(crate) error: String,
    #[serde(default)]
    pub(crate) route_down_until: Option<Time>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Disappearance {
    pub(crate) kind: Kind,
    pub(crate) stored: u64,
    pub(crate) vanished: u64,
}

/// So many records are unlisted that none is flagged until all have been read by id.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Doubt {
    /// Those that a read by id has not found either.
    pub(crate) confirmed: Disappearance,
    /// Whether any record, of whatever kind, would have been flagged.
    pub(crate) has_withheld: bool,
}

/// Where the first import of a kind stands.
pub(crate) struct Import {
    pub(crate) is_complete: bool,
    /// A lasting fault keeps it from completing, and it is no longer waited for.
    pub(crate) is_given_up: bool,
    pub(crate) last_pass_started_at: Option<Time>,
}

impl Dated for Progress {
    fn redate(&mut self, ledger: &Ledger) {
        let now = ledger.now();
        // Its lists are asked for by the date on which it started.
        if (self.pass.take_if(|pass| pass.started_at.is_ahead_of(now))).is_some() {
            self.failure = None;
        }
        if let Some(last) = &mut self.last {
            redate([&mut last.started_at, &mut last.ended_at], now);
        }
        for (started_at, ended_at) in self.last_complete.iter_mut().chain(&mut self.last_covered) {
            redate([started_at, ended_at], now);
        }
        redate(&mut self.advanced_at, now);
        if let Some(failure) = self.failure.as_mut().filter(|it| it.at.is_ahead_of(now)) {
            (failure.at, failure.route_down_until) = (now, None);
        }
    }
}

impl Progress {
    /// Whether its last pass, if it has had one, did its job.
    pub(crate) fn is_working(&self) -> bool {
        self.last.as_ref().is_none_or(|Finished { tally, .. }| {
            let has_failed = tally.has_gap() || tally.has_broken_list;
            !has_failed && !tally.not_offered && tally.fell_back.is_none()
        })
    }

    /// Whether a pass is running, and is not waiting to try something again.
    pub(crate) fn is_under_way(&self) -> bool {
        self.pass.is_some() && self.failure.is_none()
    }

    /// When the last pass that read all that can be read started and ended.
    pub(crate) fn covered(&self) -> Option<(Time, Time)> {
        self.last_complete.max(self.last_covered)
    }

    /// The failure that the sweep is going to try again: in the running pass, or with a new one.
    pub(crate) fn last_error(&self) -> Option<String> {
        if let Some(failure) = &self.failure {
            return Some(failure.error.clone());
        }
        let last = self.last.as_ref().filter(|last| last.tally.has_gap())?;
        let cause = &last.tally.problems.last()?.cause;
        self.disappearance.is_none().then(|| cause.clone())
    }

    /// When to repeat a pass that missed something: after 30 minutes, then at doubling intervals.
    /// One that met a total outage cost next to nothing, so for a day it is repeated sooner.
    pub(crate) fn repeat_at(&self, sweep: &Sweep) -> Option<Time> {
        const QUARTERS_IN_A_DAY: u32 = 96;
        let last = self.last.as_ref().filter(|last| last.tally.has_gap())?;
        let met_outage = sweep.over == Scope::Account && !last.tally.has_any_answer;
        let quarters = if met_outage && self.incomplete_in_a_row <= QUARTERS_IN_A_DAY {
            1
        } else {
            1 << self.incomplete_in_a_row.min(8)
        };
        Some(last.ended_at + MINUTE * 15 * quarters)
    }

    pub(crate) fn import(&self) -> Import {
        Import {
            is_complete: self.last_complete.is_some(),
            is_given_up: self.covered_passes >= MAX_IMPORT_PASSES,
            last_pass_started_at: self.covered().map(|(started_at, _)| started_at),
        }
    }

    /// Whether a pass that started at or after `time` has ended.
    pub(crate) fn has_run_since(&self, time: Option<Time>) -> bool {
        (self.last.as_ref()).is_some_and(|last| Some(last.started_at) >= time)
    }

    /// Whether an archived location or brand has had its last complete pass.
    pub(crate) fn has_retired(&self, owner: &Record, lag: Duration) -> bool {
        let is_later = |(started_at, _): (Time, Time)| started_at > owner.updated_at + lag;
        owner.is_dormant() && self.last_complete.is_some_and(is_later)
    }

    /// Takes the running pass. One that is failing is dropped if a person has since run `sync`.
    pub(crate) fn resume(&mut self, synced_at: Option<Time>) -> Option<Pass> {
        let pass = self.pass.take()?;
        let is_failing = self.failure.is_some() || pass.tally.incomplete;
        let is_superseded = is_failing && synced_at > Some(pass.started_at);
        (!is_superseded).then_some(pass)
    }

    pub(crate) fn begin(&mut self, now: Time) -> Pass {
        self.advanced_at.get_or_insert(now);
        self.failure = None;
        Pass {
            started_at: now,
            ..Pass::default()
        }
    }

    /// Keeps a pass for the next step, or its result if it is over.
    pub(crate) fn keep(&mut self, sweep: &Sweep, pass: Pass, now: Time) {
        if !pass.is_over() {
            self.pass = Some(pass);
            return;
        }
        let Pass {
            started_at, tally, ..
        } = pass;
        tracing::debug!(
            sweep = sweep.name,
            items = tally.items,
            complete = !tally.incomplete,
            "a sweep ended"
        );
        if tally.fell_back.is_some() {
            self.incomplete_in_a_row = 0;
        } else if !tally.incomplete {
            (self.last_complete, self.incomplete_in_a_row) = (Some((started_at, now)), 0);
        } else {
            self.incomplete_in_a_row += 1;
            if !tally.has_gap() {
                self.last_covered = Some((started_at, now));
                self.covered_passes += 1;
            }
        }
        if !tally.has_gap() {
            self.disappearance = None;
            self.note_cost(tally.calls);
        }
        self.passes += 1;
        self.last = Some(Finished {
            started_at,
            ended_at: now,
            tally,
        });
    }

    /// The first pass is an import, and says little of the later ones.
    fn note_cost(&mut self, calls: u32) {
        let is_known = self.passes > 1 && self.calls_a_pass > 0.0;
        let weight = if is_known { 0.25 } else { 1.0 };
        let mean = self.calls_a_pass + (f64::from(calls) - self.calls_a_pass) * weight;
        self.calls_a_pass = (mean * 1000.0).round() / 1000.0;
    }
}

impl Pass {
    pub(crate) fn is_listing(&self) -> bool {
        matches!(self.stage, Stage::NextList | Stage::List(_))
    }

    /// Whether the records to read by id are those that the audit found in no list.
    pub(crate) fn is_checking_unlisted(&self, sweep: &Sweep) -> bool {
        let has_audit = sweep.finds_deletions() && !self.tally.not_offered;
        has_audit && matches!(self.stage, Stage::Check(_) | Stage::Finish)
    }

    pub(crate) fn is_over(&self) -> bool {
        self.stage == Stage::Finish && self.todo.is_empty() && self.doubt.is_none()
    }

    /// Reads by id are gathered while more may come, so that they share calls.
    pub(crate) fn reads_by_id_next(&self) -> bool {
        let Some(first) = self.todo.first() else {
            return false;
        };
        // The next count must include what these reads find.
        let is_between_counts = self.narrowing.is_some() && self.stage == Stage::NextList;
        is_between_counts
            || matches!(self.stage, Stage::Count(_) | Stage::Finish)
            || self.todo.len() >= first.key.kind.reader().batch
    }

    /// Whether every list that could have had the record was read in full.
    pub(crate) fn has_read_list_of(&self, target: &Target) -> bool {
        let location = target.location_id.map(|id| id.to_string());
        let owner = location.or_else(|| Some(target.parent()?.id));
        let may_have_it =
            |unread: &String| unread.is_empty() || owner.as_ref().is_none_or(|it| it == unread);
        self.unread_owners.len() <= MAX_UNREAD_OWNERS && !self.unread_owners.iter().any(may_have_it)
    }

    /// Whether a read by id that does not find the record is enough to flag it.
    pub(crate) fn may_flag(&self, sweep: &Sweep, target: &Target) -> bool {
        match sweep.shortcut {
            // A shortcut has no guard against mass disappearance, unless it counts.
            Some(_) => {
                let listed_as = target.parent().unwrap_or_else(|| target.key.clone());
                (self.narrowing.iter()).any(|it| it.unlisted.contains(&listed_as.id))
            }
            None => self.doubt.is_none() && self.has_read_list_of(target),
        }
    }

    /// Queues stored records to be read by id. `next` is where their listing goes on, if it does.
    pub(crate) fn queue_batch<'a>(
        &mut self,
        sweep: &Sweep,
        records: impl IntoIterator<Item = &'a Record>,
        next: Option<String>,
    ) {
        self.todo.extend(records.into_iter().map(Target::of));
        self.owner = next;
        if self.owner.is_none() {
            self.end_lists(sweep);
        }
    }

    /// The list being read then proves nothing about what it did not show.
    pub(crate) fn mark_list_unread(&mut self) {
        let owner = self.owner.clone().unwrap_or_default();
        if self.unread_owners.len() <= MAX_UNREAD_OWNERS && !self.unread_owners.contains(&owner) {
            self.unread_owners.push(owner);
        }
    }

    pub(crate) fn begin_detour(&mut self) {
        (self.is_on_detour, self.owners_done) = (true, 0);
        self.stage = Stage::NextList;
    }

    pub(crate) fn end_list(&mut self) {
        self.owners_done += 1;
        self.stage = Stage::NextList;
    }

    pub(crate) fn end_lists(&mut self, sweep: &Sweep) {
        // A detour with no location to go by has covered nothing.
        if self.is_on_detour && self.owners_done == 0 {
            self.tally.is_all_isolated = false;
            self.unread_owners.push(String::new());
        }
        self.stage = if sweep.finds_deletions() {
            Stage::Count(Audit::default())
        } else {
            Stage::Finish
        };
    }

    pub(crate) fn fall_back(&mut self, sweep: &Sweep, reason: &str) {
        tracing::info!(sweep = sweep.name, reason, "a shortcut fell back");
        (self.tally.fell_back, self.stage) = (Some(reason.into()), Stage::Finish);
    }

    pub(crate) fn end_as_not_offered(&mut self) {
        (self.tally.not_offered, self.stage) = (true, Stage::Finish);
    }
}

impl Tally {
    /// Whether the pass missed something that another might get.
    pub(crate) fn has_gap(&self) -> bool {
        self.incomplete && !self.is_all_isolated
    }

    /// Names something that could not be read, which makes the pass incomplete.
    pub(crate) fn leave_out(&mut self, sweep: &Sweep, problem: Unreadable, is_isolated: bool) {
        self.is_all_isolated = is_isolated && !self.has_gap();
        self.incomplete = true;
        self.report(sweep, problem);
    }

    pub(crate) fn note_not_found(&mut self, records: &[Record]) {
        (self.not_found).extend(records.iter().map(|record| record.key.id.clone()));
        self.not_found.truncate(MAX_NOT_FOUND);
    }

    /// Names an item that was read and cannot be stored.
    pub(crate) fn report(&mut self, sweep: &Sweep, problem: Unreadable) {
        if self.problems.iter().any(|known| known.what == problem.what) {
            return;
        }
        tracing::warn!(
            sweep = sweep.name,
            item = problem.what,
            cause = problem.cause,
            "a sweep left something out"
        );
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(problem);
        }
    }
}

impl Failure {
    /// After 2 s, 8 s, 32 s and so on, up to 15 minutes.
    pub(crate) fn retry_at(&self) -> Time {
        let backoff = SECOND * 2 * 4_u32.pow(self.count.saturating_sub(1).min(5));
        (self.route_down_until).unwrap_or(self.at + backoff.min(MINUTE * 15))
    }
}
