//! What can be wrong with a query. The messages name no flag or parameter, because each front end
//! has its own names for those.

use jiff::civil::Date;
use mirror_model::{InvalidInput, Time};
use mirror_pipeline::StoreError;
use mirror_pipeline::feed::FeedError;

use crate::selector::Selector;

#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error(
        "unknown field {typed:?}:{} Choose from {}",
        guess.map_or(String::new(), |guess| format!(" did you mean {guess}?")),
        fields.join(", ")
    )]
    UnknownField {
        typed: String,
        guess: Option<&'static str>,
        fields: Vec<&'static str>,
    },
    #[error("{0:?} has no comparison: use one of = != < <= > >= ~")]
    NoComparison(String),
    #[error("{0:?} has nothing to compare with: add a value")]
    NoValue(String),
    #[error("{0} is true or false, never {1:?}")]
    NotTrueOrFalse(&'static str, String),
    #[error("{0} is a number, and {1:?} is not: write it as 2 or 2.5")]
    NotANumber(&'static str, String),
    #[error("{0} is a time, and {1:?} is not: {2}")]
    NotATime(&'static str, String, InvalidTime),
    #[error("{0:?} is not a direction: write asc or desc")]
    NotADirection(String),
    #[error("the start ({since}) is not before the end ({until}): swap them")]
    EmptyPeriod { since: Time, until: Time },
    #[error("no delivery has the id {0:?}")]
    NoSuchDelivery(String),
    #[error("{matches} deliveries begin with {typed:?}: give the whole id")]
    AmbiguousDelivery { typed: String, matches: usize },
    /// It does not exist, or it is outside the viewer's scope. The two look the same on purpose.
    #[error("there is no such {0}")]
    NotFound(&'static str),
    /// The group is empty, or all of it is outside the viewer's scope.
    #[error("no store has {}", .0.in_words())]
    EmptyGroup(Selector),
    #[error("{named} locations are named, and the most is {most}")]
    TooManyLocations { named: usize, most: usize },
    #[error("the first day ({since}) is after the last ({until}): swap them")]
    NoDays { since: Date, until: Date },
    #[error("the summaries that reports are read from are still being built")]
    NotSummarized,
    #[error(transparent)]
    Feed(#[from] FeedError),
    #[error(transparent)]
    InvalidId(#[from] InvalidInput),
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidTime {
    #[error("write an age (90m, 7d), a date (2026-03-02) or a time (2026-03-02T09:14Z)")]
    Unreadable,
    #[error(transparent)]
    OutOfRange(#[from] jiff::Error),
}
