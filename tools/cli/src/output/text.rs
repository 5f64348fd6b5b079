//! Text for the output: CSV cells and JSON that are safe whoever wrote them, and a few phrases.

use std::fmt::Write;
use std::time::Duration;

use mirror_query::text::{is_unprintable, plain, printable_lines};
use serde_json::Value;

/// A value for a CSV file. An apostrophe keeps a spreadsheet from running text as a formula.
pub(super) fn spreadsheet_cell(value: &Value) -> String {
    let text = printable_lines(&plain(value));
    let formula = text
        .trim_start()
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    match formula && !value.is_number() {
        true => format!("'{text}"),
        false => text,
    }
}

/// A value as one line of JSON that is safe to show in a terminal. JSON lets some unprintable
/// characters stand unescaped. They are escaped here, which does not change the value.
pub(crate) fn json_line(value: &Value) -> String {
    let mut line = String::new();
    for c in value.to_string().chars() {
        match is_unprintable(c) {
            true => drop(write!(line, "\\u{:04x}", u32::from(c))),
            false => line.push(c),
        }
    }
    line
}

/// `1 delivery`, `2 deliveries`.
pub(crate) fn count(number: u64, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number} {stem}ies"),
        (_, None) => format!("{number} {noun}s"),
    }
}

/// A length of time, to the nearest unit that a person cares about.
pub(crate) fn span(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}
