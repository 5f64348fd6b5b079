//! One connection to the database: the engine's operations on it, and its open transaction.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Result, ensure};
use dynoxide::actions::vector_lifecycle::VectorIndexLifecycle;
use dynoxide::storage::Storage;
use dynoxide::{DynoxideError, actions};
use pollster::block_on;
use rusqlite::Connection;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::codec;
use super::shape::Shape;

/// More than the fast paths have, for all of the mirror's tables and indexes.
const CACHED_STATEMENTS: usize = 64;

/// When a write is committed, and so flushed to disk and seen by others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Commit {
    Now,
    /// At [`Engine::end_batch`], or with any earlier commit.
    WithBatch,
}

pub(super) struct Engine {
    storage: Storage,
    lifecycle: VectorIndexLifecycle,
    shapes: HashMap<String, Option<Arc<Shape>>>,
    /// The open transaction holds writes of a batch.
    holds_batch: bool,
    /// Some of the batch's writes were answered, and then rolled back.
    lost_batch: bool,
}

impl Engine {
    pub(super) fn open(name: &str) -> Result<Self> {
        let storage = Storage::new(name)?;
        let connection = storage.conn();
        codec::register(connection)?;
        // Text that is overwritten is zeroed, so that erasing it takes no room on the disk.
        connection.pragma_update(None, "secure_delete", true)?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        Ok(Self {
            storage,
            lifecycle: VectorIndexLifecycle::new(),
            shapes: HashMap::new(),
            holds_batch: false,
            lost_batch: false,
        })
    }

    /// If the last holder panicked, it may have left half a write, which is rolled back.
    pub(super) fn lock(shared: &Mutex<Self>) -> MutexGuard<'_, Self> {
        shared.lock().unwrap_or_else(|poisoned| {
            let engine = poisoned.into_inner();
            engine.roll_back();
            shared.clear_poison();
            engine
        })
    }

    pub(super) fn storage(&self) -> &Storage {
        &self.storage
    }

    pub(super) fn connection(&self) -> &Connection {
        self.storage.conn()
    }

    pub(super) fn connection_mut(&mut self) -> &mut Connection {
        self.storage.conn_mut()
    }

    /// `None` if there is no such table, or if it is not like the mirror's own.
    pub(super) fn shape(&mut self, table: &str) -> Result<Option<Arc<Shape>>> {
        if let Some(shape) = self.shapes.get(table) {
            return Ok(shape.clone());
        }
        let Some(metadata) = self.storage.get_table_metadata(table)? else {
            return Ok(None);
        };
        let shape = Shape::of(&metadata).map(Arc::new);
        self.shapes.insert(table.to_owned(), shape.clone());
        Ok(shape)
    }

    /// Keeps all that `write` does if it returns true, and otherwise none of it.
    pub(super) fn write(
        &mut self,
        commit: Commit,
        write: impl FnOnce(&Connection) -> Result<bool>,
    ) -> Result<bool> {
        self.notice_rollback();
        if self.connection().is_autocommit() {
            self.storage.begin_transaction()?;
        }
        let attempt = || -> Result<bool> {
            let savepoint = self.connection_mut().savepoint()?;
            let is_kept = write(&savepoint)?;
            if is_kept {
                savepoint.commit()?;
            }
            Ok(is_kept)
        };
        let outcome = attempt();
        match commit {
            Commit::Now => self.commit()?,
            Commit::WithBatch => self.holds_batch |= matches!(outcome, Ok(true)),
        }
        outcome
    }

    /// Commits the open transaction, if there is one.
    pub(super) fn commit(&mut self) -> dynoxide::Result<()> {
        self.notice_rollback();
        if self.connection().is_autocommit() {
            return Ok(());
        }
        let committed = self.storage.commit();
        match committed {
            Ok(()) => self.holds_batch = false,
            Err(_) => self.roll_back(),
        }
        committed
    }

    /// Fails unless every write of the batch is on disk.
    pub(super) fn end_batch(&mut self) -> Result<()> {
        let committed = self.commit();
        self.notice_rollback();
        let is_lost = std::mem::take(&mut self.lost_batch);
        committed?;
        ensure!(
            !is_lost,
            "a batch of writes was rolled back: check the disk"
        );
        Ok(())
    }

    /// This fails only if SQLite has rolled back already.
    fn roll_back(&self) {
        let _ = self.storage.rollback();
    }

    /// SQLite ends a transaction by itself on some errors, such as a full disk.
    fn notice_rollback(&mut self) {
        if self.holds_batch && self.connection().is_autocommit() {
            (self.holds_batch, self.lost_batch) = (false, true);
        }
    }

    /// Has the engine answer one call of DynamoDB's JSON protocol.
    pub(super) fn call(&mut self, operation: &str, body: &[u8]) -> dynoxide::Result<String> {
        if !is_read(operation) {
            // The engine begins a transaction of its own.
            self.commit()?;
        }
        if operation == "DeleteTable" {
            self.shapes.clear();
        }
        let (db, lifecycle) = (&self.storage, &self.lifecycle);
        match operation {
            "BatchGetItem" => run(body, |r| actions::batch_get_item::execute(db, r)),
            "BatchWriteItem" => run(body, |r| actions::batch_write_item::execute(db, r)),
            "CreateTable" => run(body, |r| actions::create_table::execute(db, r)),
            "DeleteItem" => run(body, |r| actions::delete_item::execute(db, r)),
            "DeleteTable" => run(body, |r| actions::delete_table::execute(db, r, lifecycle)),
            "DescribeTable" => run(body, |r| actions::describe_table::execute(db, r, lifecycle)),
            "DescribeTimeToLive" => run(body, |r| actions::describe_time_to_live::execute(db, r)),
            "GetItem" => run(body, |r| actions::get_item::execute(db, r)),
            "ListTables" => run(body, |r| actions::list_tables::execute(db, r)),
            "PutItem" => run(body, |r| actions::put_item::execute(db, r)),
            "Query" => run(body, |r| actions::query::execute(db, r)),
            "Scan" => run(body, |r| actions::scan::execute(db, r)),
            "TransactGetItems" => run(body, |r| actions::transact_get_items::execute(db, r)),
            // The idempotency token is not remembered. The store's conditional writes already make a
            // retry harmless.
            "TransactWriteItems" => run(body, |r| actions::transact_write_items::execute(db, r)),
            "UpdateItem" => run(body, |r| actions::update_item::execute(db, r)),
            "UpdateTimeToLive" => run(body, |r| actions::update_time_to_live::execute(db, r)),
            _ => Err(DynoxideError::ValidationException(format!(
                "the embedded DynamoDB does not serve {operation}"
            ))),
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if self.holds_batch && !std::thread::panicking() {
            let _ = self.commit();
        }
    }
}

/// Whether the operation only reads items, with no transaction of its own.
pub(super) fn is_read(operation: &str) -> bool {
    matches!(operation, "BatchGetItem" | "GetItem" | "Query" | "Scan")
}

fn run<Q: DeserializeOwned, A: Serialize, F: Future<Output = dynoxide::Result<A>>>(
    body: &[u8],
    operation: impl FnOnce(Q) -> F,
) -> dynoxide::Result<String> {
    let request = serde_json::from_slice(body)
        .map_err(|error| DynoxideError::ValidationException(error.to_string()))?;
    serde_json::to_string(&block_on(operation(request))?)
        .map_err(|error| DynoxideError::InternalServerError(error.to_string()))
}
