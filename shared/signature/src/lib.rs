//! Webhook signatures and the verification handshake.
//!
//! The vendor signs the raw body with HMAC-SHA256 and sends `sha256=<base64>` in [`HEADER`].
//! [`Secret::verify`] is the only way to make a [`Verified`] body. Queueing a webhook and answering
//! a handshake both require one, so the compiler ensures that neither happens to unchecked bytes.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use sha2::Sha256;

/// The request header that carries the signature.
pub const HEADER: &str = "x-listingsapi-signature";
pub const HEADER_AS_SPELT: &str = "X-ListingsAPI-Signature";

const PREFIX: &str = "sha256=";
const HANDSHAKE_EVENT: &str = "endpoint.verification";

/// The signing secret shared with the vendor.
#[derive(Clone, Debug)]
pub struct Secret(SecretString);

/// A blank secret is refused, because anyone could sign with it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the signing secret is blank: copy it from the webhook settings of Listings API")]
pub struct BlankSecret;

impl Secret {
    /// Takes a secret as pasted: whitespace around it is not part of it.
    pub fn new(text: &str) -> Result<Self, BlankSecret> {
        match text.trim() {
            "" => Err(BlankSecret),
            secret => Ok(Self(secret.into())),
        }
    }

    /// The value of [`HEADER`] that the vendor would send with `body`.
    pub fn sign(&self, body: &[u8]) -> String {
        let digest = self.mac(body).finalize().into_bytes();
        format!("{PREFIX}{}", STANDARD.encode(digest))
    }

    /// Checks `signature` against the exact bytes of `body`, in constant time.
    pub fn verify<'a>(
        &self,
        body: &'a [u8],
        signature: &Signature,
    ) -> Result<Verified<'a>, Mismatch> {
        match self.mac(body).verify_slice(&signature.0) {
            Ok(()) => Ok(Verified(body)),
            Err(_) => Err(Mismatch),
        }
    }

    /// The reply to the vendor's challenge, or `None` if `body` is anything else.
    ///
    /// The reply is the nonce signed with the same key that signs webhooks. If an unverified
    /// challenge were answered, anyone could get a forged event signed by sending it as the nonce.
    pub fn handshake_answer(&self, body: Verified<'_>) -> Option<String> {
        #[derive(Deserialize)]
        struct Challenge {
            event: String,
            nonce: String,
        }

        let Challenge { event, nonce } = serde_json::from_slice(body.0).ok()?;
        (event == HANDSHAKE_EVENT)
            .then(|| hex::encode(self.mac(nonce.as_bytes()).finalize().into_bytes()))
    }

    fn mac(&self, bytes: &[u8]) -> Hmac<Sha256> {
        Hmac::<Sha256>::new_from_slice(self.0.expose_secret().as_bytes())
            .expect("HMAC takes a key of any length")
            .chain_update(bytes)
    }
}

impl FromStr for Secret {
    type Err = BlankSecret;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::new(text)
    }
}

/// A well-formed value of [`HEADER`], not yet checked against anything.
#[derive(Clone, Debug)]
pub struct Signature([u8; 32]);

/// The header could not be a signature under any secret.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the signature is not `sha256=` followed by the base64 of an HMAC-SHA256")]
pub struct MalformedSignature;

impl Signature {
    pub fn parse(header: impl AsRef<[u8]>) -> Result<Self, MalformedSignature> {
        let encoded = header.as_ref().trim_ascii().strip_prefix(PREFIX.as_bytes());
        encoded
            .and_then(|encoded| STANDARD.decode(encoded).ok())
            .and_then(|digest| digest.try_into().ok())
            .map(Self)
            .ok_or(MalformedSignature)
    }
}

/// The body was altered, or signed with another secret.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the signature does not match the body")]
pub struct Mismatch;

/// Bytes that the holder of the secret signed.
#[derive(Clone, Copy)]
pub struct Verified<'a>(&'a [u8]);

impl<'a> Verified<'a> {
    pub fn bytes(self) -> &'a [u8] {
        self.0
    }
}

// Bodies hold review text, which stays out of logs.
impl fmt::Debug for Verified<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Verified({} bytes)", self.0.len())
    }
}

#[cfg(test)]
mod tests;
