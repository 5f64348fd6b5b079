//! A stack's dead-letter queue, which holds the messages that the consumer gave up on.

use std::collections::HashMap;
use std::time::Instant;

use aws_config::SdkConfig;
use aws_lambda_events::sqs::{SqsMessage, SqsMessageAttribute};
use aws_sdk_sqs::Client;
use aws_sdk_sqs::types::Message;
use aws_sdk_sqs::types::MessageSystemAttributeName::SentTimestamp;
use futures::future::try_join_all;

/// How long a received letter is hidden from other readers while it is handled.
const HIDDEN_SECONDS: i32 = 300;

/// As many as SQS gives in one call.
const AT_ONCE: usize = 10;

#[derive(Debug, thiserror::Error)]
#[error("could not {action} dead letters (needs sqs:{permission}): {cause}")]
pub struct QueueError {
    action: &'static str,
    permission: &'static str,
    cause: String,
}

fn failed<E: std::error::Error + 'static>(
    action: &'static str,
    permission: &'static str,
) -> impl Fn(E) -> QueueError {
    move |error| QueueError {
        action,
        permission,
        cause: mirror_aws::describe(&error),
    }
}

pub struct DeadLetterQueue {
    sqs: Client,
    url: String,
}

impl DeadLetterQueue {
    pub fn new(config: &SdkConfig, url: impl Into<String>) -> Self {
        Self {
            sqs: Client::new(config),
            url: url.into(),
        }
    }

    /// Passes each letter to `handle` once, and deletes those for which it returns true. The
    /// others stay in the queue.
    pub async fn drain(
        &self,
        deadline: Option<Instant>,
        mut handle: impl AsyncFnMut(&SqsMessage) -> bool,
    ) -> Result<(), QueueError> {
        // The receipts of those that stay, by message id. They stay hidden until the end, so that
        // they do not block the ones behind them.
        let mut kept = HashMap::new();
        while deadline.is_none_or(|deadline| Instant::now() < deadline) {
            let letters = self.receive().await?;
            if letters.is_empty() {
                break;
            }
            for letter in letters {
                let (id, receipt) = (letter.message_id.clone(), letter.receipt_handle.clone());
                // In a long run a kept letter becomes visible again. It gets no second attempt.
                if kept.contains_key(&id) || !handle(&letter).await {
                    kept.insert(id, receipt);
                    continue;
                }
                let delete = self.sqs.delete_message().queue_url(&self.url);
                let deleted = delete.set_receipt_handle(receipt).send().await;
                deleted.map_err(failed("delete handled", "DeleteMessage"))?;
            }
        }
        let receipts = Vec::from_iter(kept.into_values().flatten());
        for receipts in receipts.chunks(AT_ONCE) {
            try_join_all(receipts.iter().map(|receipt| self.put_back(receipt))).await?;
        }
        Ok(())
    }

    async fn receive(&self) -> Result<Vec<SqsMessage>, QueueError> {
        let request = (self.sqs.receive_message().queue_url(&self.url))
            .max_number_of_messages(AT_ONCE as i32)
            .message_attribute_names("All")
            .message_system_attribute_names(SentTimestamp)
            .visibility_timeout(HIDDEN_SECONDS)
            // Without a wait, SQS may answer "empty" for a queue that is not.
            .wait_time_seconds(2);
        let received = request.send().await;
        let received = received.map_err(failed("read", "ReceiveMessage"))?;
        Ok(Vec::from_iter(
            received.messages.into_iter().flatten().map(as_event),
        ))
    }

    /// This only saves time: a letter that is not put back shows again after [`HIDDEN_SECONDS`].
    async fn put_back(&self, receipt: &str) -> Result<(), QueueError> {
        let request = self.sqs.change_message_visibility().queue_url(&self.url);
        let request = request.receipt_handle(receipt).visibility_timeout(0);
        let sent = request.send().await.map(drop);
        sent.map_err(failed("put back", "ChangeMessageVisibility"))
    }
}

/// The message as Lambda would pass it to the consumer.
fn as_event(letter: Message) -> SqsMessage {
    let mut message = SqsMessage::default();
    message.message_id = letter.message_id;
    message.receipt_handle = letter.receipt_handle;
    message.body = letter.body;
    for (name, value) in letter.attributes.into_iter().flatten() {
        message.attributes.insert(name.as_str().to_owned(), value);
    }
    for (name, value) in letter.message_attributes.into_iter().flatten() {
        let mut attribute = SqsMessageAttribute::default();
        attribute.string_value = value.string_value;
        message.message_attributes.insert(name, attribute);
    }
    message
}
