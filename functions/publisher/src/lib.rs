//! The function that announces what the mirror has logged.
//!
//! DynamoDB's stream passes it each new entry of the log table. It numbers the entries in the feed,
//! starts the relay, and hands them to [`Publisher`], which puts them on the bus. Working from the
//! stream means that a change which was stored is always published, even if its writer crashed
//! straight after.

mod services;
mod waker;

use aws_lambda_events::dynamodb::Event;
use aws_lambda_events::streams::{DynamoDbBatchItemFailure, DynamoDbEventResponse};
use mirror_pipeline::feed::Feed;
use mirror_pipeline::{LogEntry, Publisher};

pub use services::{EventBridge, Sns};
pub use waker::RelayWaker;

/// Numbers the entries, calls `numbered`, and then publishes them. A failure of the feed does not
/// keep entries from the bus, nor the other way round. Either has the stream deliver them again.
pub async fn number_and_publish(
    publisher: &Publisher,
    feed: &Feed,
    numbered: impl AsyncFnOnce(&[LogEntry]),
    event: Event,
) -> DynamoDbEventResponse {
    let mut batch = StreamBatch::decode(event);
    match feed.append(&batch.entries).await {
        Ok(()) if batch.entries.is_empty() => {}
        Ok(()) => numbered(&batch.entries).await,
        Err(error) => {
            tracing::warn!(%error, "log entries were not numbered");
            batch.fail_from(0);
        }
    }
    batch.publish(publisher).await
}

/// Publishes without numbering, for a stack that has no relay.
///
/// Reports the first record that failed. Lambda then delivers again from that one on.
pub async fn handle(publisher: &Publisher, event: Event) -> DynamoDbEventResponse {
    StreamBatch::decode(event).publish(publisher).await
}

struct StreamBatch {
    entries: Vec<LogEntry>,
    /// Those of the entries, and then that of the record that could not be decoded, if any.
    sequence_numbers: Vec<Option<String>>,
    first_failed: Option<usize>,
}

impl StreamBatch {
    fn decode(event: Event) -> Self {
        let mut batch = Self {
            entries: Vec::new(),
            sequence_numbers: Vec::new(),
            first_failed: None,
        };
        // Only inserts are new. A replay or an erasure modifies an entry that was already published.
        let inserts = event.records.into_iter();
        for record in inserts.filter(|record| record.event_name == "INSERT") {
            let Some(decoded) = mirror_store::log_entry(record.change.new_image).transpose() else {
                continue;
            };
            batch.sequence_numbers.push(record.change.sequence_number);
            match decoded {
                Ok(entry) => batch.entries.push(entry),
                Err(error) => {
                    tracing::error!(%error, "a log entry cannot be published");
                    batch.fail_from(batch.entries.len());
                    break;
                }
            }
        }
        batch
    }

    fn fail_from(&mut self, index: usize) {
        self.first_failed = Some(index.min(self.first_failed.unwrap_or(index)));
    }

    async fn publish(mut self, publisher: &Publisher) -> DynamoDbEventResponse {
        if let Err(index) = publisher.publish(&self.entries).await {
            self.fail_from(index);
        }
        let mut response = DynamoDbEventResponse::default();
        if let Some(index) = self.first_failed {
            let mut failure = DynamoDbBatchItemFailure::default();
            failure.item_identifier = self.sequence_numbers.swap_remove(index);
            response.batch_item_failures.push(failure);
        }
        response
    }
}
