//! Deletes the items whose time to live has passed, without taking the clock at its word.
//!
//! A deletion cannot be undone, and a machine may start with its clock a month ahead. That looks the
//! same as a month's stop. So after a leap, nothing more expires until the clock has gone on from
//! there for a day, by when a wrong one has been set.

use anyhow::Result;
use dynoxide::storage::Storage;
use dynoxide::storage_backend::ManualClock;
use dynoxide::ttl::sweep_expired_items;
use rusqlite::{Connection, OptionalExtension};

use super::codec;
use crate::stream;

/// `serve` expires items every hour, so a longer step than this is a leap.
const LONGEST_STEP_SECONDS: i64 = 3 * 3600;
const LEAP_BELIEVED_AFTER_SECONDS: i64 = 86_400;

const CREATE_TABLE: &str = "
    CREATE TABLE IF NOT EXISTS expiry_clock (
        id INTEGER PRIMARY KEY CHECK (id = 1),
        seen_at INTEGER NOT NULL,
        leapt_to INTEGER
    )";

/// Returns how many items were deleted. `now` is in Unix seconds.
pub(super) fn sweep(name: &str, now: i64) -> Result<usize> {
    let storage = Storage::new(name)?;
    codec::register(storage.conn())?;
    let Some(as_of) = believed_time(storage.conn(), now)? else {
        return Ok(0);
    };
    storage.conn().execute(stream::DELETE_STALE, [as_of])?;
    let clock = ManualClock::new(as_of.unsigned_abs());
    let storage = storage.with_clock(clock.arc());
    Ok(pollster::block_on(sweep_expired_items(&storage))?)
}

/// Notes what the clock says. Returns a time that has surely come, unless no new one is known.
fn believed_time(connection: &Connection, now: i64) -> Result<Option<i64>> {
    connection.execute(CREATE_TABLE, [])?;
    let read = "SELECT seen_at, leapt_to FROM expiry_clock";
    let stored = connection.query_row(read, [], |row| Ok((row.get(0)?, row.get(1)?)));
    let (seen_at, leapt_to): (i64, Option<i64>) = stored.optional()?.unwrap_or_default();

    let mut leapt_to = leapt_to.map(|at| at.min(now));
    let believed_leap = leapt_to.take_if(|at| now >= *at + LEAP_BELIEVED_AFTER_SECONDS);
    if now > seen_at + LONGEST_STEP_SECONDS && leapt_to.is_none() {
        leapt_to = Some(now);
    }
    let write = "INSERT OR REPLACE INTO expiry_clock VALUES (1, ?1, ?2)";
    connection.execute(write, (now, leapt_to))?;
    Ok(match leapt_to {
        Some(_) => believed_leap,
        None => Some(now),
    })
}
