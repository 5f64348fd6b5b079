//! Where a reviewer's personal data sits, and how it is taken out.

use serde_json::{Value, json};

use crate::{BodyEncoding, Change, Delivery, Outcome, Record, State};

/// A reply is cleared too, since it often repeats the reviewer's name, as may what the business
/// has noted about either. The link leads to the review.
const PERSONAL_FIELDS: [&str; 10] = [
    "author_name",
    "author_avatar",
    "title",
    "content",
    "permalink",
    "notes",
    "flagged_reason",
    "remarks",
    "responded_by",
    "responded_with",
];

/// What stays of a payload. Anything else, documented or not, might be personal.
const IMPERSONAL_MEMBERS: [&str; 8] = [
    "id",
    "type",
    "rating",
    "date",
    "source",
    "category",
    "interaction_status",
    "parent_id",
];

fn redact_state(state: &mut State) {
    state.retain(|name, _| !PERSONAL_FIELDS.contains(&name.as_str()));
}

pub(crate) fn redact_payload(payload: &Value) -> Value {
    let pick = |from: &Value, names: &[&str]| -> State {
        let member = |name: &&str| Some(((*name).to_owned(), from.get(*name)?.clone()));
        names.iter().filter_map(member).collect()
    };
    let mut kept = pick(
        payload,
        &["event", "timestamp", "account_id", "location_id"],
    );
    let interaction = pick(&payload["data"]["interaction"], &IMPERSONAL_MEMBERS);
    kept.insert("data".into(), json!({ "interaction": interaction }));
    kept.into()
}

impl Record {
    pub(crate) fn redact(&mut self) {
        redact_state(&mut self.state);
        for note in self.notes.values_mut() {
            *note = redact_payload(note);
        }
    }
}

impl Change {
    pub fn redact(&mut self) {
        self.before.iter_mut().for_each(redact_state);
        redact_state(&mut self.after);
    }

    /// Takes out everything but which record changed, and when.
    pub fn purge(&mut self) {
        self.before.iter_mut().for_each(State::clear);
        self.after.clear();
        self.location_name = None;
    }
}

impl Delivery {
    /// Rewrites the body. What is left of an event still decodes as that event.
    pub fn redact(&mut self) {
        let payload = crate::json::parse_webhook(&self.bytes()).unwrap_or_default();
        self.body = redact_payload(&payload).to_string();
        self.body_encoding = BodyEncoding::Utf8;
        self.redacted = true;
    }

    /// Drops the body, so that not even a replay brings back what it said.
    pub fn purge(&mut self) {
        (self.body, self.body_encoding) = ("{}".into(), BodyEncoding::Utf8);
        self.outcome = Outcome::Ignored;
        self.cause = Some("its location was purged".into());
        self.redacted = true;
    }

    pub fn is_purged(&self) -> bool {
        self.redacted && self.body == "{}"
    }
}
