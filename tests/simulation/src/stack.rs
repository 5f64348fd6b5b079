//! The accounts of a run, and what they share.
//!
//! Most seeds have one account. Some have three, whose location and record ids overlap, and each of
//! which lives through a storm of its own. They are served by the same ingest, consumer and
//! publisher, which meet all three's messages and entries, and their reconcilers share two seats.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};

use mirror_model::{Account, Time};
use mirror_pipeline::{Member, Registry, Seats};
use mirror_testbed::{MemoryStore, VirtualClock};

use crate::plan::Plan;

/// A function, a table, and an IAM action that the one has needed on the other.
pub type Action = (&'static str, &'static str, &'static str);

/// Generic only so that a world, which has its stack, need not be imported here.
pub(crate) struct Stack<World> {
    pub(crate) registry: Registry,
    /// Unset if there is one account.
    pub(crate) seats: Option<Seats>,
    /// The detail of each event that the bus has taken.
    bus: Mutex<BTreeSet<String>>,
    actions: Mutex<BTreeSet<Action>>,
    /// The first account's comes first. They are weak, since each of them holds the stack.
    worlds: OnceLock<Vec<(Account, Weak<World>)>>,
}

impl<World> Stack<World> {
    pub(crate) async fn of(plans: &[Plan]) -> Self {
        let clock = Arc::new(VirtualClock::starting_at(Time::MIN));
        let items = Arc::new(MemoryStore::new(clock, Default::default()));
        let registry = Registry::new(items, plans[0].settings.account.clone());
        for plan in &plans[1..] {
            let mut member = Member::new(plan.settings.account.clone(), Time::MIN);
            (member.budget_share, member.pace) =
                (Some(plan.settings.budget_share), Some(plan.pace));
            registry.add(&member).await.expect("the labels differ");
        }
        Self {
            registry,
            seats: (plans.len() > 1).then(|| Seats::new(2)),
            bus: Mutex::default(),
            actions: Mutex::default(),
            worlds: OnceLock::new(),
        }
    }

    pub(crate) fn settle<'a>(&self, worlds: impl Iterator<Item = (&'a Account, &'a Arc<World>)>)
    where
        World: 'a,
    {
        let weak = worlds.map(|(account, world)| (account.clone(), Arc::downgrade(world)));
        self.worlds.get_or_init(|| weak.collect());
    }

    pub(crate) fn worlds(&self) -> Vec<Arc<World>> {
        let worlds = self.worlds.get().into_iter().flatten();
        worlds.filter_map(|(_, world)| world.upgrade()).collect()
    }

    pub(crate) fn bus(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.bus.lock().expect("a task panicked")
    }

    pub(crate) fn actions(&self) -> MutexGuard<'_, BTreeSet<Action>> {
        self.actions.lock().expect("a task panicked")
    }

    pub(crate) fn first(&self) -> Arc<World> {
        self.worlds().swap_remove(0)
    }

    pub(crate) fn world_of(&self, account: &Account) -> Arc<World> {
        let mut worlds = self.worlds.get().into_iter().flatten();
        let found = worlds.find(|(its, _)| its == account);
        (found.and_then(|(_, world)| world.upgrade()))
            .expect("the product named an account of this run")
    }
}
