//! Stored values as plain text. Conditions compare this text and timelines quote it, so both agree
//! with what a listing shows.

use serde_json::Value;

/// Whether a character can move a terminal's cursor, start an escape sequence, or reverse the text
/// after it. Strangers write the reviews, so such characters are never shown as they are.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Turns line breaks and tabs into spaces, and other unprintable characters into `�`.
pub fn one_line(text: &str) -> String {
    let printable = |c: char| match is_unprintable(c) {
        true if c.is_whitespace() => ' ',
        true => char::REPLACEMENT_CHARACTER,
        false => c,
    };
    text.chars().map(printable).collect()
}

/// A value without JSON's quotes. Null is empty, and a list of texts is joined with commas.
pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) if items.iter().all(Value::is_string) => {
            items.iter().map(plain).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}

/// A value as one printable line.
pub fn cell(value: &Value) -> String {
    one_line(&plain(value))
}
