//! Posts a body to a webhook URL the way the vendor does: signed, with five seconds to answer, and
//! following no redirect.

use std::time::Duration;

use anyhow::Result;
use mirror_signature::{Secret, Signature};
use reqwest::header::CONTENT_TYPE;
use reqwest::redirect::Policy;
use reqwest::{Client, Response, Url};

const VENDOR_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Sender {
    client: Client,
    secret: Secret,
}

impl Sender {
    pub(crate) fn new(secret: &str) -> Result<Self> {
        let secret = Secret::new(secret)?;
        let builder = Client::builder().timeout(VENDOR_TIMEOUT);
        let client = builder.redirect(Policy::none()).build()?;
        Ok(Self { client, secret })
    }

    pub(crate) async fn post(&self, url: &Url, body: &[u8]) -> reqwest::Result<Response> {
        self.client
            .post(url.clone())
            .header(mirror_signature::HEADER, self.secret.sign(body))
            .header(CONTENT_TYPE, "application/json")
            .body(body.to_vec())
            .send()
            .await
    }

    /// The answer that a receiver must give, if `body` is a handshake.
    pub(crate) fn handshake_answer(&self, body: &[u8]) -> Option<String> {
        let signature = Signature::parse(self.secret.sign(body)).ok()?;
        let verified = self.secret.verify(body, &signature).ok()?;
        self.secret.handshake_answer(verified)
    }
}
