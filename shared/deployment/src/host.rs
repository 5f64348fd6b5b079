//! All that differs between a directory and a stack.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use aws_lambda_events::sqs::SqsMessage;
use mirror_model::Account;
use mirror_pipeline::removals::{SpareCopy, TextHolder};
use mirror_pipeline::{Bus, Intake};
use mirror_relay::SigningSecret;
use secrecy::SecretString;

#[async_trait]
pub trait Host: Send + Sync {
    /// How a command line names it, as in `--stack prod`.
    fn flag(&self) -> String;

    /// Whether its workers run. A stack's always do, and a directory's while it is served.
    fn is_running(&self) -> bool;

    /// Whether a caller may be allowed only some of its tables. The `config` table holds secrets, so
    /// whoever monitors a stack may have no access to it.
    fn may_deny_access(&self) -> bool {
        false
    }

    /// Whether its workers are on another network than this process, and may reach other hosts.
    fn runs_elsewhere(&self) -> bool {
        false
    }

    /// Where it receives the first account's webhooks. `None` while it is not running.
    fn webhook_url(&self) -> Result<Option<String>>;

    fn secrets(&self) -> &dyn Secrets;

    fn intake(&self, account: &Account) -> Arc<dyn Intake>;

    fn bus(&self) -> Result<Arc<dyn Bus>>;

    /// The account whose queue has this one's webhooks. A stack's accounts share the first's.
    fn queue_owner(&self, account: &Account) -> Account;

    fn dead_letters(&self, account: &Account) -> Result<Box<dyn DeadLetters>>;

    /// Says that there is new work. This only saves time, since the workers also look every minute.
    fn wake_reconciler(&self, _account: &Account) {}

    /// Starts a run for these accounts' early reads, and does not wait for it.
    async fn start_reconciler(&self, _accounts: &[Account]) {}

    /// Says that there is something to send. This too only saves time.
    async fn wake_relay(&self, _accounts: &[Account]) {}

    /// Whether the log may have entries that no worker is going to number.
    fn has_unnumbered_entries(&self) -> Result<bool> {
        Ok(false)
    }

    /// Creates whatever an account lacks outside the tables.
    async fn prepare_account(&self, _account: &Account) -> Result<()> {
        Ok(())
    }

    /// Deletes the secrets of a further account that has been removed.
    async fn close_account(&self, account: &Account) -> Result<()>;

    /// Deletes all else that a closed account has outside the tables.
    fn delete_account(&self, _account: &Account) -> Result<()> {
        Ok(())
    }

    /// How long the workers may go on with an account after it has been closed.
    fn lingers_for(&self) -> Duration {
        Duration::ZERO
    }

    /// Where the list of removals has its spare copy, if not in the `config` table.
    fn spare_removals(&self, _account: &Account) -> Option<Arc<dyn SpareCopy>> {
        None
    }

    /// Its own files that can hold a review's text.
    fn text_holder(&self, _account: &Account) -> Option<Arc<dyn TextHolder>> {
        None
    }

    /// Its places that can hold a review's text, and that no erasure reaches.
    fn out_of_reach(&self) -> &'static [&'static str];

    /// Where it still has an account that has been purged, if anywhere.
    fn keeps_of_purged_account(&self) -> Option<&'static str> {
        None
    }
}

/// The two values that each account has from the vendor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Credential {
    #[strum(to_string = "API key")]
    ApiKey,
    #[strum(to_string = "signing secret")]
    SigningSecret,
}

impl Credential {
    pub fn variable(self) -> &'static str {
        match self {
            Self::ApiKey => "LISTINGSAPI_KEY",
            Self::SigningSecret => "LISTINGSAPI_WEBHOOK_SECRET",
        }
    }
}

#[async_trait]
pub trait Secrets: Send + Sync {
    /// What the workers use. For a directory, that is what a `serve` started here would use.
    async fn secret(
        &self,
        account: &Account,
        credential: Credential,
    ) -> Result<Option<SecretString>>;

    /// The same, but never from this process's variables, which may be meant for another account.
    async fn stored_secret(
        &self,
        account: &Account,
        credential: Credential,
    ) -> Result<Option<SecretString>> {
        self.secret(account, credential).await
    }

    async fn store_secret(
        &self,
        account: &Account,
        credential: Credential,
        value: &SecretString,
    ) -> Result<()>;

    async fn has_signing_secret(&self, account: &Account, value: &SecretString) -> Result<bool>;

    /// The signing secret as the relay reads it, whenever it signs.
    fn signer(&self, account: &Account) -> Arc<dyn SigningSecret>;

    /// The variable from which a running `serve` took it, if it did.
    fn variable_of_server(
        &self,
        _account: &Account,
        _credential: Credential,
    ) -> Result<Option<String>> {
        Ok(None)
    }
}

/// One look through the messages that the consumer gave up on.
#[async_trait]
pub trait DeadLetters: Send {
    async fn count(&mut self) -> Result<u64>;

    /// Gives each letter once.
    async fn next(&mut self) -> Result<Option<SqsMessage>>;

    /// Deletes the letter that [`Self::next`] gave last.
    async fn delete(&mut self, letter: &SqsMessage) -> Result<()>;

    /// Lets other readers have the letters that stay.
    async fn put_back(&mut self) -> Result<()> {
        Ok(())
    }
}
