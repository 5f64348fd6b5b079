//! `restore FILE --data-dir`, and what it leaves for a person to do.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use mirror_deployment::{Config, Credential};
use mirror_server::{DataDir, Restore, RestoreOptions};

use super::args::Args;
use super::report::{report_emptied, report_records, report_settled};
use crate::interrupt::remove_on_signal;
use crate::output::say;
use crate::target::Target;

pub(super) async fn restore(args: &Args, path: &Path) -> Result<()> {
    ensure!(
        args.target.account.is_none(),
        "a backup holds every account, and is restored whole: leave out --account"
    );
    let file = args.file.as_deref();
    let file = file.context("name the backup, as in `restore mirror.zip --data-dir DIR`")?;
    let options = RestoreOptions {
        keep_keys: args.keep_keys,
        replace: args.replace,
    };
    let restore = Restore::into_directory(path, options);
    remove_on_signal(&restore.scratch)?;
    let restored = restore.from(file).await?;

    // The backup has its own labels, whatever the variables say.
    let dir = DataDir::open(path, Config::default())?;
    let target = Target::in_directory(&dir).await?;
    say(format!(
        "Restored {} from the backup of {}.",
        path.display(),
        restored.taken_at
    ))?;
    if restored.kept_newer {
        say(
            "Its tables could still be read, so all that is newer stays: records, webhooks, destinations and keys.",
        )?;
    }
    if restored.has_gaps {
        say(
            "Its tables were damaged. All that could be read of them is kept, and some items could not be.",
        )?;
    }
    report_records(restored.records)?;
    for label in &restored.left_out {
        say(format!(
            "Left out the backup's account {label}, which has been purged since."
        ))?;
    }
    for label in &restored.emptied {
        report_emptied(&target.of_account(label))?;
    }
    for (label, settled) in &restored.settled {
        report_settled(&target.of_account(label), settled)?;
    }
    if restored.lacks_removals {
        say(
            "Nothing here says what was removed after the backup: repeat any `erase`, `purge` or `account remove` since then.",
        )?;
    }
    if let Some(aside) = &restored.set_aside {
        say(format!(
            "The earlier files are in {}: delete it once all is well. The next erasure or purge deletes it too.",
            aside.display()
        ))?;
    }
    for account in target.every_account().await? {
        report_missing_secrets(&dir, &account).await?;
    }
    Ok(say(format!("Start {}.", target.serve_command()))?)
}

/// A backup holds neither secret.
async fn report_missing_secrets(dir: &DataDir, target: &Target) -> Result<()> {
    let served = dir
        .of_account(&target.label)
        .heartbeat()?
        .unwrap_or_default();
    let had_key = !target.open().await?.mirror().readable().await?.is_empty();
    let key_effect = match had_key {
        true => "so nothing since the backup is recovered",
        false => "as when the backup was made, so lost webhooks are not recovered",
    };
    for (credential, variable, words, effect) in [
        (
            Credential::SigningSecret,
            served.secret_variable,
            "secret set",
            "so every webhook would be refused",
        ),
        (
            Credential::ApiKey,
            served.key_variable,
            "secret set --api-key",
            key_effect,
        ),
    ] {
        if variable.is_some()
            || target
                .deployment
                .secrets()
                .stored_secret(&target.label, credential)
                .await?
                .is_some()
        {
            continue;
        }
        let mut fix = format!("run {}", target.command(words));
        if target.is_first() {
            fix += &format!(", or start `serve` with {}", credential.variable());
        }
        say(format!(
            "The account {} has no {credential} here, {effect}: {fix}.",
            target.label
        ))?;
    }
    Ok(())
}
