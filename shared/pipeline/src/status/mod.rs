//! `status`: whether the mirror can be trusted right now.
//!
//! It only reads what the other parts have stored, so it works whether or not they are running.

mod evidence;
mod intake;
mod loss;
mod problem;
mod report;
mod silence;

use futures::TryStreamExt;
use mirror_model::{DAY, Family, HOUR, Outcome, Scope, Sweep, Time, sweeps};

pub use self::intake::{Heartbeat, Intake, IntakeReport, SecretState};
pub use self::problem::{Alarm, DestinationTrouble, Problem};
pub use self::report::*;
use crate::identity::Identity;
use crate::ledger::Ledger;
use crate::state::budget::Budget;
use crate::state::health::Health;
use crate::state::learned::Learned;
use crate::state::schedule::Schedule;
use crate::state::troubles::{ATTEMPTS, Troubles};
use crate::{Span, StoreResult, pages, removals};

/// Deliveries and losses are counted over this many UTC days, today included.
const DAYS_COUNTED: u32 = 7;

/// Without `counts`, it reads the log to count the deliveries.
pub(crate) async fn gather(
    ledger: &Ledger,
    counts: Option<DeliveryCounts>,
    intake: &IntakeReport,
) -> StoreResult<(Status, Vec<Problem>)> {
    let (mut status, mut problems) = assess(ledger, intake).await?;
    status.deliveries = match counts {
        Some(counts) => counts,
        None => count_deliveries(ledger, status.counted_since).await?,
    };
    status.pending_reads = count_pending_reads(ledger).await?;

    status.loss.lost = loss::count(ledger.store(), &status).await?;
    let (lost, applied) = (status.loss.lost, status.deliveries.applied);
    status.loss.share = (lost + applied > 0).then(|| lost as f64 / (lost + applied) as f64);
    problems.extend(status.deliveries.problem(status.checked_at));
    status.add_problems(problems.iter().map(Problem::to_string));
    Ok((status, problems))
}

impl Status {
    /// The start of the days whose deliveries and losses a status at `now` counts.
    pub fn counts_from(now: Time) -> Time {
        let day = DAY.as_millis() as i64;
        Time::from_millis(now.millis() / day * day) - DAY * (DAYS_COUNTED - 1)
    }

    pub fn add_problems(&mut self, texts: impl IntoIterator<Item = String>) {
        self.problems.extend(texts);
        self.healthy = self.problems.is_empty();
    }
}

