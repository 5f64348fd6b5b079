//! The REST clients for whichever API keys are set at the moment.
//!
//! The keys are read on every run, so that one set by `setup` is used within a minute.

use std::collections::BTreeMap;

use aws_config::SdkConfig;
use lambda_runtime::Error;
use mirror_aws::{SecretError, SecretSource};
use mirror_model::Account;
use mirror_vendor::Client;
use secrecy::SecretString;

pub(crate) struct Keys {
    first_source: SecretSource,
    further_source: Option<SecretSource>,
    /// Each is unset until it has been read.
    first: Option<Option<SecretString>>,
    further: Option<BTreeMap<String, SecretString>>,
    /// Sharing it saves a connection and parsing certificates.
    shared_client: Option<Client>,
}

impl Keys {
    pub(crate) fn new(config: &SdkConfig) -> Self {
        Self {
            first_source: SecretSource::from_env("LISTINGSAPI_KEY", config),
            further_source: SecretSource::of_further_accounts("MIRROR_API_KEYS", config),
            first: None,
            further: None,
            shared_client: None,
        }
    }

    pub(crate) async fn first_client(&mut self) -> Result<Option<Client>, Error> {
        let key = latest(&mut self.first, self.first_source.load().await)?.clone();
        self.client(key)
    }

    pub(crate) async fn read_further(&mut self) -> Result<(), Error> {
        if let Some(source) = &self.further_source {
            latest(&mut self.further, source.load_by_account().await)?;
        }
        Ok(())
    }

    /// With its key as of [`Self::read_further`].
    pub(crate) fn further_client(&mut self, account: &Account) -> Result<Option<Client>, Error> {
        let key = (self.further.as_ref()).and_then(|keys| keys.get(&account.to_string()));
        self.client(key.cloned())
    }

    fn client(&mut self, key: Option<SecretString>) -> Result<Option<Client>, Error> {
        let Some(key) = key else {
            return Ok(None);
        };
        let shared = match self.shared_client.take() {
            Some(shared) => shared,
            None => Client::new(&mirror_vendor::base_url_from_env(), key.clone())?,
        };
        Ok(Some(self.shared_client.insert(shared).with_key(&key)?))
    }
}

/// What was read just now, or else what was read before.
fn latest<T>(last: &mut Option<T>, read: Result<T, SecretError>) -> Result<&T, SecretError> {
    match (read, last) {
        (Ok(value), last) => Ok(last.insert(value)),
        (Err(error), Some(last)) => {
            tracing::warn!(%error, "going on with the last API key");
            Ok(last)
        }
        (Err(error), None) => Err(error),
    }
}
