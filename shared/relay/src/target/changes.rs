//! Changes as Standard Webhooks, with their secrets and signatures: <https://www.standardwebhooks.com>.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use mirror_model::Time;
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use super::http::Endpoint;
use crate::hidden::Hidden;
use crate::transport::Outgoing;

const SECRET_PREFIX: &str = "whsec_";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct WebhookSecret {
    pub(crate) secret: Hidden,
    /// Set once it has been rotated out.
    pub(crate) signs_until: Option<Time>,
}

impl WebhookSecret {
    pub(crate) fn new(random: [u8; 32]) -> Self {
        Self {
            secret: Hidden::new(&format!("{SECRET_PREFIX}{}", STANDARD.encode(random))),
            signs_until: None,
        }
    }

    pub(crate) fn signs_at(&self, time: Time) -> bool {
        self.signs_until.is_none_or(|until| time < until)
    }
}

pub(crate) fn message(
    endpoint: &Endpoint,
    secrets: &[WebhookSecret],
    id: &str,
    now: Time,
    body: Vec<u8>,
) -> Outgoing {
    let headers = vec![
        ("webhook-id", id.to_owned()),
        ("webhook-timestamp", now.seconds().to_string()),
        ("webhook-signature", signatures(secrets, id, now, &body)),
    ];
    endpoint.post(headers, body)
}

/// The value of `webhook-signature`: one signature for each secret that is still in use.
fn signatures(secrets: &[WebhookSecret], id: &str, now: Time, body: &[u8]) -> String {
    let sign = |secret: &WebhookSecret| {
        let encoded = secret.secret.expose().strip_prefix(SECRET_PREFIX)?;
        let mac = Hmac::<Sha256>::new_from_slice(&STANDARD.decode(encoded).ok()?)
            .ok()?
            .chain_update(format!("{id}.{}.", now.seconds()))
            .chain_update(body);
        Some(format!(
            "v1,{}",
            STANDARD.encode(mac.finalize().into_bytes())
        ))
    };
    let in_use = secrets.iter().filter(|secret| secret.signs_at(now));
    Vec::from_iter(in_use.filter_map(sign)).join(" ")
}
