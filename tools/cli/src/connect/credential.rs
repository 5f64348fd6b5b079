//! The two values that a mirror keeps, in Secrets Manager or in its directory, and the ways a user hands them over.

use std::fmt;
use std::io::{self, IsTerminal};

use anyhow::{Context, Result, anyhow, bail, ensure};
use aws_sdk_secretsmanager::Client;
use mirror_aws::SecretSource;
use mirror_model::ApiError;
use mirror_pipeline::KeyRefusal;
use mirror_server::{DataDir, LocalSecret};
use secrecy::{ExposeSecret, SecretString};

use crate::stack::Stack;
use crate::target::{Place, Target};

const READ_PERMISSION: &str = "secretsmanager:GetSecretValue";
const WRITE_PERMISSION: &str = "secretsmanager:PutSecretValue";

#[derive(Clone, Copy)]
pub(super) enum Credential {
    ApiKey,
    SigningSecret,
}

impl fmt::Display for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ApiKey => "API key",
            Self::SigningSecret => "signing secret",
        })
    }
}

impl Credential {
    pub(super) fn variable(self) -> &'static str {
        match self {
            Self::ApiKey => "LISTINGSAPI_KEY",
            Self::SigningSecret => "LISTINGSAPI_WEBHOOK_SECRET",
        }
    }

    fn arn(self, stack: &Stack) -> Result<&str> {
        stack.output(match self {
            Self::ApiKey => "ApiKeySecretArn",
            Self::SigningSecret => "WebhookSecretArn",
        })
    }

    /// The value from the environment, else from a prompt if there is a terminal. Never from an
    /// argument, which would show in the shell's history and the process list. `if_blank` tells the
    /// user what an empty answer does.
    pub(super) fn ask(self, if_blank: &str) -> Result<Option<SecretString>> {
        if let Some(value) = mirror_aws::secret_variable(self.variable())? {
            println!("Using the {self} in {}.", self.variable());
            return self.clean(&value);
        }
        if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
            return Ok(None);
        }
        let prompt = format!("Paste the {self} (hidden; Enter alone {if_blank})");
        let question = dialoguer::Password::new().with_prompt(prompt);
        let typed = question.allow_empty_password(true).interact()?;
        self.clean(&typed)
    }

    /// The value piped to standard input, if any.
    pub(super) fn piped(self) -> Result<Option<SecretString>> {
        if io::stdin().is_terminal() {
            return Ok(None);
        }
        let text = io::read_to_string(io::stdin())
            .with_context(|| format!("could not read the {self}: pipe it in as UTF-8 text"))?;
        self.clean(&text)
    }

    fn clean(self, text: &str) -> Result<Option<SecretString>> {
        let text = text.trim_start_matches('\u{feff}').trim();
        ensure!(
            text.chars().all(|letter| letter.is_ascii_graphic()),
            "the {self} holds a space, a line break or a character that is not ASCII: give the value alone, \
             as the vendor shows it. Nothing was stored"
        );
        ensure!(
            !mirror_aws::is_quoted(text),
            "the {self} has quotes around it: give the value alone. Nothing was stored"
        );
        Ok((!text.is_empty()).then(|| text.into()))
    }

    fn of_directory(self, dir: &DataDir) -> Result<LocalSecret> {
        match self {
            Self::ApiKey => LocalSecret::api_key(dir.path()),
            Self::SigningSecret => LocalSecret::signing_secret(dir.path()),
        }
    }

    /// The variable from which the directory's running server took it, if it did.
    pub(super) fn variable_of_server(self, dir: &DataDir) -> Result<Option<String>> {
        let server = dir.heartbeat()?.filter(|_| dir.is_served());
        Ok(server.and_then(|server| match self {
            Self::ApiKey => server.key_variable,
            Self::SigningSecret => server.secret_variable,
        }))
    }

    /// What the mirror holds now. For a directory, that is what a `serve` started here would use.
    pub(super) async fn stored(self, place: &Place) -> Result<Option<SecretString>> {
        let stack = match place {
            Place::Local(dir) => return Ok(self.of_directory(dir)?.current()),
            Place::Deployed(stack) => stack,
        };
        let source = SecretSource::stored(&stack.config, self.arn(stack)?);
        let loaded = source.load().await;
        loaded.with_context(|| format!("could not read the {self} (needs {READ_PERMISSION})"))
    }

    /// Stores a new value. One that is plainly wrong is refused, because the old one may still work.
    pub(super) async fn replace(self, place: &Place, value: &SecretString) -> Result<()> {
        if let Place::Local(dir) = place
            && let Some(variable) = self.variable_of_server(dir)?
        {
            let fix = match variable.ends_with("_FILE") {
                true => "write the new one to that file, which needs no restart",
                false => "change it there and restart `serve`, or start it without the variable",
            };
            bail!(
                "the {self} was not stored, because the running `serve` takes it from {variable}: {fix}"
            );
        }
        match self {
            Self::ApiKey => {
                let accepted = vendor_accepts(place, value).await;
                ensure!(
                    accepted.context("the API key was not stored")?,
                    "Listings API rejects this API key, so it was not stored: copy it again from the vendor's \
                     dashboard, and check that the account is paid up"
                );
                if let Some(problem) = account_problem(place, value).await? {
                    bail!("the API key was not stored: {problem}");
                }
            }
            Self::SigningSecret => {
                let key = Self::ApiKey.stored(place).await?;
                ensure!(
                    key.is_none_or(|key| key.expose_secret() != value.expose_secret()),
                    "that is the API key, so it was not stored: the signing secret is generated on the \
                     Webhooks page of the vendor's dashboard"
                );
            }
        }
        match place {
            Place::Local(dir) => self.of_directory(dir)?.store(value)?,
            Place::Deployed(stack) => self.store_in(stack, value).await?,
        }
        println!("Stored the {self}.");
        Ok(())
    }

    async fn store_in(self, stack: &Stack, value: &SecretString) -> Result<()> {
        Client::new(&stack.config)
            .put_secret_value()
            .secret_id(self.arn(stack)?)
            .secret_string(value.expose_secret())
            .send()
            .await
            .with_context(|| format!("could not store the {self} (needs {WRITE_PERMISSION})"))?;
        Ok(())
    }
}

