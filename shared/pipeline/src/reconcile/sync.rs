//! `sync`: asks the reconciler to read now, and follows what comes of it.
//!
//! The reconciler may be another process, so the two talk only through the store. A request is a
//! time, and it is met by the first pass that starts after it.

use futures::{Stream, StreamExt, TryStreamExt, stream};
use mirror_model::{Kind, Record, RecordKey, Sweep, SweepName, Time, Unreadable, Work, sweeps};

use crate::identity::Identity;
use crate::ledger::Ledger;
use crate::state::budget::{Budget, Priority};
use crate::state::health::Health;
use crate::state::requests::{LookupOutcome, LookupRequest, Requests, RetryRequest};
use crate::state::schedule::Schedule;
use crate::state::set_back;
use crate::state::troubles::ATTEMPTS;
use crate::status::Problem;
use crate::{Listing, Store, StoreResult, pages};

const LOOKUPS_KEPT: usize = 100;

/// How many pending reads are named as still to come, and as failed.
const READS_AWAITED: usize = 5;
const FAILURES_NAMED: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SyncScope {
    Everything,
    Kind(Kind),
    Record(RecordKey),
}

#[derive(Debug, Clone)]
pub struct SyncTicket {
    scope: SyncScope,
    asked_at: Time,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct SyncProgress {
    /// Nothing is left to wait for. It succeeded if there are no failures.
    pub finished: bool,
    /// From 0 to 1.
    pub done: f64,
    /// The sweeps and reads that are still to end.
    pub waiting_for: Vec<String>,
    /// When the budget next allows a call, if it allows none now.
    pub budget_resumes_at: Option<Time>,
    pub failures: Vec<Unreadable>,
}

impl SyncScope {
    fn kind(&self) -> Option<Kind> {
        match self {
            Self::Everything => None,
            Self::Kind(kind) => Some(*kind),
            Self::Record(key) => Some(key.kind),
        }
    }

    fn covers(&self, key: &RecordKey) -> bool {
        match self {
            Self::Record(wanted) => wanted == key,
            _ => self
                .kind()
                .is_none_or(|kind| kind.family() == key.kind.family()),
        }
    }
}

/// The full sweeps that a scope needs, with those that they depend on.
fn sweeps_for(ledger: &Ledger, scope: &SyncScope) -> Vec<&'static Sweep> {
    let is_wanted = |sweep: &Sweep| match scope {
        SyncScope::Everything => true,
        SyncScope::Kind(kind) => sweep.kinds.contains(kind),
        SyncScope::Record(_) => false,
    };
    let on = || sweeps().filter(|sweep| sweep.is_full() && sweep.is_on(&ledger.settings.families));
    let is_needed =
        |sweep: &Sweep| on().any(|other| is_wanted(other) && other.needs == Some(sweep.id));
    on().filter(|sweep| is_wanted(sweep) || is_needed(sweep))
        .collect()
}

pub(crate) async fn request(
    ledger: &Ledger,
    scope: SyncScope,
    accept_deletions: bool,
) -> StoreResult<SyncTicket> {
    // A pass that is dated ahead of the clock would be taken for the answer.
    if Schedule::load(ledger.store()).await?.is_ahead(ledger) {
        set_back::redate_everything(ledger).await?;
    }
    let asked_at = ledger.now().next();
    let ask = |requests: &mut Requests| {
        requests.synced_at = Some(asked_at);
        for sweep in sweeps_for(ledger, &scope) {
            let request = requests.edit(sweep.id);
            request.synced_at = Some(asked_at);
            request.accept_deletions =
                accept_deletions && scope.kind().is_none_or(|k| sweep.kinds.contains(&k));
        }
        if !matches!(scope, SyncScope::Record(_)) {
            let after = None;
            requests.retry = Some(RetryRequest { asked_at, after });
        }
        if let SyncScope::Record(key) = &scope
            && ledger.settings.families.reads(key.kind)
        {
            requests.lookups.retain(|lookup| lookup.key != *key);
            requests
                .lookups
                .drain(..requests.lookups.len().saturating_sub(LOOKUPS_KEPT - 1));
            requests.lookups.push(LookupRequest {
                key: key.clone(),
                asked_at,
                outcome: None,
            });
        }
    };
    Requests::load(ledger.store())
        .await?
        .update(ledger.store(), ask)
        .await?;
    Ok(SyncTicket { scope, asked_at })
}

