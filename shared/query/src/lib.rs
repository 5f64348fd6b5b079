//! The questions that people ask of a mirror: which records, deliveries or changes match a
//! filter, and what happened to one record.
//!
//! The command line, the API and the console all use this crate, so nothing here parses arguments or prints.
//! Nothing reads the system clock either: the time is handed in. Filters take text as people
//! type it, and a [`QueryError`] says what was wrong with it.
//!
//! | To | Use |
//! |---|---|
//! | List the records of one kind | [`RecordQuery`], with [`Condition`]s and a [`Period`] |
//! | Read records as flat rows | [`Rows`], [`Row`], [`Columns`] |
//! | Sort rows | [`Order`] |
//! | List the log | [`DeliveryFilter`], [`ChangeFilter`], [`find_delivery`] |
//! | Follow the changes | [`ChangeQuery`], from a [`Position`] |
//! | Explain one record | [`Queries::timeline`] |
//! | Read a page, or a report, as someone who may see only some locations | [`Viewer`] |
//! | Keep the summaries that reports are read from | [`Queries::keep_summaries`] |
//!
//! The store can narrow a listing only by kind, location and time. Every other filter is applied
//! here, a page at a time, so no listing holds the whole account in memory.

mod attention;
mod authors;
mod condition;
mod day;
mod dismiss;
mod error;
mod follow;
mod health;
mod inbox;
mod log;
mod membership;
mod namesakes;
mod order;
mod page;
mod period;
mod queries;
mod ratings;
mod records;
mod report;
mod rows;
mod selector;
mod summary;
pub mod text;
mod timeline;
mod viewer;
mod vocabulary;

pub use attention::{Attention, AttentionPage};
pub use authors::reviews_under_same_name;
pub use condition::Condition;
pub use day::{Day, period_of_days};
pub use dismiss::{Dismissed, DismissedPage};
pub use error::{InvalidTime, QueryError};
pub use follow::{ChangePage, ChangeQuery, Position};
pub use inbox::{InboxPage, InboxQuery, Thread};
pub use log::{ChangeFilter, DeliveryFilter, EventPattern, LogFilter, find_delivery};
pub use membership::Membership;
pub use namesakes::Namesakes;
pub use order::{Order, SortKey};
pub use page::{LogPage, Place, RecordPage};
pub use period::{Period, parse_expiry, parse_since, parse_until};
pub use queries::Queries;
pub use ratings::{Grouping, Rating, Ratings, RatingsQuery};
pub use records::{Matches, RecordQuery};
pub use report::{Cadence, Report, ReportPeriod};
pub use rows::{Columns, Row, Rows, column_type};
pub use selector::{Selector, unknown_among};
pub use summary::{
    DayCounts, Dismissal, MOST_URGENT_FIRST, StoreCard, Stores, SummarySettings, time_zone_named,
};
pub use timeline::{Step, StepKind, timeline};
pub use viewer::{MOST_LOCATIONS, Scope, Viewer};
pub use vocabulary::Vocabulary;

#[cfg(test)]
mod tests;
