//! A condition on one column of a row, written as `FIELD<OP>VALUE`, such as `rating<=2`.
//!
//! Columns have no declared types. So the value in a condition stays text until it meets a stored
//! value, and is then read as the same type: a flag, a number, a time or text.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use mirror_model::{DAY, LocationId, State, Time};
use serde_json::Value;

use crate::error::QueryError;
use crate::period::{is_day, parse_since};
use crate::rows::Columns;
use crate::text::cell;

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

#[derive(Debug, Clone)]
pub struct Condition {
    pub field: &'static str,
    operator: Operator,
    /// In lower case. Empty stands for "no value".
    value: String,
    /// The time that an age such as `7d` counts back from.
    now: Time,
}

impl Condition {
    pub fn parse(text: &str, columns: &Columns, now: Time) -> Result<Self, QueryError> {
        let (field, operator, value) =
            split(text).ok_or_else(|| QueryError::NoComparison(text.into()))?;
        let field = columns.named(field)?;
        let value = match value.trim().trim_matches(['"', '\'']) {
            "" | "null" => String::new(),
            id if field == "location_id" => id.parse::<LocationId>()?.to_string(),
            value => value.to_lowercase(),
        };
        if value.is_empty() && !matches!(operator, EQUAL | NOT_EQUAL) {
            return Err(QueryError::NoValue(text.into()));
        }
        Ok(Self {
            field,
            operator,
            value,
            now,
        })
    }

    /// Refuses a value that could never be compared, for a condition that is kept for later and so
    /// meets no row now. Columns have no declared types, so this knows only the common ones.
    pub fn check_type(&self) -> Result<(), QueryError> {
        let sample = match self.field {
            "rating" | "version" => Value::from(0),
            "deleted" | "confirmed" => Value::from(false),
            // This is read as a time in a column of times, and as text in any other.
            _ => Value::from(Time::MIN.to_string()),
        };
        let row = State::from_iter([(self.field.to_owned(), sample)]);
        self.holds_for(&row).map(drop)
    }

    /// Whether the row meets the condition, or `None` if it has no value to compare.
    pub fn holds_for(&self, row: &State) -> Result<Option<bool>, QueryError> {
        let has_content = |value: &&Value| !value.is_null() && *value != "";
        let stored = row.get(self.field).filter(has_content);
        if self.value.is_empty() {
            // `title=` asks for rows without a title, and `title!=` for rows with one.
            return Ok(Some(stored.is_none() == (self.operator == EQUAL)));
        }
        Ok(Some(match (stored, self.operator) {
            (None, NOT_EQUAL) => true,
            (None, _) => return Ok(None),
            (Some(stored), Operator::Contains) => cell(stored).to_lowercase().contains(&self.value),
            (Some(stored), Operator::Is(orders)) => orders.contains(&self.compare(stored)?),
        }))
    }

    /// How the stored value compares with the typed one.
    fn compare(&self, stored: &Value) -> Result<Ordering, QueryError> {
        let (field, typed) = (self.field, &self.value);
        if let Some(flag) = stored.as_bool() {
            return match typed.as_str() {
                "true" | "yes" | "1" => Ok(flag.cmp(&true)),
                "false" | "no" | "0" => Ok(flag.cmp(&false)),
                _ => Err(QueryError::NotTrueOrFalse(field, typed.clone())),
            };
        }
        if let Some(number) = stored.as_f64() {
            let order = typed.parse().ok().and_then(|n| number.partial_cmp(&n));
            return order.ok_or_else(|| QueryError::NotANumber(field, typed.clone()));
        }
        let text = cell(stored);
        let is_time = ["date", "_at", "_on"]
            .iter()
            .any(|ending| field.ends_with(ending));
        if is_time && let Ok(time) = text.parse::<Time>() {
            let start = parse_since(typed, self.now)
                .map_err(|cause| QueryError::NotATime(field, typed.clone(), cause))?;
            let is_that_day = is_day(typed) && (start..start + DAY).contains(&time);
            return Ok(if is_that_day { Equal } else { time.cmp(&start) });
        }
        // Ids are stored as text, but 9 should still come before 10.
        Ok(match (text.parse::<u64>(), typed.parse::<u64>()) {
            (Ok(id), Ok(typed)) => id.cmp(&typed),
            _ => text.trim().to_lowercase().cmp(typed),
        })
    }
}

/// The text before the first operator, the operator, and the text after it.
fn split(text: &str) -> Option<(&str, Operator, &str)> {
    let (field, rest) = text.split_at(text.find(['=', '!', '<', '>', '~'])?);
    let mut operators = OPERATORS.iter();
    operators.find_map(|(sign, operator)| Some((field, *operator, rest.strip_prefix(sign)?)))
}