pub(crate) async fn progress(ledger: &Ledger, ticket: &SyncTicket) -> StoreResult<SyncProgress> {
    let (store, now) = (ledger.store(), ledger.now());
    let mut progress = SyncProgress::default();
    let budget = Budget::load(store).await?.value;
    let (health, identity) = (
        Health::load(store).await?.value,
        Identity::load(store).await?.value,
    );
    let key = health.key_fingerprint.as_deref().unwrap_or_default();
    let obstacle = obstacle(ledger, ticket, &health, &budget);
    let key_problem = identity.key_problem(key, ticket.asked_at);
    if let Some(cause) = obstacle.or(key_problem.map(|it| it.to_string())) {
        progress.fail("every read", cause);
        return Ok(SyncProgress {
            finished: true,
            ..progress
        });
    }
    progress.budget_resumes_at = budget
        .check(1, Priority::Routine, ledger.settings.budget_share, now)
        .err();

    let (schedule, wanted) = (
        Schedule::load(store).await?,
        sweeps_for(ledger, &ticket.scope),
    );
    let mut failed = Vec::new();
    for sweep in &wanted {
        let failures = progress.failures.len();
        let done = progress.follow_sweep(sweep, &schedule, &failed, ticket.asked_at);
        progress.done += done / wanted.len() as f64;
        if progress.failures.len() > failures {
            failed.push(sweep.id);
        }
    }
    let requests = Requests::load(store).await?.value;
    let awaits_retry = requests.retry.is_some();
    if let SyncScope::Record(key) = &ticket.scope {
        match requests
            .lookups
            .into_iter()
            .find(|lookup| lookup.key == *key)
            .map(|lookup| lookup.outcome)
        {
            Some(Some(LookupOutcome::Read(()))) => {}
            Some(Some(LookupOutcome::Failed(cause))) => progress.fail(key, cause),
            Some(None) => progress.waiting_for.push(key.to_string()),
            None => progress.fail(key, "later requests crowded it out: ask again"),
        }
    }
    if progress.waiting_for.is_empty() {
        let passes = wanted
            .iter()
            .filter_map(|it| schedule.of(it.id).last.as_ref());
        let unsettled = passes.flat_map(|it| it.report.unsettled.clone()).collect();
        let mut unlisted = ledger.load(unsettled).await?;
        let (families, mut listed) = (&ledger.settings.families, pending_reads(store));
        while progress.waiting_for.len() < READS_AWAITED
            && let Some(record) = listed.try_next().await?
        {
            unlisted.remove(&record.key);
            progress.follow_read(&record, ticket, families, awaits_retry, now);
        }
        for record in unlisted.values() {
            progress.follow_read(record, ticket, families, awaits_retry, now);
        }
    }
    progress.finished = progress.waiting_for.is_empty();
    if progress.finished {
        progress.done = 1.0;
    }
    Ok(progress)
}

/// Why no read can be made, if none can.
fn obstacle(
    ledger: &Ledger,
    ticket: &SyncTicket,
    health: &Health,
    budget: &Budget,
) -> Option<String> {
    let off = ticket
        .scope
        .kind()
        .filter(|kind| !ledger.settings.families.reads(*kind));
    if let Some(kind) = off {
        Some(format!(
            "the {} family is switched off: add it to MIRROR_FAMILIES",
            kind.family()
        ))
    } else if ticket.asked_at.is_ahead_of(ledger.now()) {
        Some(
            "the clock has been set back since the request: run `listings-mirror sync` again"
                .into(),
        )
    } else if health.key_fingerprint.is_none() && health.last_run_at >= Some(ticket.asked_at) {
        Some(
            "there is no API key: set LISTINGSAPI_KEY, or for a stack run `listings-mirror setup`"
                .into(),
        )
    } else if health.key_rejected_at >= Some(ticket.asked_at) {
        Some(Problem::KeyRejected.to_string())
    } else {
        (budget.per_minute(ledger.settings.budget_share, ledger.now()) == 0)
            .then(|| Problem::NoShare.to_string())
    }
}

