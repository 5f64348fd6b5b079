//! A stack's evidence of whether webhooks are getting in: its queues, its alarms and its secrets.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use aws_sdk_sqs::types::QueueAttributeName;
use mirror_aws::{SecretSource, describe};
use mirror_pipeline::{Document, Intake, IntakeReport, Store, StoreError, StoreResult};

use super::{StackHost, alarms};

/// The item of the `control` table that tells a process which may not read the signing secret
/// whether there is one.
const SECRET_NOTE: &str = "lacks_secret";

pub(super) struct StackIntake {
    pub(super) stack: StackHost,
    pub(super) is_first: bool,
    pub(super) store: Arc<dyn Store>,
    pub(super) secret: Option<SecretSource>,
    /// A secret is replaced and never unset, so it is read only until it has been found.
    pub(super) has_secret: AtomicBool,
}

#[async_trait]
impl Intake for StackIntake {
    /// Only the dead letters must be readable. The rest is left out if the caller may not read it.
    async fn report(&self) -> StoreResult<IntakeReport> {
        let stack = &self.stack;
        let (depths, lacks_secret, raised) =
            tokio::join!(self.depths(), self.lacks_secret(), stack.raised_alarms());
        let mut report = IntakeReport::default();
        (report.dead_letters, report.waiting) = depths?;
        report.lacks_secret = lacks_secret?;
        report.expects_webhooks = !report.lacks_secret;
        match raised {
            Ok(raised) => {
                report.alarms = alarms::problems(&stack.wiring.name, &raised, self.is_first)
            }
            Err(cause) => {
                report.unchecked = Some(format!(
                    "the alarms were not checked, so refused webhooks would not show (needs cloudwatch:DescribeAlarms): {cause}"
                ))
            }
        }
        Ok(report)
    }
}

impl StackIntake {
    /// The queues are shared, so their figures are no further account's to see.
    async fn depths(&self) -> StoreResult<(u64, u64)> {
        if !self.is_first {
            return Ok((0, 0));
        }
        let (sqs, wiring) = (&self.stack.sqs, &self.stack.wiring);
        let (dead_letters, waiting) = tokio::join!(
            queue_depth(sqs, &wiring.dead_letter_queue_url),
            queue_depth(sqs, &wiring.queue_url)
        );
        let unavailable = |error| {
            StoreError::Unavailable(format!(
                "could not count the messages (needs sqs:GetQueueAttributes): {}",
                describe(&error)
            ))
        };
        Ok((
            dead_letters.map_err(unavailable)?,
            waiting.unwrap_or_default(),
        ))
    }

    async fn lacks_secret(&self) -> StoreResult<bool> {
        if let Some(lacks) = self.read_lack_of_secret().await {
            return Ok(lacks);
        }
        let note = self.store.document(SECRET_NOTE).await?;
        Ok(note.is_some_and(|note| note.body == true))
    }

    /// `None` if this process may not read the secret.
    async fn read_lack_of_secret(&self) -> Option<bool> {
        if !self.has_secret.load(Ordering::Relaxed) {
            let stored = self.secret.as_ref()?.load().await.ok()?;
            self.has_secret.store(stored.is_some(), Ordering::Relaxed);
        }
        Some(!self.has_secret.load(Ordering::Relaxed))
    }

    /// Returns whether there is a secret.
    pub(super) async fn note_secret(&self) -> StoreResult<bool> {
        let Some(lacks) = self.read_lack_of_secret().await else {
            return Ok(false);
        };
        let note = self.store.document(SECRET_NOTE).await?;
        if note.as_ref().is_some_and(|note| note.body == true) != lacks {
            let document = Document::over(note.as_ref(), SECRET_NOTE, lacks.into());
            // On a conflict, another copy of the function has just written the same.
            let _ = self.store.put_document(&document).await?;
        }
        Ok(!lacks)
    }
}

/// How many messages a queue holds. SQS's figure can trail by a minute.
pub async fn queue_depth(
    client: &aws_sdk_sqs::Client,
    queue_url: &str,
) -> Result<u64, aws_sdk_sqs::Error> {
    let counted = (client.get_queue_attributes().queue_url(queue_url))
        .attribute_names(QueueAttributeName::ApproximateNumberOfMessages)
        .attribute_names(QueueAttributeName::ApproximateNumberOfMessagesNotVisible)
        .send()
        .await?;
    let counts = counted.attributes.unwrap_or_default().into_values();
    Ok(counts.filter_map(|count| count.parse::<u64>().ok()).sum())
}
