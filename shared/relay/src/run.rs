//! Starts a turn for each destination that has something due, and keeps the feed repaired.
//!
//! [`Relay::run_until_stopped`] is for `serve`, and [`Relay::run_once`] for Lambda. Both go round
//! the same loop: look for work, start the turns that are due, and wait for one to end. Turns and
//! the repair pass go on while the loop looks, so a slow one delays nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use mirror_model::{MINUTE, SECOND, Time, Timer, has_passed};
use mirror_pipeline::feed::Cursor;
use mirror_pipeline::{Problem, StoreResult};
use serde::Serialize;
use tokio::sync::Notify;

use crate::destination::DestinationName;
use crate::error::RelayError;
use crate::lease::RunLease;
use crate::relay::Relay;
use crate::roster::Tracked;
use crate::turn::{Tally, take_turn};

/// How soon work is noticed that nobody signalled, such as a destination added by another process.
const LOOK_EVERY: Duration = SECOND;
const CHECK_PROBLEMS_EVERY: Duration = SECOND.saturating_mul(10);
const REPAIR_EVERY: Duration = MINUTE.saturating_mul(5);
const REPAIR_FOR: Duration = SECOND.saturating_mul(45);
const AFTER_STORE_ERROR: Duration = SECOND.saturating_mul(5);

/// On Lambda, a wait this short passes inside the run. A longer one is left to the schedule.
const SHORT_WAIT: Duration = SECOND.saturating_mul(35);

/// With the last attempts and their writes, a run then ends within the function's five minutes.
const LONGEST_RUN: Duration = MINUTE.saturating_mul(4);

/// Lets the process that runs a relay hurry it, or stop it.
#[derive(Default)]
pub struct Signals {
    woken: Notify,
    stopping: AtomicBool,
}

impl Signals {
    /// Says that the feed has grown. This only saves time.
    pub fn wake(&self) {
        self.woken.notify_one();
    }

    /// No more attempts start. The run ends once those under way are recorded.
    pub fn stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
        self.wake();
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct RelayReport {
    pub taken: u64,
    pub failed: u64,
    /// Destinations that `status` reports as a problem.
    pub destinations_failing: u64,
    /// Turns that ended early because the store failed.
    pub turns_failed: u64,
    /// There was work, and another run had the lease.
    pub yielded: bool,
}

/// Adds the report of another account's run.
impl std::ops::AddAssign for RelayReport {
    fn add_assign(&mut self, other: Self) {
        self.taken += other.taken;
        self.failed += other.failed;
        self.destinations_failing += other.destinations_failing;
        self.turns_failed += other.turns_failed;
        self.yielded |= other.yielded;
    }
}

/// The turns that are due, and when another next will be.
struct Work {
    due: Vec<(Tracked, Option<Vec<Problem>>)>,
    next_due: Option<Time>,
    end: Option<Cursor>,
}

type Ended = (DestinationName, Result<Tally, RelayError>);

/// The turns under way.
#[derive(Default)]
struct Turns<'a> {
    running: FuturesUnordered<BoxFuture<'a, Ended>>,
    names: BTreeSet<DestinationName>,
    /// Destinations whose last turn met a store error, and when they may have another.
    resting: BTreeMap<DestinationName, Timer>,
    /// A turn has ended since the last look began, so what that look found may be out of date.
    any_ended: bool,
    report: RelayReport,
}

impl Turns<'_> {
    fn note_end(&mut self, (name, result): Ended, now: Time) {
        self.names.remove(&name);
        self.any_ended = true;
        match result {
            Ok(tally) => {
                self.report.taken += tally.taken;
                self.report.failed += tally.failed;
            }
            Err(error) => {
                tracing::error!(destination = %name, %error, "sending was interrupted");
                self.report.turns_failed += 1;
                self.resting
                    .insert(name, Timer::new(now, AFTER_STORE_ERROR));
            }
        }
    }

    /// Awaits `other`, and keeps the turns going meanwhile.
    async fn alongside<T>(&mut self, relay: &Relay, other: impl Future<Output = T>) -> T {
        let mut other = pin!(other);
        loop {
            tokio::select! {
                biased;
                Some(ended) = self.running.next() => self.note_end(ended, relay.now()),
                result = &mut other => return result,
            }
        }
    }
}

/// Finds out what is due.
struct Lookout<'a> {
    relay: &'a Relay,
    /// Unset until they have been read.
    mirror_problems: Option<Vec<Problem>>,
    problems_fresh: Timer,
    probes_fresh: Timer,
    destinations_failing: u64,
}

