//! `alert test`: proves that alerts arrive.

use anyhow::{Context, Result, bail};
use mirror_deployment::Config;
use mirror_model::Alert;
use mirror_server::DataDir;

use crate::mail::MailArgs;
use crate::output::say;
use crate::target::TargetArgs;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Send a test alert the way that real ones go
    Test {
        #[command(flatten)]
        target: TargetArgs,

        #[command(flatten)]
        mail: MailArgs,
    },
}

pub(crate) async fn run(Command::Test { target, mail }: Command) -> Result<()> {
    let alert = Alert::test();
    match &target.mirror.data_dir {
        Some(path) => {
            let dir = DataDir::open(path, Config::load()?)?;
            let mailer = mail.mailer(&dir).await?.context("there is no recipient: give --alert-email or set MIRROR_ALERT_EMAIL, as for `serve`")?;
            let sent = mailer.deliver(&alert).await?;
            if let Some((address, error)) = sent.unreached.first() {
                bail!("{address}: {error}");
            }
            match sent.file {
                Some(file) => say(format!(
                    "No --smtp-url is set, so the test alert is in {}",
                    file.display()
                ))?,
                None => say("The mail server took the test alert.")?,
            }
        }
        None => {
            let topic = target.mirror.stack().await?.alert_email().context(
                "this stack sends no alerts: set alertEmail in its settings and run `make deploy`",
            )?;
            if let Some(cause) = topic.send_alert(&alert).await.error {
                bail!("the test alert was not sent (needs sns:Publish): {cause}");
            }
            say(
                "Sent. If it does not arrive, confirm the subscription in the mail that AWS sent after the deploy.",
            )?;
        }
    }
    Ok(())
}
