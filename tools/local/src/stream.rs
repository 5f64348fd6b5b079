//! A table's stream, for a single reader.
//!
//! The engine would keep stream records forever. Here a record is deleted once its reader has
//! handled it. That keeps the stream small, and it means that the reader needs no stored position:
//! whatever is left has yet to be handled.

use anyhow::Result;
use aws_lambda_events::dynamodb::Event;
use dynoxide::Database;
use dynoxide::actions::get_records::GetRecordsRequest;
use dynoxide::actions::get_shard_iterator::encode_shard_iterator;
use dynoxide::streams::shard_id;

/// Without this index, the engine scans every unread record to number a new one.
pub(crate) const CREATE_INDEX: &str = "
    CREATE INDEX IF NOT EXISTS stream_order
    ON _stream_records (table_name, CAST(sequence_number AS INTEGER))";

/// AWS keeps an unread record for a day. A local reader may be switched off for longer, so here
/// it is 30 days.
pub(crate) const DELETE_STALE: &str =
    "DELETE FROM _stream_records WHERE created_at < unixepoch() - 30 * 86400";

/// Takes the table's name and the number of records.
pub(crate) const DELETE_OLDEST: &str = "
    DELETE FROM _stream_records WHERE id IN (
        SELECT id FROM _stream_records WHERE table_name = ?1
        ORDER BY CAST(sequence_number AS INTEGER) LIMIT ?2)";

pub(crate) fn read_oldest(engine: &Database, table: &str, limit: usize) -> Result<Event> {
    let page = engine.get_records(GetRecordsRequest {
        shard_iterator: encode_shard_iterator(table, &shard_id(table), 0),
        limit: Some(limit),
    })?;
    Ok(serde_json::from_slice(&serde_json::to_vec(&page)?)?)
}
