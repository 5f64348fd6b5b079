//! The real ingest, consumer, reconciler, publisher and relay in a simulated world, from one seed.
//!
//! A run is a storm, in which the account changes and everything that can go wrong does, and then
//! a calm, in which the mirror gets one pass of each sweep. Its promises are then checked against
//! the vendor's own truth. All tasks share one thread and a paused clock, so a seed always runs
//! the same way.

mod allowance;
mod calm;
mod checks;
mod culprit;
mod downstream;
mod faults;
mod flurry;
mod functions;
mod jumps;
mod life;
mod plan;
mod queue;
mod stack;
mod storm;
mod world;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

pub use allowance::Allowance;
pub use checks::Violation;
pub use checks::receiver::Endings;
pub use stack::Action;

use crate::downstream::Downstream;
use crate::plan::Plan;
use crate::stack::Stack;
use crate::world::FaultyWorld;

/// What one seed came to.
#[derive(Debug, Clone, PartialEq)]
pub struct Run {
    pub seed: u64,
    pub violations: Vec<Violation>,
    pub totals: Totals,
    /// Each use of an allowance, and what it let pass.
    pub allowed: Vec<(Allowance, String)>,
    /// How the strict receiver ended, in the seeds that have one.
    pub endings: Endings,
    pub actions: BTreeSet<Action>,
    /// Empty unless asked for.
    pub trace: Vec<String>,
}

/// How much happened, which shows that a pass was not for want of trying.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Totals {
    pub hours: u64,
    pub deliveries: u64,
    pub lost_webhooks: u64,
    pub changes: u64,
    pub recovered: u64,
    pub rest_calls: u64,
    pub crashes: u64,
    pub failed_store_calls: u64,
    pub write_conflicts: u64,
    pub dead_letters: u64,
    pub stray_refusals: u64,
    pub refusals_in_200: u64,
    pub odd_rate_headers: u64,
    pub forbidden_routes: u64,
    pub failing_routes: u64,
    pub failing_pages: u64,
    pub failing_ids: u64,
    pub foreign_keys: u64,
    pub liveness_checks_under_fault: u64,
    pub replayed_deliveries: u64,
    pub flurries: u64,
    pub clock_jumps: u64,
    pub abandoned_batches: u64,
    pub republished_entries: u64,
    pub daily_repairs_needed: u64,
    pub doubled_batches: u64,
    pub races_for_a_page: u64,
    pub messages_taken: u64,
    pub rebuilt_events: u64,
    pub chat_alerts: u64,
    pub receiver_refusals: u64,
    pub refusals_of_poison: u64,
    pub receiver_timeouts: u64,
    pub receiver_outages: u64,
    pub disabled_destinations: u64,
    pub relay_crashes: u64,
    pub relay_crashes_mid_send: u64,
    pub overlapping_relay_runs: u64,
    pub further_accounts: u64,
    pub mixed_queue_batches: u64,
    pub mixed_stream_batches: u64,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    pub with_trace: bool,
    /// Webhooks are written as the vendor's reference says, and 30% are lost.
    pub for_receiver: bool,
}

pub fn run(seed: u64, options: Options) -> Run {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime
        .enable_time()
        .start_paused(true)
        .build()
        .expect("a runtime without I/O always starts");
    runtime.block_on(async {
        let mut plans = Plan::of_each_account(seed);
        if options.for_receiver {
            plans.iter_mut().for_each(Plan::suit_strict_receiver);
        }
        let stack = Arc::new(Stack::of(&plans).await);
        let new_world = |plan| Arc::new(FaultyWorld::new(plan, stack.clone(), options.with_trace));
        let worlds = Vec::from_iter(plans.into_iter().map(new_world));
        stack.settle(worlds.iter().map(|world| (world.account(), world)));

        let mut run = Run {
            seed,
            violations: Vec::new(),
            totals: Totals::default(),
            allowed: Vec::new(),
            endings: Endings::default(),
            actions: BTreeSet::new(),
            trace: Vec::new(),
        };
        run.totals.further_accounts = worlds.len() as u64 - 1;
        let outcomes = futures::future::join_all(worlds.iter().map(live_and_check)).await;
        for (world, (violations, totals, endings)) in worlds.iter().zip(outcomes) {
            run.totals += totals;
            run.endings += endings;
            run.allowed.append(&mut world.allowed());
            // The trace is that of the first account to break a promise, or else of the last.
            if run.violations.is_empty() {
                run.trace = world.journal().trace.take().unwrap_or_default();
            }
            run.violations.extend(violations);
        }
        run.actions.append(&mut stack.actions());
        run
    })
}

