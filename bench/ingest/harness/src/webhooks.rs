//! The requests of one run: the sample review, with a new id each time.

use anyhow::{Context, Result};
use base64::prelude::*;
use ring::{digest, hmac};
use serde_json::Value;

pub const SECRET: &str = "local-secret";

const SAMPLE: &str = include_str!("../../../../events/lambda/ingest-review.json");

pub struct Webhook {
    pub body: String,
    pub hash: String,
    /// The Function URL event that carries it.
    pub event: String,
}

impl Webhook {
    pub fn new(number: usize, secret: &str) -> Result<Self> {
        let mut event: Value = serde_json::from_str(SAMPLE)?;
        let sample = event["body"].as_str().context("the sample has no body")?;
        let mut payload: Value = serde_json::from_str(sample)?;
        payload["data"]["interaction"]["id"] =
            format!("00000000-0000-4000-8000-{number:012}").into();
        let body = payload.to_string();

        let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
        let signature = BASE64_STANDARD.encode(hmac::sign(&key, body.as_bytes()));
        event["headers"]["x-listingsapi-signature"] = format!("sha256={signature}").into();
        event["headers"]["content-length"] = body.len().to_string().into();
        event["body"] = body.as_str().into();
        Ok(Self {
            hash: hex::encode(digest::digest(&digest::SHA256, body.as_bytes())),
            event: event.to_string(),
            body,
        })
    }
}
