//! A condition on one column of a row, written as `FIELD<OP>VALUE`, such as `rating<=2`.
//!
//! The value in a condition is read as its column's type: a flag, a number, a time or text. Text is
//! folded on both sides, so that `won't` finds `Won’t` and `creme` finds `crème`.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::collections::BTreeSet;

use mirror_model::{DAY, FieldType, LocationId, State, Time, is_placeholder};
use serde_json::Value;

use crate::error::QueryError;
use crate::period::{is_day, parse_since};
use crate::rows::{Columns, column_type};
use crate::text::{fold, plain, search_terms};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Operator {
    /// Holds if the stored value compares with the typed one in one of these ways.
    Is(&'static [Ordering]),
    Contains,
}

const EQUAL: Operator = Operator::Is(&[Equal]);
const NOT_EQUAL: Operator = Operator::Is(&[Less, Greater]);

/// Longer spellings come first, so that `<=` is not read as `<`.
const OPERATORS: [(&str, Operator); 11] = [
    ("!=", NOT_EQUAL),
    ("<>", NOT_EQUAL),
    ("<=", Operator::Is(&[Less, Equal])),
    ("=<", Operator::Is(&[Less, Equal])),
    (">=", Operator::Is(&[Greater, Equal])),
    ("=>", Operator::Is(&[Greater, Equal])),
    ("==", EQUAL),
    ("=", EQUAL),
    ("<", Operator::Is(&[Less])),
    (">", Operator::Is(&[Greater])),
    ("~", Operator::Contains),
];

/// Those that a word processor makes are here too, for a command that was pasted from one.
const QUOTES: [char; 6] = ['"', '\'', '“', '”', '‘', '’'];

#[derive(Debug, Clone)]
pub struct Condition {
    pub field: &'static str,
    /// A search looks in these too.
    other_fields: &'static [&'static str],
    field_type: Option<FieldType>,
    operator: Operator,
    /// Folded. Empty stands for "no value".
    value: String,
    /// The time that an age such as `7d` counts back from.
    now: Time,
    /// The ids of rows for which it holds whatever their value.
    exceptions: BTreeSet<String>,
}

impl Condition {
    pub fn parse(text: &str, columns: &Columns, now: Time) -> Result<Self, QueryError> {
        let (field, operator, value) =
            split(text).ok_or_else(|| QueryError::NoComparison(text.into()))?;
        let field = columns.named(field)?;
        let value = match value.trim().trim_matches(QUOTES) {
            "" | "null" => String::new(),
            id if field == "location_id" => id.parse::<LocationId>()?.to_string(),
            value => fold(value),
        };
        if value.is_empty() && !matches!(operator, EQUAL | NOT_EQUAL) {
            return Err(QueryError::NoValue(text.into()));
        }
        Ok(Self {
            field,
            other_fields: &[],
            field_type: column_type(field),
            operator,
            value,
            now,
            exceptions: BTreeSet::new(),
        })
    }

