//! The header with which a file in the outbox says which records it tells of.

use lettre::message::header::{HeaderName, HeaderValue};
use mirror_model::RecordKey;

const NAME: &str = "X-Mirror-Records";

/// One `KIND/ID` to a line.
pub(super) fn header(records: &[RecordKey]) -> HeaderValue {
    let keys = Vec::from_iter(records.iter().map(|key| format!("{}/{}", key.kind, key.id)));
    HeaderValue::dangerous_new_pre_encoded(
        HeaderName::new_from_ascii_str(NAME),
        keys.join(" "),
        keys.join("\r\n "),
    )
}

/// `None` if the mail has no such header.
pub fn records_in_header(mail: &str) -> Option<Vec<RecordKey>> {
    let headers = mail.split("\r\n\r\n").next()?.replace("\r\n ", " ");
    let value = headers
        .lines()
        .find_map(|line| line.strip_prefix(NAME)?.strip_prefix(':'))?;
    let key = |text: &str| {
        let (kind, id) = text.split_once('/')?;
        Some(RecordKey {
            kind: kind.parse().ok()?,
            id: id.to_owned(),
        })
    };
    Some(value.split_whitespace().filter_map(key).collect())
}
