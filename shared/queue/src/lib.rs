//! The SQS message that carries a webhook from ingest to the consumer.
//!
//! The message body is the webhook's body, so a person can read it in the SQS console and in the
//! dead-letter queue. Only bytes that SQS would refuse travel as base64. The time of receipt and
//! the encoding are message attributes. Those are optional, so that a payload which someone pastes
//! into the queue by hand works too.
//!
//! A further account's message also names that account. It has format 2, so that an older consumer
//! leaves it alone and does not take it for the first account's.
//!
//! The deduplication id and the group id are both the SHA-256 of the webhook's bytes, in lower-case
//! hex. A further account's group id is `<label>:<hash>`, with half the hash if the label has 64
//! characters. So one account's identical webhooks within 5 minutes become one message, and
//! different webhooks never wait for each other.
//!
//! `listing.submission` has no timestamp, so equal bytes can be news. Its group id also holds the
//! time of receipt, and the queue deduplicates only within a group.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mirror_signature::Verified;
use sha2::{Digest, Sha256};

const FORMAT_ATTRIBUTE: &str = "format";
const ENCODING_ATTRIBUTE: &str = "body_encoding";
pub const RECEIVED_AT_ATTRIBUTE: &str = "received_at_ms";
const ACCOUNT_ATTRIBUTE: &str = "account";

const FORMAT: u32 = 1;
const FORMAT_WITH_ACCOUNT: u32 = 2;

/// SQS's limit. Only a label of 64 characters would pass it.
const LONGEST_GROUP: usize = 128;

const UTF8: &str = "utf8";
const BASE64: &str = "base64";
/// SQS refuses an empty body, and the base64 of nothing is empty too.
const EMPTY: &str = "empty";

/// What ingest sends. It can only be made from a body whose signature was verified.
#[derive(Clone, PartialEq, Eq)]
pub struct Message {
    body: String,
    attributes: Vec<(&'static str, String)>,
    hash: String,
}

impl Message {
    /// `received_at_ms` is Unix time by our clock, not the vendor's.
    pub fn new(verified: Verified<'_>, received_at_ms: i64) -> Self {
        let bytes = verified.bytes();
        let (encoding, body) = match str::from_utf8(bytes) {
            Ok("") => (EMPTY, "-".to_owned()),
            Ok(text) if text.chars().all(sqs_allows) => (UTF8, text.to_owned()),
            _ => (BASE64, STANDARD.encode(bytes)),
        };
        Self {
            body,
            attributes: vec![
                (FORMAT_ATTRIBUTE, FORMAT.to_string()),
                (ENCODING_ATTRIBUTE, encoding.to_owned()),
                (RECEIVED_AT_ATTRIBUTE, received_at_ms.to_string()),
            ],
            hash: hash(bytes),
        }
    }

    /// The same webhook, for a further account.
    pub fn for_account(mut self, label: &str) -> Self {
        (self.attributes).retain(|(name, _)| ![FORMAT_ATTRIBUTE, ACCOUNT_ATTRIBUTE].contains(name));
        self.attributes.extend([
            (FORMAT_ATTRIBUTE, FORMAT_WITH_ACCOUNT.to_string()),
            (ACCOUNT_ATTRIBUTE, label.to_owned()),
        ]);
        self
    }

    pub fn body(&self) -> &str {
        &self.body
    }

    /// Names and values of the message attributes.
    pub fn attributes(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.attributes
            .iter()
            .map(|(name, value)| (*name, value.as_str()))
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes()
            .find_map(|(candidate, value)| (candidate == name).then_some(value))
    }

    /// The [`hash`] of the webhook's bytes. It serves as the deduplication id.
    pub fn hash(&self) -> &str {
        &self.hash
    }

    /// The queue deduplicates within a group, so the same bytes for two accounts are two messages.
    /// So are those of a `listing.submission` at two times: it has no timestamp, and may be news.
    pub fn group(&self) -> String {
        let has_no_timestamp =
            self.body.contains("listing.submission") && !self.body.contains("\"timestamp\"");
        let own = match self.attribute(RECEIVED_AT_ATTRIBUTE) {
            Some(received_at) if has_no_timestamp => format!("{received_at}:{:.32}", self.hash),
            _ => self.hash.clone(),
        };
        match self.attribute(ACCOUNT_ATTRIBUTE) {
            Some(label) if label.len() + 1 + own.len() <= LONGEST_GROUP => format!("{label}:{own}"),
            Some(label) => format!("{label}:{own:.32}"),
            None => own,
        }
    }
}

// Bodies hold review text, which stays out of logs.
impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Message")
            .field("hash", &self.hash)
            .field("attributes", &self.attributes)
            .finish_non_exhaustive()
    }
}

/// Lower-case hex SHA-256.
pub fn hash(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn sqs_allows(c: char) -> bool {
    matches!(c, '\t' | '\n' | '\r' | ' '..='\u{FFFD}' | '\u{10000}'..)
}

/// A webhook as it reached ingest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Received {
    pub bytes: Vec<u8>,
    /// `None` for a message that someone put on the queue by hand.
    pub received_at_ms: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// Nothing is wrong with the message: leave it on the queue for a newer consumer.
    #[error("the message has format {0}, which this version cannot read: update the consumer")]
    NewerFormat(u32),
    #[error("the message attribute `{name}` is not {expected}")]
    Attribute {
        name: &'static str,
        expected: &'static str,
    },
    #[error("the message is flagged as base64, but its body is not")]
    Base64,
}

/// The label of the further account that a message is for. `None` for the first account's.
pub fn account_of<'a>(attribute: impl Fn(&str) -> Option<&'a str>) -> Option<&'a str> {
    attribute(ACCOUNT_ATTRIBUTE).map(str::trim)
}

/// Recovers the webhook from a message's body and a lookup of its attributes. [`account_of`] says
/// whose it is.
pub fn decode<'a>(
    body: &str,
    attribute: impl Fn(&str) -> Option<&'a str>,
) -> Result<Received, DecodeError> {
    let newest_format = match account_of(&attribute) {
        Some(_) => FORMAT_WITH_ACCOUNT,
        None => FORMAT,
    };
    let attribute = |name| attribute(name).map(str::trim);
    let invalid = |name, expected| DecodeError::Attribute { name, expected };

    let format = attribute(FORMAT_ATTRIBUTE)
        .map_or(Ok(FORMAT), str::parse)
        .map_err(|_| invalid(FORMAT_ATTRIBUTE, "a whole number"))?;
    if format > newest_format {
        return Err(DecodeError::NewerFormat(format));
    }
    let bytes = match attribute(ENCODING_ATTRIBUTE).unwrap_or(UTF8) {
        UTF8 => body.as_bytes().to_vec(),
        BASE64 => STANDARD
            .decode(body.trim())
            .map_err(|_| DecodeError::Base64)?,
        EMPTY => Vec::new(),
        _ => return Err(invalid(ENCODING_ATTRIBUTE, "utf8, base64 or empty")),
    };
    let received_at_ms = attribute(RECEIVED_AT_ATTRIBUTE)
        .map(str::parse)
        .transpose()
        .map_err(|_| invalid(RECEIVED_AT_ATTRIBUTE, "a Unix time in milliseconds"))?;
    Ok(Received {
        bytes,
        received_at_ms,
    })
}

#[cfg(test)]
mod tests;

/// Makes a message's attributes say that its body is the webhook's own text.
pub fn mark_as_text(attributes: &mut std::collections::BTreeMap<String, String>) {
    attributes.insert(ENCODING_ATTRIBUTE.into(), UTF8.into());
}
