//! A webhook as it was received, and what came of it.

use std::borrow::Cow;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use crate::names::by_name;
use crate::record::is_false;
use crate::{Account, InvalidInput, LocationId, MINUTE, RecordKey, Time};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[derive(Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Applied,
    Ignored,
    Quarantined,
}

impl Outcome {
    pub const ALL: &[Self] = Self::VARIANTS;
}

impl FromStr for Outcome {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        by_name("outcome", text)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BodyEncoding {
    Utf8,
    Base64,
}

/// Which webhook about its record a body repeats. The queue drops repeats that have a timestamp.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Repeat {
    Last,
    /// Something else has been said since, so it may be news.
    Earlier,
}

/// Serialized as is for the CLI.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub account: Account,
    /// Receipt time and hash, since the same bytes a day later are a new event. It is also the
    /// delivery's place in the log.
    pub id: String,
    pub received_at: Time,
    pub event: Option<String>,
    pub location_id: Option<LocationId>,
    pub outcome: Outcome,
    /// Why it was not applied.
    pub cause: Option<String>,
    /// The records that it is about.
    pub records: Vec<RecordKey>,
    pub body: String,
    pub body_encoding: BodyEncoding,
    /// An erasure has rewritten the body.
    #[serde(default, skip_serializing_if = "is_false")]
    pub redacted: bool,
    /// Set if the same body came within the last five minutes, so that it is not relayed again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeats: Option<Repeat>,
}

/// How the cause starts when a delivery is quarantined as another vendor account's.
const FROM_STRANGER: &str = "it comes from account ";

impl Delivery {
    /// The event with which `doctor --deep` tries the path of a webhook.
    pub const PROBE: &str = "listings-mirror.probe";

    pub fn is_probe(&self) -> bool {
        self.event.as_deref() == Some(Self::PROBE)
    }

    /// One that has yet to be applied.
    pub fn unapplied(account: Account, id: String, bytes: &[u8], received_at: Time) -> Self {
        let (body, body_encoding) = Self::encode_body(bytes);
        Self {
            account,
            id,
            received_at,
            event: None,
            location_id: None,
            outcome: Outcome::Quarantined,
            cause: None,
            records: Vec::new(),
            body,
            body_encoding,
            redacted: false,
            repeats: None,
        }
    }

    /// The cause for which a webhook of the vendor's account `sender` is quarantined.
    pub fn cause_of_stranger(sender: &str, own: &str) -> String {
        format!(
            "{FROM_STRANGER}{sender}, and the API key's account, {own}, does not have what it is about"
        )
    }

    /// Whether it was quarantined as another vendor account's. The cause is all that is stored of that.
    pub fn is_from_stranger(&self) -> bool {
        (self.cause.as_ref()).is_some_and(|cause| cause.starts_with(FROM_STRANGER))
    }

    /// The `account_id` in the body, if that is JSON and has one.
    pub fn sender(&self) -> Option<String> {
        let payload = crate::json::parse_webhook(&self.bytes()).ok()?;
        crate::ids::account_id(&payload["account_id"])
    }

    /// The exact bytes that were signed, unless `redacted`.
    pub fn bytes(&self) -> Cow<'_, [u8]> {
        match self.body_encoding {
            BodyEncoding::Utf8 => self.body.as_bytes().into(),
            BodyEncoding::Base64 => STANDARD.decode(&self.body).unwrap_or_default().into(),
        }
    }

    pub fn encode_body(bytes: &[u8]) -> (String, BodyEncoding) {
        match str::from_utf8(bytes) {
            Ok(text) => (text.to_owned(), BodyEncoding::Utf8),
            Err(_) => (STANDARD.encode(bytes), BodyEncoding::Base64),
        }
    }
}

/// A webhook's `timestamp`.
pub(crate) fn sent_at(payload: &serde_json::Value) -> Option<Time> {
    payload["timestamp"].as_str()?.parse().ok()
}

/// Whether a webhook's `timestamp` is so far from its receipt that it may be the vendor's repeat of
/// one that the queue no longer remembers.
pub fn may_be_late_repeat(body: &[u8], received_at: Time) -> bool {
    let payload = crate::json::parse_webhook(body).unwrap_or_default();
    sent_at(&payload)
        .is_some_and(|at| at.since(received_at).max(received_at.since(at)) > MINUTE * 4)
}
