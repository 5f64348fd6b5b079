//! Where a reviewer's personal data sits, and how it is taken out.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::ids::{parse_uuid, uuid};
use crate::{Action, BodyEncoding, Change, Delivery, Origin, Outcome, Record, State, Time};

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
        &[
            "event",
            "timestamp",
            "account_id",
            "agency_account_id",
            "location_id",
        ],
    );
    let interaction = pick(&payload["data"]["interaction"], &IMPERSONAL_MEMBERS);
    kept.insert("data".into(), json!({ "interaction": interaction }));
    kept.into()
}

impl Record {
    pub(crate) fn redact(&mut self) {
        redact_state(&mut self.state);
        self.tracking.heard.clear();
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

    /// The last word on a record whose whole account is purged.
    pub fn purge_of(record: &Record, now: Time) -> Self {
        let fields = record.state.keys().cloned();
        Self {
            account: record.account.clone(),
            key: record.key.clone(),
            location_id: record.location_id,
            location_name: None,
            version: record.version + 1,
            changed_at: now.max(record.updated_at.next()),
            action: Action::Deleted,
            origin: Origin::Erasure,
            events: Vec::new(),
            missed: Vec::new(),
            deleted: true,
            changed: fields.chain(["deleted".to_owned()]).collect(),
            before: Some(State::new()),
            after: State::new(),
        }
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

    /// Every whole value in the body that could be a review's or a reply's id. A part of a text
    /// is none, and nor is a number, unless its member's name says so.
    pub fn ids_named(&self) -> BTreeSet<String> {
        let (bytes, mut ids) = (self.bytes(), BTreeSet::new());
        if let Ok(payload) = crate::json::parse_webhook(&bytes) {
            collect_ids("", &payload, &mut ids);
            return ids;
        }
        // In JSON that is cut short or broken, a value is what stands between two quotes.
        let text = String::from_utf8_lossy(&bytes);
        let pieces = Vec::from_iter(text.split('"'));
        for window in pieces.windows(3) {
            let name = if window[1].trim() == ":" {
                window[0]
            } else {
                ""
            };
            ids.extend(parse_uuid(window[2]).filter(|id| may_be_id(name, id)));
        }
        ids
    }

    pub fn is_purged(&self) -> bool {
        self.redacted && self.body == "{}"
    }
}

fn collect_ids(name: &str, value: &Value, ids: &mut BTreeSet<String>) {
    match value {
        Value::Object(members) => members
            .iter()
            .for_each(|(name, value)| collect_ids(name, value, ids)),
        Value::Array(values) => values
            .iter()
            .for_each(|value| collect_ids(name, value, ids)),
        _ => ids.extend(uuid(value).filter(|id| may_be_id(name, id))),
    }
}

fn may_be_id(member: &str, text: &str) -> bool {
    let member = member.to_ascii_lowercase();
    let is_named_so = member.trim_end_matches('s').ends_with("id");
    let is_of_another_kind = member.contains("location") || member.contains("account");
    !text.bytes().all(|byte| byte.is_ascii_digit()) || (is_named_so && !is_of_another_kind)
}
