//! Triggers ingest, the consumer and the reconciler as AWS does.

use std::sync::Arc;

use aws_lambda_events::sqs::SqsEvent;
use ingest::Ingest;
use mirror_model::{Family, HOUR, MINUTE, SECOND, Time};
use mirror_pipeline::Clock;
use tokio::time::{sleep, timeout};
use vendor_simulator::{SIGNATURE_HEADER, Webhook};

use crate::faults::Process;
use crate::world::{FaultyWorld, Function};

/// The share of invocations that find a new copy of their function, with empty memory. The
/// reconciler and the publisher always do.
pub(crate) const COLD_STARTS: f64 = 0.1;

pub(crate) type Door = Arc<Ingest<Process, Process>>;

/// Posts one webhook. Returns the answer, if it was a 200 within the vendor's five seconds.
pub(crate) async fn post(world: &FaultyWorld, door: &Door, webhook: &Webhook) -> Option<String> {
    let request = http::Request::post(format!("/{}", world.account()))
        .header(SIGNATURE_HEADER, &webhook.signature)
        .body(&webhook.body)
        .ok()?;
    let received_at = webhook.arrives_at + world.machine_clock.error_ms();
    if received_at != webhook.arrives_at {
        let [shown, truth] = [received_at, webhook.arrives_at].map(Time::from_millis);
        let receipt = (shown, webhook.body.clone());
        world.journal().misdated_receipts.insert(receipt, truth);
    }
    let response = match world.is_down(Function::Ingest) {
        true => None,
        false => timeout(SECOND * 5, door.handle(request, received_at))
            .await
            .ok(),
    };
    let status = response.as_ref().map(http::Response::status);
    world.trace(|| {
        format!(
            "ingest: {status:?} for {}",
            String::from_utf8_lossy(&webhook.body)
        )
    });
    response
        .filter(|response| response.status() == 200)
        .map(http::Response::into_body)
}

pub(crate) async fn send_webhooks(world: Arc<FaultyWorld>, door: Door) {
    loop {
        let due = world.vendor.simulator().advance_to(world.now().millis());
        for webhook in due {
            let (world, door) = (world.clone(), door.clone());
            tokio::spawn(async move {
                if post(&world, &door, &webhook).await.is_some() {
                    world
                        .journal()
                        .acknowledged
                        .push((Time::from_millis(webhook.arrives_at), webhook.body));
                }
            });
        }
        let next = world.vendor.simulator().next_event_at();
        let wait = Time::from_millis(next).since(world.now());
        let _ = timeout(wait, world.edited.notified()).await;
    }
}

pub(crate) async fn consume(process: Process) {
    let world = &process.world;
    let start = || {
        let first = process.among(&world.stack.first()).mirror();
        (
            process.further_accounts(&first),
            first,
            consumer::Wakes::default(),
        )
    };
    let (mut further, mut first, mut wakes) = start();
    loop {
        if world.chance(COLD_STARTS) {
            (further, first, wakes) = start();
        }
        if world.is_down(Function::Consumer) {
            sleep(MINUTE).await;
            continue;
        }
        // A slow trigger lets several accounts' messages gather for one batch.
        if !world.neighbours_in_storm().is_empty() {
            sleep(world.up_to(MINUTE * 5)).await;
        }
        let limit = world.state().rng.usize(1..=10);
        let mut event = SqsEvent::default();
        event.records = world.state().queue.receive(limit, world.now());
        if event.records.is_empty() {
            let wake_at = world
                .state()
                .queue
                .next_visible_at()
                .unwrap_or(world.now() + HOUR);
            let _ = timeout(wake_at.since(world.now()), world.queued.notified()).await;
            continue;
        }
        let mut worlds = vec![world.clone()];
        for other in world.neighbours_in_storm() {
            let theirs = other.state().queue.receive(3, other.now());
            if !theirs.is_empty() {
                world.journal().totals.mixed_queue_batches += 1;
                event.records.extend(theirs);
                worlds.push(other);
            }
        }
        let ids: Vec<_> = event
            .records
            .iter()
            .map(|message| message.message_id.clone())
            .collect();
        if let Some(handled) = process
            .invoke(consumer::handle_accounts(&first, &further, event))
            .await
        {
            let due = wakes.take_due(handled.awaiting_run, world.machine_clock.now());
            for world in worlds.iter().filter(|it| due.contains(it.account())) {
                wake_reconciler(world);
            }
            let failed = |id: &Option<String>| {
                handled
                    .response
                    .batch_item_failures
                    .iter()
                    .any(|f| Some(&f.item_identifier) == id.as_ref())
            };
            for id in ids
                .iter()
                .filter(|id| !failed(id) && !world.happens(|odds| odds.redelivery))
            {
                worlds
                    .iter()
                    .for_each(|world| world.state().queue.delete(id));
            }
        }
        for world in worlds {
            world.ask();
        }
    }
}

fn wake_reconciler(world: &Arc<FaultyWorld>) {
    if world.is_down(Function::Reconciler) {
        return;
    }
    let process = Process::new(world, "woken reconciler");
    tokio::spawn(async move {
        let mirror = process.mirror();
        process
            .invoke(reconciler::handle_wake(&mirror, Some(&process)))
            .await
    });
}

/// Fires on the minute, leaving out the minutes in which the last run said nothing would be due.
pub(crate) async fn schedule(world: Arc<FaultyWorld>) {
    let mut tick = world.now();
    loop {
        let mut next_due = None;
        if !world.is_down(Function::Reconciler) {
            let process = Process::new(&world, "reconciler");
            let run = tokio::spawn(async move {
                let mirror = process.mirror();
                process
                    .invoke(reconciler::handle(&mirror, Some(&process)))
                    .await?
                    .ok()?
                    .next_due
            });
            // A run that is still going when the next minute comes is left to overlap with it.
            next_due = timeout(MINUTE, run)
                .await
                .ok()
                .and_then(|run| run.expect("the reconciler panicked"));
        }
        note_import(&world).await;
        // The index may not show the newest work yet, so a run that follows some is not the last.
        let is_settled = world.state().asked_at + world.plan.index_lag + MINUTE * 2 < world.now();
        if let Some(due) = next_due.filter(|_| is_settled) {
            let _ = timeout(
                due.since(world.machine_clock.now() + MINUTE),
                world.asked.notified(),
            )
            .await;
        }
        while tick < world.now() {
            tick = tick + MINUTE;
        }
        world.clock.sleep_until(tick).await;
        tick = tick + MINUTE;
    }
}

async fn note_import(world: &FaultyWorld) {
    if world.journal().locations_imported_at.is_some() {
        return;
    }
    let families = crate::checks::liveness::status(world).await.families;
    let mut locations = families.iter().filter(|it| it.family == Family::Locations);
    if locations.any(|it| it.last_complete_at.is_some()) {
        world.journal().locations_imported_at = Some(world.now());
    }
}

/// Starts a run from a terminal, beside the scheduled ones.
pub(crate) fn reconcile_by_hand(world: &Arc<FaultyWorld>) {
    let process = Process::new(world, "second reconciler");
    tokio::spawn(async move {
        process
            .invoke(process.mirror().reconcile(Some(&process)))
            .await
    });
}
