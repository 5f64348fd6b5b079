//! Empties a dead-letter queue, which holds the messages that the consumer gave up on.
//!
//! Each function passes every letter to `handle` and deletes those for which it succeeds. The
//! others stay in the queue, and the function returns the reason for each.

use anyhow::{Error, Result};
use aws_lambda_events::sqs::SqsMessage;
use consumer::DeadLetterQueue;
use mirror_local::queue::Queue;
use mirror_pipeline::{Clock, SystemClock};

use crate::stack::Stack;

pub(crate) async fn drain_local(
    queue: &Queue,
    mut handle: impl AsyncFnMut(&SqsMessage) -> Result<()>,
) -> Result<Vec<Error>> {
    let (mut failures, mut id) = (Vec::new(), 0);
    while let Some(letter) = queue.dead_letter_after(id)? {
        id = letter.id;
        match handle(&letter.to_sqs()).await {
            Ok(()) => queue.settle(&[letter], |_| false, SystemClock.now().millis())?,
            Err(error) => failures.push(stays(error, id)),
        }
    }
    Ok(failures)
}

pub(crate) async fn drain_stack(
    stack: &Stack,
    mut handle: impl AsyncFnMut(&SqsMessage) -> Result<()>,
) -> Result<Vec<Error>> {
    let queue = DeadLetterQueue::new(&stack.config, stack.output("DeadLetterQueueUrl")?);
    let mut failures = Vec::new();
    let is_handled = async |letter: &SqsMessage| {
        let Err(error) = handle(letter).await else {
            return true;
        };
        failures.push(stays(
            error,
            letter.message_id.as_deref().unwrap_or_default(),
        ));
        false
    };
    queue.drain(None, is_handled).await?;
    Ok(failures)
}

fn stays(error: Error, id: impl std::fmt::Display) -> Error {
    error.context(format!("dead letter {id} stays in the queue"))
}
