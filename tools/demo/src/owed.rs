//! The events that the vendor owed, and which of them a receiver got.
//!
//! Counting requests would flatter a receiver: the vendor repeats some webhooks, and a rebuilt one
//! can double an original that was only late. So each request is matched with one owed event, and
//! an event counts once. The owed events come from a twin of the simulator, which has the same seed
//! and so lives the same day, but loses nothing.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Result, ensure};
use mirror_model::{Event, LocationId, RecordKey, Time};
use serde_json::Value;
use vendor_simulator::{Config, Faults, Simulator};

use crate::receiver::Inbox;

/// What a body says, for comparing it with another.
struct Content {
    /// Without `timestamp`, which is the time of sending.
    json: Value,
    /// The event's name, its location and the records that it is about.
    subject: Option<(&'static str, Option<LocationId>, Vec<RecordKey>)>,
}

impl Content {
    fn of(body: &[u8]) -> Self {
        let mut json: Value = serde_json::from_slice(body).unwrap_or_default();
        if let Some(members) = json.as_object_mut() {
            members.remove("timestamp");
        }
        let event = Event::decode(body).ok();
        let subject = event.map(|event| (event.name, event.location_id(), event.keys()));
        Self { json, subject }
    }
}

struct OwedEvent {
    name: &'static str,
    at: Time,
    content: Content,
}

/// In the order in which they happened.
pub struct Owed(Vec<OwedEvent>);

/// What one receiver got.
pub struct Coverage {
    /// The name of each owed event that it got.
    pub received: Vec<&'static str>,
    /// Requests that brought an event which it already had.
    pub repeated: usize,
    /// Requests that match no owed event.
    pub never_owed: usize,
    /// Owed events that it did not get, but for which it got a later one about the same record.
    pub overtaken: usize,
}

impl Owed {
    /// What `vendor` owed by `now`, if its account was quiet except during `busy`.
    pub fn by(vendor: &Simulator, busy: Range<Time>, now: Time) -> Result<Self> {
        let mut twin = Simulator::new(Config {
            faults: Faults::default(),
            quiet: true,
            ..vendor.config().clone()
        });
        twin.set_quiet(busy.start.millis(), false);
        twin.set_quiet(busy.end.millis(), true);
        let webhooks = twin.advance_to(now.millis());
        let counts = vendor.webhooks().all;
        ensure!(
            webhooks.len() as u64 == counts.sent + counts.lost(),
            "the simulator's twin lived another day"
        );
        let events = webhooks.iter().map(|webhook| OwedEvent {
            name: webhook.event,
            at: Time::from_millis(webhook.arrives_at),
            content: Content::of(&webhook.body),
        });
        Ok(Self(events.collect()))
    }

    pub fn names(&self) -> Vec<&'static str> {
        self.0.iter().map(|event| event.name).collect()
    }

    pub fn covered_by(&self, inbox: &Inbox) -> Coverage {
        let requests = inbox.accepted.iter();
        let matched: Vec<usize> = requests
            .filter_map(|request| self.position_of(&Content::of(&request.body), request.at))
            .collect();
        let received = BTreeSet::from_iter(matched.iter().copied());
        let is_overtaken = |missed: &usize| {
            let mut later = received.range(missed..);
            later.any(|later| self.0[*missed].shares_a_record_with(&self.0[*later]))
        };
        let missed = (0..self.0.len()).filter(|position| !received.contains(position));
        Coverage {
            received: Vec::from_iter(received.iter().map(|position| self.0[*position].name)),
            repeated: matched.len() - received.len(),
            never_owed: inbox.accepted.len() - matched.len(),
            overtaken: missed.filter(is_overtaken).count(),
        }
    }

    /// The latest event by then that says the same. A rebuilt body lacks some fields, so failing
    /// that, it is the latest with the same subject.
    fn position_of(&self, content: &Content, received_at: Time) -> Option<usize> {
        let so_far = &self.0[..self.0.partition_point(|event| event.at <= received_at)];
        let says_the_same = |event: &OwedEvent| event.content.json == content.json;
        let has_same_subject = |event: &OwedEvent| {
            content.subject.is_some() && event.content.subject == content.subject
        };
        let same = so_far.iter().rposition(says_the_same);
        same.or_else(|| so_far.iter().rposition(has_same_subject))
    }
}

impl OwedEvent {
    fn shares_a_record_with(&self, other: &Self) -> bool {
        match (&self.content.subject, &other.content.subject) {
            (Some((.., ours)), Some((.., theirs))) => ours.iter().any(|key| theirs.contains(key)),
            _ => false,
        }
    }
}