impl Lookout<'_> {
    async fn look(&mut self) -> StoreResult<Work> {
        let (relay, roster) = (self.relay, self.relay.roster().await?);
        let mut problems = relay.problems_of(&roster).await?;
        self.destinations_failing = problems.len() as u64;
        if !self.probes_fresh.is_running(relay.now()) {
            relay.feed.note_probes_at_relay().await;
            self.probes_fresh = Timer::new(relay.now(), LOOK_EVERY);
        }
        let mut work = Work {
            due: Vec::new(),
            next_due: None,
            end: None,
        };
        if roster.tracked.is_empty() {
            return Ok(work);
        }
        let is_listening = |tracked: &Tracked| {
            let destination = &tracked.destination;
            let is_stopped = destination.paused || tracked.progress.value.disabled_at.is_some();
            destination.gets_mirror_problems() && !is_stopped
        };
        if !self.problems_fresh.is_running(relay.now()) && roster.tracked.iter().any(is_listening) {
            // Sending goes on even if these cannot be read.
            match relay.mirror_problems().await {
                Ok(problems) => self.mirror_problems = Some(problems),
                Err(error) => tracing::error!(%error, "the mirror's problems could not be read"),
            }
            self.problems_fresh = Timer::new(relay.now(), CHECK_PROBLEMS_EVERY);
        }
        problems.extend(self.mirror_problems.iter().flatten().cloned());

        let end = relay.feed.end().await?;
        work.end = Some(end);
        for tracked in roster.tracked {
            let progress = &tracked.progress.value;
            if progress
                .redated(&tracked.destination, relay.now())
                .is_some()
            {
                work.due.push((tracked, None));
                continue;
            }
            // A destination is not told that it is failing itself.
            let own_name = tracked.destination.name.to_string();
            let others = problems
                .iter()
                .filter(|problem| !problem.is_of_destination(&own_name));
            let ids: BTreeSet<_> = others.clone().map(Problem::id).collect();
            let has_news = self.mirror_problems.is_some() && ids != progress.alerts.known_problems;
            if is_listening(&tracked) && has_news {
                work.due.push((tracked, Some(others.cloned().collect())));
                continue;
            }
            match progress.due_at(&tracked.destination, end) {
                _ if progress.is_check_due(&tracked.destination, relay.now()) => {
                    work.due.push((tracked, None))
                }
                Some(due) if due <= relay.now() => work.due.push((tracked, None)),
                Some(due) => work.wait_for(due),
                None => {}
            }
        }
        // Longest unserved first, in case there are more than may run at once.
        work.due
            .sort_by_key(|(tracked, _)| tracked.progress.value.saved_at);
        Ok(work)
    }
}

impl Work {
    fn wait_for(&mut self, due: Time) {
        self.next_due = Some(due.min(self.next_due.unwrap_or(Time::MAX)));
    }
}

struct Run<'a> {
    relay: &'a Relay,
    signals: &'a Signals,
    lookout: Lookout<'a>,
    turns: Turns<'a>,
}

impl<'a> Run<'a> {
    fn new(relay: &'a Relay, signals: &'a Signals) -> Self {
        let lookout = Lookout {
            relay,
            mirror_problems: None,
            problems_fresh: Timer::default(),
            probes_fresh: Timer::default(),
            destinations_failing: 0,
        };
        Self {
            relay,
            signals,
            lookout,
            turns: Turns::default(),
        }
    }

    /// Leaves out the destinations whose turn was under way, since their progress was in flux.
    async fn look(&mut self) -> StoreResult<Work> {
        let busy = self.turns.names.clone();
        self.turns.any_ended = false;
        let mut work = self
            .turns
            .alongside(self.relay, self.lookout.look())
            .await?;
        let (now, resting) = (self.relay.now(), &mut self.turns.resting);
        resting.retain(|_, rest| rest.is_running(now));
        work.due.retain(|(tracked, _)| {
            let name = &tracked.destination.name;
            !busy.contains(name) && !resting.contains_key(name)
        });
        resting
            .values()
            .for_each(|rest| work.wait_for(rest.ends_at()));
        Ok(work)
    }

