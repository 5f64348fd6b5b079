//! The questions that people ask of a mirror: which records, deliveries or changes match a
//! filter, and what happened to one record.
//!
//! The command line is one user of this crate, so nothing here parses arguments or prints. Nothing
//! reads the clock either: a function that needs the time is given it. Filters take text as people
//! type it, and a [`QueryError`] says what was wrong with it.
//!
//! | To | Use |
//! |---|---|
//! | List the records of one kind | [`RecordQuery`], with [`Condition`]s and a [`Period`] |
//! | Read records as flat rows | [`Rows`], [`Row`], [`Columns`] |
//! | Sort rows | [`Order`] |
//! | List the log | [`DeliveryFilter`], [`ChangeFilter`], [`find_delivery`] |
//! | Explain one record | [`timeline`] |
//!
//! The store can narrow a listing only by kind, location and time. Every other filter is applied
//! here, a page at a time, so no listing holds the whole account in memory.

mod condition;
mod error;
mod log;
mod order;
mod period;
mod records;
mod rows;
pub mod text;
mod timeline;
mod vocabulary;

pub use condition::Condition;
pub use error::{InvalidTime, QueryError};
pub use log::{ChangeFilter, DeliveryFilter, EventPattern, LogFilter, find_delivery};
pub use order::{Order, SortKey};
pub use period::{Period, parse_since, parse_until};
pub use records::{Matches, RecordQuery};
pub use rows::{Columns, Row, Rows, column_type};
pub use timeline::{Step, StepKind, timeline};
pub use vocabulary::Vocabulary;

#[cfg(test)]
mod tests;
