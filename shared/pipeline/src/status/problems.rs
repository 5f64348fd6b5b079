//! What makes a mirror unhealthy. Each problem is a sentence that names its cause and its fix.

use mirror_model::{Account, DAY, Families, MINUTE, Time, has_passed, sweeps};

use super::report::{DeliveryCounts, FamilyStatus, Status};
use crate::identity::Identity;
use crate::state::health::{Health, KEY_REJECTED, NO_SHARE};
use crate::state::learned::Learned;
use crate::state::schedule::Schedule;
use crate::state::troubles::{ATTEMPTS, Fault, Troubles};

/// A wait for the vendor's rate limit is a problem if it has longer than this to go.
const LONG_PAUSE: std::time::Duration = MINUTE.saturating_mul(15);

/// The vendor may be deploying, or restarting, for this long.
const BRIEF_OUTAGE: std::time::Duration = MINUTE.saturating_mul(5);

/// Something that needs a person.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// Stays the same for as long as the problem lasts, though its text may not.
    pub id: String,
    /// What is wrong, and the fix.
    pub text: String,
}

impl Problem {
    pub fn new(id: impl Into<String>, text: impl Into<String>) -> Self {
        let (id, text) = (id.into(), text.into());
        Self { id, text }
    }

    /// The fixes are worded for the first account, so this adds what differs for a further one.
    pub fn of_further_account(mut self, account: &Account) -> Self {
        if self.text.contains("LISTINGSAPI_") || self.text.contains("MIRROR_") {
            self.text +=
                ". In place of that variable, this account has `secret set` and `account edit`";
        }
        if self.text.contains('`') {
            self.text += &format!(". Commands for this account need `--account {account}`");
        }
        self
    }

    pub(super) fn of_dead_letters(count: u64) -> Option<Self> {
        let deliveries = match count {
            0 => return None,
            1 => "delivery",
            _ => "deliveries",
        };
        let text = format!(
            "{count} {deliveries} could not be applied: once the cause in the consumer's log is fixed, run `listings-mirror replay --dead-letters`"
        );
        Some(Self::new("dead_letters", text))
    }
}

/// Whether the API key, or the webhooks, belong to another account.
pub(super) fn of_identity(identity: &Identity, key: &str) -> impl Iterator<Item = Problem> {
    let of_key = identity.key_problem(key, Time::MIN);
    let of_webhooks = identity.webhook_problem();
    let of_key = of_key.map(|text| Problem::new("key_account", text));
    let of_webhooks = of_webhooks.map(|text| Problem::new("webhook_account", text));
    of_key.into_iter().chain(of_webhooks)
}

/// Why the vendor answers no call, or none on some route.
pub(super) fn of_calls(
    held_back_until: Time,
    troubles: &Troubles,
    readable: &Families,
    now: Time,
) -> Vec<Problem> {
    let mut problems = Vec::new();
    if held_back_until > now + LONG_PAUSE {
        let text = format!(
            "the vendor's rate limit allows no call until {held_back_until}, so lost webhooks are not recovered: check which other programs use the account's allowance"
        );
        problems.push(Problem::new("rate_limit", text));
    }
    for (route, (fault, error)) in troubles.broken_routes(now) {
        if !is_called(route, readable) {
            continue;
        }
        let text = match fault {
            Fault::Failed => format!(
                "every call to {route} fails ({error}): it is tried again by itself, so if this lasts, report it to the vendor"
            ),
            _ => format!(
                "calls to {route} are refused ({error}): check the API key's permissions and the account's plan, or leave the family out of MIRROR_FAMILIES"
            ),
        };
        problems.push(Problem::new(format!("route:{route}"), text));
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
    let text = format!(
        "every call to the vendor has failed since {} ({}), so nothing is confirmed or recovered: check this machine's network and the vendor's status. Reading resumes by itself",
        outage.since, outage.error
    );
    let is_lasting = outage.calls >= ATTEMPTS && now >= outage.since + BRIEF_OUTAGE;
    (is_lasting && !learned.troubles.explain_failures_since(outage.since))
        .then(|| Problem::new("vendor_down", text))
}

/// Why a reconciler that has a key makes no call.
pub(super) fn of_reconciler(status: &Status, health: &Health, now: Time) -> Vec<Problem> {
    let mut problems = Vec::new();
    if health.key_rejected_at.is_some() {
        problems.push(Problem::new("key_rejected", KEY_REJECTED));
    }
    if status.budget[0].allowed == 0 {
        problems.push(Problem::new("no_share", NO_SHARE));
    }
    if let Some(at) = health.last_run_at
        && has_passed(MINUTE * 10, at, now)
    {
        let text = format!(
            "the reconciler has not run since {at}: start `listings-mirror serve`, or for a stack run `listings-mirror doctor`"
        );
        problems.push(Problem::new("reconciler_stopped", text));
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
        let text = if progress.disappearance.is_some() {
            format!(
                "the {name} sweep stopped at {}",
                left_out.unwrap_or_default()
            )
        } else if status.behind {
            let otherwise =
                "if the reconciler runs, raise MIRROR_BUDGET_SHARE or switch off a family";
            let cause = (status.last_error.clone().or(left_out)).unwrap_or(otherwise.into());
            format!("the {name} sweep is behind: {cause}")
        } else if has_broken_list && progress.incomplete_in_a_row > 1 {
            format!(
                "the {name} sweep keeps failing at {}. It reads all else that it can, so report this to the vendor",
                left_out.unwrap_or_default()
            )
        } else {
            continue;
        };
        problems.push(Problem::new(format!("sweep:{name}"), text));
    }
    problems
}

impl DeliveryCounts {
    pub fn problem(&self, now: Time) -> Option<Problem> {
        let text = "a delivery was quarantined in the last day: see `listings-mirror deliveries --outcome quarantined`";
        let is_recent = now < self.last_quarantined_at? + DAY;
        is_recent.then(|| Problem::new("quarantined", text))
    }
}
