//! DynamoDB in a SQLite file or in memory, behind the real SDK client.
//!
//! The client's requests never leave the process, so no port exposes the data. Several processes
//! may open one file: each write is one SQLite transaction, condition included, and is flushed to
//! disk before it is answered. Only a [`DynamoDb::for_batches`] leaves the flush to its user.

use std::fs::File;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use aws_lambda_events::dynamodb::Event;
use aws_sdk_dynamodb::config::retry::RetryConfig;
use aws_sdk_dynamodb::config::{BehaviorVersion, Region, StalledStreamProtectionConfig};
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use dynoxide::actions::transact_write_items::TransactWriteItemsRequest;
use dynoxide::{Database, DynoxideError};
use http::StatusCode;
use rusqlite::Connection;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{REGION, file, lock, sqlite, stream};

#[derive(Clone)]
pub struct DynamoDb {
    engine: Database,
    /// A second connection to the engine's database, for maintenance that it has no API for.
    upkeep: Arc<Mutex<Connection>>,
    calls: Calls,
}

/// Where a client's call runs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Calls {
    /// On the caller's thread, after other tasks have had a turn, as they would on a network.
    InMemory,
    /// On a thread that may wait for the disk.
    HandedOver,
    /// On the caller's thread, which may.
    Inline,
}

impl DynamoDb {
    /// Opens the file, and creates it if need be.
    pub fn open(path: &Path) -> Result<Self> {
        // An absolute path is never mistaken for one of SQLite's `file:` URIs.
        let path = std::path::absolute(path)?;
        let name = path.to_str().context("the path is not valid UTF-8")?;
        Self::connect(name, Calls::HandedOver).with_context(|| format!("could not open {name}"))
    }

    /// Opens the file for a writer that has a thread to itself and can repeat its work. Its calls
    /// block and are not retried, and its writes survive a power cut only after [`Self::flush`].
    /// A power cut may undo the latest of them, and cannot damage the file.
    pub fn for_batches(path: &Path) -> Result<Self> {
        let db = Self::open(path)?;
        // The engine's only way to SQLite's `synchronous = NORMAL`.
        db.engine.disable_bulk_loading()?;
        Ok(Self {
            calls: Calls::Inline,
            ..db
        })
    }

    /// Returns once every write so far is on disk.
    pub fn flush(&self) -> Result<()> {
        let mut journal = file::path_of(&lock(&self.upkeep))?.into_os_string();
        journal.push("-wal");
        // SQLite holds no lock on this file, so closing it releases none.
        Ok(File::options().write(true).open(journal)?.sync_all()?)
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
        let engine = Database::new(name)?;
        let upkeep = sqlite(name)?;
        upkeep.execute_batch(stream::CREATE_INDEX)?;
        Ok(Self {
            engine,
            upkeep: Arc::new(Mutex::new(upkeep)),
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
        if self.calls == Calls::Inline {
            config = config.retry_config(RetryConfig::disabled());
        }
        aws_sdk_dynamodb::Client::from_conf(config.build())
    }

    /// The oldest stream records that are not acknowledged, as Lambda would pass them to a function.
    pub fn read_stream(&self, table: &str, limit: usize) -> Result<Event> {
        stream::read_oldest(&self.engine, table, limit)
    }

    /// Deletes the oldest `count` stream records, which the reader has handled.
    pub fn acknowledge_stream(&self, table: &str, count: usize) -> Result<()> {
        lock(&self.upkeep).execute(stream::DELETE_OLDEST, (table, count))?;
        Ok(())
    }

    /// Deletes the items whose time to live has passed, and stream records that were never read.
    /// Returns how many items were deleted.
    pub fn expire(&self) -> Result<usize> {
        let expired = self.engine.sweep_ttl()?;
        lock(&self.upkeep).execute(stream::DELETE_STALE, [])?;
        Ok(expired)
    }

    /// Rewrites the file, so that overwritten values are gone from its free pages and its journal.
    pub fn compact(&self) -> Result<()> {
        let upkeep = lock(&self.upkeep);
        upkeep.execute_batch("VACUUM")?;
        file::clear_journal(&file::path_of(&upkeep)?)
    }

    /// Answers one call of DynamoDB's JSON protocol.
    pub fn answer(&self, operation: &str, body: &[u8]) -> (StatusCode, String) {
        let db = &self.engine;
        let answer = match operation {
            "BatchGetItem" => call(body, |r| db.batch_get_item(r)),
            "BatchWriteItem" => call(body, |r| db.batch_write_item(r)),
            "CreateTable" => call(body, |r| db.create_table(r)),
            "DeleteItem" => call(body, |r| db.delete_item(r)),
            "DeleteTable" => call(body, |r| db.delete_table(r)),
            "DescribeTable" => call(body, |r| db.describe_table(r)),
            "DescribeTimeToLive" => call(body, |r| db.describe_time_to_live(r)),
            "GetItem" => call(body, |r| db.get_item(r)),
            "ListTables" => call(body, |r| db.list_tables(r)),
            "PutItem" => call(body, |r| db.put_item(r)),
            "Query" => call(body, |r| db.query(r)),
            "Scan" => call(body, |r| db.scan(r)),
            "TransactGetItems" => call(body, |r| db.transact_get_items(r)),
            "TransactWriteItems" => call(body, |mut r: TransactWriteItemsRequest| {
                // The idempotency token is dropped. The engine scans ten minutes' worth of tokens on
                // each call, which makes an import quadratic, and the store's conditional writes
                // already make a retry harmless.
                r.client_request_token = None;
                db.transact_write_items(r)
            }),
            "UpdateItem" => call(body, |r| db.update_item(r)),
            "UpdateTimeToLive" => call(body, |r| db.update_time_to_live(r)),
            _ => Err(DynoxideError::ValidationException(format!(
                "the embedded DynamoDB does not serve {operation}"
            ))),
        };
        let answer = answer.map_err(|error| match error {
            DynoxideError::SqliteError(cause) if file::is_damage(&cause) => {
                DynoxideError::InternalServerError(format!(
                    "the database file is damaged ({cause}): run `listings-mirror restore` with a backup"
                ))
            }
            other => other,
        });
        match answer {
            Ok(json) => (StatusCode::OK, json),
            Err(error) => (
                StatusCode::from_u16(error.status_code()).unwrap_or(StatusCode::BAD_REQUEST),
                error.to_json(),
            ),
        }
    }

    fn respond(&self, request: &HttpRequest) -> HttpResponse {
        let target = request.headers().get("x-amz-target").unwrap_or_default();
        let operation = target.rsplit('.').next().unwrap_or_default();
        let (status, json) = self.answer(operation, request.body().bytes().unwrap_or_default());
        HttpResponse::new(status.into(), json.into())
    }
}

fn call<Q: DeserializeOwned, A: Serialize>(
    body: &[u8],
    operation: impl FnOnce(Q) -> dynoxide::Result<A>,
) -> dynoxide::Result<String> {
    let request = serde_json::from_slice(body)
        .map_err(|error| DynoxideError::ValidationException(error.to_string()))?;
    serde_json::to_string(&operation(request)?)
        .map_err(|error| DynoxideError::InternalServerError(error.to_string()))
}

impl HttpConnector for DynamoDb {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let db = self.clone();
        HttpConnectorFuture::new(async move {
            match db.calls {
                Calls::Inline => Ok(db.respond(&request)),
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
