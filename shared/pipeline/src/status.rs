//! `status`: whether the mirror can be trusted right now. Serialized as is for the CLI.

use futures::TryStreamExt;
use mirror_model::{Account, DAY, Family, MINUTE, Outcome, Sweep, Time, Unreadable, sweeps};
use serde::Serialize;

use crate::budget::Budget;
use crate::health::Health;
use crate::identity::Identity;
use crate::learned::Learned;
use crate::schedule::Schedule;
use crate::troubles::{ATTEMPTS, Fault, Troubles};
use crate::{Mirror, Span, StoreResult, WindowUse, pages};

/// Deliveries and losses are counted over this many UTC days, today included.
const DAYS_COUNTED: u32 = 7;

/// A wait for the vendor's rate limit is a problem if it has longer than this to go.
const LONG_PAUSE: std::time::Duration = MINUTE.saturating_mul(15);

pub(crate) const KEY_REJECTED: &str = "the vendor rejects the API key: check the key and the account's billing, then set LISTINGSAPI_KEY, or for a stack run `listings-mirror setup`";
pub(crate) const NO_SHARE: &str =
    "the budget share allows no call in a minute: raise MIRROR_BUDGET_SHARE";

#[derive(Debug, Clone, Serialize)]
pub struct Status {
    pub account: Account,
    pub checked_at: Time,
    pub healthy: bool,
    /// Why it is not healthy, each with its fix.
    pub problems: Vec<String>,
    /// `set`, `missing`, `rejected` or `wrong_account`. A mirror with no key follows its webhooks, and is healthy.
    pub api_key: &'static str,
    pub last_run_at: Option<Time>,
    pub last_delivery_at: Option<Time>,
    /// The start of the time that `deliveries`, `loss` and each family's `recovered` cover.
    pub counted_since: Time,
    pub deliveries: DeliveryCounts,
    pub loss: Loss,
    pub pending_reads: PendingReads,
    pub budget: Vec<WindowUse>,
    /// Set while a 429 is being waited out.
    pub paused_until: Option<Time>,
    pub families: Vec<FamilyStatus>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct DeliveryCounts {
    pub applied: u64,
    pub ignored: u64,
    pub quarantined: u64,
    pub last_quarantined_at: Option<Time>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Loss {
    pub recovered: u64,
    /// Recovered changes over those plus applied deliveries. Unset while both are zero.
    pub share: Option<f64>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct PendingReads {
    pub count: u64,
    pub failing: u64,
    pub earliest_due_at: Option<Time>,
}

#[derive(Debug, Clone, Serialize)]
pub struct FamilyStatus {
    pub family: Family,
    /// Whether it is read over REST.
    pub enabled: bool,
    pub behind: bool,
    /// The oldest of its full sweeps' last complete passes. Unset until its backfill is done.
    pub last_complete_at: Option<Time>,
    pub recovered: u64,
    pub sweeps: Vec<SweepStatus>,
}

#[derive(Debug, Clone, Serialize)]
pub struct SweepStatus {
    pub name: &'static str,
    pub every_seconds: u64,
    pub last_complete_at: Option<Time>,
    pub running: bool,
    pub behind: bool,
    /// A pass takes longer than the interval, so the budget cannot meet it.
    pub stretched: bool,
    /// The account's plan does not have what this sweep lists.
    pub not_offered: bool,
    /// Set until its first pass has ended.
    pub backfill: Option<Backfill>,
    pub last_error: Option<String>,
    /// What its last pass left out, and what the running one and pending reads have so far.
    pub problems: Vec<Unreadable>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Backfill {
    /// Items of an account-wide list, or locations or brands.
    pub done: u64,
    pub total: Option<u64>,
    /// At the pace so far.
    pub estimated_seconds_left: Option<u64>,
}

impl Mirror {
    pub async fn status(&self) -> StoreResult<Status> {
        let (store, now) = (self.store(), self.now());
        let health = Health::load(store).await?.value;
        let (budget, schedule) = (
            Budget::load(store).await?.value,
            Schedule::load(store).await?,
        );
        let identity = Identity::load(store).await?.value;
        let troubles = Learned::load(store).await?.value.troubles;
        let readable = health.readable(&self.settings);
        let day = DAY.as_millis() as i64;
        let counted_since = Time::from_millis(now.millis() / day * day) - DAY * (DAYS_COUNTED - 1);
        let deliveries = self.count_deliveries(counted_since).await?;
        let recovered = store.recovered(counted_since).await?;
        let lost: u64 = recovered.iter().map(|(_, count)| count).sum();
        let newest = Span {
            newest_first: true,
            ..Span::ALL
        };

        let mut pending_reads = PendingReads::default();
        let mut waiting = crate::sync::pending_reads(store);
        while let Some(record) = waiting.try_next().await? {
            if let Some(pending) = record.tracking.pending
                && readable.reads(record.key.kind)
            {
                pending_reads.count += 1;
                pending_reads.failing += u64::from(pending.failures >= ATTEMPTS);
                let earliest = pending_reads.earliest_due_at.get_or_insert(pending.due);
                *earliest = pending.due.min(*earliest);
            }
        }

        let family = |&family: &Family| {
            let reads_it = |sweep: &&Sweep| {
                readable.has(family) && sweep.kinds.iter().any(|kind| kind.family() == family)
            };
            let full = sweeps().filter(reads_it).filter(|sweep| sweep.is_full());
            let sweeps: Vec<_> = sweeps()
                .filter(reads_it)
                .map(|sweep| sweep_status(sweep, &schedule, &troubles, now))
                .collect();
            FamilyStatus {
                family,
                enabled: readable.has(family),
                behind: sweeps.iter().any(|sweep| sweep.behind),
                last_complete_at: full
                    .map(|sweep| Some(schedule.of(sweep.name).last_complete?.1))
                    .min()
                    .flatten(),
                recovered: recovered
                    .iter()
                    .find(|(of, _)| *of == family)
                    .map_or(0, |(_, count)| *count),
                sweeps,
            }
        };
        let mut status = Status {
            account: self.settings.account.clone(),
            checked_at: now,
            healthy: true,
            problems: Vec::new(),
            api_key: match (&health.key_fingerprint, health.key_rejected_at) {
                (None, _) => "missing",
                (Some(key), None) if identity.is_foreign(key) => "wrong_account",
                (Some(_), None) => "set",
                (Some(_), Some(_)) => "rejected",
            },
            last_run_at: health.last_run_at,
            last_delivery_at: store
                .deliveries(newest, None, 1)
                .await?
                .items
                .pop()
                .map(|last| last.received_at),
            counted_since,
            loss: Loss {
                recovered: lost,
                share: Some(lost as f64 / (lost + deliveries.applied) as f64)
                    .filter(|share| share.is_finite()),
            },
            deliveries,
            pending_reads,
            budget: budget.usage(self.settings.budget_share, now),
            paused_until: Some(budget.paused_until).filter(|until| now < *until),
            families: Family::ALL.iter().map(family).collect(),
        };
        if let Some(key) = &health.key_fingerprint {
            status.problems.extend(identity.key_problem(key, Time::MIN));
            status.problems.extend(identity.webhook_problem());
            let held_back_until = budget.held_back_until(self.settings.budget_share, now);
            if held_back_until > now + LONG_PAUSE {
                status.problems.push(format!(
                    "the vendor's rate limit allows no call until {held_back_until}, so lost webhooks are not recovered: check which other programs use the account's allowance"
                ));
            }
            status.problems.extend(route_problems(&troubles, now));
        }
        status.problems.extend(problems(&status, &schedule));
        status.healthy = status.problems.is_empty();
        Ok(status)
    }

    async fn count_deliveries(&self, since: Time) -> StoreResult<DeliveryCounts> {
        let mut counts = DeliveryCounts::default();
        let mut deliveries = pages::deliveries(self.store(), Span::since(since));
        while let Some(delivery) = deliveries.try_next().await? {
            match delivery.outcome {
                Outcome::Applied => counts.applied += 1,
                Outcome::Ignored => counts.ignored += 1,
                Outcome::Quarantined => {
                    counts.quarantined += 1;
                    counts.last_quarantined_at = Some(delivery.received_at);
                }
            }
        }
        Ok(counts)
    }
}

fn sweep_status(sweep: &Sweep, schedule: &Schedule, troubles: &Troubles, now: Time) -> SweepStatus {
    let progress = schedule.of(sweep.name);
    let (pass, last) = (progress.pass.as_ref(), progress.last.as_ref());
    let running_for = pass.map(|pass| now.since(pass.started_at));
    let backfill = || match (schedule.extent(sweep), running_for) {
        (Some((done, total)), Some(elapsed)) => Backfill {
            done,
            total: Some(total),
            estimated_seconds_left: (elapsed.as_secs() * (total - done)).checked_div(done),
        },
        _ => Backfill::default(),
    };
    let mut problems = Vec::new();
    if sweep.is_full() {
        // What pending reads have given up on is named under the sweep that covers its kind.
        problems = troubles.given_up_on(sweep.kinds[0].reader().route, now);
    }
    let tallies = [pass.map(|pass| &pass.tally), last.map(|last| &last.tally)];
    for problem in tallies
        .into_iter()
        .flatten()
        .flat_map(|tally| &tally.problems)
    {
        problems.retain(|known| known.what != problem.what);
        problems.push(problem.clone());
    }
    SweepStatus {
        name: sweep.name,
        every_seconds: sweep.every.as_secs(),
        last_complete_at: progress.last_complete.map(|(_, ended_at)| ended_at),
        running: pass.is_some(),
        behind: schedule.is_behind(sweep, now),
        stretched: last.is_some_and(|last| {
            running_for.max(Some(last.ended_at.since(last.started_at))) > Some(sweep.every)
        }),
        not_offered: last.is_some_and(|last| last.tally.not_offered),
        backfill: (last.is_none() && sweep.is_full()).then(backfill),
        last_error: progress.last_error(),
        problems,
    }
}

fn route_problems(troubles: &Troubles, now: Time) -> impl Iterator<Item = String> {
    let problem = |(route, (fault, error))| match fault {
        Fault::Failed => format!(
            "every call to {route} fails ({error}): it is tried again by itself, so if this lasts, report it to the vendor"
        ),
        _ => format!(
            "calls to {route} are refused ({error}): check the API key's permissions and the account's plan, or leave the family out of MIRROR_FAMILIES"
        ),
    };
    troubles.broken_routes(now).into_iter().map(problem)
}

fn problems(status: &Status, schedule: &Schedule) -> Vec<String> {
    let (now, mut problems) = (status.checked_at, Vec::new());
    if status.api_key == "rejected" {
        problems.push(KEY_REJECTED.to_owned());
    }
    if status.api_key != "missing" && status.budget[0].allowed == 0 {
        problems.push(NO_SHARE.to_owned());
    }
    if let Some(at) = status
        .last_run_at
        .filter(|at| status.api_key != "missing" && now > *at + MINUTE * 10)
    {
        problems.push(format!(
            "the reconciler has not run since {at}: start `listings-mirror serve`, or for a stack run `listings-mirror doctor`"
        ));
    }
    for sweep in status.families.iter().flat_map(|family| &family.sweeps) {
        let left_out = sweep
            .problems
            .last()
            .map(|problem| format!("{}: {}", problem.what, problem.cause));
        let progress = schedule.of(sweep.name);
        let has_broken_list = progress.last.iter().any(|last| last.tally.has_broken_list);
        let problem = if progress.disappearance.is_some() {
            format!(
                "the {} sweep stopped at {}",
                sweep.name,
                left_out.unwrap_or_default()
            )
        } else if sweep.behind {
            let cause = sweep.last_error.clone().or(left_out);
            let cause = cause.unwrap_or_else(|| {
                "if the reconciler runs, raise MIRROR_BUDGET_SHARE or switch off a family".into()
            });
            format!("the {} sweep is behind: {cause}", sweep.name)
        } else if has_broken_list && progress.incomplete_in_a_row > 1 {
            format!(
                "the {} sweep keeps failing at {}. It reads all else that it can, so report this to the vendor",
                sweep.name,
                left_out.unwrap_or_default()
            )
        } else {
            continue;
        };
        if !problems.contains(&problem) {
            problems.push(problem);
        }
    }
    if status
        .deliveries
        .last_quarantined_at
        .is_some_and(|at| now < at + DAY)
    {
        problems.push("a delivery was quarantined in the last day: see `listings-mirror deliveries --outcome quarantined`".into());
    }
    problems
}
