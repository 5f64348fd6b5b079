//! The AWS services that the functions need, embedded in one process: DynamoDB with its stream, a
//! FIFO queue, an event bus and mail.
//!
//! Each service takes and returns what its AWS counterpart does, and none knows about records or
//! events. That is what lets the functions' own handlers run on top of them unchanged. They keep
//! their data in ordinary files, so a local mirror needs no database server.

pub mod bus;
pub mod dynamodb;
pub mod endpoint;
pub mod file;
pub mod outbox;
pub mod queue;
mod stream;

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rusqlite::Connection;

const REGION: &str = "us-east-1";

/// As on Lambda, a batch of the queue or the stream ends at this size.
const MOST_BATCH_BYTES: usize = 6 << 20;

/// How long a write waits for another process's write to finish.
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

fn sqlite(path: impl AsRef<Path>) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    Ok(connection)
}

/// Ignores poisoning: a panic rolls its transaction back, so the connection is still good.
fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