/// The problems, and the part of the status that needs no counting. They are judged by the
/// settings that are stored, so every process that asks gets the same answer.
pub(crate) async fn assess(
    ledger: &Ledger,
    intake: &IntakeReport,
) -> StoreResult<(Status, Vec<Problem>)> {
    let (store, now) = (ledger.store(), ledger.now());
    let health = Health::load(store).await?.value;
    let budget = Budget::load(store).await?.value;
    let mut schedule = Schedule::load(store).await?;
    schedule.plan(&health, &budget, now);
    let identity = Identity::load(store).await?.value;
    let learned = Learned::load(store).await?.value;
    let troubles = &learned.troubles;
    // A receipt can be a little ahead of a clock that was set back. One that is far ahead is misdated.
    let newest = Span {
        newest_first: true,
        until: now + HOUR * 3,
        ..Span::ALL
    };
    let last_delivery = store.deliveries(newest, None, 1).await?.items.pop();
    let last_delivery_at = last_delivery.map(|last| last.received_at);

    // A mirror that runs only when it is asked to is judged as of its last run.
    let is_on_demand = intake.is_on_demand && last_delivery_at.is_none();
    let judged_at = health.last_run_at.filter(|_| is_on_demand).unwrap_or(now);
    let (readable, share) = (
        health.readable(&health.settings),
        health.settings.budget_share,
    );
    let counted_since = Status::counts_from(now);
    let recovered = store.recovered(counted_since).await?;

    let family = |&family: &Family| {
        let reads_it = |sweep: &&Sweep| {
            let has_its_kind = sweep.kinds.iter().any(|kind| kind.family() == family);
            readable.has(family) && has_its_kind && !sweep.runs_only_when_woken()
        };
        let lists = sweeps().filter(|it| reads_it(it) && !matches!(it.over, Scope::InFlight(_)));
        let staleness = Vec::from_iter(lists.map(|sweep| schedule.staleness(sweep).as_secs()));
        let full = sweeps().filter(reads_it).filter(|sweep| sweep.is_full());
        let sweeps: Vec<_> = sweeps()
            .filter(reads_it)
            .map(|sweep| sweep_status(sweep, &schedule, troubles, judged_at))
            .collect();
        FamilyStatus {
            family,
            enabled: readable.has(family),
            behind: sweeps.iter().any(|sweep| sweep.behind),
            last_complete_at: full
                .map(|sweep| Some(schedule.of(sweep.id).last_complete?.1))
                .min()
                .flatten(),
            usually_stale_seconds: staleness.iter().min().copied(),
            most_stale_seconds: staleness.iter().max().copied(),
            recovered: recovered
                .iter()
                .find(|(of, _)| *of == family)
                .map_or(0, |(_, count)| *count),
            sweeps,
        }
    };
    let status = Status {
        account: ledger.settings.account.clone(),
        checked_at: now,
        healthy: true,
        problems: Vec::new(),
        api_key: match (&health.key_fingerprint, health.key_rejected_at) {
            (None, _) => "missing",
            (Some(key), None) if identity.is_foreign(key) => "wrong_account",
            (Some(_), None) => "set",
            (Some(_), Some(_)) => "rejected",
        },
        pace: health.pace,
        last_run_at: health.last_run_at,
        last_delivery_at,
        counted_since,
        loss: Loss {
            recovered: recovered.iter().map(|(_, count)| count).sum(),
            lost: 0,
            share: None,
        },
        deliveries: DeliveryCounts::default(),
        pending_reads: PendingReads::default(),
        budget: budget.usage(share, now),
        paused_until: Some(budget.paused_until).filter(|until| now < *until),
        families: Family::ALL.iter().map(family).collect(),
    };
    let mut found = intake.problems(now);
    if intake.expects_webhooks && !readable.is_empty() {
        found.extend(silence::problem(store, last_delivery_at, now).await?);
    }
    if let Some(key) = &health.key_fingerprint {
        let held_back_until = budget.held_back_until(share, now);
        found.extend(identity.key_problem(key, Time::MIN));
        found.extend(identity.webhook_problem());
        found.extend(evidence::of_calls(
            held_back_until,
            troubles,
            &readable,
            now,
        ));
        found.extend(evidence::of_reconciler(&status, &health, judged_at));
    }
    found.extend(evidence::of_sweeps(&status.families, &schedule));
    if health.key_fingerprint.is_some() {
        found.extend(evidence::of_outage(&learned, now));
    }
    found.extend(removals::problem(store, now).await?);
    let is_news = |problem: &&Problem| !found.iter().any(|other| other.explains(problem));
    Ok((status, found.iter().filter(is_news).cloned().collect()))
}

async fn count_pending_reads(ledger: &Ledger) -> StoreResult<PendingReads> {
    let health = Health::load(ledger.store()).await?.value;
    let readable = health.readable(&health.settings);
    let mut counts = PendingReads::default();
    if readable.is_empty() {
        return Ok(counts);
    }
    let mut waiting = crate::reconcile::sync::pending_reads(ledger.store());
    while let Some(record) = waiting.try_next().await? {
        if let Some(pending) = record.tracking.pending
            && readable.reads(record.key.kind)
        {
            counts.count += 1;
            counts.failing += u64::from(pending.failures >= ATTEMPTS);
            let earliest = counts.earliest_due_at.get_or_insert(pending.due);
            *earliest = pending.due.min(*earliest);
        }
    }
    Ok(counts)
}

async fn count_deliveries(ledger: &Ledger, since: Time) -> StoreResult<DeliveryCounts> {
    let mut counts = DeliveryCounts::default();
    let mut deliveries = pages::deliveries(ledger.store(), Span::since(since));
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

fn sweep_status(sweep: &Sweep, schedule: &Schedule, troubles: &Troubles, now: Time) -> SweepStatus {
    let progress = schedule.of(sweep.id);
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
    let reports = [pass.map(|pass| &pass.report), last.map(|last| &last.report)];
    for problem in reports
        .into_iter()
        .flatten()
        .flat_map(|report| &report.problems)
    {
        problems.retain(|known| known.what != problem.what);
        problems.push(problem.clone());
    }
    SweepStatus {
        name: sweep.name,
        every_seconds: schedule.interval(sweep).as_secs(),
        last_complete_at: progress.last_complete.map(|(_, ended_at)| ended_at),
        running: pass.is_some(),
        behind: schedule.is_behind(sweep, now),
        stretched: last.is_some_and(|last| {
            running_for.max(Some(last.ended_at.since(last.started_at)))
                > Some(schedule.thrifty_interval(sweep))
        }),
        not_offered: last.is_some_and(|last| last.report.not_offered),
        fell_back: last.and_then(|last| last.report.fell_back.clone()),
        backfill: (last.is_none() && sweep.is_full()).then(backfill),
        last_error: progress.last_error(),
        problems,
    }
}
