//! The two values that a mirror keeps, in Secrets Manager or in its directory, and the ways a user hands them over.

use std::fmt;
use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};
use aws_sdk_secretsmanager::Client;
use mirror_server::{DataDir, LocalSecret};
use secrecy::{ExposeSecret, SecretString};

use super::shared_secret;
use crate::output::say;
use crate::stack::Stack;
use crate::target::Place;

const READ_PERMISSION: &str = "secretsmanager:GetSecretValue";
const WRITE_PERMISSION: &str = "secretsmanager:PutSecretValue";
const SHARED_PERMISSIONS: &str =
    "secretsmanager:CreateSecret, GetSecretValue, PutSecretValue and UpdateSecretVersionStage";

#[derive(Clone, Copy)]
pub(crate) enum Credential {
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
    pub(crate) fn variable(self) -> &'static str {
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
    pub(crate) fn ask(self, if_blank: &str) -> Result<Option<SecretString>> {
        if let Some(value) = mirror_aws::secret_variable(self.variable())? {
            say(format!("Using the {self} in {}.", self.variable()))?;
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
    pub(crate) fn piped(self) -> Result<Option<SecretString>> {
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
            Self::ApiKey => dir.api_key(),
            Self::SigningSecret => dir.signing_secret(),
        }
    }

    /// The variable from which the directory's running server took it, if it did.
    pub(crate) fn variable_of_server(self, dir: &DataDir) -> Result<Option<String>> {
        let server = dir.heartbeat()?.filter(|_| dir.is_served());
        Ok(server.and_then(|server| match self {
            Self::ApiKey => server.key_variable,
            Self::SigningSecret => server.secret_variable,
        }))
    }

    /// What the mirror holds now. For a directory, that is what a `serve` started here would use.
    pub(crate) async fn stored(self, place: &Place) -> Result<Option<SecretString>> {
        let stack = match place {
            Place::Local(dir) => return Ok(self.of_directory(dir)?.current()),
            Place::Deployed(stack) => stack,
        };
        let source = match self {
            Self::ApiKey => stack.api_key()?,
            Self::SigningSecret => stack.signing_secret()?,
        };
        let loaded = source.load().await;
        loaded.with_context(|| format!("could not read the {self} (needs {READ_PERMISSION})"))
    }

    /// The same, but never from this process's variables, which may be meant for another account.
    pub(crate) async fn kept(self, place: &Place) -> Result<Option<SecretString>> {
        match place {
            Place::Local(dir) => Ok(self.of_directory(dir)?.in_own_file()),
            Place::Deployed(_) => self.stored(place).await,
        }
    }

    pub(crate) async fn store(self, place: &Place, value: &SecretString) -> Result<()> {
        match place {
            Place::Local(dir) => self.of_directory(dir)?.store(value)?,
            Place::Deployed(stack) if place.is_further() => {
                self.set_for_further(stack, Some(value.expose_secret()))
                    .await?;
            }
            Place::Deployed(stack) => self.store_in(stack, value).await?,
        }
        say(format!("Stored the {self}."))?;
        Ok(())
    }

    /// With `None`, it removes the value.
    pub(crate) async fn set_for_further(self, stack: &Stack, value: Option<&str>) -> Result<()> {
        let name = stack.output(match self {
            Self::ApiKey => "ApiKeysName",
            Self::SigningSecret => "SigningSecretsName",
        })?;
        let (client, account) = (Client::new(&stack.config), stack.account()?);
        let set = shared_secret::set(&client, name, &account, value).await;
        set.with_context(|| format!("could not change the {self} (needs {SHARED_PERMISSIONS})"))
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
