//! One account's relay, and what it is made of.

use std::sync::Arc;

use async_trait::async_trait;
use mirror_model::{Account, Time};
use mirror_pipeline::feed::Feed;
use mirror_pipeline::{ConfigStore, Intake, Mirror, Problem, Store, StoreResult};
use mirror_query::Queries;
use mirror_signature::Secret;

use crate::mail_server::MailServerSource;
use crate::slots::Slots;
use crate::transport::Transport;

/// The source of secrets, ids and jitter.
pub trait Random: Send + Sync {
    fn fill(&self, bytes: &mut [u8]);
}

struct SystemRandom;

impl Random for SystemRandom {
    fn fill(&self, bytes: &mut [u8]) {
        getrandom::fill(bytes).expect("the operating system gives random bytes");
    }
}

/// The account's signing secret, with which `vendor` destinations are signed.
#[async_trait]
pub trait SigningSecret: Send + Sync {
    /// `None` if it is not set, or cannot be read at the moment.
    async fn current(&self) -> Option<Secret>;
}

#[async_trait]
impl SigningSecret for Option<Secret> {
    async fn current(&self) -> Option<Secret> {
        self.clone()
    }
}

pub struct Relay {
    pub(crate) account: Account,
    pub(crate) mirror: Arc<Mirror>,
    pub(crate) feed: Feed,
    pub(crate) config: Arc<dyn ConfigStore>,
    pub(crate) transport: Arc<dyn Transport>,
    pub(crate) signing_secret: Arc<dyn SigningSecret>,
    /// Whether its account is a further one, whose alerts say so.
    pub(crate) is_further: bool,
    pub(crate) slots: Slots,
    random: Arc<dyn Random>,
    pub(crate) queries: Queries,
    pub(crate) mail_server: MailServerSource,
    intake: Arc<dyn Intake>,
}

impl Relay {
    /// `intake` and `config` are those of the account that `queries` has open.
    pub fn new(
        queries: Queries,
        intake: Arc<dyn Intake>,
        config: Arc<dyn ConfigStore>,
        transport: Arc<dyn Transport>,
    ) -> Self {
        Self {
            account: queries.mirror().account().clone(),
            mirror: queries.mirror().clone(),
            feed: queries.feed().clone(),
            mail_server: MailServerSource {
                of_process: None,
                first_account: config.clone(),
            },
            config,
            transport,
            signing_secret: Arc::new(None),
            is_further: false,
            slots: Slots::default(),
            random: Arc::new(SystemRandom),
            queries,
            intake,
        }
    }

    pub fn with_signing_secret(self, signing_secret: Arc<dyn SigningSecret>) -> Self {
        Self {
            signing_secret,
            ..self
        }
    }

    pub fn with_mail_server(self, mail_server: MailServerSource) -> Self {
        Self {
            mail_server,
            ..self
        }
    }

    /// Whether an `email` destination can do without a URL.
    pub async fn has_mail_server(&self) -> StoreResult<bool> {
        let is_stored = self.mail_server.current().await?.is_some();
        Ok(is_stored || self.settings().await?.value.was_given_mail_server)
    }

    /// The most stars that a poor review has, unless a destination says otherwise.
    pub async fn max_rating(&self) -> StoreResult<u8> {
        Ok(self.settings().await?.value.max_rating)
    }

    /// Has it share one bound with the process's other relays.
    pub fn sharing(self, slots: &Slots) -> Self {
        let slots = slots.clone();
        Self { slots, ..self }
    }

    /// Has its alerts name the account, and their commands too.
    pub fn of_further_account(self) -> Self {
        Self {
            is_further: true,
            ..self
        }
    }

    /// The mirror's problems, other than those that the roster shows by itself.
    pub(crate) async fn mirror_problems(&self) -> StoreResult<Vec<Problem>> {
        self.queries.problems(&self.intake.report().await?).await
    }

    /// The account's label, unless it is the first.
    pub(crate) fn further_label(&self) -> Option<&Account> {
        Some(self.mirror.account()).filter(|_| self.is_further)
    }

    /// For a test that must go the same way each time.
    pub fn with_random(self, random: Arc<dyn Random>) -> Self {
        Self { random, ..self }
    }

    pub fn feed(&self) -> &Feed {
        &self.feed
    }

    pub(crate) fn store(&self) -> &dyn Store {
        self.mirror.store()
    }

    pub(crate) fn now(&self) -> Time {
        self.mirror.now()
    }

    pub(crate) fn random_bytes<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        self.random.fill(&mut bytes);
        bytes
    }

    /// At least 0, and less than 1.
    pub(crate) fn chance(&self) -> f64 {
        f64::from(u16::from_le_bytes(self.random_bytes())) / 65_536.0
    }
}
