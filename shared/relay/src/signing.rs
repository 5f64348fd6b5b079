//! Standard Webhooks secrets and signatures: <https://www.standardwebhooks.com>.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use mirror_model::Time;
use sha2::Sha256;

use crate::destination::{Hidden, WebhookSecret};

const SECRET_PREFIX: &str = "whsec_";

pub(crate) fn secret_from(random: [u8; 32]) -> Hidden {
    Hidden::new(&format!("{SECRET_PREFIX}{}", STANDARD.encode(random)))
}

/// The value of `webhook-signature`: one signature for each secret that is still in use.
pub(crate) fn signatures(secrets: &[WebhookSecret], id: &str, now: Time, body: &[u8]) -> String {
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
