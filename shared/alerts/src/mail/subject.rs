//! The `Subject` header, encoded so that it decodes to exactly the text given.
//!
//! lettre encodes a subject word by word. A reader drops the spaces between two encoded words, so
//! two spaces between accented words would be lost. Here the spaces are encoded along with the rest.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lettre::message::header::{HeaderName, HeaderValue};

/// As base64 with its markers, this much fits the 76 characters that RFC 2047 allows in a line.
const BYTES_PER_LINE: usize = 39;

pub(super) fn header(subject: &str) -> HeaderValue {
    let name = HeaderName::new_from_ascii_str("Subject");
    let is_plain_word = |word: &str| {
        !word.is_empty() && !word.contains("=?") && word.bytes().all(|b| b.is_ascii_graphic())
    };
    if subject.split(' ').all(is_plain_word) {
        return HeaderValue::new(name, subject.to_owned());
    }
    let (mut lines, mut rest) = (Vec::new(), subject);
    while !rest.is_empty() {
        let (line, after) = rest.split_at(rest.floor_char_boundary(BYTES_PER_LINE));
        lines.push(format!("=?utf-8?b?{}?=", STANDARD.encode(line)));
        rest = after;
    }
    HeaderValue::dangerous_new_pre_encoded(name, subject.to_owned(), lines.join("\r\n "))
}
