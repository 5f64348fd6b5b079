//! How far a sweep has got. This is stored, so that any run can go on from it.

use std::time::Duration;

use mirror_model::{MINUTE, Record, SECOND, Scope, Sweep, Time, redate};
use serde::{Deserialize, Serialize};

use super::audit::Disappearance;
use super::dated::Dated;
use super::pass::Pass;
use super::pass_report::PassReport;
use crate::ledger::Ledger;

/// An import that one lasting fault keeps from completing ends after this many passes all the same.
const MAX_IMPORT_PASSES: u64 = 8;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Progress {
    #[serde(rename = "running")]
    pub(crate) pass: Option<Pass>,
    /// Earlier releases stored a pass in another shape. It starts again from its first stage.
    #[serde(rename = "pass", skip_serializing)]
    pub(crate) earlier_pass: Option<EarlierPass>,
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

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub(crate) struct EarlierPass {
    pub(crate) started_at: Time,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finished {
    pub(crate) started_at: Time,
    pub(crate) ended_at: Time,
    #[serde(rename = "tally")]
    pub(crate) report: PassReport,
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
        self.last.as_ref().is_none_or(|Finished { report, .. }| {
            let has_failed = report.has_gap() || report.has_broken_list;
            !has_failed && !report.not_offered && report.fell_back.is_none()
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
        let last = self.last.as_ref().filter(|last| last.report.has_gap())?;
        let cause = &last.report.problems.last()?.cause;
        self.disappearance.is_none().then(|| cause.clone())
    }

    /// When to repeat a pass that missed something: after 30 minutes, then at doubling intervals.
    /// One that met a total outage cost next to nothing, so for a day it is repeated sooner.
    pub(crate) fn repeat_at(&self, sweep: &Sweep) -> Option<Time> {
        const QUARTERS_IN_A_DAY: u32 = 96;
        let last = self.last.as_ref().filter(|last| last.report.has_gap())?;
        let met_outage = sweep.over == Scope::Account && !last.report.has_any_answer;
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
        // A webhook since its last change shows that it was restored in between.
        let noted_at = owner.tracking.noted_at.values().copied();
        let active_until = noted_at.fold(owner.updated_at, Time::max);
        let is_later = |(started_at, _): (Time, Time)| started_at > active_until + lag;
        // While the archiving waits for its webhook, `updated_at` is still that of the change before.
        let is_published = owner.tracking.unannounced.is_none();
        owner.is_dormant() && is_published && self.last_complete.is_some_and(is_later)
    }

    /// Takes the running pass. One that is failing is dropped if a person has since run `sync`.
    pub(crate) fn resume(&mut self, synced_at: Option<Time>) -> Option<Pass> {
        let pass = self.pass.take()?;
        let is_failing = self.failure.is_some() || pass.report.incomplete;
        let is_superseded = is_failing && synced_at > Some(pass.started_at);
        (!is_superseded).then_some(pass)
    }

    pub(crate) fn begin(&mut self, sweep: &Sweep, now: Time) -> Pass {
        self.advanced_at.get_or_insert(now);
        self.failure = None;
        Pass::begin(sweep, now)
    }

    /// Keeps a pass for the next step, or its result if it is over.
    pub(crate) fn keep(&mut self, sweep: &Sweep, pass: Pass, now: Time) {
        if !pass.is_over() {
            self.pass = Some(pass);
            return;
        }
        let Pass {
            started_at, report, ..
        } = pass;
        tracing::debug!(
            sweep = sweep.name,
            items = report.items,
            complete = !report.incomplete,
            "a sweep ended"
        );
        if report.fell_back.is_some() {
            self.incomplete_in_a_row = 0;
        } else if !report.incomplete {
            (self.last_complete, self.incomplete_in_a_row) = (Some((started_at, now)), 0);
        } else {
            self.incomplete_in_a_row += 1;
            if !report.has_gap() {
                self.last_covered = Some((started_at, now));
                self.covered_passes += 1;
            }
        }
        if !report.has_gap() {
            self.disappearance = None;
            self.note_cost(report.calls);
        }
        self.passes += 1;
        self.last = Some(Finished {
            started_at,
            ended_at: now,
            report,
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

impl Failure {
    /// After 2 s, 8 s, 32 s and so on, up to 15 minutes.
    pub(crate) fn retry_at(&self) -> Time {
        let backoff = SECOND * 2 * 4_u32.pow(self.count.saturating_sub(1).min(5));
        (self.route_down_until).unwrap_or(self.at + backoff.min(MINUTE * 15))
    }
}
