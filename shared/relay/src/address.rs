//! Checks the URLs and headers that users give. A URL may be a secret, so no message quotes one.

use mirror_model::{InvalidInput, encryption};
use mirror_sql::PostgresUrl;
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};

const LONGEST_URL: usize = 4096;
const LONGEST_HEADER: usize = 8192;

/// Headers that the relay or its HTTP client sets.
const RESERVED_HEADERS: [&str; 10] = [
    "connection",
    "content-length",
    "content-type",
    "host",
    "transfer-encoding",
    "webhook-id",
    "webhook-signature",
    "webhook-timestamp",
    "x-mirror-origin",
    mirror_signature::HEADER,
];

fn invalid(message: &str) -> InvalidInput {
    InvalidInput(message.to_owned())
}

fn check_length(text: &str) -> Result<(), InvalidInput> {
    if text.len() > LONGEST_URL {
        return Err(InvalidInput(format!(
            "--url is longer than {LONGEST_URL} bytes"
        )));
    }
    Ok(())
}

pub(crate) fn check_http(text: &str, allow_http: bool) -> Result<(), InvalidInput> {
    check_length(text)?;
    if PostgresUrl::is_meant_by(text) {
        return Err(invalid("--url is a database's: add --type postgres"));
    }
    // The parser would drop a line break and encode a space, and so hide a bad paste.
    if text.contains(char::is_whitespace) {
        return Err(invalid(
            "--url has a space or a line break in it: paste it again",
        ));
    }
    let url = Url::parse(text).map_err(|error| {
        InvalidInput(format!(
            "--url cannot be read ({error}): write it in full, as in https://example.com/hooks"
        ))
    })?;
    let host = url.host_str().unwrap_or_default();
    let is_exposed = encryption::is_exposed(host, url.scheme() == "https");
    match url.scheme() {
        "http" if is_exposed && !allow_http => Err(invalid(
            "--url is plain HTTP, which others on the network can read: use https://, or add --allow-http",
        )),
        "http" | "https" => Ok(()),
        "smtp" | "smtps" => Err(invalid("--url is a mail server's: add --type email")),
        _ => Err(invalid("--url must start with https://")),
    }
}

pub(crate) fn host_of(url: &str) -> Option<String> {
    Some(Url::parse(url).ok()?.host_str()?.to_owned())
}

pub(crate) fn check_postgres(text: &str, allow_http: bool) -> Result<(), InvalidInput> {
    check_length(text)?;
    text.parse::<PostgresUrl>()?.check_encryption(allow_http)
}

/// Splits `Name: value`, and puts the name in lower case.
pub(crate) fn parse_header(line: &str) -> Result<(String, &str), InvalidInput> {
    let malformed = || invalid("--header cannot be read: write it as 'Name: value', on one line");
    if line.len() > LONGEST_HEADER {
        return Err(InvalidInput(format!(
            "--header is longer than {LONGEST_HEADER} bytes"
        )));
    }
    let (name, value) = line.split_once(':').ok_or_else(malformed)?;
    let name = HeaderName::try_from(name.trim()).map_err(|_| malformed())?;
    HeaderValue::try_from(value.trim()).map_err(|_| malformed())?;
    if RESERVED_HEADERS.contains(&name.as_str()) {
        return Err(InvalidInput(format!(
            "the mirror sets the header {name} itself: leave it out"
        )));
    }
    Ok((name.to_string(), value.trim()))
}
