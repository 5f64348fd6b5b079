//! The loop that feeds the publisher from the log table's stream.

use std::sync::Arc;

use anyhow::{Result, ensure};
use mirror_local::bus::Bus;
use mirror_local::dynamodb::DynamoDb;
use mirror_model::{MINUTE, SECOND};
use mirror_pipeline::feed::Feed;
use mirror_pipeline::{LogEntry, Publisher, SystemClock};
use mirror_store::DynamoStore;
use tokio::sync::{Mutex, Notify};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::retry::{POLL, log_failure};
use crate::data_dir::DataDir;
use crate::layout::LOG_TABLE;
use crate::outputs::LocalBus;
use crate::reception::Receptions;
use crate::shutdown::{pause, pause_until};

const BATCH_SIZE: usize = 1000;

pub(crate) struct StreamTrigger {
    dynamodb: DynamoDb,
    bus: Bus,
    publisher: Publisher,
    store: Arc<DynamoStore>,
    receptions: Arc<Receptions>,
    /// Held for a batch, since an account that is stopping drains the stream too.
    publishing: Mutex<()>,
    entry_logged: Notify,
}

impl StreamTrigger {
    pub(crate) fn new(dir: &DataDir, receptions: Arc<Receptions>) -> Self {
        let bus = dir.bus_file().in_batches();
        Self {
            dynamodb: dir.dynamodb.clone(),
            publisher: Publisher {
                bus: Arc::new(LocalBus(bus.clone())),
            },
            bus,
            store: dir.store(),
            receptions,
            publishing: Mutex::default(),
            entry_logged: Notify::new(),
        }
    }

    /// Says that the log has new entries. This only saves the wait for the next poll.
    pub(crate) fn wake(&self) {
        self.entry_logged.notify_one();
    }

    /// Publishes until the server is stopping and the stream is empty or held up.
    pub(crate) async fn run(&self, shutdown: &CancellationToken) {
        let mut backoff = None;
        loop {
            // A retry puts its whole batch on the bus again. So while something fails, such as a
            // disk that is full, entries are taken one at a time.
            let limit = if backoff.is_some() { 1 } else { BATCH_SIZE };
            let published = self.publish_batch(limit).await;
            let wait = backoff.map_or(SECOND, |last| MINUTE.min(last * 2));
            backoff = published.is_err().then_some(wait);
            let go_on = match published {
                // Each of our writes commits the consumer's batch so far. Going on at once would
                // follow it a few entries at a time, and hold it up with a flush for each.
                Ok(count) if count < limit => {
                    pause_until(shutdown, POLL, self.entry_logged.notified()).await
                }
                Ok(_) => true,
                Err(error) => {
                    log_failure("publishing is held up", &error, wait);
                    pause(shutdown, wait).await
                }
            };
            if !go_on {
                return;
            }
        }
    }

    /// Publishes what is left, and gives up at the first failure.
    pub(crate) async fn drain(&self) {
        while let Ok(1..) = self.publish_batch(BATCH_SIZE).await {}
    }

    /// Returns how many entries were published. Those before a failed one are not sent again.
    async fn publish_batch(&self, limit: usize) -> Result<usize> {
        let (_alone, dynamodb) = (self.publishing.lock().await, self.dynamodb.clone());
        let event = spawn_blocking(move || dynamodb.read_stream(LOG_TABLE, limit)).await??;
        let changes = event.records.iter().map(|record| &record.change);
        let numbers = Vec::from_iter(changes.map(|change| change.sequence_number.clone()));
        if numbers.is_empty() {
            return Ok(0);
        }
        let feed_of = |account: &_| {
            let store = Arc::new(self.store.of_account(account));
            Feed::new(store.clone(), store, Arc::new(SystemClock))
        };
        let wake_relays = async |entries: &[LogEntry]| {
            let receptions = entries
                .iter()
                .filter_map(|it| self.receptions.of(it.account()));
            receptions.for_each(|reception| reception.relay_signals.wake());
        };
        let response =
            publisher::number_and_publish(&self.publisher, feed_of, wake_relays, event).await;
        let failure = response.batch_item_failures.first();
        let failed_number = failure.map(|failure| &failure.item_identifier);
        let is_before_failure = |number: &&Option<String>| Some(*number) != failed_number;
        let published = numbers.iter().take_while(is_before_failure).count();

        // An entry leaves the stream only once its event is on disk.
        let (bus, dynamodb) = (self.bus.clone(), self.dynamodb.clone());
        let acknowledge = move || {
            bus.flush()?;
            dynamodb.acknowledge_stream(LOG_TABLE, published)
        };
        spawn_blocking(acknowledge).await??;
        ensure!(failure.is_none(), "the line before this one says why");
        Ok(published)
    }
}
