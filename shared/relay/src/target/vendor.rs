//! Webhooks as the vendor sends and signs them.

use mirror_model::Time;
use mirror_signature::Secret;
use serde_json::json;

use super::http::Endpoint;
use crate::transport::Outgoing;

pub(crate) fn message(
    endpoint: &Endpoint,
    secret: &Secret,
    body: Vec<u8>,
    rebuilt: bool,
) -> Outgoing {
    let mut headers = vec![(mirror_signature::HEADER, secret.sign(&body))];
    if rebuilt {
        headers.push(("x-mirror-origin", "recovered".into()));
    }
    endpoint.post(headers, body)
}

/// The vendor's own check of an endpoint, which every receiver answers and none stores.
pub(crate) fn verification(nonce: &str, now: Time) -> Vec<u8> {
    let body = json!({ "event": "endpoint.verification", "nonce": nonce, "timestamp": now });
    body.to_string().into_bytes()
}
