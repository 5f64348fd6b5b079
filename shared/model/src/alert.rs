//! A plain-text message, as email and SNS take it.

use crate::{AlertRules, Change, Notice, RecordKey, json};

/// SNS takes a subject of under 100 characters.
const MAX_SUBJECT_BYTES: usize = 99;

/// A plain-text message.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Alert {
    pub subject: String,
    pub body: String,
    /// The same as HTML, for mail that has such a part.
    pub html: Option<String>,
    /// The records that it tells of, so that an erasure can find a stored copy.
    pub about: Vec<RecordKey>,
    /// The same at every attempt, so that a mailbox can drop a repeat.
    pub id: Option<String>,
    /// The addresses that have yet to get it, if others have. Empty for all.
    pub only_to: Vec<String>,
}

impl Alert {
    /// The alert that a change calls for under [`AlertRules::for_alert_email`], if any. Reviews
    /// alert at `max_rating` stars or fewer. [`Notice`] has every kind, and can name the stores of
    /// a connected account.
    pub fn for_change(change: &Change, max_rating: u8) -> Option<Self> {
        let notice = Notice::for_change(change, &AlertRules::for_alert_email(max_rating), &[])?;
        Some(Self::new(&notice.title, &notice.body()))
    }

    pub fn test() -> Self {
        Self::new(
            "Test alert from listings-mirror",
            "This is a test. Low reviews and connections that need re-authorizing will reach you the same way.",
        )
    }

    /// Users' text cannot add a header to the message or an escape sequence to a terminal.
    pub fn new(subject: &str, body: &str) -> Self {
        let one_line = subject.replace(char::is_control, " ");
        Self {
            subject: json::cut(one_line.trim(), MAX_SUBJECT_BYTES),
            body: body.replace(|c: char| c.is_control() && c != '\n' && c != '\t', ""),
            ..Self::default()
        }
    }
}
