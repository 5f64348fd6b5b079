//! A stack's evidence of whether webhooks are getting in: its queues, its alarms and its secrets.

use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use mirror_aws::{SecretSource, describe};
use mirror_model::Account;
use mirror_pipeline::{
    Alarm, Document, Intake, IntakeReport, Problem, Store, StoreError, StoreResult,
};
use mirror_store::DynamoStore;

use super::parts::Stack;
use crate::account::OpenAccount;
use crate::host::Credential;

/// The item of the `control` table that tells a process which may not read the signing secret
/// whether there is one.
const SECRET_NOTE: &str = "lacks_secret";

pub(super) struct StackIntake {
    stack: Stack,
    is_first: bool,
    store: DynamoStore,
    secret: Option<SecretSource>,
    /// A secret is replaced and never unset, so it is read only until it has been found.
    has_secret: AtomicBool,
}

#[async_trait]
impl Intake for StackIntake {
    /// Only the dead letters must be readable. The rest is left out if the caller may not read it.
    async fn report(&self) -> StoreResult<IntakeReport> {
        let (stack, name) = (&self.stack, &self.stack.name);
        let (depths, lacks_secret, raised) = tokio::join!(
            self.depths(),
            self.lacks_secret(),
            stack.raised_alarms.read(&stack.aws, name)
        );
        let ((dead_letters, waiting), lacks_secret) = (depths?, lacks_secret?);
        let unchecked = raised.as_ref().err().map(|error| {
            format!(
                "the alarms were not checked, so refused webhooks would not show (needs cloudwatch:DescribeAlarms): {}",
                describe(error)
            )
        });
        let is_its_own = |alarm: &Alarm| self.is_first || alarm.hits_every_account();
        let raised = raised.into_iter().flatten().filter(is_its_own);
        let problem = |alarm| Problem::Alarm {
            stack: name.clone(),
            alarm,
        };
        Ok(IntakeReport {
            dead_letters,
            waiting,
            lacks_secret,
            expects_webhooks: !lacks_secret,
            unchecked,
            alarms: raised.map(problem).collect(),
            ..IntakeReport::default()
        })
    }
}

impl StackIntake {
    pub(super) fn new(stack: &Stack, account: &Account, store: DynamoStore) -> Self {
        Self {
            stack: stack.clone(),
            is_first: *account == stack.first,
            store,
            secret: stack.secret_source(account, Credential::SigningSecret).ok(),
            has_secret: false.into(),
        }
    }

    /// The queues are shared, so their figures are no further account's to see.
    async fn depths(&self) -> StoreResult<(u64, u64)> {
        if !self.is_first {
            return Ok((0, 0));
        }
        let (dead_letters, waiting) = tokio::join!(
            self.stack.queue_depth("DeadLetterQueueUrl"),
            self.stack.queue_depth("QueueUrl")
        );
        let dead_letters =
            dead_letters.map_err(|error| StoreError::Unavailable(describe(&*error)))?;
        Ok((dead_letters, waiting.unwrap_or_default()))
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
}

impl Stack {
    /// Notes whether the account has a signing secret, for the web function, which may not read it.
    /// Once this has returned true, there is no need to call it again.
    pub async fn note_secret(&self, account: &OpenAccount) -> StoreResult<bool> {
        let intake = StackIntake::new(self, account.label(), (*account.store).clone());
        let Some(lacks) = intake.read_lack_of_secret().await else {
            return Ok(false);
        };
        let note = account.store.document(SECRET_NOTE).await?;
        if note.as_ref().is_some_and(|note| note.body == true) != lacks {
            let document = Document::over(note.as_ref(), SECRET_NOTE, lacks.into());
            // On a conflict, another copy of the function has just written the same.
            let _ = account.store.put_document(&document).await?;
        }
        Ok(!lacks)
    }
}