/// Every record that has a pending read.
pub(crate) fn pending_reads(store: &dyn Store) -> impl Stream<Item = StoreResult<Record>> + Unpin {
    stream::iter(Work::OF_READS).flat_map(move |work| {
        // The index may still list a record in the queue that it has left.
        let is_there = move |record: &Record| record.work().is_some_and(|(queue, _)| queue == work);
        let listed = pages::records(store, Listing::Queue(work, Time::MAX));
        listed.try_filter(move |record| std::future::ready(is_there(record)))
    })
}

impl SyncProgress {
    fn fail(&mut self, what: impl ToString, cause: impl ToString) {
        let (what, cause) = (what.to_string(), cause.to_string());
        self.failures.push(Unreadable { what, cause });
    }

    /// Notes where a sweep stands, and returns how much of it is done.
    fn follow_sweep(
        &mut self,
        sweep: &Sweep,
        schedule: &Schedule,
        failed: &[SweepName],
        asked_at: Time,
    ) -> f64 {
        let progress = schedule.of(sweep.id);
        if let Some(last) = progress
            .last
            .as_ref()
            .filter(|last| last.started_at >= asked_at)
        {
            for problem in &last.report.problems {
                self.fail(format!("{}: {}", sweep.name, problem.what), &problem.cause);
            }
        } else if let Some(failure) = progress
            .failure
            .as_ref()
            .filter(|f| f.at >= asked_at && f.route_down_until.is_some())
        {
            self.fail(
                format!("{}: the rest of the sweep", sweep.name),
                &failure.error,
            );
        } else if let Some(other) = sweep
            .needs
            .filter(|o| failed.contains(o) && schedule.waits_for_another(sweep, Some(asked_at)))
        {
            self.fail(
                format!("{}: the whole sweep", sweep.name),
                format!("it needs the {other} sweep"),
            );
        } else {
            self.waiting_for.push(sweep.name.into());
            let is_ours = progress
                .pass
                .as_ref()
                .is_some_and(|pass| pass.started_at >= asked_at);
            let extent = schedule.extent(sweep).filter(|_| is_ours);
            return extent.map_or(0.0, |(done, total)| done as f64 / (total + 1) as f64);
        }
        1.0
    }

    /// Waits for a record's next read, but not for a second one at its settle time, nor for events
    /// that came after the request. While `awaits_retry`, a failure may be from before the request.
    fn follow_read(
        &mut self,
        record: &Record,
        ticket: &SyncTicket,
        families: &mirror_model::Families,
        awaits_retry: bool,
        now: Time,
    ) {
        if record.tracking.unannounced.is_some() && ticket.scope.covers(&record.key) {
            self.waiting_for.push(record.key.to_string());
            return;
        }
        let Some(pending) = &record.tracking.pending else {
            return;
        };
        let is_later = |event: &String| {
            let noted_at = record.tracking.noted_at.get(event);
            noted_at.is_some_and(|at| *at >= ticket.asked_at && !at.is_ahead_of(now))
        };
        if !ticket.scope.covers(&record.key)
            || !families.reads(record.key.kind)
            || pending.events.iter().any(is_later)
        {
            return;
        }
        // A held record needs no retry: it is read again at its settle time, at the latest.
        let is_tried_again = awaits_retry || record.version == 0;
        let is_second_read = !pending.events.is_empty() && pending.due > pending.settle;
        match &pending.last_error {
            Some(error) if pending.failures >= ATTEMPTS && !is_tried_again => {
                if self.failures.len() < FAILURES_NAMED {
                    self.fail(&record.key, error);
                }
            }
            None if is_second_read && pending.failures == 0 => {}
            _ => self.waiting_for.push(record.key.to_string()),
        }
    }
}
