//! What takes the place of SQS.

use std::sync::mpsc;

use aws_lambda_events::sqs::SqsMessage;
use mirror_local::queue::Queued;
use mirror_queue::Message;

/// Unlike SQS it lets repeats through, which the consumer must bear anyway.
pub(super) struct ChannelQueue(pub(super) mpsc::Sender<SqsMessage>);

impl ingest::Queue for ChannelQueue {
    async fn send(&self, sent: &Message) -> Result<(), ingest::BoxError> {
        // The consumer takes the time from the message, so the time of sending does not matter.
        let message = Queued::new(0, sent.into(), 0).to_sqs();
        Ok(self.0.send(message)?)
    }
}
