//! Gives the reconciler's two workers their turns within a run.
//!
//! Pending reads get two calls in three and sweeps the third. Either takes the other's turn when
//! that has nothing to do, and a read that can raise an alert waits for no turn. [`run`] says when a
//! run begins and ends, and [`key`] whether it may call the vendor at all.

mod key;
mod lease;
pub(super) mod run;
mod silence;

use std::time::Duration;

use mirror_model::{Time, Timer, sweeps};

use super::caller::{Caller, Halt};
use super::outlook::announce_overdue;
use super::pending::{LOOK_EVERY, PendingReads};
use super::recorder::{Recorder, Written};
use super::report::RunReport;
use super::sweep::SweepWorker;
use crate::identity::Identity;
use crate::ledger::Ledger;
use crate::state::budget::Priority;
use crate::state::dated::Dated;
use crate::state::health::Health;
use crate::state::requests::Requests;
use crate::state::schedule::Schedule;
use crate::store::StoreResult;
use crate::store::doc::Doc;
use crate::vendor::Vendor;

/// A step under way may wait for the budget until this far into a run.
const MAX_RUN_TIME: Duration = Duration::from_secs(150);

/// A run stays for an early read that is due this soon. It keeps the lease, so no other is started.
const LONGEST_STAY: Duration = Duration::from_secs(16);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Worker {
    PendingReads,
    Sweeps,
}

struct Scheduler<'a> {
    ledger: &'a Ledger,
    health: Doc<Health>,
    identity: Doc<Identity>,
    /// The fingerprint of the API key, if there is one.
    key: Option<String>,
    caller: Caller<'a>,
    recorder: Recorder<'a>,
    reads: PendingReads,
    sweeps: SweepWorker,
    /// This run's name in the lease.
    holder: String,
    /// Counts the calls that were made in turn, so that the rotation carries over to the next run.
    turn: u64,
}

impl<'a> Scheduler<'a> {
    /// Also returns what `health` will be once this run's key and settings are stored in it.
    async fn load_for_run(
        ledger: &'a Ledger,
        vendor: Option<&'a dyn Vendor>,
    ) -> StoreResult<(Self, Health)> {
        let health = Health::load(ledger.store()).await?;
        let mut noted = health.value.clone();
        noted.note(ledger, vendor);
        Ok((Self::load(ledger, vendor, health, &noted).await?, noted))
    }

    /// `noted` is what `health` will be once this run's key and settings are stored in it.
    async fn load(
        ledger: &'a Ledger,
        vendor: Option<&'a dyn Vendor>,
        health: Doc<Health>,
        noted: &Health,
    ) -> StoreResult<Self> {
        let (store, patience) = (ledger.store(), Timer::new(ledger.now(), MAX_RUN_TIME));
        ledger.raise_versions_above(health.value.version_floor);
        let caller = Caller::load(ledger, vendor, patience).await?;
        let mut schedule = Schedule::load(store).await?;
        schedule.plan(noted, &caller.api.budget.value, ledger.now());
        let recorder = Recorder {
            ledger,
            readable: noted.readable(&ledger.settings),
            requests: Requests::load(store).await?,
            keyed_since: noted.keyed_since,
            costly_sweeps: schedule.costly_sweeps(),
            imports: schedule.imports(),
            written: Written::default(),
            changes: 0,
            recovered: 0,
        };
        let identity = Identity::load(store).await?;
        ledger.follow_dialect(identity.value.dialect);
        Ok(Self {
            ledger,
            identity,
            key: vendor.map(Vendor::key_fingerprint),
            caller,
            recorder,
            reads: PendingReads::default(),
            sweeps: SweepWorker::new(schedule),
            holder: random_name(),
            turn: health.value.turn,
            health,
        })
    }

    /// Whether any item that it has loaded holds a time that is ahead of the clock.
    fn is_ahead(&self) -> bool {
        let (ledger, api) = (self.ledger, &self.caller.api);
        self.health.value.is_ahead(ledger)
            || self.identity.value.is_ahead(ledger)
            || self.recorder.requests.value.is_ahead(ledger)
            || self.sweeps.schedule.is_ahead(ledger)
            || api.budget.value.is_ahead(ledger)
            || api.learned.is_ahead(ledger)
    }

    /// Whether there is no call to make, so that the lease is not worth its two writes.
    async fn is_idle(&mut self) -> StoreResult<bool> {
        let (health, now) = (&self.health.value, self.ledger.now());
        let is_asked = self.recorder.requests.value.synced_at > health.last_run_at;
        let has_work = self.other_work_due().is_some_and(|due| due <= now);
        if health.lease.is_taken(now) || is_asked || has_work {
            return Ok(false);
        }
        Ok(!self.may_read() || !self.reads.has_work(&mut self.recorder).await?)
    }

    async fn work(&mut self, run_time: Timer) -> StoreResult<RunReport> {
        loop {
            self.take_turns(run_time).await?;
            let (report, now) = (self.finish().await?, self.ledger.now());
            let stays = run_time.is_running(now) && self.may_read();
            let soon = |due: &Time| stays && *due <= now + LONGEST_STAY;
            let Some(due) = report.next_early_read.filter(soon) else {
                return Ok(report);
            };
            let until = due.clamp(now + LOOK_EVERY / 20, now + LOOK_EVERY);
            self.ledger.clock.sleep_until(until).await;
            self.keep_lease().await?;
            self.reads.look_now();
        }
    }

