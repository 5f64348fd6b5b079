//! DynamoDB in a SQLite file or in memory, behind the real SDK client.
//!
//! The client's requests never leave the process, so no port exposes the data. Several processes
//! may open one file: each write is atomic, condition included, and is flushed to disk before it is
//! answered. Only a [`DynamoDb::in_batches`] leaves the flush to its user. Either way, nobody else
//! sees a write before it is on disk.
//!
//! The engine is the crate `dynoxide`. On a file, `fast_path` answers the commonest calls in its
//! place, and `packing` shrinks the tables. A database in memory has neither, so tests on it hold
//! the store to all of the engine's checks.

mod codec;
mod engine;
mod expiry;
mod fast_path;
mod packing;
mod plain;
mod recovery;
mod shape;

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result, ensure};
use aws_lambda_events::dynamodb::Event;
use aws_sdk_dynamodb::config::retry::RetryConfig;
use aws_sdk_dynamodb::config::{BehaviorVersion, Region, StalledStreamProtectionConfig};
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use dynoxide::DynoxideError;
use http::StatusCode;

use self::engine::{Commit, Engine};
use self::fast_path::FastPath;
use crate::{REGION, file, sqlite, stream};

#[derive(Clone)]
pub struct DynamoDb {
    /// What SQLite opens.
    name: Arc<str>,
    /// Writers share a connection, since SQLite would have them poll for each other's lock.
    writer: Arc<Mutex<Engine>>,
    /// Reads wait for no writer, and see only what is committed.
    reader: Arc<Mutex<Engine>>,
    calls: Calls,
}

/// Where a client's call runs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Calls {
    /// On the caller's thread, after other tasks have had a turn, as they would on a network.
    InMemory,
    /// On a thread that may wait for the disk.
    HandedOver,
    /// On the caller's thread, which may. Its writes are committed a batch at a time.
    InBatches,
}

impl DynamoDb {
    /// Opens the file, and creates it if need be.
    pub fn open(path: &Path) -> Result<Self> {
        // An absolute path is never mistaken for one of SQLite's `file:` URIs.
        let path = std::path::absolute(path)?;
        let name = path.to_str().context("the path is not valid UTF-8")?;
        Self::connect(name, Calls::HandedOver).with_context(|| format!("could not open {name}"))
    }

    /// The same database, for the one writer that has a thread to itself and can repeat its work.
    /// Its calls block and are not retried. Its writes share a transaction, which keeps other
    /// processes from writing until [`Self::flush`], and a crash before that may undo them.
    pub fn in_batches(&self) -> Self {
        Self {
            // It has to see its own writes.
            reader: self.writer.clone(),
            calls: Calls::InBatches,
            ..self.clone()
        }
    }

    /// Returns once every write so far is on disk. If it fails, some of those since the last flush
    /// may be undone.
    pub fn flush(&self) -> Result<()> {
        Engine::lock(&self.writer).end_batch()
    }

    /// An empty database that lasts as long as its clones and clients do.
    pub fn in_memory() -> Result<Self> {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let number = OPENED.fetch_add(1, Ordering::Relaxed);
        Self::connect(
            &format!("file:/dynamodb-{number}?vfs=memdb"),
            Calls::InMemory,
        )
    }

    fn connect(name: &str, calls: Calls) -> Result<Self> {
        let writer = Engine::open(name)?;
        writer.connection().execute_batch(stream::CREATE_INDEX)?;
        // Otherwise the pages that a savepoint may have to put back go to a temporary file.
        (writer.connection()).pragma_update(None, "temp_store", "MEMORY")?;
        let writer = Arc::new(Mutex::new(writer));
        let reader = match calls {
            Calls::InMemory => writer.clone(),
            _ => Arc::new(Mutex::new(Engine::open(name)?)),
        };
        Ok(Self {
            name: name.into(),
            writer,
            reader,
            calls,
        })
    }

