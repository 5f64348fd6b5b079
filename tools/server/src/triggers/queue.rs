//! The queue between ingest and the consumer, and the loop that feeds the consumer from it.
//!
//! Waiting for the disk would take most of the time of both. So webhooks that arrive during one
//! flush of the queue share the next. And the consumer commits to the tables once for each batch,
//! before the batch leaves the queue. After a crash, it gets the batch again.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use ingest::BoxError;
use mirror_local::queue::{Message, Queue, Queued, Sending, sqs_event};
use mirror_model::SECOND;
use mirror_pipeline::{Clock, Mirror, Settings, SystemClock};
use tokio::runtime::Handle;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::retry::{POLL, log_failure};
use crate::data_dir::DataDir;
use crate::shutdown::{pause, pause_until};
use crate::vitals::Vitals;

const BATCH_SIZE: u32 = 200;
const MOST_SENDS_PER_FLUSH: usize = 100;

/// A send, and where to say whether it is on disk.
type Unwritten = (Sending, oneshot::Sender<Result<()>>);

#[derive(Clone)]
pub(crate) struct QueueTrigger {
    queue: Queue,
    unwritten: mpsc::UnboundedSender<Unwritten>,
    vitals: Arc<Vitals>,
    message_sent: Arc<Notify>,
}

impl ingest::Queue for QueueTrigger {
    async fn send(&self, message: &mirror_queue::Message) -> Result<(), BoxError> {
        let message = Message::from(message);
        let bytes = message.body.len();
        let sending = Sending {
            deduplication_id: message.group_id.clone(),
            message,
            now: SystemClock.now().millis(),
        };
        let (answer, answered) = oneshot::channel();
        // If the writer is gone, the answer is dropped, which is reported below.
        let _ = self.unwritten.send((sending, answer));
        let sent = answered.await.context("the write was cut short").flatten();
        self.vitals.note_write(bytes, &sent);
        sent?;
        self.message_sent.notify_one();
        Ok(())
    }
}

/// Writes whatever has been sent since the last flush, until no sender is left.
async fn write_sends(queue: Queue, mut unwritten: mpsc::UnboundedReceiver<Unwritten>) {
    let mut waiting = Vec::new();
    while unwritten
        .recv_many(&mut waiting, MOST_SENDS_PER_FLUSH)
        .await
        > 0
    {
        let (sends, answers): (Vec<_>, Vec<_>) = waiting.drain(..).unzip();
        let queue = queue.clone();
        let Ok(written) = spawn_blocking(move || queue.send_all(&sends)).await else {
            continue;
        };
        for answer in answers {
            let _ = answer.send(match &written {
                Ok(()) => Ok(()),
                Err(error) => Err(anyhow!("{error:#}")),
            });
        }
    }
}

impl QueueTrigger {
    pub(crate) fn new(queue: Queue, vitals: Arc<Vitals>) -> Self {
        let (unwritten, to_write) = mpsc::unbounded_channel();
        tokio::spawn(write_sends(queue.clone(), to_write));
        Self {
            queue,
            unwritten,
            vitals,
            message_sent: Arc::default(),
        }
    }

    pub(crate) async fn has_backlog(&self) -> bool {
        let queue = self.queue.clone();
        let oldest = spawn_blocking(move || queue.oldest_sent_at()).await;
        let long_ago = (SystemClock.now() - POLL).millis();
        matches!(oldest, Ok(Ok(Some(sent_at))) if sent_at < long_ago)
    }

    /// Gives back the disk that a backlog took, once it has been worked off. This only saves space,
    /// so a failure is ignored.
    pub(crate) async fn shrink(self, shutdown: CancellationToken) {
        while pause(&shutdown, SECOND).await {
            let queue = self.queue.clone();
            let shrink_if_idle = move || match queue.oldest_sent_at()? {
                None => queue.shrink(),
                Some(_) => Ok(()),
            };
            let _ = spawn_blocking(shrink_if_idle).await;
        }
    }

    /// Consumes until the server is stopping and no message is due.
    pub(crate) async fn run(
        self,
        dir: DataDir,
        settings: Settings,
        after_batch: impl Fn() + Send + Sync + 'static,
        shutdown: CancellationToken,
    ) -> Result<()> {
        let after_batch = Arc::new(after_batch);
        let new_consumer = || {
            let dir = dir.in_batches();
            Arc::new(Consumer {
                queue: self.queue.clone(),
                mirror: dir.mirror(&settings),
                dir,
                after_batch: after_batch.clone(),
            })
        };
        let mut consumer = new_consumer();
        loop {
            let (working, runtime) = (consumer.clone(), Handle::current());
            let span = tracing::Span::current();
            let consume = move || span.in_scope(|| working.consume_batch(&runtime));
            let consumed = spawn_blocking(consume).await?;
            let wait = match consumed {
                Ok(0) => POLL,
                Ok(_) => continue,
                Err(error) => {
                    // The mirror may remember something whose write was undone.
                    consumer = new_consumer();
                    log_failure("the queue is held up", &error, SECOND)
                }
            };
            if !pause_until(&shutdown, wait, self.message_sent.notified()).await {
                return Ok(());
            }
        }
    }
}

struct Consumer {
    queue: Queue,
    mirror: Mirror,
    dir: DataDir,
    /// Called once a batch is in the tables, and before it has left the queue.
    after_batch: Arc<dyn Fn() + Send + Sync>,
}

impl Consumer {
    /// Blocks, and returns how many messages the batch held.
    fn consume_batch(&self, runtime: &Handle) -> Result<usize> {
        // Every write would time out, and count against its message.
        if self.dir.is_being_compacted() {
            return Ok(0);
        }
        let now = || SystemClock.now().millis();
        let batch = self.queue.receive(BATCH_SIZE, now())?;
        if batch.is_empty() {
            return Ok(0);
        }
        let response = runtime.block_on(consumer::handle(&self.mirror, sqs_event(&batch)?));
        self.dir.dynamodb.flush()?;
        (self.after_batch)();
        let failed = |queued: &Queued| {
            let mut failures = response.batch_item_failures.iter();
            failures.any(|failure| failure.item_identifier == queued.id.to_string())
        };
        self.queue.settle(&batch, failed, now())?;
        Ok(batch.len())
    }
}
