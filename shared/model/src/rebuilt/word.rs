//! What a webhook tells a receiver about a record, in a form that is small and can be compared.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Dialect, Owed};
use crate::claim::Claim;
use crate::event::claim_of_note;
use crate::{Action, Change, Event, Origin, Record, RecordKey};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Word {
    event: String,
    /// Events with different topics say nothing of each other, though they are about one record.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    topic: String,
    /// A digest of each field that tells it from another event of its name. It holds no text.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    says: BTreeMap<String, String>,
    /// A digest of all that it says, but for when it was sent.
    whole: String,
}

impl Word {
    /// What a body says about its main record. `None` unless it is a documented event.
    pub fn of_body(body: &[u8]) -> Option<(RecordKey, Self)> {
        let event = Event::decode(body).ok()?;
        let claim = event.claims.first()?;
        Some((
            claim.key.clone(),
            Self::of_claim(event.name, claim, &event.note),
        ))
    }

    pub(crate) fn of_claim(event: &str, claim: &Claim, payload: &Value) -> Self {
        let rebuilder = claim.key.kind.spec().rebuilder;
        let told = rebuilder.map_or(&[][..], |rebuilder| rebuilder.told_fields);
        let mut untimed = payload.clone();
        untimed.as_object_mut().map(|it| it.remove("timestamp"));
        let said = |name: &&str| {
            // An unlinking clears the field, and names the value that it had.
            let value = match claim.fields.get(*name)? {
                Value::Null => &payload["data"][name],
                value => value,
            };
            Some(((*name).to_owned(), digest(value)))
        };
        Self {
            event: event.to_owned(),
            topic: claim.topic.to_owned(),
            says: told.iter().filter_map(said).collect(),
            whole: digest(&untimed),
        }
    }

    pub(crate) fn of_note(record: &Record, event: &str) -> Option<Self> {
        let note = record.notes.get(event)?;
        Some(Self::of_claim(
            event,
            &claim_of_note(&record.key, event, note)?,
            note,
        ))
    }

    pub(super) fn of_owed(key: &RecordKey, owed: &Owed) -> Self {
        let known = owed.known();
        match claim_of_note(key, owed.name, &known) {
            Some(claim) => Self::of_claim(owed.name, &claim, &known),
            None => Self {
                event: owed.name.to_owned(),
                topic: String::new(),
                says: BTreeMap::new(),
                whole: String::new(),
            },
        }
    }

    pub fn topic(&self) -> &str {
        &self.topic
    }

    /// Whether a receiver that has one learns nothing from the other. Events that both have a
    /// status are compared by that, whatever their names.
    pub(crate) fn agrees_with(&self, other: &Self, dialect: Dialect) -> bool {
        let has_status = |word: &Self| word.says.contains_key("status");
        let differs = |(name, said): (&String, &String)| {
            let is_on_another_scale = name == "rating" && dialect.rates_out_of_ten;
            !is_on_another_scale && other.says.get(name).is_some_and(|theirs| theirs != said)
        };
        (self.event == other.event || (has_status(self) && has_status(other)))
            && !self.says.iter().any(differs)
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.whole == other.whole
    }

    pub(super) fn is_named_as(&self, other: &Self) -> bool {
        self.event == other.event
    }

    pub(super) fn is_first_stage(&self) -> bool {
        self.event.ends_with(".created")
    }
}

/// An empty text and none are alike, and so is the space around a text.
pub(crate) fn digest(value: &Value) -> String {
    let text = match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    };
    hex::encode(&Sha256::digest(text)[..4])
}

/// The names of the events that a change owes, and that a receiver has not had.
///
/// `heard` is what the record's latest webhooks said. `ahead` is those of them that are too recent
/// for the change to show. An event is not missed once a later stage has come, since it could then
/// only set the receiver back.
pub(crate) fn untold(
    change: &Change,
    record: &Record,
    heard: &BTreeSet<Word>,
    ahead: &BTreeSet<Word>,
    dialect: Dialect,
) -> Vec<String> {
    let Some(rebuilder) = change.key.kind.spec().rebuilder else {
        return Vec::new();
    };
    let mut missed: Vec<Word> = Vec::new();
    for owed in (rebuilder.owed)(change, std::slice::from_ref(record)) {
        let word = Word::of_owed(&change.key, &owed);
        let is_on_topic = |other: &&Word| other.topic == word.topic;
        // REST may no longer show a deleted record's last text, which its webhook has.
        let tells_deletion =
            |other: &Word| change.action == Action::Deleted && other.event == word.event;
        let tells_it = |other: &Word| {
            word.is_first_stage() || other.agrees_with(&word, dialect) || tells_deletion(other)
        };
        if heard.iter().filter(is_on_topic).any(tells_it) {
            missed.retain(|earlier| earlier.topic != word.topic);
        } else if !ahead.iter().any(|other| is_on_topic(&other)) {
            missed.push(word);
        }
    }
    let mut names = Vec::from_iter(missed.into_iter().map(|word| word.event));
    names.dedup();
    names
}

/// Why a receiver may be behind after a change that it is sent nothing for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unsent {
    /// The change shows what a webhook said long ago, and the receiver may have been corrected since.
    /// Or it begins or ends a trouble in silence.
    NeedsRetelling,
    /// The read may have found something else than the record's last webhook said.
    MayDifferFromWebhooks,
}

impl Change {
    /// The topics on which a receiver may be behind, though nothing is rebuilt on them.
    pub fn unsent_topics(&self) -> Vec<(String, Unsent)> {
        // A first change comes after no correction.
        let rebuilder = self.key.kind.spec().rebuilder;
        let Some(rebuilder) = rebuilder.filter(|_| self.before.is_some()) else {
            return Vec::new();
        };
        let silent = (rebuilder.silent_topic)(self).map(|it| (it.into(), Unsent::NeedsRetelling));
        let follows_webhook = match self.origin {
            Origin::Webhook | Origin::Recovered => true,
            Origin::Polled if !self.deleted => false,
            // What goes with its review or brand is not announced.
            Origin::Polled => return Vec::from_iter(silent),
            _ => return Vec::new(),
        };
        let owed = (rebuilder.owed)(self, &[]);
        let words = owed.iter().map(|owed| Word::of_owed(&self.key, owed));
        let with_reason = |word: Word| match follows_webhook && !self.has_event(&word.event) {
            true => (word.topic, Unsent::NeedsRetelling),
            false => (word.topic, Unsent::MayDifferFromWebhooks),
        };
        // A message that is rebuilt raises a doubt of its own.
        let is_rebuilt = |word: &Word| {
            self.origin == Origin::Recovered
                && (self.missed.is_empty() || self.missed.contains(&word.event))
        };
        let unsent = words.filter(|word| !word.is_first_stage() && !is_rebuilt(word));
        unsent.map(with_reason).chain(silent).collect()
    }
}
