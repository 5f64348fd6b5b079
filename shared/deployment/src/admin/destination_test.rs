//! Tests a destination from where its messages will be sent.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use mirror_relay::{Attempt, DestinationName, Sample};
use tokio::time::{Instant, sleep};

use crate::account::OpenAccount;

/// Long enough for the schedule, in case the caller may not wake the relay.
const PATIENCE: Duration = Duration::from_secs(100);
const LOOK_EVERY: Duration = Duration::from_millis(300);

impl OpenAccount {
    /// On a stack the relay makes the test, since Lambda has no port 25 and no IPv6.
    pub async fn test_destination(
        &self,
        name: &DestinationName,
        sample: Sample,
    ) -> Result<Attempt> {
        let (host, relay) = (self.deployment.host(), self.relay());
        // A running `serve` may have been given a mail server that this process cannot see.
        let uses_mail_server = relay.details(name).await?.setup.uses_mail_server();
        if !(host.runs_elsewhere()
            || host.is_running() && uses_mail_server && !name.is_alert_email())
        {
            return Ok(relay.test(name, sample).await?);
        }
        relay.request_test(name, sample).await?;
        host.wake_relay(std::slice::from_ref(self.label())).await;
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            sleep(LOOK_EVERY).await;
            let mut details = relay.details(name).await?;
            if !details.awaits_test {
                let test = details
                    .attempts
                    .extract_if(.., |it| it.event == "test")
                    .last();
                return test.context("the test was made, but later attempts have displaced it");
            }
        }
        bail!(
            "the relay has not made the test: run {}",
            self.command("doctor")
        )
    }
}
