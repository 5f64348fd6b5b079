//! A receiver or a chat that is sent JSON over HTTP.

use std::collections::BTreeMap;

use http::header::{HeaderName, HeaderValue};
use mirror_model::encryption;
use mirror_sql::PostgresUrl;
use url::Url;

use crate::destination_type::DestinationType;
use crate::hidden::Hidden;
use crate::setup_error::{Fault, Field, SetupError};
use crate::transport::Outgoing;

const LONGEST_HEADER: usize = 8192;

/// Headers that the relay or its HTTP client sets.
const RESERVED_HEADERS: [&str; 12] = [
    "connection",
    "content-length",
    "content-type",
    "host",
    "transfer-encoding",
    "webhook-id",
    "webhook-signature",
    "webhook-timestamp",
    "x-mirror-assumed",
    "x-mirror-missing",
    "x-mirror-origin",
    mirror_signature::HEADER,
];

pub(crate) struct Endpoint<'a> {
    pub(crate) url: &'a Hidden,
    pub(crate) headers: &'a BTreeMap<String, Hidden>,
}

impl Endpoint<'_> {
    pub(super) fn check(&self, allow_http: bool) -> Result<(), SetupError> {
        let text = self.url.expose();
        if PostgresUrl::is_meant_by(text) {
            return Err(Field::Url.has(Fault::OfAnotherType(DestinationType::Postgres)));
        }
        // The parser would drop a line break and encode a space, and so hide a bad paste.
        if text.contains(char::is_whitespace) {
            return Err(Field::Url.invalid("it has a space or a line break in it: paste it again"));
        }
        let url = Url::parse(text).map_err(|error| {
            Field::Url.invalid(format!(
                "it cannot be read ({error}): write it in full, as in https://example.com/hooks"
            ))
        })?;
        let host = url.host_str().unwrap_or_default();
        let is_exposed = encryption::is_exposed(host, url.scheme() == "https");
        let fault = match url.scheme() {
            "http" if is_exposed && !allow_http => Fault::Unencrypted("use https://"),
            "http" | "https" => return Ok(()),
            "smtp" | "smtps" => Fault::OfAnotherType(DestinationType::Email),
            _ => Fault::Invalid("it must start with https://".into()),
        };
        Err(Field::Url.has(fault))
    }

    pub(super) fn host(&self) -> Option<String> {
        Some(Url::parse(self.url.expose()).ok()?.host_str()?.to_owned())
    }

    pub(crate) fn post(&self, ours: Vec<(&str, String)>, body: Vec<u8>) -> Outgoing {
        let mut headers = vec![("content-type".to_owned(), "application/json".to_owned())];
        for (name, value) in ours {
            headers.push((name.to_owned(), value));
        }
        for (name, value) in self.headers {
            headers.push((name.clone(), value.expose().to_owned()));
        }
        let url = self.url.clone();
        Outgoing::Post { url, headers, body }
    }
}

/// Splits `Name: value`, and puts the name in lower case.
pub(crate) fn parse_header(line: &str) -> Result<(String, &str), SetupError> {
    if line.len() > LONGEST_HEADER {
        return Err(Field::Header.invalid(format!("it is longer than {LONGEST_HEADER} bytes")));
    }
    let malformed = || Field::Header.invalid("write it as 'Name: value', on one line");
    let (name, value) = line.split_once(':').ok_or_else(malformed)?;
    let name = HeaderName::try_from(name.trim()).map_err(|_| malformed())?;
    HeaderValue::try_from(value.trim()).map_err(|_| malformed())?;
    if RESERVED_HEADERS.contains(&name.as_str()) {
        return Err(Field::Header.invalid(format!("the mirror sets {name} itself: leave it out")));
    }
    Ok((name.to_string(), value.trim()))
}
