//! A stack's dead-letter queue.

use std::collections::{HashMap, VecDeque};

use anyhow::{Context, Result};
use async_trait::async_trait;
use aws_lambda_events::sqs::{SqsMessage, SqsMessageAttribute};
use aws_sdk_sqs::Client;
use aws_sdk_sqs::types::Message;
use aws_sdk_sqs::types::MessageSystemAttributeName::SentTimestamp;
use futures::future::try_join_all;

use super::parts::Stack;
use crate::host::DeadLetters;

const OUTPUT: &str = "DeadLetterQueueUrl";

/// How long a received letter is hidden from other readers while it is handled.
const HIDDEN_SECONDS: i32 = 300;

/// As many as SQS gives in one call.
const AT_ONCE: usize = 10;

pub(super) struct DeadLetterQueue {
    stack: Stack,
    sqs: Client,
    url: String,
    /// Received, and not yet given out.
    unread: VecDeque<SqsMessage>,
    /// The receipts of the letters that are still in the queue, by message id. They stay hidden
    /// until the end, so that they do not block the ones behind them.
    receipts: HashMap<Option<String>, Option<String>>,
}

impl DeadLetterQueue {
    pub(super) fn of(stack: &Stack) -> Result<Self> {
        Ok(Self {
            stack: stack.clone(),
            sqs: Client::new(&stack.aws),
            url: stack.output(OUTPUT)?.to_owned(),
            unread: VecDeque::new(),
            receipts: HashMap::new(),
        })
    }

    async fn receive(&self) -> Result<Vec<Message>> {
        let request = (self.sqs.receive_message().queue_url(&self.url))
            .max_number_of_messages(AT_ONCE as i32)
            .message_attribute_names("All")
            .message_system_attribute_names(SentTimestamp)
            .visibility_timeout(HIDDEN_SECONDS)
            // Without a wait, SQS may answer "empty" for a queue that is not.
            .wait_time_seconds(2);
        let received = request.send().await;
        let received =
            received.context("could not read dead letters (needs sqs:ReceiveMessage)")?;
        Ok(received.messages.unwrap_or_default())
    }
}

#[async_trait]
impl DeadLetters for DeadLetterQueue {
    async fn count(&mut self) -> Result<u64> {
        self.stack.queue_depth(OUTPUT).await
    }

    async fn next(&mut self) -> Result<Option<SqsMessage>> {
        while self.unread.is_empty() {
            let letters = self.receive().await?;
            if letters.is_empty() {
                break;
            }
            for letter in letters {
                let (id, receipt) = (letter.message_id.clone(), letter.receipt_handle.clone());
                // In a long run, a letter that stays becomes visible again.
                let is_new = self.receipts.insert(id, receipt).is_none();
                if is_new {
                    self.unread.push_back(as_event(letter));
                }
            }
        }
        Ok(self.unread.pop_front())
    }

    async fn delete(&mut self, letter: &SqsMessage) -> Result<()> {
        let receipt = self.receipts.remove(&letter.message_id).flatten();
        let request = self.sqs.delete_message().queue_url(&self.url);
        let deleted = request.set_receipt_handle(receipt).send().await;
        deleted.context("could not delete handled dead letters (needs sqs:DeleteMessage)")?;
        Ok(())
    }

    /// This only saves time: a letter that is not put back shows again after [`HIDDEN_SECONDS`].
    async fn put_back(&mut self) -> Result<()> {
        let receipts = Vec::from_iter(self.receipts.drain().filter_map(|(_, receipt)| receipt));
        for receipts in receipts.chunks(AT_ONCE) {
            let show = |receipt| {
                let request = self.sqs.change_message_visibility().queue_url(&self.url);
                request.receipt_handle(receipt).visibility_timeout(0).send()
            };
            let shown = try_join_all(receipts.iter().map(show)).await;
            shown.context("could not put back dead letters (needs sqs:ChangeMessageVisibility)")?;
        }
        Ok(())
    }
}

/// The message as Lambda would pass it to the consumer.
fn as_event(letter: Message) -> SqsMessage {
    let mut message = SqsMessage::default();
    message.message_id = letter.message_id;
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
