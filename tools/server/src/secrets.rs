//! The signing secret and the API key of a local mirror.
//!
//! Each comes from its variable, else from the file that `<variable>_FILE` names, else from the
//! file that `secret set` keeps in the directory. A file is read at each use, so a new value needs
//! no restart. A further account has only its own files.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use mirror_aws::{secret_in_file, secret_variable, variable};
use mirror_deployment::{Config, Credential};
use mirror_relay::SigningSecret;
use mirror_signature::Secret;
use mirror_vendor::Client;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

use crate::files::write_private;

#[derive(Clone)]
pub struct LocalSecret {
    /// The variable that gives it, or names its file.
    variable: Option<String>,
    file: Option<PathBuf>,
    /// Where `secret set` keeps it.
    own_file: PathBuf,
    last: Arc<Mutex<Option<SecretString>>>,
}

impl LocalSecret {
    pub fn of_first_account(data_dir: &Path, credential: Credential) -> Result<Self> {
        Self::find(Some(credential.variable()), own_file(data_dir, credential))
    }

    pub(crate) fn of_further_account(folder: &Path, credential: Credential) -> Result<Self> {
        Self::find(None, own_file(folder, credential))
    }

    fn find(name: Option<&str>, own_file: PathBuf) -> Result<Self> {
        let mut value = name.map(secret_variable).transpose()?.flatten();
        let given = |suffix| {
            let name = format!("{}{suffix}", name?);
            variable(&name).map(|value| (name, value))
        };
        let (variable, file) = match (given(""), given("_FILE")) {
            (Some((name, _)), _) => (Some(name), None),
            (None, Some((name, file))) => (Some(name), Some(file.into())),
            (None, None) => {
                value = match secret_in_file(&own_file) {
                    Err(error)
                        if matches!(
                            error.kind(),
                            ErrorKind::NotFound | ErrorKind::NotADirectory
                        ) =>
                    {
                        None
                    }
                    read => {
                        read.with_context(|| format!("could not read {}", own_file.display()))?
                    }
                };
                (None, Some(own_file.clone()))
            }
        };
        Ok(Self {
            variable,
            file,
            own_file,
            last: Arc::new(Mutex::new(value.map(Into::into))),
        })
    }

    /// A file that is blank or unreadable may be in the middle of being replaced, so the last
    /// value then stands.
    pub fn current(&self) -> Option<SecretString> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(Ok(Some(value))) = self.file.as_deref().map(secret_in_file) {
            *last = Some(value.into());
        }
        last.clone()
    }

    /// What `secret set` has stored, whatever the variables say.
    pub(crate) fn in_own_file(&self) -> Option<SecretString> {
        Some(secret_in_file(&self.own_file).ok()??.into())
    }

    pub(crate) fn variable(&self) -> Option<String> {
        self.variable.clone()
    }

    /// Notes a digest of the value in use, which may come from a variable that other commands
    /// cannot see.
    pub(crate) fn note_in_use(&self, value: &SecretString) -> Result<()> {
        write_private(&self.own_file.with_extension("sha256"), digest(value))
    }

    /// Whether the account has this value: in its own file, or when it was last served.
    pub(crate) fn is_known_as(&self, value: &SecretString) -> bool {
        let noted = secret_in_file(&self.own_file.with_extension("sha256"));
        is_same(self.in_own_file().as_ref(), Some(value))
            || noted.is_ok_and(|it| it == Some(digest(value)))
    }

    /// Replaces the directory's own file in one step. Only its owner can read it.
    pub(crate) fn store(&self, value: &SecretString) -> Result<()> {
        write_private(&self.own_file, value.expose_secret())
    }

    /// The REST client, if this API key is set.
    pub fn vendor(&self, config: &Config) -> Result<Option<Client>> {
        Ok(self.current().map(|key| config.vendor(&key)).transpose()?)
    }

    pub(crate) fn parsed(&self) -> Option<Secret> {
        Secret::new(self.current()?.expose_secret()).ok()
    }
}

#[async_trait::async_trait]
impl SigningSecret for LocalSecret {
    async fn current(&self) -> Option<Secret> {
        self.parsed()
    }
}

/// Whether two readings of a secret are the same.
pub(crate) fn is_same(one: Option<&SecretString>, other: Option<&SecretString>) -> bool {
    one.map(ExposeSecret::expose_secret) == other.map(ExposeSecret::expose_secret)
}

fn own_file(folder: &Path, credential: Credential) -> PathBuf {
    folder.join(match credential {
        Credential::ApiKey => "secrets/api-key",
        Credential::SigningSecret => "secrets/signing-secret",
    })
}

fn digest(value: &SecretString) -> String {
    hex::encode(Sha256::digest(value.expose_secret()))
}
