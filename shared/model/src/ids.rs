//! Identifiers.
//!
//! The vendor writes one id in several ways: as a number, as text, or as a base64 "global id". Each
//! is parsed here, once, into the one spelling that is stored.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::{InvalidInput, Kind};

const MAX_ID_LENGTH: usize = 128;

/// The label that starts every key, so that one set of tables can hold many accounts.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr)]
pub struct Account(Arc<str>);

impl Default for Account {
    fn default() -> Self {
        Self("default".into())
    }
}

impl FromStr for Account {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let label = text.trim().to_ascii_lowercase();
        if is_plain(&label, 64) {
            return Ok(Self(label.into()));
        }
        Err(InvalidInput(format!(
            "{text:?} is not an account label: use 1 to 64 letters, digits, '-' or '_'"
        )))
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A location, which the vendor writes as a number, a numeric string or a global id.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr,
)]
pub struct LocationId(u64);

impl LocationId {
    pub(crate) fn from_json(value: &Value) -> Option<Self> {
        numeric_id("Location", value).map(Self)
    }

    pub(crate) fn global(self) -> String {
        global_id("Location", self.0)
    }

    pub(crate) fn number(self) -> u64 {
        self.0
    }

    /// The key of the location's own record.
    pub fn key(self) -> RecordKey {
        RecordKey::new(Kind::Location, self)
    }
}

impl FromStr for LocationId {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        parse_numeric_id("Location", text).map(Self).ok_or_else(|| {
            InvalidInput(format!(
                "{text:?} is not a location id: give its number, as `list location` shows it"
            ))
        })
    }
}

impl fmt::Display for LocationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What names a record within an account.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RecordKey {
    pub kind: Kind,
    pub id: String,
}

impl RecordKey {
    pub(crate) fn new(kind: Kind, id: impl ToString) -> Self {
        let id = id.to_string();
        Self { kind, id }
    }

    /// Reads an id as a person may type it.
    pub fn parse(kind: Kind, text: &str) -> Result<Self, InvalidInput> {
        let spec = kind.spec();
        match (spec.parse_id)(text.trim()) {
            Some(id) => Ok(Self { kind, id }),
            None => Err(InvalidInput(format!(
                "{text:?} is not a {kind} id, which is {}",
                spec.id_form
            ))),
        }
    }

    pub(crate) fn from_uuid(kind: Kind, value: &Value) -> Option<Self> {
        uuid(value).map(|id| Self { kind, id })
    }
}

impl fmt::Display for RecordKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.id)
    }
}

pub(crate) fn global_id(type_name: &str, number: u64) -> String {
    STANDARD.encode(format!("{type_name}:{number}"))
}

pub(crate) fn numeric_id(type_name: &str, value: &Value) -> Option<u64> {
    match value {
        Value::String(text) => parse_numeric_id(type_name, text),
        Value::Number(number) => parse_numeric_id(type_name, &number.to_string()),
        _ => None,
    }
}

pub(crate) fn parse_numeric_id(type_name: &str, text: &str) -> Option<u64> {
    let text = text.trim();
    text.trim_end_matches(".0").parse().ok().or_else(|| {
        let decoded = STANDARD_NO_PAD.decode(text.trim_end_matches('=')).ok()?;
        let (name, number) = str::from_utf8(&decoded).ok()?.split_once(':')?;
        number.parse().ok().filter(|_| name == type_name)
    })
}

/// The vendor's id for an account, which it writes as a number or as text.
pub(crate) fn account_id(value: &Value) -> Option<String> {
    let number = numeric_id("Account", value).map(|number| number.to_string());
    number.or_else(|| uuid(value))
}

pub(crate) fn uuid(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => parse_uuid(text),
        _ => value.as_u64().map(|number| number.to_string()),
    }
}

/// The vendor's ids are UUIDs, but any token that is safe in a key and in a URL is let through.
pub(crate) fn parse_uuid(text: &str) -> Option<String> {
    let id = text.trim();
    let is_hex = id.bytes().all(|b| b.is_ascii_hexdigit() || b == b'-');
    is_plain(id, MAX_ID_LENGTH).then(|| match is_hex {
        true => id.to_ascii_lowercase(),
        false => id.to_owned(),
    })
}

pub(crate) fn is_plain(text: &str, max_length: usize) -> bool {
    let allowed = |b: u8| b.is_ascii_alphanumeric() || b == b'-' || b == b'_';
    (1..=max_length).contains(&text.len()) && text.bytes().all(allowed)
}
