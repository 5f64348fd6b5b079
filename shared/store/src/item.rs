//! What every item has in common: a format version, and for most a revision.
//!
//! The version rises only when older code would misread an item, so a new optional member does not
//! raise it. An item in a newer format is refused and left untouched.

use std::collections::HashMap;

use aws_sdk_dynamodb::operation::query::QueryOutput;
use aws_sdk_dynamodb::types::AttributeValue;
use mirror_pipeline::{Batch, StoreError, StoreResult};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::malformed;

pub(crate) type Item = HashMap<String, AttributeValue>;

/// The version of the stored format. Raise it only if older code would misread or damage a new
/// item. Adding an optional field does not call for that.
pub(crate) const FORMAT: u64 = 1;

pub(crate) fn text(value: impl Into<String>) -> AttributeValue {
    AttributeValue::S(value.into())
}

pub(crate) fn number(value: impl ToString) -> AttributeValue {
    AttributeValue::N(value.to_string())
}

pub(crate) fn text_in<'a>(item: &'a Item, name: &str) -> Option<&'a str> {
    item.get(name)?.as_s().ok().map(String::as_str)
}

pub(crate) fn number_in(item: &Item, name: &str) -> Option<u64> {
    item.get(name)?.as_n().ok()?.parse().ok()
}

pub(crate) fn encode(key: Item, value: &impl Serialize) -> StoreResult<Item> {
    let mut item: Item = serde_dynamo::to_item(value).map_err(malformed)?;
    item.extend(key);
    item.insert("format".into(), number(FORMAT));
    Ok(item)
}

pub(crate) fn decode<T: DeserializeOwned>(item: Item) -> StoreResult<T> {
    let name = check_format(&item)?;
    // The library's own message is dropped, because it may quote a value such as a review's text.
    serde_dynamo::from_item(item).map_err(|_| StoreError::Corrupt {
        item: name,
        cause: "an attribute is missing or has the wrong type".into(),
    })
}

/// Decodes a page of one partition. Its cursor is the last sort key.
pub(crate) fn decode_page<T: DeserializeOwned>(output: QueryOutput) -> StoreResult<Batch<T>> {
    let next = (output.last_evaluated_key())
        .and_then(|key| text_in(key, "sk"))
        .map(str::to_owned);
    let items = output.items.into_iter().flatten().map(decode);
    Ok(Batch {
        next,
        items: items.collect::<StoreResult<_>>()?,
    })
}

/// Fails if a newer version wrote the item. Otherwise returns its name, for use in messages.
pub(crate) fn check_format(item: &Item) -> StoreResult<String> {
    let name = ["pk", "sk"]
        .map(|key| text_in(item, key).unwrap_or_default())
        .join(" ");
    match number_in(item, "format") {
        Some(found) if found > FORMAT => Err(StoreError::NewerFormat { item: name, found }),
        _ => Ok(name),
    }
}

/// The condition expression for writing `revision`, with its values: the revision before it must
/// be the one that is stored.
pub(crate) fn follows(revision: u64) -> (&'static str, Option<Item>) {
    match revision {
        0 | 1 => ("attribute_not_exists(pk)", None),
        _ => (
            "revision = :previous",
            Some(Item::from([(":previous".into(), number(revision - 1))])),
        ),
    }
}

pub(crate) fn page_size(limit: usize) -> i32 {
    limit.clamp(1, 10_000) as i32
}
