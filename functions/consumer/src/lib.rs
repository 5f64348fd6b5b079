//! The function that applies queued webhooks to the records.
//!
//! A message that can never be applied, such as one that is not JSON, is logged as quarantined and
//! leaves the queue. A message goes back to the queue only when a later attempt could succeed: the
//! store was unavailable, or a newer version wrote the message.

use std::collections::BTreeSet;

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage};
use mirror_model::{Delivery, Families, Outcome, Time};
use mirror_pipeline::{Mirror, StoreError};
use mirror_queue::DecodeError;

/// Why a message has to be tried again later.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum NotApplied {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    NewerFormat(DecodeError),
    /// A FIFO queue requires the messages of one group to be handled in order.
    #[error("an earlier message of its group failed")]
    OutOfOrder,
}

/// Applies a batch, and names the messages that go back to the queue.
pub async fn handle(mirror: &Mirror, event: SqsEvent) -> SqsBatchResponse {
    let readable = mirror.readable().await;
    let mut response = SqsBatchResponse::default();
    let mut failed_groups = BTreeSet::new();
    for message in &event.records {
        let group = message.attributes.get("MessageGroupId");
        let group_has_failed = group.is_some_and(|group| failed_groups.contains(group));
        let result = match &readable {
            _ if group_has_failed => Err(NotApplied::OutOfOrder),
            Ok(readable) => apply(mirror, message, readable).await,
            Err(error) => Err(error.clone().into()),
        };
        let message_id = message.message_id.clone().unwrap_or_default();
        match result {
            Ok(delivery) => log(&delivery),
            Err(cause) => {
                tracing::error!(message_id, %cause, "a message goes back to the queue");
                failed_groups.extend(group);
                response.add_failure(message_id);
            }
        }
    }
    response
}

/// Applies one message, and returns the delivery as it was logged. `readable` is the result of
/// [`Mirror::readable`], which a caller can reuse for a whole batch.
pub async fn apply(
    mirror: &Mirror,
    message: &SqsMessage,
    readable: &Families,
) -> Result<Delivery, NotApplied> {
    let body = message.body.as_deref().unwrap_or_default();
    let attributes = &message.message_attributes;
    let attribute = |name: &str| attributes.get(name)?.string_value.as_deref();
    // A message that someone queued by hand lacks the time of receipt that ingest adds.
    let sent_at = sent_at(message).unwrap_or_else(|| mirror.now());
    let logged = match mirror_queue::decode(body, attribute) {
        Ok(received) => {
            let received_at = received.received_at_ms.map_or(sent_at, Time::from_millis);
            mirror.apply(&received.bytes, received_at, readable).await
        }
        Err(newer @ DecodeError::NewerFormat(_)) => return Err(NotApplied::NewerFormat(newer)),
        Err(cause) => {
            let cause = cause.to_string();
            mirror.quarantine(body.as_bytes(), sent_at, cause).await
        }
    };
    Ok(logged?)
}

fn sent_at(message: &SqsMessage) -> Option<Time> {
    let millis = message.attributes.get("SentTimestamp")?.parse().ok()?;
    Some(Time::from_millis(millis))
}

fn log(delivery: &Delivery) {
    let (id, outcome) = (&delivery.id, delivery.outcome.name());
    let (event, cause) = (delivery.event.as_deref(), delivery.cause.as_deref());
    if delivery.outcome == Outcome::Quarantined {
        tracing::warn!(id, event, outcome, cause, "delivery");
    } else {
        tracing::info!(id, event, outcome, cause, "delivery");
    }
}
