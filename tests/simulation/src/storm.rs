//! The story of a run: a storm of faults, then a calm in which the mirror must come right.

use std::sync::Arc;

use ingest::Ingest;
use mirror_model::{HOUR, Kind, MINUTE, SECOND};
use mirror_pipeline::SyncScope;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::calm::calm;
use crate::checks::{Promise, Violation};
use crate::culprit::Culprit;
use crate::faults::Process;
use crate::flurry::flurry;
use crate::functions::{self, Door};
use crate::jumps::make_jumps;
use crate::world::{FaultyWorld, Function};

/// Also returns the functions' triggers, which are still running.
pub(crate) async fn live_through(world: &Arc<FaultyWorld>) -> (Vec<Violation>, JoinSet<()>) {
    let ingest = Process::new(world, "ingest");
    let door = Ingest::new(
        "default",
        ingest.clone(),
        ingest.among(&world.stack.first()),
    );
    let door = Arc::new(door.with_further_accounts(ingest));
    world
        .mirror
        .note_key(Some(&*world.vendor))
        .await
        .expect("the bare store does not fail");
    let mut tasks = JoinSet::new();
    tasks.spawn(functions::send_webhooks(world.clone(), door.clone()));
    tasks.spawn(functions::consume(Process::new(world, "consumer 1")));
    tasks.spawn(functions::consume(Process::new(world, "consumer 2")));
    tasks.spawn(functions::schedule(world.clone()));

    if !world.plan.wrong_clocks.is_empty() {
        tokio::spawn(make_jumps(world.clone()));
    }

    let calm_at = world.now() + world.plan.storm;
    let mut culprit = None;
    while world.now() < calm_at {
        sleep(world.up_to(MINUTE * 30)).await;
        meddle(world, &door).await;
        culprit = next_culprit(world, culprit);
    }
    let mut violations = calm(world, culprit).await;
    if tasks.try_join_next().is_some() {
        violations.push(Promise::Converges.broken("", "a function panicked"));
    }
    (violations, tasks)
}

/// There is one culprit at a time, for an hour and a half on average.
fn next_culprit(world: &FaultyWorld, current: Option<Culprit>) -> Option<Culprit> {
    let mishaps = &world.plan.mishaps;
    match current {
        Some(culprit) if world.chance(1.0 / 6.0) => {
            culprit.heal(world);
            None
        }
        Some(culprit) => Some(culprit),
        None if world.chance(mishaps.foreign_key) => Culprit::swap_key(world),
        None if world.chance(mishaps.lasting_fault) => Culprit::break_something(world),
        None => None,
    }
}

/// What operators and fate do from time to time.
async fn meddle(world: &Arc<FaultyWorld>, door: &Door) {
    if world.happens(|odds| odds.outage) {
        let all = [
            Function::Ingest,
            Function::Consumer,
            Function::Reconciler,
            Function::Publisher,
        ];
        let function = all[world.state().rng.usize(..all.len())];
        let until = world.now() + world.up_to(HOUR * 4);
        world.trace(|| format!("{function:?} is down until {until}"));
        world.state().down_until[function as usize] = until;
    }
    if world.happens(|odds| odds.rotation) {
        rotate_secret(world, door).await;
    }
    if world.happens(|_| 0.1) {
        world.redrive_dead_letters();
    }
    if world.happens(|_| 0.15) {
        let kind = Kind::ALL[world.state().rng.usize(..Kind::ALL.len())];
        world.trace(|| format!("an operator syncs {kind}"));
        let _ = world
            .mirror
            .request_sync(SyncScope::Kind(kind), false)
            .await;
        world.ask();
    }
    if world.happens(|odds| odds.stall * 100.0) {
        functions::reconcile_by_hand(world);
    }
    if world.chance(world.plan.mishaps.flurry) {
        flurry(world).await;
    }
}

async fn rotate_secret(world: &FaultyWorld, door: &Door) {
    let secret = format!("secret-of-{}", world.now());
    world.trace(|| "the secret is rotated".into());
    world
        .vendor
        .simulator()
        .rotate_secret(world.now().millis(), &secret);
    sleep(world.up_to(MINUTE * 10)).await;
    world.state().secret = secret;
    for _ in 0..3 {
        let challenge = world.vendor.simulator().challenge(world.now().millis());
        let answer = functions::post(world, door, &challenge)
            .await
            .unwrap_or_default();
        if world.vendor.simulator().answer_challenge(answer.as_bytes()) {
            return;
        }
        sleep(SECOND * 20).await;
    }
}
