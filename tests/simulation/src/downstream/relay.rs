//! Triggers the relay as AWS does, and plays the operator who sets up its destinations.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mirror_model::{AlertKind, HOUR, MINUTE, SECOND, Time};
use mirror_pipeline::feed::FeedStore;
use mirror_pipeline::{ConfigStore, QueryStore, Store};
use mirror_relay::{
    DestinationState, DestinationSummary, DestinationType, Random, Relay, Setup, SigningSecret,
};
use mirror_signature::Secret;
use mirror_testbed::relay_over;
use tokio::time::{sleep, timeout};

use super::worker::{Role, Worker};
use super::{BARE_STORE, Downstream, Receiver};
use crate::functions::COLD_STARTS;

/// How long the relay gets, once all is well, to send what is left.
const MINUTES_TO_CATCH_UP: usize = 20;

/// A correction follows the check after the one in which its record settles.
const MINUTES_TO_CORRECT: usize = 3;

fn relay_on(
    worker: &Worker,
    store: Arc<impl Store + FeedStore + QueryStore + ConfigStore + 'static>,
) -> Relay {
    let (clock, worker) = (
        worker.side.world.machine_clock.clone(),
        Arc::new(worker.clone()),
    );
    relay_over(
        worker.side.world.account().clone(),
        store.clone(),
        store,
        clock,
        worker.clone(),
    )
    .with_signing_secret(worker.clone())
    .with_random(worker)
}

const LONGEST_SINCE: Duration = HOUR.saturating_mul(24 * 30);

impl Downstream {
    /// The relay as an operator's CLI sees it, through no faults.
    fn cli(self: &Arc<Self>) -> Relay {
        relay_on(&Worker::new(self, Role::Relay), self.world.store.clone())
    }

    /// The rows of `destination list`.
    pub(crate) async fn destinations(self: &Arc<Self>) -> Vec<DestinationSummary> {
        self.cli().list().await.expect(BARE_STORE)
    }
}

pub(super) async fn add_destinations(side: Arc<Downstream>) {
    let mut since = None;
    let errors = || side.world.plan.wrong_clocks.iter().map(|it| it.error_ms);
    let (most_behind, most_ahead) = (errors().fold(0, i64::min), errors().fold(0, i64::max));
    let clock_spread = Duration::from_millis(most_ahead.abs_diff(most_behind));
    // Where `--since` could not reach back far enough, the destinations are there from the start.
    if let Some(delay) = side.plan.added_after
        && delay + clock_spread < LONGEST_SINCE
    {
        // `--since` goes by dates, so the operator gives the earliest that the clock will show.
        since = Some(Time::from_millis(side.world.now().millis() + most_behind));
        sleep(delay).await;
    }
    let mut changes = Setup::new(DestinationType::Changes, &Receiver::Changes.url());
    changes.filter.kinds = side.plan.kinds.clone();
    let vendor = Setup::new(DestinationType::Vendor, &Receiver::Vendor.url());
    let mut chat = Setup::new(DestinationType::Slack, &Receiver::Chat.url());
    chat.alerts = Some(BTreeSet::from([
        AlertKind::PoorReview,
        AlertKind::ReauthRequired,
        AlertKind::ChannelLost,
    ]));
    let setups = [
        (Receiver::Changes, changes),
        (Receiver::Vendor, vendor),
        (Receiver::Chat, chat),
    ];
    for (receiver, setup) in setups {
        let name = receiver.name().parse().expect("the name is valid");
        let cli = side.cli();
        cli.add(&name, setup, since)
            .await
            .expect("the setup is valid");
    }
}

/// Most minutes of the schedule are left out, since a run costs far more than other functions' do.
/// To the relay that looks like many short outages of its own.
pub(super) async fn trigger(side: Arc<Downstream>) {
    loop {
        let longest_gap = if side.is_stormy() { HOUR } else { HOUR * 24 };
        let _ = timeout(side.up_to(longest_gap), side.relay_invoked.notified()).await;
        side.spawn(run(side.clone()));
        if side.happens(|odds| odds.doubled_run) {
            sleep(side.up_to(SECOND * 2)).await;
            side.spawn(run(side.clone()));
        }
    }
}

async fn run(side: Arc<Downstream>) {
    let worker = Worker::new(&side, Role::Relay);
    let relay = relay_on(&worker, worker.store());
    let is_cold = side.chance(COLD_STARTS);
    let mut repaired_at = if is_cold {
        Time::MIN
    } else {
        side.state().repaired_at
    };
    let Some(result) = worker.life.invoke(relay.run_once(&mut repaired_at)).await else {
        return;
    };
    side.state().repaired_at = repaired_at;
    worker.trace(|| format!("ends a run: {result:?}"));
    if result.is_ok_and(|report| report.yielded) {
        side.count(|totals| totals.overlapping_relay_runs += 1);
    }
}

/// An operator resumes what a 410 disabled, and the schedule runs until nothing is waiting.
pub(super) async fn catch_up(side: &Arc<Downstream>) {
    let mut quiet_minutes = 0;
    for _ in 0..MINUTES_TO_CATCH_UP {
        run(side.clone()).await;
        let rows = side.destinations().await;
        quiet_minutes = if rows.iter().all(is_up_to_date) {
            quiet_minutes + 1
        } else {
            0
        };
        if quiet_minutes > MINUTES_TO_CORRECT {
            return;
        }
        for row in rows {
            if row.state == DestinationState::Disabled {
                side.count(|totals| totals.disabled_destinations += 1);
                side.cli().resume(&row.name).await.expect(BARE_STORE);
            }
        }
        sleep(MINUTE).await;
    }
}

pub(crate) fn is_up_to_date(row: &DestinationSummary) -> bool {
    row.waiting == 0 && row.state == DestinationState::Active
}

impl Random for Worker {
    fn fill(&self, bytes: &mut [u8]) {
        self.side.state().rng.fill(bytes);
    }
}

#[async_trait]
impl SigningSecret for Worker {
    async fn current(&self) -> Option<Secret> {
        Secret::new(&self.side.world.state().secret).ok()
    }
}
