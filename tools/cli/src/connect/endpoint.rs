//! The mirror's webhook URL, tested the way the vendor tests it.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use mirror_model::Account;
use reqwest::{StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};

use crate::sender::Sender;
use crate::target::Target;

/// Ingest reloads its secrets at most every two seconds, so it may not have a new one at once.
const RETRY_AFTER: Duration = Duration::from_secs(3);
const ATTEMPTS: u32 = 3;

#[derive(clap::Args)]
pub(crate) struct UrlArgs {
    /// The URL that the vendor posts to, if you have put your own domain in front of the mirror's
    #[arg(long, env = "MIRROR_WEBHOOK_URL")]
    url: Option<Url>,
}

impl UrlArgs {
    /// `None` for a directory on which no server is running.
    pub(crate) fn of(&self, target: &Target) -> Result<Option<Url>> {
        let Some(own) = target.deployment.host().webhook_url()? else {
            return Ok(None);
        };
        let url = self.url.clone().map_or_else(|| own.parse(), Ok)?;
        if target.is_first() {
            return Ok(Some(url));
        }
        Ok(Some(url_of_account(url, &target.label)))
    }
}

/// The mirror's URL plus the label, unless it ends in that already.
pub(crate) fn url_of_account(mut url: Url, account: &Account) -> Url {
    let (path, end) = (url.path().trim_end_matches('/'), format!("/{account}"));
    url.set_path(&format!("{}{end}", path.strip_suffix(&end).unwrap_or(path)));
    url
}

/// Sends a signed challenge and checks the answer. That proves that the endpoint holds `secret`.
/// It cannot prove that the vendor holds the same one: only the vendor's Verify button does.
pub(crate) async fn handshake(url: &Url, secret: &SecretString) -> Result<()> {
    let sender = Sender::new(secret.expose_secret())?;
    let challenge = serde_json::json!({
        "event": "endpoint.verification",
        "nonce": format!("{:032x}", fastrand::u128(..)),
        "timestamp": jiff::Timestamp::now().to_string(),
    })
    .to_string();
    let expected = sender.handshake_answer(challenge.as_bytes());
    let no_answer = || format!("{url} did not answer within the 5 seconds that the vendor allows");
    let mut attempt = 1;
    loop {
        let response = sender.post(url, challenge.as_bytes()).await;
        let response = response.with_context(no_answer)?;
        match response.status() {
            StatusCode::OK => {
                ensure!(
                    Some(response.text().await?) == expected,
                    "{url} gave the wrong answer to the handshake, so it is not this mirror's endpoint"
                );
                return Ok(());
            }
            status if [401, 404, 503].contains(&status.as_u16()) && attempt < ATTEMPTS => {
                attempt += 1;
                tokio::time::sleep(RETRY_AFTER).await;
            }
            status => bail!(
                "{url} answered the handshake with {status}: {}",
                likely_cause(status)
            ),
        }
    }
}

fn likely_cause(status: StatusCode) -> &'static str {
    match status.as_u16() {
        300..=399 => "the vendor follows no redirect, so use the final URL",
        401 => "it holds another secret; check that the URL is this mirror's",
        403 => {
            "the URL is not public; restore its auth type NONE and its permissions, and check your organization's policies"
        }
        404 => "check the URL, whose path must be empty or the account label",
        429 => {
            "Lambda is out of concurrency; raise the quota \"Concurrent executions\" in Service Quotas"
        }
        503 => "the receiver has no signing secret, or cannot read it; its log says why",
        _ => "the receiver's log says why",
    }
}
