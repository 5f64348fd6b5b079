//! Ingest's job as `cargo lambda new` and the SDK's defaults would have it done.

use std::env;
use std::time::{SystemTime, UNIX_EPOCH};

use aws_config::BehaviorVersion;
use aws_sdk_sqs::types::MessageAttributeValue;
use base64::prelude::*;
use hmac::{Hmac, KeyInit, Mac};
use lambda_http::{Error, Request, Response, run, service_fn, tracing};
use serde_json::Value;
use sha2::{Digest, Sha256};

struct Handler {
    sqs: aws_sdk_sqs::Client,
    queue_url: String,
    key: Hmac<Sha256>,
}

impl Handler {
    async fn handle(&self, request: Request) -> Result<Response<String>, Error> {
        let body: &[u8] = request.body();
        if body.len() > 256 * 1024 {
            return reply(413, "too large");
        }
        let signature = request
            .headers()
            .get("x-listingsapi-signature")
            .and_then(|header| header.as_bytes().strip_prefix(b"sha256="))
            .and_then(|encoded| BASE64_STANDARD.decode(encoded).ok())
            .unwrap_or_default();
        let expected = self.key.clone().chain_update(body);
        if expected.verify_slice(&signature).is_err() {
            return reply(401, "bad signature");
        }
        let payload: Value = serde_json::from_slice(body).unwrap_or_default();
        if payload["event"] == "endpoint.verification" {
            let nonce = payload["nonce"].as_str().unwrap_or_default();
            let answer = self.key.clone().chain_update(nonce).finalize();
            return reply(200, &hex::encode(answer.into_bytes()));
        }

        let hash = hex::encode(Sha256::digest(body));
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?;
        let received_at = MessageAttributeValue::builder()
            .data_type("String")
            .string_value(now.as_millis().to_string())
            .build()?;
        self.sqs
            .send_message()
            .queue_url(&self.queue_url)
            .message_body(str::from_utf8(body)?)
            .message_group_id(&hash)
            .message_deduplication_id(&hash)
            .message_attributes("received_at_ms", received_at)
            .send()
            .await?;
        tracing::info!(hash, "queued");
        reply(200, "queued")
    }
}

fn reply(status: u16, text: &str) -> Result<Response<String>, Error> {
    Ok(Response::builder().status(status).body(text.to_owned())?)
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    tracing::init_default_subscriber();
    let config = aws_config::load_defaults(BehaviorVersion::latest()).await;
    let stored = aws_sdk_secretsmanager::Client::new(&config)
        .get_secret_value()
        .secret_id(env::var("LISTINGSAPI_WEBHOOK_SECRET_ARN")?)
        .send()
        .await?;
    let secret = stored.secret_string().ok_or("the secret has no value")?;
    let handler = Handler {
        sqs: aws_sdk_sqs::Client::new(&config),
        queue_url: env::var("MIRROR_QUEUE_URL")?,
        key: Hmac::new_from_slice(secret.trim().as_bytes())?,
    };
    run(service_fn(|request| handler.handle(request))).await
}
