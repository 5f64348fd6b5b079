//! Copies what can still be read of a damaged file.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use rusqlite::Connection;

use super::DynamoDb;
use super::shape::quoted;

impl DynamoDb {
    /// Puts each item that can be read into the same table of `to`. Returns whether that was all.
    pub fn copy_readable_items(&self, table: &str, to: &Self) -> Result<bool> {
        let engine = self.another_connection()?;
        let (connection, name, to) = (engine.connection(), quoted(table), to.in_batches());

        // A scan ends at the first bad page, so the rest is reached from the other end.
        let mut keys = BTreeSet::new();
        let mut is_whole = read_keys(connection, &name, "ASC", &mut keys).is_ok();
        if !is_whole {
            let _ = read_keys(connection, &name, "DESC", &mut keys);
        }
        let select = format!("SELECT item_json FROM {name} WHERE pk = ?1 AND sk = ?2");
        for (pk, sk) in keys {
            let item = connection
                .prepare_cached(&select)
                .and_then(|mut it| it.query_row([pk, sk], |row| row.get::<_, String>(0)));
            let Ok(item) = item else {
                is_whole = false;
                continue;
            };
            let request = format!(r#"{{"TableName":"{table}","Item":{item}}}"#);
            let (status, answer) = to.answer("PutItem", request.as_bytes());
            ensure!(
                !status.is_server_error(),
                "could not copy an item of {table}: {answer}"
            );
            is_whole &= status.is_success();
        }
        to.flush()?;
        Ok(is_whole)
    }
}

fn read_keys(
    connection: &Connection,
    table: &str,
    order: &str,
    keys: &mut BTreeSet<(String, String)>,
) -> rusqlite::Result<()> {
    let mut select = connection.prepare(&format!(
        "SELECT pk, sk FROM {table} ORDER BY pk {order}, sk {order}"
    ))?;
    for key in select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))? {
        keys.insert(key?);
    }
    Ok(())
}
