//! The message that puts a receiver right after it has taken an older one last.

use std::time::Duration;

use serde_json::Value;

use super::{Form, Owed, RebuiltEvent, Word, as_sent_at};
use crate::claim::EDIT;
use crate::delivery::sent_at;
use crate::{Action, Change, Families, MINUTE, Origin, Record, Related, Time};

/// The mirror's read follows an edit's webhook within this long, unless reads are held up.
const PROMPT_READ: Duration = MINUTE.saturating_mul(3);

/// How much later than its webhook REST may date an event.
const REST_TIME_MARGIN: Duration = MINUTE.saturating_mul(5);

/// One topic of one record, and the last that a receiver has had on it.
pub struct Correction<'a> {
    pub record: &'a Record,
    pub topic: &'a str,
    /// Unset if that is not known.
    pub last: Option<&'a Word>,
    /// When that webhook was received, or that change made.
    pub last_at: Time,
    /// It was the vendor's own webhook, and not a rebuilt one.
    pub is_last_original: bool,
    pub readable: &'a Families,
    pub now: Time,
}

enum Latest<'a> {
    Note(&'a str),
    Rebuilt(Owed),
}

impl Correction<'_> {
    /// The records that [`Self::event`] should be given.
    pub fn related(&self) -> Related {
        let rebuilder = self.record.key.kind.spec().rebuilder;
        rebuilder.map_or(Related::NOTHING, |it| (it.related)(&self.as_if_new()))
    }

    /// The record's latest webhook on the topic, and when it was received.
    pub fn latest_note(&self) -> Option<(Word, Time)> {
        let (_, word, noted_at) = self.notes_latest_first().into_iter().next()?;
        Some((word, noted_at))
    }

    pub fn is_needed(&self, form: Form) -> bool {
        self.latest(form, std::slice::from_ref(self.record))
            .is_some()
    }

    /// The record's latest state with new bytes. It is the vendor's own webhook where one says so.
    pub fn event(&self, form: Form, related: &[Record]) -> Option<RebuiltEvent> {
        match self.latest(form, related)? {
            Latest::Rebuilt(owed) => RebuiltEvent::finish(owed, form, self.now),
            Latest::Note(name) => {
                let note = self.record.notes.get(name).filter(|it| it.is_object())?;
                Some(RebuiltEvent {
                    name: crate::event_names().find(|known| *known == name)?,
                    location_id: self.record.location_id,
                    body: as_sent_at(Value::clone(note), self.now),
                    assumed: Vec::new(),
                    missing: Vec::new(),
                })
            }
        }
    }

    fn latest(&self, form: Form, related: &[Record]) -> Option<Latest<'_>> {
        if self.record.tracking.erased || self.record.is_purged() {
            return None;
        }
        let notes = self.notes_latest_first();
        let Some((owed, of_state)) = self.event_of_state(related) else {
            // No event tells of this state, so all that can be put right is the webhooks' order.
            let Some((name, word, noted_at)) = notes.first() else {
                return self.edit_before_first_read().map(Latest::Rebuilt);
            };
            let is_due = self.is_news(word, *noted_at)
                || self.has_lost_to(word, form)
                || self.has_missed_an_edit();
            return is_due.then_some(Latest::Note(name));
        };
        let tells_it = |word: &Word, at: Time| {
            word.agrees_with(&of_state, form.dialect) && !self.may_be_older(at, &owed)
        };
        let is_behind = !self.last.is_some_and(|last| tells_it(last, self.last_at));
        match notes.iter().find(|(_, word, at)| tells_it(word, *at)) {
            Some((name, word, noted_at)) => {
                let is_news = self.is_news(word, *noted_at) && !self.fits_better(*noted_at, &owed);
                (is_behind || is_news).then_some(Latest::Note(name))
            }
            None => is_behind.then_some(Latest::Rebuilt(owed)),
        }
    }

    /// Whether a message of this date may tell of an earlier event than `owed`. A time that is ahead
    /// of the clock says nothing.
    fn may_be_older(&self, dated: Time, owed: &Owed) -> bool {
        (owed.happened_at)
            .filter(|at| !at.is_ahead_of(self.now))
            .is_some_and(|at| at > dated + REST_TIME_MARGIN || dated.is_ahead_of(self.now))
    }

    /// Whether the last message came just after the event, and a note of this date did not. That note
    /// is then an earlier event's, which was late or was dated by a wrong clock.
    fn fits_better(&self, noted_at: Time, owed: &Owed) -> bool {
        owed.happened_at.is_some_and(|at| {
            let just_after = at..=at + REST_TIME_MARGIN;
            just_after.contains(&self.last_at) && !just_after.contains(&noted_at)
        })
    }

    /// Whether a note is later than what the receiver took last, and says something else.
    fn is_news(&self, word: &Word, noted_at: Time) -> bool {
        match self.last {
            Some(last) if last.is_first_stage() != word.is_first_stage() => last.is_first_stage(),
            Some(last) => noted_at > self.last_at && !last.is_same_as(word),
            None => true,
        }
    }

    /// Whether the last message was a webhook that the record has judged older than this note,
    /// whatever their dates say.
    fn has_lost_to(&self, note: &Word, form: Form) -> bool {
        let differs = |last: &Word| last.is_named_as(note) && !last.agrees_with(note, form.dialect);
        self.is_last_original && self.last.is_some_and(differs)
    }

    /// An edit's webhook only has a receiver read the record. If our own read came much later, it
    /// may have found a further edit, whose webhook was lost.
    fn has_missed_an_edit(&self) -> bool {
        self.topic == EDIT && self.record.updated_at > self.last_at + PROMPT_READ
    }

    /// The same goes for a record's first event, after which nothing is known of it until it is read.
    fn edit_before_first_read(&self) -> Option<Owed> {
        let last_noted_at = *self.record.tracking.noted_at.values().max()?;
        if self.topic != EDIT || self.record.updated_at <= last_noted_at + PROMPT_READ {
            return None;
        }
        owed_for_edit(self.record, vec![EDIT.to_owned()]).pop()
    }

    /// The last event on the topic that leads to the record's state. A first stage is left out,
    /// since it is also what a record gives whose later stages have no event.
    fn event_of_state(&self, related: &[Record]) -> Option<(Owed, Word)> {
        let rebuilder = self.record.key.kind.spec().rebuilder?;
        // Unless REST has had the last word on the record, only its webhooks count.
        let (kind, tracking) = (self.record.key.kind, &self.record.tracking);
        let is_awaited = tracking.pending.iter().any(|it| !it.events.is_empty());
        let is_as_read = tracking.read_at.is_some() && tracking.claimed_at.is_none();
        if !self.readable.reads(kind) || !is_as_read || is_awaited {
            return None;
        }
        let owed = (rebuilder.owed)(&self.as_if_new(), related).into_iter();
        let worded = owed.map(|owed| {
            let word = Word::of_owed(&self.record.key, &owed);
            (owed, word)
        });
        let mut on_topic = worded.filter(|(_, word)| word.topic() == self.topic);
        on_topic
            .next_back()
            .filter(|(_, word)| !word.is_first_stage())
    }

    fn notes_latest_first(&self) -> Vec<(&str, Word, Time)> {
        let mut notes = Vec::new();
        for (name, noted_at) in &self.record.tracking.noted_at {
            // A connected account also has the notes of its connections, which are theirs to correct.
            if let Some(note) = self.record.notes.get(name)
                && let Some((key, word)) = Word::of_body(note.to_string().as_bytes())
                && key == self.record.key
                && word.topic() == self.topic
            {
                // It cannot have come before it was sent, whatever a clock that was behind has said.
                let sent_at =
                    sent_at(note).filter(|at| at.is_ahead_of(*noted_at) && *at <= self.now);
                notes.push((name.as_str(), word, sent_at.unwrap_or(*noted_at)));
            }
        }
        notes.sort_by_key(|(_, word, at)| (word.is_first_stage(), std::cmp::Reverse(*at)));
        notes
    }

    fn as_if_new(&self) -> Change {
        Change::first_of(self.record)
    }
}

