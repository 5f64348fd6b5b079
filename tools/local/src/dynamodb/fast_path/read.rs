//! `GetItem` and `BatchGetItem`, for whole items of one table.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension};
use serde::Deserialize;

use crate::dynamodb::engine::Engine;
use crate::dynamodb::plain::{Item, Key, key_alone};
use crate::dynamodb::shape::quoted;

const MOST_KEYS: usize = 100;
/// DynamoDB hands back the keys that are past this size.
const LARGEST_ANSWER: usize = 16 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct GetItem {
    table_name: String,
    key: Item,
    #[serde(rename = "ConsistentRead")]
    _consistent: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct BatchGetItem {
    request_items: BTreeMap<String, Keys>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Keys {
    keys: Vec<Item>,
    #[serde(rename = "ConsistentRead")]
    _consistent: Option<bool>,
}

pub(in crate::dynamodb) struct Read {
    table: String,
    keys: Vec<Item>,
    is_batch: bool,
}

impl Read {
    pub(super) fn of_item(body: &[u8]) -> Option<Self> {
        let request: GetItem = serde_json::from_slice(body).ok()?;
        Some(Self {
            table: request.table_name,
            keys: vec![request.key],
            is_batch: false,
        })
    }

    pub(super) fn of_batch(body: &[u8]) -> Option<Self> {
        let mut request: BatchGetItem = serde_json::from_slice(body).ok()?;
        let (table, Keys { keys, .. }) = request.request_items.pop_first()?;
        let is_plain = request.request_items.is_empty() && (1..=MOST_KEYS).contains(&keys.len());
        is_plain.then_some(Self {
            table,
            keys,
            is_batch: true,
        })
    }

    pub(super) fn answer(&self, engine: &mut Engine) -> Result<Option<String>> {
        let Some(shape) = engine.shape(&self.table)? else {
            return Ok(None);
        };
        let keys = self.keys.iter();
        let keys = Vec::from_iter(keys.filter_map(|key| key_alone(key, &shape.keys)));
        // It is shorter if a key is unfit, or is asked for twice.
        if BTreeSet::from_iter(&keys).len() < self.keys.len() {
            return Ok(None);
        }

        // Outside a transaction, SQLite would take and release its lock for each item.
        let snapshot = engine.connection_mut().savepoint()?;
        let (mut items, mut bytes) = (Vec::new(), 0);
        for key in &keys {
            if let Some(json) = stored_json(&snapshot, &self.table, key)? {
                bytes += json.len();
                items.push(json);
            }
            if bytes > LARGEST_ANSWER {
                snapshot.commit()?;
                return Ok(None);
            }
        }
        snapshot.commit()?;

        let items = items.join(",");
        Ok(Some(if self.is_batch {
            let table = serde_json::to_string(&self.table)?;
            format!(r#"{{"Responses":{{{table}:[{items}]}},"UnprocessedKeys":{{}}}}"#)
        } else if items.is_empty() {
            "{}".into()
        } else {
            format!(r#"{{"Item":{items}}}"#)
        }))
    }
}

pub(super) fn stored_json(
    connection: &Connection,
    table: &str,
    [pk, sk]: &Key,
) -> rusqlite::Result<Option<String>> {
    let table = quoted(table);
    let select = format!("SELECT item_json FROM {table} WHERE pk = ?1 AND sk = ?2");
    let mut select = connection.prepare_cached(&select)?;
    select.query_row([pk, sk], |row| row.get(0)).optional()
}
