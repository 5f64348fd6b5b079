//! Webhooks as the vendor sends and signs them.

use mirror_model::Time;
use mirror_signature::Secret;
use serde_json::json;

use super::http::Endpoint;
use crate::transport::Outgoing;

/// What the mirror says of a body that it has made.
#[derive(Clone)]
pub(crate) struct Remarks {
    /// `recovered` or `correction`.
    pub(crate) origin: &'static str,
    pub(crate) assumed: Vec<String>,
    pub(crate) missing: Vec<String>,
}

pub(crate) fn message(
    endpoint: &Endpoint,
    secret: &Secret,
    body: Vec<u8>,
    remarks: Option<&Remarks>,
) -> Outgoing {
    let mut headers = vec![(mirror_signature::HEADER, secret.sign(&body))];
    if let Some(remarks) = remarks {
        headers.extend([
            ("x-mirror-origin", remarks.origin.to_owned()),
            ("x-mirror-assumed", remarks.assumed.join(", ")),
            ("x-mirror-missing", remarks.missing.join(", ")),
        ]);
        headers.retain(|(_, value)| !value.is_empty());
    }
    endpoint.post(headers, body)
}

/// The vendor's own check of an endpoint, which every receiver answers and none stores.
pub(crate) fn verification(nonce: &str, now: Time) -> Vec<u8> {
    let body = json!({ "event": "endpoint.verification", "nonce": nonce, "timestamp": now });
    body.to_string().into_bytes()
}
