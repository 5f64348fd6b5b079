//! The queue between ingest and the consumer, and the loop that feeds the consumer from it.
//!
//! Waiting for the disk would take most of the consumer's time. So it flushes the tables once for
//! each batch, before the batch leaves the queue. After a power cut, it gets the batch again.

use std::sync::Arc;

use anyhow::Result;
use ingest::BoxError;
use mirror_local::queue::{Message, Queue, Queued, sqs_event};
use mirror_model::SECOND;
use mirror_pipeline::{Clock, Mirror, Settings, SystemClock};
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::task::spawn_blocking;

use super::retry::{POLL, log_failure};
use crate::data_dir::DataDir;
use crate::shutdown::Shutdown;
use crate::vitals::Vitals;

const BATCH_SIZE: u32 = 50;

#[derive(Clone)]
pub(crate) struct QueueTrigger {
    queue: Queue,
    vitals: Arc<Vitals>,
    message_sent: Arc<Notify>,
}

impl ingest::Queue for QueueTrigger {
    async fn send(&self, message: &mirror_queue::Message) -> Result<(), BoxError> {
        let message = Message::from(message);
        let bytes = message.body.len();
        let (queue, now) = (self.queue.clone(), SystemClock.now().millis());
        let sent = spawn_blocking(move || queue.send(&message, &message.group_id, now)).await?;
        self.vitals.note_write(bytes, &sent);
        sent?;
        self.message_sent.notify_one();
        Ok(())
    }
}

impl QueueTrigger {
    pub(crate) fn new(queue: Queue, vitals: Arc<Vitals>) -> Self {
        Self {
            queue,
            vitals,
            message_sent: Arc::default(),
        }
    }

    /// Consumes until the server is stopping and no message is due.
    pub(crate) async fn run(
        self,
        dir: DataDir,
        settings: Settings,
        after_batch: impl Fn(),
        shutdown: Shutdown,
    ) -> Result<()> {
        let dir = dir.for_batches()?;
        let consumer = Arc::new(Consumer {
            queue: self.queue,
            mirror: dir.mirror(&settings),
            dir,
        });
        loop {
            let (consumer, runtime) = (consumer.clone(), Handle::current());
            let consumed = spawn_blocking(move || consumer.consume_batch(&runtime)).await?;
            let pause = match consumed {
                Ok(0) => POLL,
                Ok(_) => {
                    after_batch();
                    continue;
                }
                Err(error) => log_failure("the queue could not be read", &error, SECOND),
            };
            if !shutdown.sleep_or(pause, self.message_sent.notified()).await {
                return Ok(());
            }
        }
    }
}

struct Consumer {
    queue: Queue,
    mirror: Mirror,
    dir: DataDir,
}

impl Consumer {
    /// Blocks, and returns how many messages the batch held.
    fn consume_batch(&self, runtime: &Handle) -> Result<usize> {
        // Every write would time out, and count against its message.
        if self.dir.is_being_compacted() {
            return Ok(0);
        }
        let now = || SystemClock.now().millis();
        let batch = self.queue.receive_up_to(BATCH_SIZE, now())?;
        if batch.is_empty() {
            return Ok(0);
        }
        let response = runtime.block_on(consumer::handle(&self.mirror, sqs_event(&batch)?));
        self.dir.dynamodb.flush()?;
        let failed = |queued: &Queued| {
            let mut failures = response.batch_item_failures.iter();
            failures.any(|failure| failure.item_identifier == queued.id.to_string())
        };
        self.queue.settle(&batch, failed, now())?;
        Ok(batch.len())
    }
}