    /// Starts what is due, and returns when it is time to look again.
    async fn start_and_wait(&mut self, work: Work) {
        let (relay, signals, turns) = (self.relay, self.signals, &mut self.turns);
        if let Some(end) = work.end {
            for (tracked, problems) in work.due {
                let is_failing = tracked.progress.value.outage.is_some();
                let Some(slot) = relay.slots.take_turn(is_failing) else {
                    continue;
                };
                let name = tracked.destination.name.clone();
                turns.names.insert(name.clone());
                let turn = take_turn(relay, tracked, end, problems, &signals.stopping);
                let ended = turn.map(move |result| {
                    drop(slot);
                    (name, result)
                });
                turns.running.push(ended.boxed());
            }
        }
        if turns.any_ended {
            return;
        }
        let until = work
            .next_due
            .unwrap_or(Time::MAX)
            .min(relay.now() + LOOK_EVERY);
        tokio::select! {
            biased;
            Some(ended) = turns.running.next() => turns.note_end(ended, relay.now()),
            () = signals.woken.notified() => {}
            () = relay.mirror.clock().sleep_until(until) => {}
        }
    }

    /// Goes round under the lease until nothing is due soon.
    async fn work_while_due(&mut self, lease: &mut RunLease<'_>) -> StoreResult<()> {
        let relay = self.relay;
        let run_time = Timer::new(relay.now(), LONGEST_RUN);
        while run_time.is_running(relay.now()) {
            let work = self.look().await?;
            let is_busy = !self.turns.names.is_empty() || self.turns.any_ended;
            let is_due_soon = work
                .next_due
                .is_some_and(|due| due <= relay.now() + SHORT_WAIT);
            let had_lease = lease.is_held();
            if work.due.is_empty() && !is_busy && !is_due_soon {
                if !had_lease {
                    break;
                }
                // An invocation that came just now has yielded to this run, so look once more.
                lease.release().await?;
            } else if !self.turns.alongside(relay, lease.hold()).await? {
                self.turns.report.yielded = true;
                break;
            } else if had_lease {
                // What was found before the lease was taken may have been sent by its last holder.
                self.start_and_wait(work).await;
            }
        }
        Ok(())
    }

    async fn finish(mut self) -> RelayReport {
        self.signals.stop();
        while let Some(ended) = self.turns.running.next().await {
            self.turns.note_end(ended, self.relay.now());
        }
        RelayReport {
            destinations_failing: self.lookout.destinations_failing,
            ..self.turns.report
        }
    }
}

impl Relay {
    /// Sends until [`Signals::stop`]. It takes no lease, so the caller must be the only relay.
    pub async fn run_until_stopped(&self, signals: &Signals) -> RelayReport {
        let clock = self.mirror.clock();
        let mut run = Run::new(self, signals);
        let send = async {
            while !signals.stopping.load(Ordering::Relaxed) {
                let work = run.look().await.unwrap_or_else(|error| {
                    tracing::error!(%error, "the destinations could not be read");
                    Work {
                        due: Vec::new(),
                        next_due: None,
                        end: None,
                    }
                });
                run.start_and_wait(work).await;
            }
            run.finish().await
        };
        let repair = async {
            loop {
                if let Err(error) = self.repair(Time::MAX).await {
                    tracing::error!(%error, "the feed could not be repaired");
                }
                clock.sleep_until(self.now() + REPAIR_EVERY).await;
            }
        };
        tokio::select! {
            biased;
            report = send => report,
            never = repair => never,
        }
    }

    /// An invocation by the publisher: sends what is due or soon will be. With nothing to do it
    /// writes nothing, and if another run has the lease it ends at once.
    pub async fn send_due(&self) -> StoreResult<RelayReport> {
        let (signals, mut lease) = (Signals::default(), RunLease::new(self));
        let mut run = Run::new(self, &signals);
        let worked = run.work_while_due(&mut lease).await;
        let report = run.finish().await;
        worked.and(lease.release().await).map(|()| report)
    }

    /// A scheduled invocation. It also repairs the feed when five minutes have passed since
    /// `repaired_at`, and then updates that.
    pub async fn run_once(&self, repaired_at: &mut Time) -> StoreResult<RelayReport> {
        let now = self.now();
        let mut repaired = Ok(0);
        let repair = async {
            if has_passed(REPAIR_EVERY, *repaired_at, now) {
                *repaired_at = now;
                repaired = self.repair(now + REPAIR_FOR).await;
            }
        };
        // What the repair numbers after the sending has ended goes out in the next run.
        let ((), report) = futures::join!(repair, self.send_due());
        repaired.and(report)
    }

    async fn repair(&self, deadline: Time) -> StoreResult<usize> {
        let numbered = self.feed.repair(deadline).await?;
        if numbered > 0 {
            tracing::info!(
                numbered,
                "numbered log entries that the stream had not brought"
            );
        }
        Ok(numbered)
    }
}
