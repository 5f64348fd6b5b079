//! The queue between ingest and the consumer, and the loop that feeds the consumer from it.

use std::sync::Arc;

use anyhow::Result;
use ingest::BoxError;
use mirror_local::queue::{Message, Queue, Queued, sqs_event};
use mirror_model::SECOND;
use mirror_pipeline::{Clock, Mirror, SystemClock};
use tokio::sync::Notify;
use tokio::task::spawn_blocking;

use super::retry::{POLL, log_failure};
use crate::shutdown::Shutdown;

#[derive(Clone)]
pub(crate) struct QueueTrigger {
    queue: Queue,
    message_sent: Arc<Notify>,
}

impl ingest::Queue for QueueTrigger {
    async fn send(&self, message: &mirror_queue::Message) -> Result<(), BoxError> {
        let message = Message::from(message);
        self.with_queue(move |queue, now| queue.send(&message, &message.group_id, now))
            .await?;
        self.message_sent.notify_one();
        Ok(())
    }
}

impl QueueTrigger {
    pub(crate) fn new(queue: Queue) -> Self {
        Self {
            queue,
            message_sent: Arc::default(),
        }
    }

    /// Consumes until the server is stopping and no message is due.
    pub(crate) async fn run(&self, mirror: &Mirror, after_batch: impl Fn(), shutdown: &Shutdown) {
        loop {
            let pause = match self.consume_batch(mirror).await {
                Ok(0) => POLL,
                Ok(_) => {
                    after_batch();
                    continue;
                }
                Err(error) => log_failure("the queue could not be read", &error, SECOND),
            };
            if !shutdown.sleep_or(pause, self.message_sent.notified()).await {
                return;
            }
        }
    }

    /// Returns how many messages the batch held.
    async fn consume_batch(&self, mirror: &Mirror) -> Result<usize> {
        let batch = self.with_queue(Queue::receive).await?;
        let size = batch.len();
        if size == 0 {
            return Ok(0);
        }
        let response = consumer::handle(mirror, sqs_event(&batch)?).await;
        let failed = move |queued: &Queued| {
            let mut failures = response.batch_item_failures.iter();
            failures.any(|failure| failure.item_identifier == queued.id.to_string())
        };
        self.with_queue(move |queue, now| queue.settle(&batch, failed, now))
            .await?;
        Ok(size)
    }

    /// Calls the queue with the current time, on a thread that may wait for the disk.
    async fn with_queue<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Queue, i64) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (queue, now) = (self.queue.clone(), SystemClock.now().millis());
        spawn_blocking(move || call(&queue, now)).await?
    }
}
