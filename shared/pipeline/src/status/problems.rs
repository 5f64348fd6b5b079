//! What makes a mirror unhealthy. Each problem is a sentence that names its cause and its fix.

use mirror_model::{DAY, MINUTE, Time, sweeps};

use super::report::{FamilyStatus, Status};
use crate::health::{Health, KEY_REJECTED, NO_SHARE};
use crate::schedule::Schedule;
use crate::troubles::{Fault, Troubles};

/// A wait for the vendor's rate limit is a problem if it has longer than this to go.
const LONG_PAUSE: std::time::Duration = MINUTE.saturating_mul(15);

/// Why the vendor answers no call, or none on some route.
pub(super) fn of_calls(held_back_until: Time, troubles: &Troubles, now: Time) -> Vec<String> {
    let mut problems = Vec::new();
    if held_back_until > now + LONG_PAUSE {
        problems.push(format!(
            "the vendor's rate limit allows no call until {held_back_until}, so lost webhooks are not recovered: check which other programs use the account's allowance"
        ));
    }
    for (route, (fault, error)) in troubles.broken_routes(now) {
        problems.push(match fault {
            Fault::Failed => format!(
                "every call to {route} fails ({error}): it is tried again by itself, so if this lasts, report it to the vendor"
            ),
            _ => format!(
                "calls to {route} are refused ({error}): check the API key's permissions and the account's plan, or leave the family out of MIRROR_FAMILIES"
            ),
        });
    }
    problems
}

/// Why a reconciler that has a key makes no call.
pub(super) fn of_reconciler(status: &Status, health: &Health) -> Vec<String> {
    let mut problems = Vec::new();
    if health.key_rejected_at.is_some() {
        problems.push(KEY_REJECTED.to_owned());
    }
    if status.budget[0].allowed == 0 {
        problems.push(NO_SHARE.to_owned());
    }
    if let Some(at) = health.last_run_at
        && status.checked_at > at + MINUTE * 10
    {
        problems.push(format!(
            "the reconciler has not run since {at}: start `listings-mirror serve`, or for a stack run `listings-mirror doctor`"
        ));
    }
    problems
}

pub(super) fn of_sweeps(families: &[FamilyStatus], schedule: &Schedule) -> Vec<String> {
    let mut problems = Vec::new();
    for sweep in sweeps() {
        let (name, progress) = (sweep.name, schedule.of(sweep.id));
        let mut reported = families.iter().flat_map(|family| &family.sweeps);
        let Some(status) = reported.find(|status| status.name == name) else {
            continue;
        };
        let left_out = (status.problems.last()).map(|it| format!("{}: {}", it.what, it.cause));
        let has_broken_list = progress.last.iter().any(|last| last.tally.has_broken_list);
        if progress.disappearance.is_some() {
            problems.push(format!(
                "the {name} sweep stopped at {}",
                left_out.unwrap_or_default()
            ));
        } else if status.behind {
            let otherwise =
                "if the reconciler runs, raise MIRROR_BUDGET_SHARE or switch off a family";
            let cause = (status.last_error.clone().or(left_out)).unwrap_or(otherwise.into());
            problems.push(format!("the {name} sweep is behind: {cause}"));
        } else if has_broken_list && progress.incomplete_in_a_row > 1 {
            problems.push(format!(
                "the {name} sweep keeps failing at {}. It reads all else that it can, so report this to the vendor",
                left_out.unwrap_or_default()
            ));
        }
    }
    problems
}

pub(super) fn of_deliveries(status: &Status) -> Option<String> {
    let is_recent = status.checked_at < status.deliveries.last_quarantined_at? + DAY;
    is_recent.then(|| "a delivery was quarantined in the last day: see `listings-mirror deliveries --outcome quarantined`".into())
}
