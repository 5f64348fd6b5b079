//! What a notice says, whichever way it is later sent.

use serde::{Deserialize, Serialize};

use super::kinds::AlertKind;
use super::link::Link;
use crate::{LocationId, RecordKey, Time, json};

const MAX_LINE_BYTES: usize = 2048;
const MAX_QUOTE_BYTES: usize = 8 * 1024;

/// How many stores are named before the rest are only counted.
const MAX_STORES_NAMED: usize = 20;

/// One thing that a person must act on.
///
/// `summary` and `advice` are the mirror's own words. Every other text may have been written by a
/// stranger, and must be shown as plain text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    pub kind: AlertKind,
    pub at: Time,
    /// The record that it is about. A problem of the mirror has none.
    pub record: Option<RecordKey>,
    /// Empty for what belongs to a brand or to the whole account.
    pub stores: Vec<NamedStore>,
    /// One line, which names the store if there is just one.
    pub title: String,
    /// What happened, where the title does not say it all.
    pub summary: Option<String>,
    /// Labels and their values, each on one line.
    pub details: Vec<(String, String)>,
    /// The text of the review or post.
    pub quote: Option<String>,
    /// What to do.
    pub advice: String,
    pub link: Option<Link>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedStore {
    pub id: LocationId,
    /// Unknown without an API key.
    pub name: Option<String>,
}

impl NamedStore {
    pub fn label(&self) -> String {
        match &self.name {
            Some(name) => one_line(name),
            None => format!("location {}", self.id),
        }
    }
}

impl Notice {
    /// A notice for one of the `problems` in the mirror's status, each of which names its own fix.
    pub fn mirror_problem(problem: &str, at: Time) -> Self {
        let notice = Self::new(
            AlertKind::MirrorProblem,
            at,
            "listings-mirror needs attention",
            "Run `listings-mirror status` to see whether this still holds.",
        );
        notice.with_summary(&one_line(problem))
    }

    /// The stores, and then the details.
    pub fn facts(&self) -> Vec<(String, String)> {
        let named = self.stores.iter().take(MAX_STORES_NAMED);
        let mut names = named.map(NamedStore::label).collect::<Vec<_>>().join("; ");
        if self.stores.len() > MAX_STORES_NAMED {
            names += &format!("; and {} more", self.stores.len() - MAX_STORES_NAMED);
        }
        let stores = match self.stores.len() {
            0 => None,
            1 => Some(("Store".to_owned(), names)),
            count => Some((format!("Stores ({count})"), names)),
        };
        stores.into_iter().chain(self.details.clone()).collect()
    }

    /// Everything but the title, as plain text.
    pub fn body(&self) -> String {
        let facts = self.facts().into_iter();
        let facts = facts.map(|(label, value)| format!("{label}: {value}"));
        let link = self.link.as_ref();
        let link = link.map(|link| format!("Link: {}", link.as_str()));
        let id = self.record.as_ref().map(|key| {
            let kind = key.kind.name().replace('_', " ");
            format!("{} id: {}", capitalized(&kind), key.id)
        });
        let mut paragraphs = vec![
            self.summary.clone().unwrap_or_default(),
            facts.collect::<Vec<_>>().join("\n"),
            self.quote.clone().unwrap_or_default(),
            self.advice.clone(),
            link.into_iter().chain(id).collect::<Vec<_>>().join("\n"),
        ];
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        paragraphs.join("\n\n") + "\n"
    }

    pub(super) fn new(kind: AlertKind, at: Time, title: &str, advice: &str) -> Self {
        Self {
            kind,
            at,
            record: None,
            stores: Vec::new(),
            title: one_line(title),
            summary: None,
            details: Vec::new(),
            quote: None,
            advice: advice.to_owned(),
            link: None,
        }
    }

    pub(crate) fn with_summary(mut self, summary: &str) -> Self {
        self.summary = Some(summary.to_owned());
        self
    }

    pub(crate) fn with_stores(mut self, stores: Vec<NamedStore>) -> Self {
        self.stores = stores;
        self
    }

    pub(crate) fn with_detail(mut self, label: &str, value: Option<&str>) -> Self {
        if let Some(value) = value.filter(|value| !value.trim().is_empty()) {
            self.details.push((label.to_owned(), one_line(value)));
        }
        self
    }

    /// Adds a paragraph to the quote.
    pub(crate) fn with_quote(mut self, text: Option<&str>) -> Self {
        if let Some(text) = text.filter(|text| !text.trim().is_empty()) {
            let text = without_controls(&json::cut(text, MAX_QUOTE_BYTES));
            self.quote = Some(match self.quote {
                Some(earlier) => format!("{earlier}\n\n{text}"),
                None => text,
            });
        }
        self
    }

    /// Replaces the link, unless `url` is missing or is not a web address.
    pub(crate) fn with_link(mut self, url: Option<&str>) -> Self {
        self.link = url.and_then(Link::new).or(self.link);
        self
    }
}

/// `google` as `Google`.
pub(crate) fn capitalized(word: &str) -> String {
    let mut characters = word.chars();
    let first = characters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(characters).collect()
}

fn one_line(text: &str) -> String {
    let breaks_line = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
    without_controls(
        json::cut(text, MAX_LINE_BYTES)
            .replace(breaks_line, " ")
            .trim(),
    )
}

/// Drops what could drive a terminal, or reverse the text that follows it.
fn without_controls(text: &str) -> String {
    let overrides_direction = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_control = |c: char| c.is_control() && c != '\n' && c != '\t';
    text.replace(|c| is_control(c) || overrides_direction(c), "")
}