    pub fn client(&self) -> aws_sdk_dynamodb::Client {
        let connector = SharedHttpConnector::new(self.clone());
        let mut config = aws_sdk_dynamodb::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::from_static(REGION))
            .endpoint_url("http://127.0.0.1")
            .allow_no_auth()
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .http_client(http_client_fn(move |_, _| connector.clone()));
        if self.calls == Calls::InBatches {
            config = config.retry_config(RetryConfig::disabled());
        }
        aws_sdk_dynamodb::Client::from_conf(config.build())
    }

    /// The writer's connection, with no transaction open.
    fn idle_writer(&self) -> Result<MutexGuard<'_, Engine>> {
        let mut writer = Engine::lock(&self.writer);
        writer.commit()?;
        Ok(writer)
    }

    /// The oldest stream records that are not acknowledged, as Lambda would pass them to a function.
    pub fn read_stream(&self, table: &str, limit: usize) -> Result<Event> {
        let json = stream::oldest_as_json(Engine::lock(&self.reader).storage(), table, limit)?;
        Ok(serde_json::from_str(&json)?)
    }

    /// Deletes the oldest `count` stream records, which the reader has handled.
    pub fn acknowledge_stream(&self, table: &str, count: usize) -> Result<()> {
        Engine::lock(&self.writer).write(Commit::Now, |connection| {
            connection.execute(stream::DELETE_OLDEST, (table, count))?;
            Ok(true)
        })?;
        Ok(())
    }

    /// Deletes the items whose time to live has passed, and stream records that were never read.
    /// Returns how many items were deleted. `now`, in Unix seconds, is believed only after a day if
    /// it is much later than at the last call.
    pub fn expire(&self, now: i64) -> Result<usize> {
        if self.calls != Calls::InMemory {
            self.ensure_file_is_there()?;
        }
        // It reads every item, so it is kept off the connections that calls wait for.
        expiry::sweep(&self.name, now)
    }

    /// Fails if the file has been lost since it was opened, where the engine would start a new one.
    fn ensure_file_is_there(&self) -> Result<()> {
        let is_there = fs::metadata(&*self.name).is_ok_and(|file| file.len() > 0);
        ensure!(is_there, "{} is missing or empty", self.name);
        Ok(())
    }

    fn another_connection(&self) -> Result<Engine> {
        self.ensure_file_is_there()?;
        Engine::open(&self.name)
    }

    /// Rewrites these tables to take less disk, unless that has been done. They answer as before,
    /// but cannot be deleted, and a release from before packing cannot read them.
    pub fn pack(&self, tables: &[&str]) -> Result<()> {
        packing::pack(&mut self.another_connection()?, tables)
    }

    /// Gives some of the unused space of a file with packed tables back to the file system.
    pub fn shrink(&self) -> Result<()> {
        if file::can_shrink(Engine::lock(&self.reader).connection())? {
            file::shrink(self.idle_writer()?.connection())?;
        }
        Ok(())
    }

    /// Makes each unread stream record show its item as it is now, and drops those of deleted items.
    pub fn refresh_stream(&self, table: &str) -> Result<()> {
        Engine::lock(&self.writer).write(Commit::Now, |connection| {
            stream::refresh(connection, table)?;
            Ok(true)
        })?;
        Ok(())
    }

    /// Rewrites the file, so that no overwritten value is left in its unused space. That takes room
    /// for two more copies of it.
    pub fn compact(&self) -> Result<()> {
        let rewritten = sqlite(&*self.name)?.execute_batch("VACUUM");
        // A rewrite that failed has filled the journal too.
        self.clear_journal()?;
        Ok(rewritten?)
    }

    /// Empties the journal, which holds old versions of pages.
    pub fn clear_journal(&self) -> Result<()> {
        file::clear_journal(Path::new(&*self.name))
    }

    /// Answers one call of DynamoDB's JSON protocol.
    pub fn answer(&self, operation: &str, body: &[u8]) -> (StatusCode, String) {
        match self.try_answer(operation, body).map_err(refusal) {
            Ok(json) => (StatusCode::OK, json),
            Err(error) => (
                StatusCode::from_u16(error.status_code()).unwrap_or(StatusCode::BAD_REQUEST),
                error.to_json(),
            ),
        }
    }

    fn try_answer(&self, operation: &str, body: &[u8]) -> Result<String> {
        let engine = match engine::is_read(operation) {
            true => &self.reader,
            false => &self.writer,
        };
        let commit = match self.calls {
            Calls::InBatches => Commit::WithBatch,
            _ => Commit::Now,
        };
        if self.calls != Calls::InMemory
            && let Some(fast_path) = FastPath::parse(operation, body)
            && let Some(json) = fast_path.take(&mut Engine::lock(engine), commit)?
        {
            return Ok(json);
        }
        let json = Engine::lock(engine).call(operation, body)?;
        // A connection remembers the tables that it has seen.
        if operation == "DeleteTable" && !Arc::ptr_eq(&self.reader, &self.writer) {
            let reader = self.another_connection()?;
            *Engine::lock(&self.reader) = reader;
        }
        Ok(json)
    }

    fn respond(&self, request: &HttpRequest) -> HttpResponse {
        let target = request.headers().get("x-amz-target").unwrap_or_default();
        let operation = target.rsplit('.').next().unwrap_or_default();
        let (status, json) = self.answer(operation, request.body().bytes().unwrap_or_default());
        HttpResponse::new(status.into(), json.into())
    }
}

/// The error as DynamoDB's protocol has it.
fn refusal(error: anyhow::Error) -> DynoxideError {
    let error = error
        .downcast()
        .unwrap_or_else(|other| match other.downcast() {
            Ok(cause) => DynoxideError::SqliteError(cause),
            Err(other) => DynoxideError::InternalServerError(format!("{other:#}")),
        });
    match error {
        DynoxideError::SqliteError(cause) if file::is_damage(&cause) => {
            DynoxideError::InternalServerError(format!(
                "the database file is damaged ({cause}): run `listings-mirror restore` with a backup"
            ))
        }
        other => other,
    }
}

impl HttpConnector for DynamoDb {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let db = self.clone();
        HttpConnectorFuture::new(async move {
            match db.calls {
                Calls::InBatches => Ok(db.respond(&request)),
                Calls::InMemory => {
                    tokio::task::yield_now().await;
                    Ok(db.respond(&request))
                }
                Calls::HandedOver => tokio::task::spawn_blocking(move || db.respond(&request))
                    .await
                    .map_err(|error| ConnectorError::other(error.into(), None)),
            }
        })
    }
}

impl std::fmt::Debug for DynamoDb {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("DynamoDb").finish_non_exhaustive()
    }
}
