//! A record's webhooks, reads and changes, newest first.

use askama::Template;
use askama::filters::HtmlSafe;
use mirror_model::{Action, Change, Delivery, Origin};
use mirror_query::text::plain;
use mirror_query::{Step, StepKind};
use serde::Deserialize;
use serde_json::Value;

use crate::console::parts::{ACCENT, Badge, Moment, PLAIN, Prose, WARN, excerpt};
use crate::console::session::Session;
use crate::console::words;

const MOST_STEPS: usize = 50;
const LONGEST_VALUE: usize = 300;

/// The before and after of older changes are left out once the values add up to this many bytes.
const MOST_VALUE_BYTES: usize = 12 << 10;

struct Difference {
    field: String,
    before: Option<String>,
    after: Option<String>,
}

struct Entry {
    time: Moment,
    tone: &'static str,
    title: String,
    /// The webhook's own page, for someone who may see it.
    path: Option<String>,
    badge: Option<Badge>,
    note: Option<Prose>,
    differences: Vec<Difference>,
}

#[derive(Template)]
#[template(path = "parts/timeline.html")]
pub(super) struct Timeline {
    entries: Vec<Entry>,
    is_cut: bool,
}

impl HtmlSafe for Timeline {}

impl Timeline {
    pub(super) fn new(session: &Session, steps: &[Step]) -> Self {
        let newest = steps.iter().rev().take(MOST_STEPS);
        let mut entries = Vec::from_iter(newest.map(|step| Entry::new(session, step)));
        let (mut bytes, mut is_cut) = (0, steps.len() > MOST_STEPS);
        for entry in &mut entries {
            entry.differences.retain(|it| {
                bytes += it.field.len()
                    + it.before
                        .iter()
                        .chain(&it.after)
                        .map(String::len)
                        .sum::<usize>();
                bytes <= MOST_VALUE_BYTES
            });
            is_cut |= bytes > MOST_VALUE_BYTES;
        }
        Self { entries, is_cut }
    }
}

impl Entry {
    fn new(session: &Session, step: &Step) -> Self {
        let mut entry = Self {
            time: Moment::at(step.time),
            tone: PLAIN,
            title: String::new(),
            path: None,
            badge: None,
            note: None,
            differences: Vec::new(),
        };
        match step.kind {
            StepKind::Change if let Ok(change) = Change::deserialize(&step.detail) => {
                entry.describe(&change)
            }
            StepKind::Delivery if let Ok(delivery) = Delivery::deserialize(&step.detail) => {
                let event = delivery.event.as_deref().unwrap_or("(unreadable)");
                entry.title = format!("Webhook {}", excerpt(event, 80));
                entry.badge = Some(words::outcome(delivery.outcome));
                entry.note = delivery.cause.as_deref().map(Prose::sentence);
                if session.viewer().sees_whole_account() {
                    entry.path = Some(format!("/webhooks/{}", delivery.id));
                }
            }
            StepKind::Pending => {
                (entry.title, entry.tone) = ("To be read from Listings API".into(), WARN);
                entry.note = Some(Prose::sentence(&step.summary));
            }
            _ if step.detail["read_at"].is_null() => {
                entry.title = "Known only from webhooks".into()
            }
            _ => entry.title = "Read from Listings API".into(),
        }
        entry
    }

    fn describe(&mut self, change: &Change) {
        self.title = match change.action {
            Action::Created => "Added".into(),
            Action::Updated => "Changed".into(),
            Action::Deleted => "Deleted".into(),
        };
        self.badge = Some(words::origin(change.origin));
        if change.origin == Origin::Recovered {
            self.tone = ACCENT;
            self.note = Some(Prose::sentence(
                "its webhook had not come, so the mirror found this by itself",
            ));
        }
        let Some(before) = &change.before else {
            return;
        };
        for field in &change.changed {
            let shown = |value: &Value| match value.as_str() {
                Some(word) if field == "status" => words::status(word).word,
                _ => excerpt(&plain(value), LONGEST_VALUE),
            };
            let is_value = |value: &&Value| !mirror_model::is_placeholder(field, value);
            let (before, after) = (
                before.get(field).filter(is_value).map(shown),
                change.after.get(field).filter(is_value).map(shown),
            );
            if before.is_some() || after.is_some() {
                let field = words::label(field);
                self.differences.push(Difference {
                    field,
                    before,
                    after,
                });
            }
        }
    }
}
