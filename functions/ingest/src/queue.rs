//! Where verified webhooks go, and the implementation for SQS.

use aws_sdk_sqs::Client;
use aws_sdk_sqs::types::{MessageAttributeValue, QueueAttributeName};
use mirror_queue::Message;

use crate::BoxError;

/// Where verified bodies go.
pub trait Queue: Sync {
    /// `Ok` means that the message is stored. One message may be sent several times, even at
    /// once, so the queue should deduplicate by [`Message::hash`] within a [`Message::group`].
    fn send(&self, message: &Message) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// Prepares for the first send. This only saves time.
    fn warm_up(&self) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// An SQS FIFO queue.
#[derive(Clone, Debug)]
pub struct SqsQueue {
    client: Client,
    url: String,
}

impl SqsQueue {
    /// Ingest does its own retrying, so `client` needs none.
    pub fn new(client: Client, url: impl Into<String>) -> Self {
        Self {
            client,
            url: url.into(),
        }
    }
}

impl Queue for SqsQueue {
    async fn send(&self, message: &Message) -> Result<(), BoxError> {
        // Each body is a message group of its own, so one bad message holds up no other. Order is
        // not worth keeping, since the vendor does not send in order.
        let mut request = self
            .client
            .send_message()
            .queue_url(&self.url)
            .message_body(message.body())
            .message_group_id(message.group())
            .message_deduplication_id(message.hash());
        for (name, value) in message.attributes() {
            let value = MessageAttributeValue::builder()
                .data_type("String")
                .string_value(value)
                .build()?;
            request = request.message_attributes(name, value);
        }
        request.send().await?;
        Ok(())
    }

    /// The point of this call is the TLS connection that it leaves open, even if it is refused.
    async fn warm_up(&self) {
        let request = self
            .client
            .get_queue_attributes()
            .queue_url(&self.url)
            .attribute_names(QueueAttributeName::FifoQueue);
        if let Err(error) = request.send().await {
            let cause = mirror_aws::describe(&error);
            tracing::warn!(cause, "the queue could not be read during init");
        }
    }
}
