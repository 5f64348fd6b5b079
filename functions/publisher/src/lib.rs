//! The function that announces what the mirror has logged.
//!
//! DynamoDB's stream passes it each new entry of the log table. It decodes the entries and hands them
//! to [`Publisher`], which puts them on the bus and sends any alerts. Working from the stream means
//! that a change which was stored is always published, even if its writer crashed straight after.

mod services;

use aws_lambda_events::dynamodb::Event;
use aws_lambda_events::streams::{DynamoDbBatchItemFailure, DynamoDbEventResponse};
use mirror_pipeline::Publisher;

pub use services::{EventBridge, Sns};

/// Reports the first record that failed. Lambda then delivers again from that one on.
pub async fn handle(publisher: &Publisher, event: Event) -> DynamoDbEventResponse {
    let (mut entries, mut sequence_numbers) = (Vec::new(), Vec::new());
    let mut failed = None;
    // Only inserts are new. A replay or an erasure modifies an entry that was already published.
    for record in event
        .records
        .into_iter()
        .filter(|record| record.event_name == "INSERT")
    {
        match mirror_store::log_entry(record.change.new_image) {
            Ok(Some(entry)) => {
                entries.push(entry);
                sequence_numbers.push(record.change.sequence_number);
            }
            Ok(None) => {}
            Err(error) => {
                tracing::error!(%error, "a log entry cannot be published");
                failed = Some(record.change.sequence_number);
                break;
            }
        }
    }
    if let Err(index) = publisher.publish(&entries).await {
        failed = Some(sequence_numbers.swap_remove(index));
    }

    let mut response = DynamoDbEventResponse::default();
    if let Some(sequence_number) = failed {
        let mut failure = DynamoDbBatchItemFailure::default();
        failure.item_identifier = sequence_number;
        response.batch_item_failures.push(failure);
    }
    response
}
