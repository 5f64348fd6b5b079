//! Fits a record to its table's columns.
//!
//! A database refuses a whole statement for one value that it cannot take, and the vendor can send
//! anything. So every value is checked here, and one that does not fit costs only its own cell.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use mirror_model::{FieldType, Record, Time, is_placeholder};
use serde_json::{Number, Value, json};

/// Values by column name, each of its column's type. A column that is missing is NULL.
pub(crate) type Row = BTreeMap<&'static str, Value>;

/// Adds to `misfits` each column, as `table.column`, whose value had to be left out.
pub(crate) fn row_of(mut record: Record, misfits: &mut BTreeSet<String>) -> Row {
    let kind = record.key.kind;
    let mut row = Row::from([
        ("account", json!(record.account)),
        ("id", json!(record.key.id)),
        ("location_id", json!(record.location_id)),
        ("version", json!(record.version)),
        ("deleted", json!(record.deleted)),
        ("updated_at", json!(record.updated_at)),
    ]);
    for &name in kind.fields() {
        let Some((value, field_type)) = record.state.remove(name).zip(kind.field_type(name)) else {
            continue;
        };
        if is_placeholder(name, &value) {
            continue;
        }
        if let Some(value) = fit(value, field_type) {
            row.insert(name, value);
        } else {
            misfits.insert(format!("{kind}.{name}"));
        }
    }
    row
}

fn fit(value: Value, field_type: FieldType) -> Option<Value> {
    Some(match field_type {
        FieldType::Integer => number(&value)?.as_i64()?.into(),
        FieldType::Number => number(&value)?.as_f64()?.into(),
        FieldType::Flag => value.as_bool()?.into(),
        // The mirror keeps the vendor's times in whole seconds.
        FieldType::Time => {
            let time: Time = value.as_str()?.parse().ok()?;
            time.to_string().replace(".000Z", "Z").into()
        }
        FieldType::Date => {
            let date: Date = value.as_str()?.get(..10)?.parse().ok()?;
            // Postgres has no year 0.
            (date.year() > 0).then(|| date.to_string())?.into()
        }
        FieldType::Json => without_nul(value),
        FieldType::Text | FieldType::Id if value.is_string() => without_nul(value),
        FieldType::Text | FieldType::Id => value.to_string().into(),
    })
}

fn number(value: &Value) -> Option<Number> {
    match value {
        Value::String(text) => text.trim().parse().ok(),
        other => other.as_number().cloned(),
    }
}

/// Postgres refuses the character NUL even inside JSON, and SQLite's functions stop at it.
fn without_nul(value: Value) -> Value {
    let clean = |text: String| text.replace('\0', "\u{FFFD}");
    match value {
        Value::String(text) => clean(text).into(),
        Value::Array(members) => members.into_iter().map(without_nul).collect(),
        Value::Object(members) => (members.into_iter())
            .map(|(name, member)| (clean(name), without_nul(member)))
            .collect(),
        other => other,
    }
}
