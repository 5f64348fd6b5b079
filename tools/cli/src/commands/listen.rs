//! `listen`: forwards the vendor's webhooks, rebuilt ones included, to a receiver in development.

use std::time::Duration;

use anyhow::{Result, ensure};
use mirror_model::Time;
use mirror_pipeline::feed::FeedError;
use mirror_pipeline::{Clock, StoreError, SystemClock};
use mirror_query::parse_since;
use mirror_relay::{Attempt, DestinationType, RelayError, Setup};

use super::destination::ReceiverArgs;
use crate::output::{note, say};
use crate::target::TargetArgs;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const RETRY_INTERVAL: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Your receiver's URL, such as http://localhost:3000/hooks
    #[arg(long, value_name = "URL")]
    forward: String,

    /// Also send what happened since then: an age (90m, 7d), a UTC date or a time
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| parse_since(text, SystemClock.now()))]
    since: Option<Time>,

    #[command(flatten)]
    receiver: ReceiverArgs,

    #[command(flatten)]
    target: TargetArgs,
}

pub(crate) async fn run(mut args: Args) -> Result<()> {
    args.receiver.read_secret_if_asked()?;
    let mut setup = Setup::new(DestinationType::Vendor, &args.forward);
    setup.allow_http = args.receiver.allow_http;
    args.receiver.apply(&mut setup)?;
    let account = args.target.open().await?;
    account.number_pending().await?;
    let relay = account.relay();
    let mut listener = match relay.listener(setup, args.since).await {
        Err(RelayError::Setup(refusal)) => anyhow::bail!(refusal.text_with_url_as("--forward")),
        other => other?,
    };
    note("Forwarding webhooks. Nothing is stored; stop with Ctrl-C.");
    loop {
        let sent = async {
            account.number_pending().await?;
            listener.send_due(&print).await
        };
        match sent.await {
            Ok(true) => {}
            Ok(false) => tokio::time::sleep(POLL_INTERVAL).await,
            Err(
                RelayError::Store(error @ StoreError::Unavailable(_))
                | RelayError::Feed(FeedError::Store(error @ StoreError::Unavailable(_))),
            ) => {
                note(format!("warning: {error}; trying again"));
                tokio::time::sleep(RETRY_INTERVAL).await;
            }
            Err(error) => return Err(error.into()),
        }
        ensure!(
            !listener.is_disabled(),
            "the receiver answered 410, so it wants no more"
        );
    }
}

fn print(attempt: &Attempt) {
    let outcome = match (&attempt.error, attempt.status) {
        (Some(error), _) => error.clone(),
        (None, status) => format!("HTTP {}", status.unwrap_or_default()),
    };
    let origin = attempt.origin.as_deref().unwrap_or("webhook");
    let Attempt {
        time,
        event,
        duration_ms,
        ..
    } = attempt;
    let event = mirror_query::text::one_line(event);
    // Forwarding goes on even if nobody reads this.
    let _ = say(format!(
        "{time}  {event}  {origin}  {outcome}  {duration_ms} ms"
    ));
}
