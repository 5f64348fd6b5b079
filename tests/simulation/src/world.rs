//! What all the tasks of a run share: the [`World`], the odds of each fault, and a journal.

use std::collections::BTreeMap;
use std::ops::{Deref, RangeInclusive};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use fastrand::Rng;
use mirror_model::{Account, Change, Delivery, Time, Tracking};
use mirror_pipeline::feed::Feed;
use mirror_pipeline::{Clock, Mirror};
use mirror_testbed::{MemoryStore, SettableClock, SimulatedVendor, VirtualClock, World};
use tokio::sync::Notify;
use vendor_simulator::{Config, Faults, Simulator};

use crate::allowance::Allowance;
use crate::culprit::FailingCalls;
use crate::plan::{Odds, Plan};
use crate::queue::Fifo;
use crate::stack::Stack;
use crate::{Totals, Violation};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Function {
    Ingest,
    Consumer,
    Reconciler,
    Publisher,
}

pub(crate) struct FaultyWorld {
    /// Its mirror is the one that an operator's CLI sees, through no faults.
    world: World,
    pub(crate) plan: Plan,
    pub(crate) stack: Arc<Stack<Self>>,
    /// The true time.
    pub(crate) clock: Arc<VirtualClock>,
    /// What the mirror takes the time from.
    pub(crate) machine_clock: Arc<SettableClock>,
    /// Another customer's account, whose key an operator may set by mistake.
    pub(crate) stranger: SimulatedVendor,
    pub(crate) store: Arc<MemoryStore>,
    /// Wake the tasks that would otherwise poll through hours in which nothing happens.
    pub(crate) queued: Notify,
    pub(crate) logged: Notify,
    pub(crate) asked: Notify,
    pub(crate) edited: Notify,
    state: Mutex<State>,
    journal: Mutex<Journal>,
    /// Each use of an allowance, and what it let pass.
    allowed: Mutex<Vec<(Allowance, String)>>,
}

pub(crate) struct State {
    pub(crate) rng: Rng,
    pub(crate) odds: Odds,
    pub(crate) queue: Fifo,
    /// The signing secret as Secrets Manager has it.
    pub(crate) secret: String,
    /// Whether Secrets Manager has the stranger's API key in place of ours.
    pub(crate) has_foreign_key: bool,
    pub(crate) down_until: [Time; 4],
    /// Store calls take about a second until then, so that writers overlap.
    pub(crate) slow_until: Time,
    /// When the reconciler was last given work.
    pub(crate) asked_at: Time,
    /// The wait that ends last, among those of the 429s that the mirror has recorded.
    pub(crate) no_calls: Wait,
}

/// Ordered by its end.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Wait {
    pub(crate) until: Time,
    pub(crate) from: Time,
}

/// What the checks need to know of the past.
#[derive(Default)]
pub(crate) struct Journal {
    /// The bodies that ingest answered with 200, and when they came.
    pub(crate) acknowledged: Vec<(Time, Vec<u8>)>,
    /// Each delivery, as often as it was logged, and when.
    pub(crate) applied: Vec<(Time, Delivery)>,
    /// Each change, and its record's tracking at that moment.
    pub(crate) changes: Vec<(Change, Tracking)>,
    /// The true times of the changes that a wrong clock may have dated, by their place in the log.
    pub(crate) misdated_changes: BTreeMap<String, Time>,
    /// The same for webhooks, by the time of their receipt and their body.
    pub(crate) misdated_receipts: BTreeMap<(Time, Vec<u8>), Time>,
    /// When `status` first said so.
    pub(crate) locations_imported_at: Option<Time>,
    pub(crate) lasting_faults: Vec<LastingFault>,
    /// When the vendor refused a call, and its path and query.
    pub(crate) refusals: Vec<(Time, String)>,
    /// For each call that should have waited for a 429, that wait and when the call left.
    pub(crate) early_calls: Vec<(Wait, Time)>,
    pub(crate) totals: Totals,
    pub(crate) trace: Option<Vec<String>>,
}

impl Journal {
    pub(crate) fn made_at(&self, change: &Change) -> Time {
        if self.misdated_changes.is_empty() {
            return change.changed_at;
        }
        let true_time = self.misdated_changes.get(&change.log_id());
        true_time.copied().unwrap_or(change.changed_at)
    }

    pub(crate) fn arrived_at(&self, delivery: &Delivery) -> Time {
        let receipt = (delivery.received_at, delivery.bytes().into_owned());
        let true_time = self.misdated_receipts.get(&receipt);
        true_time.copied().unwrap_or(delivery.received_at)
    }
}

/// A time in which calls to a route, or some of them, failed every time.
pub(crate) struct LastingFault {
    pub(crate) calls: FailingCalls,
    pub(crate) began_at: Time,
    pub(crate) healed_at: Time,
}

