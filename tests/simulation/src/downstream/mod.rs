//! What lies beyond the log: the feed's publishers, a reader of the feed, the relay and its
//! receivers.
//!
//! None of these writes anything that the rest of the mirror reads, and they draw on a random
//! generator of their own. So a change here leaves each seed's other faults as they were.

mod follower;
mod publishers;
mod receivers;
mod relay;
mod troubles;
mod worker;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use fastrand::Rng;
use mirror_model::{DAY, MINUTE, Time};
use mirror_pipeline::Clock;
use mirror_pipeline::feed::{Cursor, EntryKey, FeedError, LogPart};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::sleep;

pub(crate) use receivers::{Receiver, Request};
pub(crate) use relay::is_up_to_date;
pub(crate) use troubles::DownstreamPlan;

use crate::Totals;
use crate::world::FaultyWorld;
use receivers::Condition;
use troubles::Troubles;

pub(crate) const BARE_STORE: &str = "the bare store does not fail";

/// The repair pass finds a delivery within minutes if it was logged this soon after its receipt.
/// For one that waited longer in the queue, it may need a day.
const LOGGED_PROMPTLY: Duration = MINUTE.saturating_mul(5);

/// One pass notes what the bus lacks and the next sends it. A third ends what a deadline cut short.
const BUS_REPAIRS: usize = 3;

pub(crate) struct Downstream {
    pub(crate) world: Arc<FaultyWorld>,
    pub(crate) plan: DownstreamPlan,
    relay_invoked: Notify,
    state: Mutex<State>,
    seen: Mutex<Seen>,
}

struct State {
    rng: Rng,
    receivers: BTreeMap<Receiver, Condition>,
    /// What the relay's process remembers from one invocation to the next.
    repaired_at: Time,
    /// Where the follower goes on from. `None` until it has read something.
    saved_cursor: Option<Cursor>,
    /// The entries of the batches that the stream gave up on.
    abandoned: BTreeSet<EntryKey>,
    /// Every task of this side, so that the end of the run can stop them and see if one panicked.
    tasks: JoinSet<()>,
}

/// What the outside world got, for the checks.
#[derive(Default)]
pub(crate) struct Seen {
    /// Each entry that the follower read, as often as it did, with the cursor after it.
    pub(crate) followed: Vec<(Cursor, EntryKey)>,
    /// The follower's cursors that the feed would not take back.
    pub(crate) refused_cursors: Vec<(Cursor, FeedError)>,
    /// The requests that a receiver took and acknowledged.
    pub(crate) taken: Vec<Request>,
    pub(crate) refused_without_id: Vec<Request>,
    /// It stands behind the `vendor` destination's troubles.
    pub(crate) strict: vendor_simulator::StrictReceiver,
}

impl Downstream {
    pub(crate) async fn start(world: &Arc<FaultyWorld>) -> Arc<Self> {
        let mut rng = Rng::with_seed(world.plan.vendor.seed.rotate_left(32)).fork();
        let plan = DownstreamPlan::draw(&mut rng, world);
        world.trace(|| format!("{plan:?}"));
        let side = Arc::new(Self {
            world: world.clone(),
            plan,
            relay_invoked: Notify::new(),
            state: Mutex::new(State {
                rng,
                receivers: BTreeMap::new(),
                repaired_at: Time::MIN,
                saved_cursor: None,
                abandoned: BTreeSet::new(),
                tasks: JoinSet::new(),
            }),
            seen: Mutex::default(),
        });
        world.feed().begin().await.expect(BARE_STORE);
        for shard in 0..publishers::SHARDS {
            side.spawn(publishers::publish_shard(side.clone(), shard));
        }
        side.spawn(publishers::schedule(side.clone()));
        side.spawn(follower::follow(side.clone()));
        side.spawn(relay::add_destinations(side.clone()));
        side.spawn(relay::trigger(side.clone()));
        side
    }

    /// Gives this side the time that the docs say it needs to catch up. The log must have stopped
    /// growing.
    pub(crate) async fn settle(self: &Arc<Self>) {
        sleep(self.plan.batching_window + MINUTE * 5).await;
        let mut tasks = std::mem::take(&mut self.state().tasks);
        tasks.abort_all();
        while let Some(ended) = tasks.join_next().await {
            assert!(
                !ended.is_err_and(|error| error.is_panic()),
                "a task panicked"
            );
        }
        let needs_daily_repair =
            self.abandoned_a_late_delivery() || self.may_have_abandoned_a_misdated_entry();
        self.count(|totals| totals.daily_repairs_needed += u64::from(needs_daily_repair));
        sleep(if needs_daily_repair { DAY } else { MINUTE * 5 }).await;
        relay::catch_up(self).await;
        for _ in 0..BUS_REPAIRS {
            publishers::publish_missed(self).await;
        }
        follower::read_to_the_end(self).await;
    }

    fn may_have_abandoned_a_misdated_entry(&self) -> bool {
        !self.world.plan.wrong_clocks.is_empty() && !self.state().abandoned.is_empty()
    }

    fn abandoned_a_late_delivery(&self) -> bool {
        let (state, journal) = (self.state(), self.world.journal());
        journal.applied.iter().any(|(logged_at, delivery)| {
            let key = EntryKey {
                part: LogPart::Delivery,
                id: delivery.id.clone(),
            };
            *logged_at >= delivery.received_at + LOGGED_PROMPTLY && state.abandoned.contains(&key)
        })
    }

    pub(crate) fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().expect("a task panicked")
    }

    pub(crate) fn up_to(&self, longest: Duration) -> Duration {
        Duration::from_millis(self.state().rng.u64(1..=longest.as_millis() as u64))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("a task panicked")
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.state().tasks.spawn(task);
    }

    fn is_stormy(&self) -> bool {
        self.world.now() < self.plan.calm_at
    }

    fn happens(&self, odds_of: fn(&Troubles) -> f64) -> bool {
        self.is_stormy() && self.chance(odds_of(&self.plan.troubles))
    }

    fn chance(&self, odds: f64) -> bool {
        self.state().rng.f64() < odds
    }

    fn count(&self, add: impl FnOnce(&mut Totals)) {
        add(&mut self.world.journal().totals);
    }

    /// Waits for the end of the batching window. Whoever calls this wakes at the same moment, so
    /// their store calls interleave.
    async fn next_window(&self) {
        let window = self.plan.batching_window.as_millis() as i64;
        let end = (self.world.now().millis() / window + 1) * window;
        self.world.clock.sleep_until(Time::from_millis(end)).await;
    }
}
