//! `PutItem`, and a `TransactWriteItems` of puts and deletes, under the store's two conditions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use dynoxide::AttributeValue;
use dynoxide::storage::compute_hash_prefix;
use dynoxide::types::MAX_ITEM_SIZE;
use rusqlite::Connection;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::read::stored_json;
use crate::dynamodb::engine::{Commit, Engine};
use crate::dynamodb::plain::{self, Item, Key, Value};
use crate::dynamodb::shape::{Shape, quoted};
use crate::stream;

const MOST_OPERATIONS: usize = 100;
/// DynamoDB's limit for a transaction. A request is longer than the items in it.
const LARGEST_REQUEST: usize = 4 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Transaction {
    transact_items: Vec<Action>,
    #[serde(rename = "ClientRequestToken")]
    _token: Option<String>,
}

#[derive(Deserialize)]
enum Action {
    Put(Put),
    Delete(Delete),
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Put {
    table_name: String,
    item: Item,
    condition_expression: Option<String>,
    expression_attribute_values: Option<Item>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Delete {
    table_name: String,
    key: Item,
}

pub(in crate::dynamodb) struct Write(Vec<Action>);

impl Write {
    pub(super) fn of_item(body: &[u8]) -> Option<Self> {
        Some(Self(vec![Action::Put(serde_json::from_slice(body).ok()?)]))
    }

    pub(super) fn of_transaction(body: &[u8]) -> Option<Self> {
        let request: Transaction = serde_json::from_slice(body).ok()?;
        let actions = request.transact_items;
        let is_plain =
            (1..=MOST_OPERATIONS).contains(&actions.len()) && body.len() < LARGEST_REQUEST;
        is_plain.then_some(Self(actions))
    }

    /// Returns whether it was written.
    pub(super) fn apply(&self, engine: &mut Engine, commit: Commit) -> Result<bool> {
        let mut operations = Vec::new();
        for action in &self.0 {
            let operation = match action {
                Action::Put(put) => engine
                    .shape(&put.table_name)?
                    .and_then(|it| put.operation(it)),
                Action::Delete(delete) => {
                    (engine.shape(&delete.table_name)?).and_then(|it| delete.operation(it))
                }
            };
            operations.extend(operation);
        }
        // It is shorter if an action is not plain, or two are about one item.
        let targets = BTreeSet::from_iter(
            operations
                .iter()
                .map(|operation| (&operation.shape.name, &operation.key)),
        );
        if targets.len() < self.0.len() {
            return Ok(false);
        }
        engine.write(commit, |connection| {
            for operation in &operations {
                if !operation.apply(connection)? {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }
}

/// An action that was found to be plain.
struct Operation<'a> {
    shape: Arc<Shape>,
    key: Key,
    /// The new item, or the key of the one to delete.
    item: &'a Item,
    /// The new item's size. `None` is a deletion.
    size: Option<usize>,
    condition: Condition<'a>,
}

enum Condition<'a> {
    Always,
    IsNew,
    HasRevision(&'a Value),
}

impl Put {
    fn operation(&self, shape: Arc<Shape>) -> Option<Operation<'_>> {
        let item = &self.item;
        let index_keys = shape.indexes.iter().flat_map(|index| &index.keys);
        let mut index_keys = index_keys.filter_map(|name| item.get(name));
        if !plain::is_plain(item) || index_keys.any(|value| plain::key_text(value).is_none()) {
            return None;
        }
        let size = plain::size(item);
        if size > MAX_ITEM_SIZE {
            return None;
        }
        Some(Operation {
            key: plain::key_in(item, &shape.keys)?,
            condition: self.condition(&shape)?,
            shape,
            item,
            size: Some(size),
        })
    }

    fn condition(&self, shape: &Shape) -> Option<Condition<'_>> {
        let expression = self.condition_expression.as_deref();
        match (expression, &self.expression_attribute_values) {
            (None, None) => Some(Condition::Always),
            (Some("attribute_not_exists(pk)"), None) if shape.keys[0] == "pk" => {
                Some(Condition::IsNew)
            }
            (Some("revision = :previous"), Some(values)) if values.len() == 1 => {
                values.get(":previous").map(Condition::HasRevision)
            }
            _ => None,
        }
    }
}

impl Delete {
    fn operation(&self, shape: Arc<Shape>) -> Option<Operation<'_>> {
        Some(Operation {
            key: plain::key_alone(&self.key, &shape.keys)?,
            shape,
            item: &self.key,
            size: None,
            condition: Condition::Always,
        })
    }
}

impl Operation<'_> {
    /// Returns false, and writes nothing, unless the condition is seen to hold.
    fn apply(&self, connection: &Connection) -> Result<bool> {
        let old = stored_json(connection, &self.shape.name, &self.key)?;
        let holds = match self.condition {
            Condition::Always => true,
            Condition::IsNew => old.is_none(),
            Condition::HasRevision(expected) => {
                old.as_deref().and_then(revision_in).as_ref() == Some(expected)
            }
        };
        if !holds {
            return Ok(false);
        }
        if old.is_some() {
            self.leave_indexes(connection)?;
        }
        let json = match self.size {
            Some(size) => Some(self.put(connection, size)?),
            None => {
                self.delete(connection)?;
                None
            }
        };
        let event = match (&old, &json) {
            (None, Some(_)) => "INSERT",
            (Some(_), Some(_)) => "MODIFY",
            (Some(_), None) => "REMOVE",
            (None, None) => return Ok(true),
        };
        if self.shape.has_stream {
            let keys = plain::json_of_some(self.item, &self.shape.keys)?;
            stream::append(connection, &self.shape.name, event, &keys, json.as_deref())?;
        }
        Ok(true)
    }

    /// Returns the item's JSON.
    fn put(&self, connection: &Connection, size: usize) -> Result<String> {
        let (table, [pk, sk]) = (quoted(&self.shape.name), &self.key);
        let json = serde_json::to_string(self.item)?;
        let partition = plain::key_text(&self.item[&self.shape.keys[0]]).unwrap_or_default();
        let hash_prefix = compute_hash_prefix(&AttributeValue::S(partition.into()));
        let mut insert = connection.prepare_cached(&format!(
            "INSERT OR REPLACE INTO {table} (pk, sk, item_json, item_size, hash_prefix)
             VALUES (?1, ?2, ?3, ?4, ?5)"
        ))?;
        insert.execute((pk, sk, &json, size, hash_prefix))?;

        for index in &self.shape.indexes {
            let Some([index_pk, index_sk]) = plain::key_in(self.item, &index.keys) else {
                continue;
            };
            let projected = plain::json_of_some(self.item, &index.projected)?;
            let mut insert = connection.prepare_cached(&format!(
                "INSERT OR REPLACE INTO {} (gsi_pk, gsi_sk, table_pk, table_sk, item_json)
                 VALUES (?1, ?2, ?3, ?4, ?5)",
                quoted(&index.table)
            ))?;
            insert.execute((index_pk, index_sk, pk, sk, projected))?;
        }
        Ok(json)
    }

    fn delete(&self, connection: &Connection) -> Result<()> {
        let (table, [pk, sk]) = (quoted(&self.shape.name), &self.key);
        let delete = format!("DELETE FROM {table} WHERE pk = ?1 AND sk = ?2");
        connection.prepare_cached(&delete)?.execute([pk, sk])?;
        Ok(())
    }

    fn leave_indexes(&self, connection: &Connection) -> Result<()> {
        let [pk, sk] = &self.key;
        for index in &self.shape.indexes {
            let table = quoted(&index.table);
            let delete = format!("DELETE FROM {table} WHERE table_pk = ?1 AND table_sk = ?2");
            connection.prepare_cached(&delete)?.execute([pk, sk])?;
        }
        Ok(())
    }
}

fn revision_in(json: &str) -> Option<Value> {
    let item: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
    serde_json::from_str(item.get("revision")?.get()).ok()
}
