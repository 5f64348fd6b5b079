//! The REST clients for whichever API keys are set at the moment.
//!
//! The keys are read on every run, so that one set by `setup` is used within a minute.

use std::collections::BTreeMap;

use lambda_runtime::Error;
use mirror_aws::{SecretError, SecretSource};
use mirror_deployment::stack::Stack;
use mirror_deployment::{Config, Credential, Deployment};
use mirror_pipeline::Member;
use mirror_vendor::Client;
use secrecy::SecretString;

pub(crate) struct Keys {
    config: Config,
    first_source: SecretSource,
    further_source: SecretSource,
    /// Each is unset until it has been read.
    first: Option<Option<SecretString>>,
    further: Option<BTreeMap<String, SecretString>>,
    /// Sharing it saves a connection and parsing certificates.
    shared_client: Option<Client>,
}

impl Keys {
    pub(crate) fn new(deployment: &Deployment, stack: &Stack) -> Self {
        // Under `cargo lambda watch` there may be no secret to read.
        let no_key = |_| SecretSource::fixed(None);
        Self {
            config: deployment.config().clone(),
            first_source: (stack.secret_source(deployment.first(), Credential::ApiKey))
                .unwrap_or_else(no_key),
            further_source: stack
                .shared_secret(Credential::ApiKey)
                .unwrap_or_else(no_key),
            first: None,
            further: None,
            shared_client: None,
        }
    }

    /// One for each member, of which the first account is the first. `None` if it has no key.
    pub(crate) async fn clients(
        &mut self,
        members: &[Member],
    ) -> Vec<Result<Option<Client>, Error>> {
        let mut keys = vec![latest(&mut self.first, self.first_source.load().await)];
        if members.len() > 1 {
            let by_label = latest(
                &mut self.further,
                self.further_source.load_by_account().await,
            );
            keys.extend(members[1..].iter().map(|member| match &by_label {
                Ok(by_label) => Ok(by_label.get(&member.account.to_string()).cloned()),
                Err(cause) => Err(cause.clone()),
            }));
        }
        keys.into_iter().map(|key| self.client(key?)).collect()
    }

    fn client(&mut self, key: Option<SecretString>) -> Result<Option<Client>, Error> {
        let Some(key) = key else {
            return Ok(None);
        };
        let shared = match self.shared_client.take() {
            Some(shared) => shared,
            None => self.config.vendor(&key)?,
        };
        Ok(Some(self.shared_client.insert(shared).with_key(&key)?))
    }
}

/// What was read just now, or else what was read before.
fn latest<T: Clone>(last: &mut Option<T>, read: Result<T, SecretError>) -> Result<T, String> {
    match (read, last) {
        (Ok(value), last) => Ok(last.insert(value).clone()),
        (Err(error), Some(last)) => {
            tracing::warn!(%error, "going on with the last API key");
            Ok(last.clone())
        }
        (Err(error), None) => Err(error.to_string()),
    }
}
