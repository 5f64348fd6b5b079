//! Stored values as plain text. Conditions compare this text and timelines quote it, so both agree
//! with what a listing shows.

use std::time::Duration;

use caseless::Caseless;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::canonical_combining_class;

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

/// Text for a spreadsheet's cell. It keeps its lines and tabs, and other control characters, and
/// the two that XML does not allow, become `�`.
pub fn printable_lines(text: &str) -> String {
    let is_unwanted = |c: char| match c {
        '\n' | '\t' => false,
        '\u{FFFE}' | '\u{FFFF}' => true,
        _ => c.is_control(),
    };
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    text.replace(is_unwanted, "\u{FFFD}")
}

/// A value for a CSV file. An apostrophe keeps a spreadsheet from running text as a formula.
pub fn spreadsheet_cell(value: &Value) -> String {
    let text = printable_lines(&plain(value));
    let formula = text
        .trim_start()
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    match formula && !value.is_number() {
        true => format!("'{text}"),
        false => text,
    }
}

/// `1 delivery`, `2 deliveries`.
pub fn count(number: u64, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number} {stem}ies"),
        (_, None) => format!("{number} {noun}s"),
    }
}

/// A length of time, to the nearest unit that a person cares about.
pub fn span(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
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

/// Text as it is searched and sorted: without letter case, accents or invisible characters, with
/// plain quotes and dashes, and with one space between words. Text that looks the same to a person,
/// or that they would type the same way, folds to the same.
pub fn fold(text: &str) -> String {
    // `´` stands in for an apostrophe on many keyboards, and would decompose into a space.
    let text = text.replace('´', "'");
    let mut folded = String::with_capacity(text.len());
    for c in text.nfkd().default_case_fold().nfkd() {
        match plain_spelling(c) {
            Some(spelling) => folded.push_str(spelling),
            // This leaves the vowel signs of Indic scripts, which are letters to their readers.
            None if canonical_combining_class(c) != 0 => {}
            None => folded.push(c),
        }
    }
    let words: Vec<_> = folded.split_whitespace().collect();
    // Korean syllables are put together again, so that a search cannot match half of one.
    words.join(" ").nfc().collect()
}

/// What people type for the characters that Unicode does not decompose.
fn plain_spelling(c: char) -> Option<&'static str> {
    Some(match c {
        '‘' | '’' | '‚' | '‛' | '′' | 'ʼ' | 'ʻ' | '`' | '‹' | '›' => "'",
        '“' | '”' | '„' | '‟' | '«' | '»' => "\"",
        '\u{2010}'..='\u{2015}' | '−' => "-",
        'æ' => "ae",
        'đ' | 'ð' => "d",
        'ħ' => "h",
        'ı' => "i",
        'ł' => "l",
        'ø' => "o",
        'œ' => "oe",
        // The soft hyphen, the Arabic stretching stroke, and characters with no width.
        '\u{AD}' | '\u{640}' | '\u{200B}'..='\u{200F}' | '\u{2060}' | '\u{FEFF}' => "",
        // Controls of direction, and the selectors of an emoji's style.
        '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{FE00}'..='\u{FE0F}' => "",
        _ => return None,
    })
}
