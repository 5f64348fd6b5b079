//! Stored values as plain text. Conditions compare this text and timelines quote it, so both agree
//! with what a listing shows.

use std::time::Duration;

use caseless::Caseless;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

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

/// The same for a name, which loses its controls of direction: right-to-left keyboards add them unseen.
pub fn name_on_one_line(text: &str) -> String {
    one_line(&text.replace(is_direction_control, ""))
}

fn is_direction_control(c: char) -> bool {
    matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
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
            None if is_optional_mark(c, folded.chars().next_back()) => {}
            None if let Some(digit) = ascii_digit(c) => folded.push(digit),
            None => folded.push(c),
        }
    }
    let words: Vec<_> = folded.split_whitespace().collect();
    // Korean syllables are put together again, so that a search cannot match half of one.
    words.join(" ").nfc().collect()
}

/// What a search looks for, folded: each word, and each phrase that is in double quotes.
pub fn search_terms(typed: &str) -> Vec<String> {
    let is_punctuation = |c| ".,;:!?()'¿¡、。،؛؟".contains(c);
    let mut terms = Vec::new();
    for (index, part) in fold(typed).split('"').enumerate() {
        if index % 2 == 1 {
            terms.push(part.trim().to_owned());
            continue;
        }
        for word in part.split_whitespace() {
            match word.trim_matches(is_punctuation) {
                "" => terms.push(word.to_owned()),
                bare => terms.push(bare.to_owned()),
            }
        }
    }
    terms.retain(|term| !term.is_empty());
    terms
}

/// Whether people leave this mark out when they type. Other marks make another word, such as the
/// voicing of kana, Thai's tones and the vowel signs of Indic scripts.
fn is_optional_mark(mark: char, letter: Option<char>) -> bool {
    // й, ў and ї are letters of their own.
    if matches!(
        (letter, mark),
        (Some('и' | 'у'), '\u{306}') | (Some('і'), '\u{308}')
    ) {
        return false;
    }
    matches!(
        mark,
        // The accents of Latin, Greek and Cyrillic, and the marks of symbols.
        '\u{300}'..='\u{36F}' | '\u{1AB0}'..='\u{1AFF}' | '\u{1DC0}'..='\u{1DFF}' | '\u{20D0}'..='\u{20FF}'
        // The points of Hebrew.
        | '\u{591}'..='\u{5BD}' | '\u{5BF}' | '\u{5C1}' | '\u{5C2}' | '\u{5C4}' | '\u{5C5}' | '\u{5C7}'
        // The vowels and the hamza of Arabic, and the vowels of Syriac.
        | '\u{610}'..='\u{61A}' | '\u{64B}'..='\u{65F}' | '\u{670}' | '\u{6D6}'..='\u{6DC}' | '\u{730}'..='\u{74A}'
        // The nukta of Devanagari.
        | '\u{93C}'
    )
}

/// For a digit of Arabic, Persian, Devanagari, Bengali or Thai.
fn ascii_digit(c: char) -> Option<char> {
    let zeros = ['\u{660}', '\u{6F0}', '\u{966}', '\u{9E6}', '\u{E50}'];
    let value_from = |zero: char| u32::from(c).checked_sub(zero.into());
    zeros
        .into_iter()
        .find_map(|zero| char::from_digit(value_from(zero)?, 10))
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
        // Arabic, Persian and Urdu keyboards each have their own yeh, kaf and heh.
        '\u{6CC}' | '\u{649}' => "\u{64A}",
        '\u{6A9}' => "\u{643}",
        '\u{629}' | '\u{6C1}' | '\u{6D5}' => "\u{647}",
        // The soft hyphen, the Arabic stretching stroke, and characters with no width.
        '\u{AD}' | '\u{640}' | '\u{200B}'..='\u{200F}' | '\u{2060}' | '\u{FEFF}' => "",
        // Controls of direction, and the selectors of an emoji's style.
        '\u{61C}' | '\u{FE00}'..='\u{FE0F}' => "",
        _ if is_direction_control(c) => "",
        _ => return None,
    })
}