/// What the vendor would owe if these fields of the record changed.
pub(crate) fn owed_for_edit(record: &Record, changed: Vec<String>) -> Vec<Owed> {
    let edit = Change {
        action: Action::Updated,
        before: Some(record.state.clone()),
        changed,
        ..Change::first_of(record)
    };
    let rebuilder = record.key.kind.spec().rebuilder;
    rebuilder.map_or(Vec::new(), |it| (it.owed)(&edit, &[]))
}

impl Change {
    /// The same, as if nothing had been known of the record before.
    pub(crate) fn as_first(&self) -> Self {
        Self {
            action: match self.deleted {
                true => Action::Deleted,
                false => Action::Created,
            },
            changed: self.after.keys().cloned().collect(),
            before: None,
            ..self.clone()
        }
    }

    /// The change that would have brought the record about in one step.
    pub(super) fn first_of(record: &Record) -> Self {
        Self {
            account: record.account.clone(),
            key: record.key.clone(),
            location_id: record.location_id,
            location_name: None,
            version: record.version,
            changed_at: record.updated_at,
            action: Action::Created,
            origin: Origin::Polled,
            events: Vec::new(),
            missed: Vec::new(),
            deleted: record.deleted,
            changed: Vec::new(),
            before: None,
            after: record.state.clone(),
        }
        .as_first()
    }
}
