//! Keeps the tables of a SQLite or Postgres database equal to a mirror.
//!
//! An [`Export`] works in steps. It first copies every record, a page at a time, and then follows
//! the feed. Each step is one transaction that writes some rows and the position that they lead
//! to. Nothing else is remembered, so a process can die at any point and any other can go on.
//! `export --to` and the relay's `postgres` destination differ only in when they take a step.
//!
//! - `export` decides what the next step is, and reads its records from the mirror.
//! - `ownership` keeps a mirror from changing rows that another has written.
//! - `schema` says which tables and columns there are, and `row` fits a record to them.
//! - `tables` creates those tables and writes to them, in SQL that both databases understand.
//! - `connection` and `dialect` are the little that they do differently, which `sqlite` and `postgres` supply.
//!
//! SQLite is behind the feature `sqlite`, so that a Lambda function is built without it.

mod address;
mod connection;
mod dialect;
mod error;
mod export;
mod ownership;
mod position;
mod postgres;
mod row;
mod schema;
#[cfg(feature = "sqlite")]
mod sqlite;
mod tables;

pub use address::Address;
pub use error::SqlError;
pub use export::{CopyReason, Export, Step};
pub use ownership::remove_account;
pub use postgres::{PostgresUrl, TlsFiles};
