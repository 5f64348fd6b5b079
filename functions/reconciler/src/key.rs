//! The REST client for whichever API key is set at the moment.

use std::sync::Arc;

use aws_config::SdkConfig;
use lambda_runtime::Error;
use mirror_aws::SecretSource;
use mirror_vendor::Client;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

pub(crate) struct KeyedClient {
    source: SecretSource,
    /// The last key and its client. Reusing the client saves a connection and parsing certificates.
    last: Mutex<Option<(SecretString, Arc<Client>)>>,
}

impl KeyedClient {
    pub(crate) fn new(config: &SdkConfig) -> Self {
        Self {
            source: SecretSource::from_env("LISTINGSAPI_KEY", config),
            last: Mutex::default(),
        }
    }

    /// The key is read on every run, so that one set by `setup` is used within a minute.
    pub(crate) async fn current(&self) -> Result<Option<Arc<Client>>, Error> {
        let mut last = self.last.lock().await;
        match (self.source.load().await, &*last) {
            (Ok(Some(key)), Some((known, _))) if key.expose_secret() == known.expose_secret() => {}
            (Ok(Some(key)), _) => {
                let client = Client::new(&mirror_vendor::base_url_from_env(), key.clone())?;
                *last = Some((key, Arc::new(client)));
            }
            (Ok(None), _) => *last = None,
            (Err(error), Some(_)) => tracing::warn!(%error, "going on with the last API key"),
            (Err(error), None) => return Err(error.into()),
        }
        Ok(last.as_ref().map(|(_, client)| Arc::clone(client)))
    }
}