    async fn take_turns(&mut self, run_time: Timer) -> StoreResult<()> {
        while run_time.is_running(self.ledger.now()) {
            if self
                .key_check_due()
                .is_some_and(|due| due <= self.ledger.now())
            {
                self.keep_lease().await?;
                self.check_key().await?;
            } else if !self.may_read() || !self.take_turn().await? {
                break;
            }
        }
        Ok(())
    }

    /// Gives one step to the worker whose turn it is, or else to the other. Returns whether either
    /// had anything to do.
    async fn take_turn(&mut self) -> StoreResult<bool> {
        let has_alert = self.has_work(Worker::PendingReads).await? && self.reads.has_alert();
        let (in_turn, other) = match self.turn % 3 {
            2 if !has_alert => (Worker::Sweeps, Worker::PendingReads),
            _ => (Worker::PendingReads, Worker::Sweeps),
        };
        let calls = self.caller.api.calls;
        if !self.step(in_turn).await? {
            return self.step(other).await;
        }
        // Only a call uses up a turn. So a worker that the budget refused goes first in the next run.
        self.turn += u64::from(self.caller.api.calls > calls);
        Ok(true)
    }

    /// Returns whether the worker had anything to do.
    async fn step(&mut self, worker: Worker) -> StoreResult<bool> {
        // A run with nothing left to do ends at once, and does not queue for a seat to find that out.
        if !self.has_work(worker).await? {
            return Ok(false);
        }
        self.keep_lease().await?;
        let (caller, recorder) = (&mut self.caller, &mut self.recorder);
        caller.synced_at = recorder.requests.value.synced_at;
        let queued_at = self.ledger.now();
        caller.api.take_seat().await;
        self.reads.look_later_by(self.ledger.now().since(queued_at));
        let outcome = match worker {
            Worker::PendingReads => self.reads.step(caller, recorder, &mut self.health).await,
            Worker::Sweeps => self.sweeps.step(caller, recorder).await,
        };
        caller.api.leave_seat();
        match outcome {
            Ok(has_worked) => Ok(has_worked),
            Err(halt) => self.heed(halt).await.map(|()| false),
        }
    }

    async fn has_work(&mut self, worker: Worker) -> StoreResult<bool> {
        match worker {
            Worker::PendingReads => {
                if let Some(until) = self.caller.api.blocked_until(1, Priority::Urgent) {
                    self.reads.block(Priority::Urgent, until);
                }
                self.reads.has_work(&mut self.recorder).await
            }
            Worker::Sweeps => Ok(self.sweeps.longest_waiting(&self.recorder).is_some()),
        }
    }

    async fn heed(&mut self, halt: Halt) -> StoreResult<()> {
        match halt {
            Halt::OutOfBudget { until } => self.reads.block(Priority::Urgent, until),
            Halt::KeyRejected => self.save_key_rejection().await?,
            Halt::Store(error) => return Err(error),
        }
        Ok(())
    }

    /// The time before which neither the key nor the budget allows a read.
    fn calls_from(&self) -> Time {
        self.key_retry_at()
            .max(self.reads.blocked_until(Priority::Urgent))
    }

    /// When the key's check or a sweep next has work.
    fn other_work_due(&self) -> Option<Time> {
        let sweep = self
            .sweeps
            .next_due(&self.recorder)
            .filter(|_| self.is_own_key());
        let sweep = sweep.map(|due| due.max(self.key_retry_at()));
        sweep.into_iter().chain(self.key_check_due()).min()
    }

    async fn finish(&mut self) -> StoreResult<RunReport> {
        self.save_key_rejection().await?;
        let calls_from = match self.key_check_due() {
            Some(check_due) if !self.is_own_key() => check_due,
            _ => self.calls_from(),
        };
        let reads = &self.reads;
        let calls_from = |priority| calls_from.max(reads.blocked_until(priority));
        let outlook = announce_overdue(&mut self.recorder, calls_from).await?;
        let half = self.caller.api.budget.value.half_minute(self.ledger.now());
        let waits_for_room =
            self.sweeps.is_any_blocked_until(half) || reads.blocked_until(Priority::Bulk) == half;
        Ok(RunReport {
            next_due: self
                .other_work_due()
                .into_iter()
                .chain(outlook.next_due)
                .min(),
            next_read_due: outlook.next_due,
            next_early_read: outlook.next_early_read,
            room_at: (waits_for_room && self.ledger.now() < half).then_some(half),
            ..self.report()
        })
    }

    fn report(&self) -> RunReport {
        let (schedule, now) = (&self.sweeps.schedule, self.ledger.now());
        let on = || sweeps().filter(|sweep| sweep.is_on(&self.recorder.readable));
        let is_foreign_key = (self.key.iter()).any(|key| self.identity.value.is_foreign(key));
        RunReport {
            calls: self.caller.api.calls,
            changes: self.recorder.changes,
            recovered: self.recorder.recovered,
            failed_reads: self.caller.failed_calls,
            sweeps_behind: on().filter(|sweep| schedule.is_behind(sweep, now)).count() as u64,
            key_rejected: self.health.value.key_rejected_at.is_some() || is_foreign_key,
            mass_disappearance: on().any(|sweep| schedule.of(sweep.id).disappearance.is_some()),
            ..RunReport::default()
        }
    }
}

fn random_name() -> String {
    let random = getrandom::u64().expect("the operating system gives random bytes");
    format!("{random:016x}")
}
