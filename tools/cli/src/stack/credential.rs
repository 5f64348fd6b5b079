//! The two values that a stack keeps in Secrets Manager, and the ways a user hands them over.

use std::fmt;
use std::io::{self, IsTerminal};

use anyhow::{Context, Result, anyhow, bail, ensure};
use aws_sdk_secretsmanager::Client;
use mirror_aws::SecretSource;
use mirror_model::ApiError;
use mirror_pipeline::KeyRefusal;
use secrecy::{ExposeSecret, SecretString};

use super::Stack;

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
        if let Some(value) = mirror_aws::variable(self.variable()) {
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
        Ok((!text.is_empty()).then(|| text.into()))
    }

    /// What the stack holds now.
    pub(super) async fn stored(self, stack: &Stack) -> Result<Option<SecretString>> {
        let source = SecretSource::stored(&stack.config, self.arn(stack)?);
        let loaded = source.load().await;
        loaded.with_context(|| format!("could not read the {self} (needs {READ_PERMISSION})"))
    }

    /// Stores a new value. One that is plainly wrong is refused, because the old one may still work.
    pub(super) async fn replace(self, stack: &Stack, value: &SecretString) -> Result<()> {
        match self {
            Self::ApiKey => {
                let accepted = vendor_accepts(stack, value).await;
                ensure!(
                    accepted.context("the API key was not stored")?,
                    "Listings API rejects this API key, so it was not stored: copy it again from the vendor's \
                     dashboard, and check that the account is paid up"
                );
                if let Some(problem) = account_problem(stack, value).await? {
                    bail!("the API key was not stored: {problem}");
                }
            }
            Self::SigningSecret => {
                let key = Self::ApiKey.stored(stack).await?;
                ensure!(
                    key.is_none_or(|key| key.expose_secret() != value.expose_secret()),
                    "that is the API key, so it was not stored: the signing secret is generated on the \
                     Webhooks page of the vendor's dashboard"
                );
            }
        }
        Client::new(&stack.config)
            .put_secret_value()
            .secret_id(self.arn(stack)?)
            .secret_string(value.expose_secret())
            .send()
            .await
            .with_context(|| format!("could not store the {self} (needs {WRITE_PERMISSION})"))?;
        println!("Stored the {self}.");
        Ok(())
    }
}

/// Whether the vendor accepts an API key. Finding out costs one REST call.
pub(super) async fn vendor_accepts(stack: &Stack, key: &SecretString) -> Result<bool> {
    let base_url = vendor_url(stack)?;
    match mirror_vendor::check_key(&base_url, key.clone()).await {
        Ok(()) => Ok(true),
        Err(ApiError::KeyRejected) => Ok(false),
        Err(error) => Err(anyhow!(error).context(format!(
            "could not check the API key with {base_url}; try again in a minute"
        ))),
    }
}

/// If a key is not that of the account which the stack mirrors, says so and names the fix.
pub(super) async fn account_problem(stack: &Stack, key: &SecretString) -> Result<Option<String>> {
    let vendor = mirror_vendor::Client::new(&vendor_url(stack)?, key.clone())?;
    let unchecked = "could not check whose account the API key is (needs to read the three tables)";
    match stack
        .mirror()
        .await
        .context(unchecked)?
        .check_key(&vendor)
        .await
    {
        Ok(()) => Ok(None),
        Err(KeyRefusal::NotThisAccount(problem)) => Ok(Some(problem)),
        Err(error) => Err(anyhow!(error).context(unchecked)),
    }
}

fn vendor_url(stack: &Stack) -> Result<String> {
    match mirror_aws::variable("LISTINGSAPI_BASE_URL") {
        Some(url) => Ok(url),
        None => Ok(stack.output("VendorBaseUrl")?.to_owned()),
    }
}
