//! The log's stream in two shards, whose publishers race to number its entries, and the schedule
//! that publishes what the stream gave up on.

use std::sync::Arc;

use async_trait::async_trait;
use aws_lambda_events::dynamodb::{Event, EventRecord};
use mirror_model::{HOUR, MINUTE, SECOND, Time};
use mirror_pipeline::feed::EntryKey;
use mirror_pipeline::{Bus, BusEvent, Clock, LogEntry, Publisher};
use serde_dynamo::{AttributeValue, Item};
use tokio::time::sleep;

use super::worker::{Role, Worker};
use super::{BARE_STORE, Downstream};
use crate::allowance::Allowance;
use crate::world::Function;

pub(super) const SHARDS: usize = 2;

/// These two are the settings of the stack's trigger.
const BATCH_SIZE: usize = 25;
const RETRIES: usize = 20;

/// The share of the publishers' invocations of the relay that arrive. They only save time, and
/// each costs the simulation a run.
const WAKES_ARRIVING: f64 = 0.05;

pub(super) async fn publish_shard(side: Arc<Downstream>, shard: usize) {
    let (world, mut position) = (&side.world, 0);
    loop {
        while world.store.stream(position, 1).is_empty() {
            world.logged.notified().await;
        }
        while world.is_down(Function::Publisher) {
            sleep(MINUTE).await;
        }
        side.next_window().await;
        let entries = world.store.stream(position, usize::MAX);
        let numbered = (position..).zip(entries);
        let mut ours = Vec::new();
        for (number, entry) in numbered {
            position = number + 1;
            if number % SHARDS == shard {
                ours.push(entry);
            }
        }
        for batch in ours.chunks(BATCH_SIZE) {
            deliver(&side, batch).await;
        }
    }
}

/// On a stack this comes every five minutes. Most of those runs are left out, to save time.
pub(super) async fn schedule(side: Arc<Downstream>) {
    while side.is_stormy() {
        sleep(side.up_to(HOUR)).await;
        publish_missed(&side).await;
    }
}

pub(super) async fn publish_missed(side: &Arc<Downstream>) {
    let worker = Worker::new(side, Role::Publisher);
    let (feed, publisher) = (worker.feed(), worker.publisher());
    let deadline = side.world.machine_clock.now() + SECOND * 30;
    let pass = feed.publish_missed(&publisher, deadline);
    if let Some(Ok(report)) = worker.life.invoke(pass).await {
        side.count(|totals| totals.republished_entries += report.entries as u64);
    }
}

async fn deliver(side: &Arc<Downstream>, mut batch: &[LogEntry]) {
    if side.happens(|odds| odds.abandoned_batch) {
        return abandon(side, batch).await;
    }
    if side.happens(|odds| odds.doubled_batch) {
        side.count(|totals| totals.doubled_batches += 1);
        let (other, batch) = (side.clone(), batch.to_vec());
        side.spawn(async move {
            invoke(&other, &batch).await;
        });
    }
    for _ in 0..=RETRIES {
        batch = &batch[invoke(side, batch).await..];
        if batch.is_empty() {
            return;
        }
    }
    abandon(side, batch).await;
}

/// The repair pass takes an entry that is dated before the feed began for history, which is sent to
/// nobody. That is a known limit, so the stream gives up on no entry that a wrong clock dated so.
async fn abandon(side: &Downstream, batch: &[LogEntry]) {
    let began_at = Time::from_millis(side.world.plan.vendor.start);
    let is_backdated = |entry: &LogEntry| EntryKey::of(entry).time() < began_at;
    let (backdated, batch): (Vec<_>, Vec<_>) = batch.iter().cloned().partition(is_backdated);
    side.world
        .feed()
        .append(&backdated)
        .await
        .expect(BARE_STORE);
    for entry in &backdated {
        (side.world).allow(Allowance::BackdatedEntryIsNotAbandoned, EntryKey::of(entry));
    }
    side.count(|totals| totals.abandoned_batches += 1);
    for key in batch.iter().map(EntryKey::of) {
        (side.world).trace(|| format!("the stream gives up on {key}"));
        side.state().abandoned.insert(key);
    }
}

/// Returns how many of the entries need not be delivered again.
async fn invoke(side: &Arc<Downstream>, batch: &[LogEntry]) -> usize {
    let worker = Worker::new(side, Role::Publisher);
    let publisher = worker.publisher();
    let mut event = Event::default();
    // The stream is at least once, so the other accounts' latest entries may come in this batch too.
    let mut entries = batch.to_vec();
    for other in side.world.neighbours_in_storm() {
        entries.extend(
            other
                .journal()
                .changes
                .last()
                .map(|(it, _)| LogEntry::Change(it.clone())),
        );
    }
    side.count(|totals| totals.mixed_stream_batches += u64::from(entries.len() > batch.len()));
    event.records = entries.iter().enumerate().map(stream_record).collect();
    let wake_relay = async |_: &[LogEntry]| {
        if side.chance(WAKES_ARRIVING) {
            side.relay_invoked.notify_one();
        }
    };
    let feed_of = |account: &_| match account == side.world.account() {
        true => worker.feed(),
        false => side.world.stack.world_of(account).feed(),
    };
    let handler = publisher::number_and_publish(&publisher, feed_of, wake_relay, event);
    let Some(response) = worker.life.invoke(handler).await else {
        return 0;
    };
    match response.batch_item_failures.first() {
        None => batch.len(),
        Some(failure) => (failure.item_identifier.as_deref())
            .and_then(|number| number.parse().ok())
            .map(|index: usize| index.min(batch.len()))
            .expect("a failure names one of the batch's records"),
    }
}

fn stream_record((index, entry): (usize, &LogEntry)) -> EventRecord {
    let (partition, image) = match entry {
        LogEntry::Change(change) => ("change", serde_dynamo::to_item(change)),
        LogEntry::Delivery(delivery) => ("delivery", serde_dynamo::to_item(delivery)),
    };
    let mut image: Item = image.expect("a log entry is an item");
    image.insert("pk".into(), AttributeValue::S(partition.into()));
    let mut record = EventRecord::default();
    record.event_name = "INSERT".into();
    record.change.sequence_number = Some(index.to_string());
    record.change.new_image = image;
    record
}

impl Worker {
    fn publisher(&self) -> Publisher {
        Publisher {
            bus: Arc::new(self.clone()),
        }
    }
}

#[async_trait]
impl Bus for Worker {
    async fn put(
        &self,
        _: &mirror_model::Account,
        events: &[&BusEvent],
    ) -> Vec<Result<(), String>> {
        let put = |event: &&BusEvent| {
            if self.side.happens(|odds| odds.bus_failure) {
                return Err("InternalFailure".into());
            }
            self.side.world.stack.bus().insert(event.detail.clone());
            Ok(())
        };
        events.iter().map(put).collect()
    }
}
