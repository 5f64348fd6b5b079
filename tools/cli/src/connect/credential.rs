//! The ways in which a user hands over an API key or a signing secret.
//!
//! It is never an argument, which would show in the shell's history and the process list.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};
use mirror_deployment::Credential;
use secrecy::SecretString;

use crate::output::say;
use crate::target::Target;

/// The value from the environment, else from a prompt if there is a terminal. `if_blank` tells the
/// user what an empty answer does.
pub(crate) fn ask(credential: Credential, if_blank: &str) -> Result<Option<SecretString>> {
    let variable = credential.variable();
    if let Some(value) = mirror_aws::secret_variable(variable)? {
        say(format!("Using the {credential} in {variable}."))?;
        return clean(credential, &value);
    }
    if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return Ok(None);
    }
    let prompt = format!("Paste the {credential} (hidden; Enter alone {if_blank})");
    let question = dialoguer::Password::new().with_prompt(prompt);
    clean(credential, &question.allow_empty_password(true).interact()?)
}

/// The value piped to standard input, if any.
pub(super) fn piped(credential: Credential) -> Result<Option<SecretString>> {
    if io::stdin().is_terminal() {
        return Ok(None);
    }
    let text = io::read_to_string(io::stdin())
        .with_context(|| format!("could not read the {credential}: pipe it in as UTF-8 text"))?;
    clean(credential, &text)
}

pub(super) async fn replace(
    target: &Target,
    credential: Credential,
    value: &SecretString,
) -> Result<()> {
    target
        .deployment
        .replace_secret(&target.label, credential, value)
        .await?;
    Ok(say(format!("Stored the {credential}."))?)
}

/// What the account's workers use.
pub(super) async fn in_use(
    target: &Target,
    credential: Credential,
) -> Result<Option<SecretString>> {
    target
        .deployment
        .secrets()
        .secret(&target.label, credential)
        .await
}

fn clean(credential: Credential, text: &str) -> Result<Option<SecretString>> {
    let text = text.trim_start_matches('\u{feff}').trim();
    ensure!(
        text.chars().all(|letter| letter.is_ascii_graphic()),
        "the {credential} holds a space, a line break or a character that is not ASCII: give the value alone, \
         as the vendor shows it. Nothing was stored"
    );
    ensure!(
        !mirror_aws::is_quoted(text),
        "the {credential} has quotes around it: give the value alone. Nothing was stored"
    );
    Ok((!text.is_empty()).then(|| text.into()))
}
