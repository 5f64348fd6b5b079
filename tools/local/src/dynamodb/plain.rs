//! Items that the engine is sure to accept, and to store as they are.

use std::collections::BTreeMap;

use dynoxide::AttributeValue;
use serde::{Deserialize, Serialize};

use super::shape::KeyNames;

// Each of these is at or within DynamoDB's own limit.
const MOST_LEVELS: usize = 30;
const LONGEST_NAME: usize = 255;
const LONGEST_NUMBER: usize = 30;
const LONGEST_KEY: usize = 1000;

pub(super) type Item = BTreeMap<String, Value>;

/// A key as the engine stores it: the partition key, and the sort key.
pub(super) type Key = [String; 2];

/// The types that the store writes. A set or a binary value does not parse.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) enum Value {
    S(String),
    N(String),
    #[serde(rename = "BOOL")]
    Bool(bool),
    #[serde(rename = "NULL")]
    Null(bool),
    L(Vec<Value>),
    M(Item),
}

impl Value {
    fn is_plain(&self, level: usize) -> bool {
        match self {
            _ if level > MOST_LEVELS => false,
            Self::S(_) | Self::Bool(_) => true,
            Self::N(number) => is_plain_number(number),
            Self::Null(is_null) => *is_null,
            Self::L(members) => members.iter().all(|member| member.is_plain(level + 1)),
            Self::M(members) => are_plain(members, level + 1),
        }
    }

    fn to_engine(&self) -> AttributeValue {
        match self {
            Self::S(text) => AttributeValue::S(text.clone()),
            Self::N(number) => AttributeValue::N(number.clone()),
            Self::Bool(value) => AttributeValue::BOOL(*value),
            Self::Null(value) => AttributeValue::NULL(*value),
            Self::L(members) => AttributeValue::L(members.iter().map(Self::to_engine).collect()),
            Self::M(members) => AttributeValue::M(to_engine(members)),
        }
    }
}

pub(super) fn is_plain(item: &Item) -> bool {
    are_plain(item, 1)
}

fn are_plain(members: &Item, level: usize) -> bool {
    let is_plain = |(name, value): (&String, &Value)| {
        (1..=LONGEST_NAME).contains(&name.len()) && value.is_plain(level)
    };
    members.iter().all(is_plain)
}

/// Whether it is written as DynamoDB would give it back: no exponent, and no needless zero.
fn is_plain_number(number: &str) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    let unsigned = number.strip_prefix('-').unwrap_or(number);
    let whole = match unsigned.split_once('.') {
        Some((whole, fraction)) if is_digits(fraction) && !fraction.ends_with('0') => whole,
        Some(_) => return false,
        None => unsigned,
    };
    let is_padded = whole.len() > 1 && whole.starts_with('0');
    is_digits(whole) && !is_padded && number != "-0" && number.len() <= LONGEST_NUMBER
}

fn to_engine(item: &Item) -> dynoxide::Item {
    let member = |(name, value): (&String, &Value)| (name.clone(), value.to_engine());
    item.iter().map(member).collect()
}

/// The size by DynamoDB's rules.
pub(super) fn size(item: &Item) -> usize {
    dynoxide::types::item_size(&to_engine(item))
}

/// The text of a value that is fit to be part of a key.
pub(super) fn key_text(value: &Value) -> Option<&str> {
    match value {
        Value::S(text) if (1..=LONGEST_KEY).contains(&text.len()) => Some(text),
        _ => None,
    }
}

/// `None` if the item lacks a part of the key, or has an unfit one.
pub(super) fn key_in(item: &Item, [partition, sort]: &KeyNames) -> Option<Key> {
    let part = |name| Some(format!("S:{}", key_text(item.get(name)?)?));
    Some([part(partition)?, part(sort)?])
}

/// The same, for a request's key, which must have nothing else.
pub(super) fn key_alone(key: &Item, names: &KeyNames) -> Option<Key> {
    key_in(key, names).filter(|_| key.len() == names.len())
}

/// The JSON of those of the item's attributes that have these names.
pub(super) fn json_of_some(item: &Item, names: &[String]) -> serde_json::Result<String> {
    let some = item.iter().filter(|(name, _)| names.contains(name));
    serde_json::to_string(&BTreeMap::from_iter(some))
}
