//! A table's stream, for a single reader.
//!
//! The engine would keep stream records forever. Here a record is deleted once its reader has
//! handled it. That keeps the stream small, and it means that the reader needs no stored position:
//! whatever is left has yet to be handled.

use std::fmt::Write;

use anyhow::{Context, Result};
use dynoxide::storage::Storage;
use dynoxide::streams::{LOCAL_REGION, shard_id};
use rusqlite::Connection;

use crate::MOST_BATCH_BYTES;

/// What the engine adds to a stored sequence number, so that all have one length.
const SEQUENCE_OFFSET: u128 = 10u128.pow(20);
/// As in `GetRecords`.
const MOST_RECORDS: usize = 1000;

/// Without this index, the engine scans every unread record to number a new one.
pub(crate) const CREATE_INDEX: &str = "
    CREATE INDEX IF NOT EXISTS stream_order
    ON _stream_records (table_name, CAST(sequence_number AS INTEGER))";

/// AWS keeps an unread record for a day. A local reader may be switched off for longer, so here
/// it is 30 days. Takes the time in Unix seconds.
pub(crate) const DELETE_STALE: &str =
    "DELETE FROM _stream_records WHERE created_at < ?1 - 30 * 86400";

/// Takes the table's name and the number of records.
pub(crate) const DELETE_OLDEST: &str = "
    DELETE FROM _stream_records WHERE id IN (
        SELECT id FROM _stream_records WHERE table_name = ?1
        ORDER BY CAST(sequence_number AS INTEGER) LIMIT ?2)";

/// Adds a record as the engine would: its number is the time in microseconds, or else the next one.
pub(crate) fn append(
    connection: &Connection,
    table: &str,
    event: &str,
    keys: &str,
    new_image: Option<&str>,
) -> Result<()> {
    let mut last = connection.prepare_cached(
        "SELECT max(CAST(sequence_number AS INTEGER)) FROM _stream_records WHERE table_name = ?1",
    )?;
    let last: Option<i64> = last.query_row([table], |row| row.get(0))?;
    let now = jiff::Timestamp::now();
    let number = now.as_microsecond().max(last.unwrap_or(0) + 1).to_string();
    let mut insert = connection.prepare_cached(
        "INSERT INTO _stream_records (table_name, event_name, keys_json, new_image,
            sequence_number, shard_id, created_at, event_id)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, lower(hex(randomblob(16))))",
    )?;
    let (shard, now) = (shard_id(table), now.as_second());
    insert.execute((table, event, keys, new_image, number, shard, now))?;
    Ok(())
}

/// The event that Lambda would pass. The images are stored as JSON, so they are copied in unparsed.
pub(crate) fn oldest_as_json(storage: &Storage, table: &str, limit: usize) -> Result<String> {
    let metadata = storage.get_table_metadata(table)?;
    let metadata = metadata.with_context(|| format!("there is no table {table}"))?;
    let view = metadata.stream_view_type.unwrap_or_default();
    let mut oldest = storage.conn().prepare_cached(
        "SELECT event_id, event_name, coalesce(user_identity, 'null'), keys_json, new_image,
            old_image, sequence_number, created_at
         FROM _stream_records WHERE table_name = ?1
         ORDER BY CAST(sequence_number AS INTEGER) LIMIT ?2",
    )?;
    let mut rows = oldest.query((table, limit.min(MOST_RECORDS)))?;
    let mut records = String::new();
    while records.len() < MOST_BATCH_BYTES
        && let Some(row) = rows.next()?
    {
        let text = |column: usize| anyhow::Ok(row.get_ref(column)?.as_str()?);
        let image = |column: usize| anyhow::Ok(row.get_ref(column)?.as_str_or_null()?);
        let (id, event, user, keys) = (text(0)?, text(1)?, text(2)?, text(3)?);
        let (new, old) = (image(4)?, image(5)?);
        let size = keys.len() + new.map_or(0, str::len) + old.map_or(0, str::len);
        let (new, old) = (new.unwrap_or("null"), old.unwrap_or("null"));
        let number = SEQUENCE_OFFSET + text(6)?.parse::<u128>()?;
        let created_at: i64 = row.get(7)?;
        let comma = if records.is_empty() { "" } else { "," };
        write!(
            records,
            r#"{comma}{{"eventID":"{id}","eventName":"{event}","eventVersion":"1.1",
            "eventSource":"aws:dynamodb","awsRegion":"{LOCAL_REGION}","userIdentity":{user},
            "dynamodb":{{"Keys":{keys},"NewImage":{new},"OldImage":{old},
            "SequenceNumber":"{number}","SizeBytes":{size},"StreamViewType":"{view}",
            "ApproximateCreationDateTime":{created_at}.0}}}}"#
        )?;
    }
    Ok(format!(r#"{{"Records":[{records}]}}"#))
}

/// For a table whose keys are the texts `pk` and `sk`, and whose stream has new images only.
pub(crate) fn refresh(connection: &Connection, table: &str) -> Result<()> {
    let item = format!(
        "(SELECT item_json FROM \"{table}\"
          WHERE pk = 'S:' || (keys_json ->> '$.pk.S') AND sk = 'S:' || (keys_json ->> '$.sk.S'))"
    );
    let with_image = "table_name = ?1 AND new_image IS NOT NULL";
    let delete = format!("DELETE FROM _stream_records WHERE {with_image} AND {item} IS NULL");
    let update = format!(
        "UPDATE _stream_records SET new_image = {item} WHERE {with_image} AND new_image != {item}"
    );
    connection.execute(&delete, [table])?;
    connection.execute(&update, [table])?;
    Ok(())
}
