//! A URL that is safe to show as a link.

use serde::{Deserialize, Serialize};

use crate::InvalidInput;

/// A longer URL is dropped, since part of one leads nowhere.
const MAX_BYTES: usize = 1500;

/// An `http` or `https` URL with no character that could end it early in a chat or an email.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Link(String);

impl Link {
    pub fn new(url: &str) -> Option<Self> {
        let (scheme, rest) = url.trim().split_once("://")?;
        let scheme = scheme.to_ascii_lowercase();
        let host = rest.split(['/', '?', '#']).next()?;
        // `https://google.com@example.com` looks like Google and is not.
        let is_host = !host.is_empty() && !host.contains(|c| c == '@' || needs_escaping(c));
        if !is_host || !["http", "https"].contains(&scheme.as_str()) {
            return None;
        }
        let mut link = format!("{scheme}://");
        for character in rest.chars() {
            if needs_escaping(character) {
                for byte in character.to_string().bytes() {
                    link += &format!("%{byte:02X}");
                }
            } else {
                link.push(character);
            }
        }
        (link.len() <= MAX_BYTES).then_some(Self(link))
    }

    /// Where a customer signs in to Listings API. The vendor publishes no links to single records.
    pub(crate) fn dashboard() -> Self {
        Self("https://listingsapi.com".into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn needs_escaping(character: char) -> bool {
    !character.is_ascii_graphic() || r#"<>|"\`{}"#.contains(character)
}

impl From<Link> for String {
    fn from(link: Link) -> Self {
        link.0
    }
}

impl TryFrom<String> for Link {
    type Error = InvalidInput;

    fn try_from(url: String) -> Result<Self, InvalidInput> {
        Self::new(&url).ok_or_else(|| InvalidInput("a link must be an http or https URL".into()))
    }
}