async fn live_and_check(world: &Arc<FaultyWorld>) -> (Vec<Violation>, Totals, Endings) {
    let downstream = Downstream::start(world).await;
    let (mut violations, mut functions) = storm::live_through(world).await;
    violations.extend(checks::of_the_mirror(world).await);
    functions.shutdown().await;
    downstream.settle().await;
    violations.extend(checks::of_what_left_the_mirror(&downstream).await);
    let (wrong, endings) = checks::receiver::ends_right(&downstream);
    violations.extend(wrong);
    let totals = world.totals();
    violations.extend(checks::of_a_month_later(&downstream).await);
    checks::trace_the_truth(world);
    (violations, totals, endings)
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.hours += other.hours;
        self.deliveries += other.deliveries;
        self.lost_webhooks += other.lost_webhooks;
        self.changes += other.changes;
        self.recovered += other.recovered;
        self.rest_calls += other.rest_calls;
        self.crashes += other.crashes;
        self.failed_store_calls += other.failed_store_calls;
        self.write_conflicts += other.write_conflicts;
        self.dead_letters += other.dead_letters;
        self.stray_refusals += other.stray_refusals;
        self.refusals_in_200 += other.refusals_in_200;
        self.odd_rate_headers += other.odd_rate_headers;
        self.forbidden_routes += other.forbidden_routes;
        self.failing_routes += other.failing_routes;
        self.failing_pages += other.failing_pages;
        self.failing_ids += other.failing_ids;
        self.foreign_keys += other.foreign_keys;
        self.liveness_checks_under_fault += other.liveness_checks_under_fault;
        self.replayed_deliveries += other.replayed_deliveries;
        self.flurries += other.flurries;
        self.clock_jumps += other.clock_jumps;
        self.abandoned_batches += other.abandoned_batches;
        self.republished_entries += other.republished_entries;
        self.daily_repairs_needed += other.daily_repairs_needed;
        self.doubled_batches += other.doubled_batches;
        self.races_for_a_page += other.races_for_a_page;
        self.messages_taken += other.messages_taken;
        self.rebuilt_events += other.rebuilt_events;
        self.chat_alerts += other.chat_alerts;
        self.receiver_refusals += other.receiver_refusals;
        self.refusals_of_poison += other.refusals_of_poison;
        self.receiver_timeouts += other.receiver_timeouts;
        self.receiver_outages += other.receiver_outages;
        self.disabled_destinations += other.disabled_destinations;
        self.relay_crashes += other.relay_crashes;
        self.relay_crashes_mid_send += other.relay_crashes_mid_send;
        self.overlapping_relay_runs += other.overlapping_relay_runs;
        self.further_accounts += other.further_accounts;
        self.mixed_queue_batches += other.mixed_queue_batches;
        self.mixed_stream_batches += other.mixed_stream_batches;
    }
}

/// The violations, and the part of the trace that is about the first one's record.
impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 20;
        writeln!(f, "seed {} failed:", self.seed)?;
        for violation in self.violations.iter().take(3) {
            writeln!(f, "  {violation}")?;
        }
        let subject = self
            .violations
            .first()
            .map_or("", |violation| &violation.subject);
        let lines: Vec<_> = self
            .trace
            .iter()
            .filter(|line| line.contains(subject))
            .collect();
        for line in &lines[lines.len().saturating_sub(SHOWN)..] {
            writeln!(f, "    {}", mirror_model::json::cut(line, 400))?;
        }
        write!(
            f,
            "  For the whole trace: make simulate SEEDS=1 FIRST_SEED={} TRACE=1",
            self.seed
        )
    }
}
