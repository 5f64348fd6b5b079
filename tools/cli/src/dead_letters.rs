//! Empties a dead-letter queue, which holds the messages that the consumer gave up on.
//!
//! Each function passes every letter to `handle` and deletes those for which it succeeds. The
//! others stay in the queue, and the function returns the reason for each.

use std::collections::HashMap;

use anyhow::{Context, Error, Result};
use aws_sdk_sqs::types::MessageSystemAttributeName::SentTimestamp;
use mirror_local::queue::{Message, Queue, Queued};
use mirror_pipeline::{Clock, SystemClock};

use crate::stack::Stack;

/// How long a received letter is hidden from other readers while it is handled.
const HIDDEN_SECONDS: i32 = 300;

pub(crate) async fn drain_local(
    queue: &Queue,
    mut handle: impl AsyncFnMut(&Queued) -> Result<()>,
) -> Result<Vec<Error>> {
    let (mut failures, mut id) = (Vec::new(), 0);
    while let Some(letter) = queue.dead_letter_after(id)? {
        id = letter.id;
        match handle(&letter).await {
            Ok(()) => queue.settle(&[letter], |_| false, SystemClock.now().millis())?,
            Err(error) => failures.push(stays(error, id)),
        }
    }
    Ok(failures)
}

pub(crate) async fn drain_stack(
    stack: &Stack,
    mut handle: impl AsyncFnMut(&Queued) -> Result<()>,
) -> Result<Vec<Error>> {
    let sqs = aws_sdk_sqs::Client::new(&stack.config);
    let queue = stack.output("DeadLetterQueueUrl")?;
    let mut failures = Vec::new();
    // The receipts of failed letters, by message id. Those letters stay hidden until the end, so
    // that they do not block the ones behind them.
    let mut failed = HashMap::new();

    loop {
        let received = sqs
            .receive_message()
            .queue_url(queue)
            .max_number_of_messages(10)
            .message_attribute_names("All")
            .message_system_attribute_names(SentTimestamp)
            .visibility_timeout(HIDDEN_SECONDS)
            // Without a wait, SQS may answer "empty" for a queue that is not.
            .wait_time_seconds(2)
            .send()
            .await
            .context("could not read the dead letters (needs sqs:ReceiveMessage)")?;
        if received.messages().is_empty() {
            break;
        }
        for letter in received.messages.into_iter().flatten() {
            let id_and_receipt = letter.message_id.zip(letter.receipt_handle);
            let (id, receipt) = id_and_receipt.context("SQS sent a message without its ids")?;
            // In a long run a failed letter becomes visible again. It gets no second attempt.
            if let Some(old_receipt) = failed.get_mut(&id) {
                *old_receipt = receipt;
                continue;
            }
            // As in the consumer, this stands in for a time of receipt that the message lacks.
            let sent_at = (letter.attributes.as_ref())
                .and_then(|attributes| attributes.get(&SentTimestamp)?.parse().ok())
                .unwrap_or_else(|| SystemClock.now().millis());
            let attributes = letter.message_attributes.into_iter().flatten();
            let message = Message {
                group_id: id.clone(),
                body: letter.body.unwrap_or_default(),
                attributes: attributes
                    .filter_map(|(name, value)| Some((name, value.string_value?)))
                    .collect(),
            };
            if let Err(error) = handle(&Queued::new(0, message, sent_at)).await {
                failures.push(stays(error, &id));
                failed.insert(id, receipt);
                continue;
            }
            let delete = sqs.delete_message().queue_url(queue);
            let deleted = delete.receipt_handle(receipt).send().await;
            deleted.context("could not delete a handled dead letter (needs sqs:DeleteMessage)")?;
        }
    }

    for receipt in failed.into_values() {
        sqs.change_message_visibility()
            .queue_url(queue)
            .receipt_handle(receipt)
            .visibility_timeout(0)
            .send()
            .await
            .context("could not put a dead letter back (needs sqs:ChangeMessageVisibility)")?;
    }
    Ok(failures)
}

fn stays(error: Error, id: impl std::fmt::Display) -> Error {
    error.context(format!("dead letter {id} stays in the queue"))
}
