//! JSON that is safe to print, whoever wrote its text.

use std::fmt::Write;

use mirror_query::text::is_unprintable;
use serde_json::Value;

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
