//! A webhook as it was received, and what came of it.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use crate::names::named;
use crate::record::is_false;
use crate::{Account, LocationId, RecordKey, Time};

named! {
    Outcome {
        Applied = "applied",
        Ignored = "ignored",
        Quarantined = "quarantined",
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BodyEncoding {
    Utf8,
    Base64,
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
}

impl Delivery {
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
