//! A layout for a table that takes about a third of the disk that the engine's own does.
//!
//! The engine keeps each item as JSON text, each key twice, and a copy of the item in each index.
//! Packing replaces its SQLite tables with views of the same names and columns, so that it goes on
//! working unchanged. Behind them an item is compressed, its key is stored once, and an index holds
//! only keys. The engine cannot alter a view, so check its migrations before you upgrade it.

use anyhow::{Context, Result};
use rusqlite::{Connection, TransactionBehavior};

use super::engine::Engine;
use super::shape::{Index, Shape, quoted};

/// Packs those of the tables that are not packed yet, and rewrites the file if there were any.
pub(super) fn pack(engine: &mut Engine, tables: &[&str]) -> Result<()> {
    let mut shapes = Vec::new();
    for table in tables {
        let shape = engine.shape(table)?;
        shapes.push(shape.with_context(|| format!("the table {table} cannot be packed"))?);
    }
    let connection = engine.connection_mut();
    let write = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let mut has_changed = false;
    for shape in shapes {
        if write.table_exists(None, shape.name.as_str())? {
            pack_items(&write, &shape)?;
            for index in &shape.indexes {
                pack_index(&write, &shape, index)?;
            }
            has_changed = true;
        }
    }
    write.commit()?;
    if has_changed {
        connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")?;
    }
    Ok(())
}

/// Keys and items are apart, because a table without row ids wastes most of a page on a long row.
fn pack_items(connection: &Connection, shape: &Shape) -> rusqlite::Result<()> {
    let [table, keys, items, on_insert, on_delete] =
        ["", "::keys", "::items", "::insert", "::delete"]
            .map(|suffix| quoted(&format!("{}{suffix}", shape.name)));
    connection.execute_batch(&format!(
        "CREATE TABLE {keys} (
            pk TEXT NOT NULL, sk TEXT NOT NULL, id INTEGER NOT NULL, PRIMARY KEY (pk, sk)
        ) WITHOUT ROWID;
        CREATE TABLE {items} (
            id INTEGER PRIMARY KEY,
            item_size INTEGER NOT NULL,
            hash_prefix TEXT NOT NULL,
            packed BLOB NOT NULL
        );
        INSERT INTO {keys} SELECT pk, sk, rowid FROM {table} ORDER BY pk, sk;
        INSERT INTO {items} SELECT rowid, item_size, hash_prefix, pack(item_json, sk) FROM {table};
        DROP TABLE {table};

        CREATE VIEW {table} AS
            SELECT pk, sk, unpack(packed, sk) AS item_json, item_size, NULL AS cached_at, hash_prefix
            FROM {keys} LEFT JOIN {items} USING (id);
        CREATE TRIGGER {on_insert} INSTEAD OF INSERT ON {table} BEGIN
            INSERT OR REPLACE INTO {items} VALUES (
                (SELECT id FROM {keys} WHERE pk = NEW.pk AND sk = NEW.sk),
                NEW.item_size, NEW.hash_prefix, pack(NEW.item_json, NEW.sk));
            INSERT OR REPLACE INTO {keys} VALUES (NEW.pk, NEW.sk, last_insert_rowid());
        END;
        CREATE TRIGGER {on_delete} INSTEAD OF DELETE ON {table} BEGIN
            DELETE FROM {items} WHERE id = (SELECT id FROM {keys} WHERE pk = OLD.pk AND sk = OLD.sk);
            DELETE FROM {keys} WHERE pk = OLD.pk AND sk = OLD.sk;
        END;"
    ))
}

fn pack_index(connection: &Connection, shape: &Shape, index: &Index) -> Result<()> {
    let table = quoted(&shape.name);
    let [view, keys, order, on_insert, on_delete] =
        ["", "::keys", "::order", "::insert", "::delete"]
            .map(|suffix| quoted(&format!("{}{suffix}", index.table)));
    let names = serde_json::to_string(&index.projected)?.replace('\'', "''");
    Ok(connection.execute_batch(&format!(
        "CREATE TABLE {keys} (
            table_pk TEXT NOT NULL, table_sk TEXT NOT NULL, gsi_pk TEXT NOT NULL, gsi_sk TEXT NOT NULL,
            PRIMARY KEY (table_pk, table_sk)
        ) WITHOUT ROWID;
        INSERT INTO {keys} SELECT table_pk, table_sk, gsi_pk, gsi_sk FROM {view} ORDER BY 1, 2;
        CREATE INDEX {order} ON {keys} (gsi_pk, gsi_sk, table_pk, table_sk);
        DROP TABLE {view};

        CREATE VIEW {view} AS
            SELECT gsi_pk, gsi_sk, table_pk, table_sk, project(
                (SELECT item_json FROM {table} WHERE pk = table_pk AND sk = table_sk), '{names}'
            ) AS item_json
            FROM {keys};
        CREATE TRIGGER {on_insert} INSTEAD OF INSERT ON {view} BEGIN
            INSERT OR REPLACE INTO {keys} VALUES (NEW.table_pk, NEW.table_sk, NEW.gsi_pk, NEW.gsi_sk);
        END;
        CREATE TRIGGER {on_delete} INSTEAD OF DELETE ON {view} BEGIN
            DELETE FROM {keys} WHERE table_pk = OLD.table_pk AND table_sk = OLD.table_sk;
        END;"
    ))?)
}
