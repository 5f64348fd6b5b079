//! Answers the calls that the mirror makes for every webhook, without the engine.
//!
//! The engine parses an item several times over and compiles its SQL anew for each. A fast path
//! reads and writes the same rows, and only saves time. It takes a call that is plain and succeeds.
//! Any other gets `None`, with nothing written, and goes to the engine. So every refusal, a failed
//! condition included, is the engine's own.

mod read;
mod write;

use anyhow::Result;

use super::engine::{Commit, Engine};
use read::Read;
use write::Write;

pub(super) enum FastPath {
    Read(Read),
    Write(Write),
}

impl FastPath {
    pub(super) fn parse(operation: &str, body: &[u8]) -> Option<Self> {
        match operation {
            "GetItem" => Read::of_item(body).map(Self::Read),
            "BatchGetItem" => Read::of_batch(body).map(Self::Read),
            "PutItem" => Write::of_item(body).map(Self::Write),
            "TransactWriteItems" => Write::of_transaction(body).map(Self::Write),
            _ => None,
        }
    }

    /// Returns the answer's JSON.
    pub(super) fn take(&self, engine: &mut Engine, commit: Commit) -> Result<Option<String>> {
        match self {
            Self::Read(read) => read.answer(engine),
            Self::Write(write) => Ok(write.apply(engine, commit)?.then(|| "{}".into())),
        }
    }
}
