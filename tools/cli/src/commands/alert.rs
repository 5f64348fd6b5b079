//! `alert test`: proves that alerts arrive.

use anyhow::{Context, Result, anyhow};
use mirror_model::Alert;
use mirror_pipeline::AlertSink;

use crate::mail::MailArgs;
use crate::output::say;
use crate::target::{Place, TargetArgs};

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
    match target.open().await?.place {
        Place::Local(dir) => {
            let mailer = mail.mailer(&dir)?.context("there is no recipient: give --alert-email or set MIRROR_ALERT_EMAIL, as for `serve`")?;
            match mailer.deliver(&alert).await?.file {
                Some(file) => say(format!(
                    "No --smtp-url is set, so the test alert is in {}",
                    file.display()
                ))?,
                None => say("The mail server took the test alert.")?,
            }
        }
        Place::Deployed(stack) => {
            let topic = stack.optional_output("AlertTopicArn").context(
                "this stack sends no alerts: set alertEmail in its settings and run `make deploy`",
            )?;
            let sent = publisher::Sns::new(&stack.config, topic).send(&alert).await;
            sent.map_err(|cause| {
                anyhow!("the test alert was not sent (needs sns:Publish): {cause}")
            })?;
            say(
                "Sent. If it does not arrive, confirm the subscription in the mail that AWS sent after the deploy.",
            )?;
        }
    }
    Ok(())
}