impl Deref for FaultyWorld {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl FaultyWorld {
    pub(crate) fn new(plan: Plan, stack: Arc<Stack<Self>>, with_trace: bool) -> Self {
        let clock = Arc::new(VirtualClock::starting_at(Time::from_millis(
            plan.vendor.start,
        )));
        let stranger = Simulator::new(Config {
            quiet: true,
            faults: Faults::default(),
            ..plan.vendor.of_another_account()
        });
        let store = Arc::new(MemoryStore::new(clock.clone(), plan.index_lag));
        let (account, settings) = (plan.vendor.clone(), plan.settings.clone());
        let machine_clock = Arc::new(SettableClock::showing(clock.clone()));
        let mut world = World::new(account, settings.clone(), clock.clone(), store.clone());
        world.mirror = Mirror::new(store.clone(), machine_clock.clone(), settings);
        Self {
            world,
            machine_clock,
            stranger: SimulatedVendor::new(stranger, clock.clone()),
            store,
            queued: Notify::new(),
            logged: Notify::new(),

            asked: Notify::new(),
            edited: Notify::new(),
            state: Mutex::new(State {
                rng: Rng::with_seed(!plan.vendor.seed),
                odds: plan.odds.clone(),
                queue: Fifo::default(),
                secret: plan.vendor.secret.clone(),
                has_foreign_key: false,
                down_until: [Time::MIN; 4],
                slow_until: Time::MIN,
                asked_at: Time::MIN,
                no_calls: Wait::default(),
            }),
            journal: Mutex::new(Journal {
                trace: with_trace.then(|| vec![format!("{plan:?}")]),
                ..Journal::default()
            }),
            allowed: Mutex::default(),
            clock,
            stack,
            plan,
        }
    }

    /// The true time.
    pub(crate) fn now(&self) -> Time {
        self.clock.now()
    }

    /// How far the mirror's clock has jumped forward in this time.
    pub(crate) fn leapt_by(&self, time: RangeInclusive<Time>) -> Duration {
        let leaps =
            (self.plan.wrong_clocks.iter()).filter(|wrong| time.contains(&wrong.leaps_at()));
        Duration::from_millis(leaps.map(|wrong| wrong.error_ms.unsigned_abs()).sum())
    }

    pub(crate) fn account(&self) -> &Account {
        &self.plan.settings.account
    }

    /// The other accounts, for as long as both they and this one are in their storms. After that
    /// their messages are kept apart, so that one's faults do not spoil another's calm.
    pub(crate) fn neighbours_in_storm(&self) -> Vec<Arc<Self>> {
        let is_in_storm = |world: &Self| {
            world.now() < Time::from_millis(world.plan.vendor.start) + world.plan.storm
        };
        let mut others = self.stack.worlds();
        others.retain(|other| {
            other.account() != self.account() && is_in_storm(other) && is_in_storm(self)
        });
        others
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("a task panicked")
    }

    pub(crate) fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock().expect("a task panicked")
    }

    pub(crate) fn allowed(&self) -> MutexGuard<'_, Vec<(Allowance, String)>> {
        self.allowed.lock().expect("a task panicked")
    }

    pub(crate) fn allow(&self, allowance: Allowance, what: impl ToString) {
        self.allowed().push((allowance, what.to_string()));
    }

    pub(crate) fn unless_allowed(
        &self,
        violation: Violation,
        allowance: Option<Allowance>,
    ) -> Option<Violation> {
        let Some(allowance) = allowance else {
            return Some(violation);
        };
        self.allow(allowance, violation.detail);
        None
    }

    /// The feed as an operator's CLI sees it, through no faults.
    pub(crate) fn feed(&self) -> Feed {
        Feed::new(
            self.store.clone(),
            self.store.clone(),
            self.machine_clock.clone(),
        )
    }

    pub(crate) fn happens(&self, odds_of: fn(&Odds) -> f64) -> bool {
        let mut state = self.state();
        state.rng.f64() < odds_of(&state.odds)
    }

    pub(crate) fn chance(&self, odds: f64) -> bool {
        self.state().rng.f64() < odds
    }

    pub(crate) fn pick<T>(&self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        let choices = Vec::from_iter(choices);
        self.state().rng.choice(choices)
    }

    pub(crate) fn up_to(&self, longest: Duration) -> Duration {
        Duration::from_millis(self.state().rng.u64(1..=longest.as_millis() as u64))
    }

    pub(crate) fn ask(&self) {
        self.state().asked_at = self.now();
        self.asked.notify_one();
    }

    pub(crate) fn redrive_dead_letters(&self) {
        let count = self.state().queue.redrive(self.now());
        self.journal().totals.dead_letters += count;
        self.queued.notify_one();
    }

    pub(crate) fn is_down(&self, function: Function) -> bool {
        self.now() < self.state().down_until[function as usize]
    }

    pub(crate) fn trace(&self, line: impl FnOnce() -> String) {
        if let Some(trace) = &mut self.journal().trace {
            trace.push(format!("{} {}", self.now(), line()));
        }
    }

    pub(crate) fn totals(&self) -> Totals {
        let (vendor, journal) = (self.vendor.simulator(), self.journal());
        Totals {
            hours: self
                .now()
                .since(Time::from_millis(self.plan.vendor.start))
                .as_secs()
                / 3600,
            deliveries: journal.acknowledged.len() as u64,
            lost_webhooks: vendor.webhooks().all.lost(),
            changes: journal.changes.len() as u64,
            rest_calls: vendor.calls().total,
            stray_refusals: vendor.calls().stray_refusals,
            refusals_in_200: vendor.calls().refusals_in_200,
            odd_rate_headers: vendor.calls().odd_rate_headers,
            ..journal.totals
        }
    }
}