/// Whether the vendor accepts an API key. Finding out costs one REST call.
pub(super) async fn vendor_accepts(place: &Place, key: &SecretString) -> Result<bool> {
    let base_url = vendor_url(place)?;
    match mirror_vendor::check_key(&base_url, key.clone()).await {
        Ok(()) => Ok(true),
        Err(ApiError::KeyRejected) => Ok(false),
        Err(error) => Err(anyhow!(error).context(format!(
            "could not check the API key with {base_url}; try again in a minute"
        ))),
    }
}

/// If a key is not that of the account which is mirrored, says so and names the fix.
pub(super) async fn account_problem(place: &Place, key: &SecretString) -> Result<Option<String>> {
    let vendor = mirror_vendor::Client::new(&vendor_url(place)?, key.clone())?;
    let unchecked = "could not check whose account the API key is (needs to read the three tables)";
    let target = Target::at(place.clone()).await.context(unchecked)?;
    match target.mirror.check_key(&vendor).await {
        Ok(()) => Ok(None),
        Err(KeyRefusal::NotThisAccount(problem)) => Ok(Some(problem)),
        Err(error) => Err(anyhow!(error).context(unchecked)),
    }
}

fn vendor_url(place: &Place) -> Result<String> {
    match (mirror_aws::variable("LISTINGSAPI_BASE_URL"), place) {
        (None, Place::Deployed(stack)) => Ok(stack.output("VendorBaseUrl")?.to_owned()),
        _ => Ok(mirror_vendor::base_url_from_env()),
    }
}
