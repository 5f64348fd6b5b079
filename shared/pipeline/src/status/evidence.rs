//! The problems that the reconciler's stored state shows.

use mirror_model::{DAY, Families, MINUTE, Time, has_passed, sweeps};

use super::problem::Problem;
use super::report::{DeliveryCounts, FamilyStatus, Status};
use crate::state::health::Health;
use crate::state::learned::Learned;
use crate::state::schedule::Schedule;
use crate::state::troubles::{ATTEMPTS, Fault, Troubles};

/// A wait for the vendor's rate limit is a problem if it has longer than this to go.
const LONG_PAUSE: std::time::Duration = MINUTE.saturating_mul(15);

/// The vendor may be deploying, or restarting, for this long.
const BRIEF_OUTAGE: std::time::Duration = MINUTE.saturating_mul(5);

/// Why the vendor answers no call, or none on some route.
pub(super) fn of_calls(
    held_back_until: Time,
    troubles: &Troubles,
    readable: &Families,
    now: Time,
) -> Vec<Problem> {
    let mut problems = Vec::new();
    if held_back_until > now + LONG_PAUSE {
        problems.push(Problem::RateLimit {
            until: held_back_until,
        });
    }
    for (route, (fault, error)) in troubles.broken_routes(now) {
        if !is_called(route, readable) {
            continue;
        }
        let (route, cause) = (route.to_string(), error.to_string());
        problems.push(match fault {
            Fault::Failed => Problem::RouteFails { route, cause },
            _ => Problem::RouteRefused { route, cause },
        });
    }
    problems
}

/// False for a route that only families which are switched off would call.
fn is_called(route: &str, readable: &Families) -> bool {
    let mut callers = mirror_model::families_calling(route).peekable();
    callers.peek().is_none() || callers.any(|family| readable.has(family))
}

/// Whether the vendor has stopped answering altogether.
pub(super) fn of_outage(learned: &Learned, now: Time) -> Option<Problem> {
    let outage = learned.outage.as_ref()?;
    let is_lasting = outage.calls >= ATTEMPTS && now >= outage.since + BRIEF_OUTAGE;
    (is_lasting && !learned.troubles.explain_failures_since(outage.since)).then(|| {
        Problem::VendorDown {
            since: outage.since,
            cause: outage.error.to_string(),
        }
    })
}

/// Why a reconciler that has a key makes no call.
pub(super) fn of_reconciler(status: &Status, health: &Health, now: Time) -> Vec<Problem> {
    let mut problems = Vec::new();
    if health.key_rejected_at.is_some() {
        problems.push(Problem::KeyRejected);
    }
    if status.budget[0].allowed == 0 {
        problems.push(Problem::NoShare);
    }
    if let Some(at) = health.last_run_at
        && has_passed(MINUTE * 10, at, now)
    {
        problems.push(Problem::ReconcilerStopped { since: at });
    }
    problems
}

pub(super) fn of_sweeps(families: &[FamilyStatus], schedule: &Schedule) -> Vec<Problem> {
    let mut problems = Vec::new();
    for sweep in sweeps().filter(|sweep| sweep.shortcut.is_none()) {
        let (name, progress) = (sweep.name, schedule.of(sweep.id));
        let mut reported = families.iter().flat_map(|family| &family.sweeps);
        let Some(status) = reported.find(|status| status.name == name) else {
            continue;
        };
        let left_out = (status.problems.last()).map(|it| format!("{}: {}", it.what, it.cause));
        let has_broken_list = progress.last.iter().any(|last| last.report.has_broken_list);
        if progress.disappearance.is_some() {
            let cause = left_out.unwrap_or_default();
            problems.push(Problem::SweepStopped { sweep: name, cause });
        } else if status.behind {
            let cause = status.last_error.clone().or(left_out);
            problems.push(Problem::SweepBehind { sweep: name, cause });
        } else if has_broken_list && progress.incomplete_in_a_row > 1 {
            let cause = left_out.unwrap_or_default();
            problems.push(Problem::SweepKeepsFailing { sweep: name, cause });
        }
    }
    problems
}

impl DeliveryCounts {
    pub fn problem(&self, now: Time) -> Option<Problem> {
        let is_recent = now < self.last_quarantined_at? + DAY;
        is_recent.then_some(Problem::Quarantined)
    }
}
