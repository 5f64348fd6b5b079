//! An order of rows, written as `-rating,date` or `rating:desc,date`.
//!
//! Numbers and ids sort by size, and text as it is folded for a search. Times are stored so that
//! their text is in order. A row with no value comes last in either direction.

use std::cmp::Reverse;

use mirror_model::{FieldType, State};
use serde_json::Value;

use crate::error::QueryError;
use crate::rows::{Columns, column_type};
use crate::text::{fold, plain};

#[derive(Debug, Clone)]
pub struct Order(Vec<Criterion>);

#[derive(Debug, Clone)]
struct Criterion {
    column: &'static str,
    /// Text in the column is read as a number where it is one.
    is_numeric: bool,
    descending: bool,
}

/// A row's place in an [`Order`]: the smaller key comes first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SortKey(Vec<Directed>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Directed {
    Ascending(Rank),
    Descending(Reverse<Rank>),
    Missing,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// In billionths, since floats have no total order.
    Number(i128),
    Text(String),
}

impl Order {
    pub fn parse(text: &str, columns: &Columns) -> Result<Self, QueryError> {
        let parts = text.split(',').map(str::trim);
        let criteria = parts
            .filter(|part| !part.is_empty())
            .map(|part| Criterion::parse(part, columns));
        criteria.collect::<Result<_, _>>().map(Self)
    }

    pub fn key(&self, row: &State) -> SortKey {
        SortKey(self.0.iter().map(|one| one.rank_of(row)).collect())
    }
}

impl Criterion {
    fn parse(text: &str, columns: &Columns) -> Result<Self, QueryError> {
        let (name, direction) = text.rsplit_once([':', ' ']).unwrap_or((text, ""));
        let (name, descending) = match direction.to_lowercase().as_str() {
            "asc" => (name, false),
            "desc" => (name, true),
            _ if text.contains(':') => return Err(QueryError::NotADirection(direction.into())),
            _ => (text, text.starts_with('-')),
        };
        let column = columns.named(name.trim_matches(['-', '+', ':']))?;
        let is_numeric = matches!(
            column_type(column),
            Some(FieldType::Id | FieldType::Integer | FieldType::Number)
        );
        Ok(Self {
            column,
            is_numeric,
            descending,
        })
    }

    fn rank_of(&self, row: &State) -> Directed {
        let value = row.get(self.column).unwrap_or(&Value::Null);
        let text = plain(value);
        let rank = match text.parse::<f64>() {
            _ if text.is_empty() => return Directed::Missing,
            Ok(number) if self.is_numeric || value.is_number() => {
                Rank::Number((number * 1e9).round() as i128)
            }
            _ => Rank::Text(fold(&text)),
        };
        match self.descending {
            true => Directed::Descending(Reverse(rank)),
            false => Directed::Ascending(rank),
        }
    }
}
