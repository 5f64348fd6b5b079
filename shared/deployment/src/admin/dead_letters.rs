//! Works through the messages that the consumer gave up on.

use std::time::Instant;

use anyhow::Result;
use aws_lambda_events::sqs::SqsMessage;
use mirror_model::Account;

use crate::deployment::Deployment;

impl Deployment {
    /// Passes each letter in the account's queue to `handle` once, and deletes those for which it
    /// returns true. The others stay in the queue.
    pub async fn drain_dead_letters(
        &self,
        label: &Account,
        deadline: Option<Instant>,
        mut handle: impl AsyncFnMut(&SqsMessage) -> bool,
    ) -> Result<()> {
        let mut letters = self.host().dead_letters(label)?;
        while deadline.is_none_or(|deadline| Instant::now() < deadline)
            && let Some(letter) = letters.next().await?
        {
            if handle(&letter).await {
                letters.delete(&letter).await?;
            }
        }
        letters.put_back().await
    }
}