    /// One for each term of a search. It holds if `field` or any of the others contains the term.
    pub(crate) fn search(
        text: &str,
        field: &'static str,
        other_fields: &'static [&'static str],
    ) -> impl Iterator<Item = Self> {
        let terms = BTreeSet::from_iter(search_terms(text));
        terms.into_iter().map(move |value| Self {
            field,
            other_fields,
            field_type: Some(FieldType::Text),
            operator: Operator::Contains,
            value,
            now: Time::MIN,
            exceptions: BTreeSet::new(),
        })
    }

    pub(crate) fn or_id_in(self, exceptions: BTreeSet<String>) -> Self {
        Self { exceptions, ..self }
    }

    /// Refuses a value that is not of the column's type. [`Self::holds_for`] does so too, but only
    /// once it meets a row that has a value there.
    pub fn check_type(&self) -> Result<(), QueryError> {
        if self.value.is_empty() || self.operator == Operator::Contains {
            return Ok(());
        }
        let order = match self.field_type {
            Some(FieldType::Flag) => self.compare_flag(false),
            Some(FieldType::Integer | FieldType::Number) => self.compare_number(0.0),
            Some(FieldType::Time | FieldType::Date) => self.compare_time(Time::MIN),
            _ => return Ok(()),
        };
        order.map(drop)
    }

    /// The text that it looks for, if it asks for a column of text to equal or contain some.
    pub(crate) fn text_sought(&self) -> Option<&str> {
        let is_search = matches!(self.operator, EQUAL | Operator::Contains);
        let is_text = self.field_type == Some(FieldType::Text) && !self.value.is_empty();
        (is_search && is_text).then_some(&self.value)
    }

    /// Whether the row meets the condition, or `None` if it has no value to compare.
    pub fn holds_for(&self, row: &State) -> Result<Option<bool>, QueryError> {
        let id = row.get("id").and_then(Value::as_str);
        if id.is_some_and(|id| self.exceptions.contains(id)) {
            return Ok(Some(true));
        }
        let contains = |stored: &Value| fold(&plain(stored)).contains(&self.value);
        let mut others = self.other_fields.iter().filter_map(|field| row.get(*field));
        if others.any(contains) {
            return Ok(Some(true));
        }
        // A change's state has a placeholder where a row has nothing.
        let has_content =
            |value: &&Value| !value.is_null() && *value != "" && !is_placeholder(self.field, value);
        let stored = row.get(self.field).filter(has_content);
        if self.value.is_empty() {
            // `title=` asks for rows without a title, and `title!=` for rows with one.
            return Ok(Some(stored.is_none() == (self.operator == EQUAL)));
        }
        Ok(Some(match (stored, self.operator) {
            (None, NOT_EQUAL) => true,
            (None, _) => return Ok(None),
            (Some(stored), Operator::Contains) => contains(stored),
            (Some(stored), Operator::Is(orders)) => orders.contains(&self.compare(stored)?),
        }))
    }

    /// How the stored value compares with the typed one. One that does not fit its column's type is
    /// compared as what it is.
    fn compare(&self, stored: &Value) -> Result<Ordering, QueryError> {
        if let Some(flag) = stored.as_bool() {
            return self.compare_flag(flag);
        }
        if let Some(number) = stored.as_f64() {
            return self.compare_number(number);
        }
        let text = plain(stored);
        match self.field_type {
            Some(FieldType::Integer | FieldType::Number) if let Ok(number) = text.parse() => {
                self.compare_number(number)
            }
            Some(FieldType::Time | FieldType::Date) if let Ok(time) = text.parse() => {
                self.compare_time(time)
            }
            // Ids are stored as text, but 9 should still come before 10.
            Some(FieldType::Id)
                if let (Ok(id), Ok(typed)) = (text.parse::<u64>(), self.value.parse()) =>
            {
                Ok(id.cmp(&typed))
            }
            _ => Ok(fold(&text).cmp(&self.value)),
        }
    }

    fn compare_flag(&self, stored: bool) -> Result<Ordering, QueryError> {
        match self.value.as_str() {
            "true" | "yes" | "1" => Ok(stored.cmp(&true)),
            "false" | "no" | "0" => Ok(stored.cmp(&false)),
            _ => Err(QueryError::NotTrueOrFalse(self.field, self.value.clone())),
        }
    }

    fn compare_number(&self, stored: f64) -> Result<Ordering, QueryError> {
        let typed = self.value.parse().ok();
        let order = typed.and_then(|typed| stored.partial_cmp(&typed));
        order.ok_or_else(|| QueryError::NotANumber(self.field, self.value.clone()))
    }

    fn compare_time(&self, stored: Time) -> Result<Ordering, QueryError> {
        let typed = &self.value;
        let may_start_a_date = typed.chars().all(|c| c.is_ascii_digit() || c == '-');
        match parse_since(typed, self.now) {
            Ok(start) if is_day(typed) && (start..start + DAY).contains(&stored) => Ok(Equal),
            Ok(start) => Ok(stored.cmp(&start)),
            // Dates sort as their text does, so `period>=2026-03` has a meaning.
            Err(_) if self.field_type == Some(FieldType::Date) && may_start_a_date => {
                Ok(stored.date().to_string().cmp(typed))
            }
            Err(cause) => Err(QueryError::NotATime(self.field, typed.clone(), cause)),
        }
    }
}

/// The text before the first operator, the operator, and the text after it.
fn split(text: &str) -> Option<(&str, Operator, &str)> {
    let (field, rest) = text.split_at(text.find(['=', '!', '<', '>', '~'])?);
    let mut operators = OPERATORS.iter();
    operators.find_map(|(sign, operator)| Some((field, *operator, rest.strip_prefix(sign)?)))
}
