//! The webhooks that the vendor owes for a change, and how a lost one is made again.
//!
//! Each family's `rebuild` module has the one function that says what a change owes. The rules
//! compare that with the webhooks that came, as `word`s, and note in the change those that were
//! missed. The relay later makes their bodies from the same function. `correction` covers the other
//! way to end wrong: a receiver that took an older message last.
//!
//! A body has every member that the vendor's reference requires. `payload` marks those that REST
//! cannot give, and `docs/records.md#rebuilt-events` lists them.

mod correction;
mod payload;
mod samples;
mod word;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::correction::Correction;
pub(crate) use self::correction::owed_for_edit;
use self::payload::Gaps;
pub(crate) use self::payload::{Owed, Payload, integer_id};
pub use self::word::{Unsent, Word};
pub(crate) use self::word::{digest, untold};
use crate::{Change, LocationId, Origin, Record, Related, Time};

/// How a family rebuilds the events of one kind of record.
pub(crate) struct Rebuilder {
    /// The topic on which a change leaves a receiver wrong, although it has missed no webhook.
    pub(crate) silent_topic: fn(&Change) -> Option<&'static str>,
    /// The fields by which one event is told from another of the same name.
    pub(crate) told_fields: &'static [&'static str],
    pub(crate) related: fn(&Change) -> Related,
    /// In the order in which the vendor sends them. Without the related records it names the same
    /// events, with less in them.
    pub(crate) owed: fn(&Change, &[Record]) -> Vec<Owed>,
}

/// What an account's own webhooks have shown of how the vendor writes them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dialect {
    pub agency_account_id: Option<u64>,
    /// One of the vendor's sources has webhooks rate out of ten, where REST has stars.
    pub rates_out_of_ten: bool,
}

/// What a rebuilt body takes from its account and its destination.
#[derive(Debug, Clone, Copy, Default)]
pub struct Form {
    pub account_id: Option<u64>,
    pub dialect: Dialect,
    /// Leaves out what would otherwise be a stand-in.
    pub omit_unknown: bool,
}

/// A webhook that the vendor did not deliver, as it would have read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RebuiltEvent {
    pub name: &'static str,
    pub location_id: Option<LocationId>,
    /// JSON. The same inputs give the same bytes.
    pub body: String,
    /// The paths of the members that hold a stand-in, such as `data.source`.
    pub assumed: Vec<String>,
    /// The paths of the ids that it lacks.
    pub missing: Vec<String>,
}

impl RebuiltEvent {
    /// The records that [`for_change`](Self::for_change) should be given.
    pub fn related(change: &Change) -> Related {
        rebuilder_of(change).map_or(Related::NOTHING, |rebuilder| (rebuilder.related)(change))
    }

    /// The webhooks that a change has missed, in the order in which the vendor sends them. There are
    /// none unless its origin is `recovered`.
    pub fn for_change(change: &Change, form: Form, related: &[Record]) -> Vec<Self> {
        let Some(rebuilder) = rebuilder_of(change) else {
            return Vec::new();
        };
        let mut owed = (rebuilder.owed)(change, related);
        // The rules take a record's first read for its first change, even if webhooks came before.
        if (change.missed.iter()).any(|name| owed.iter().all(|owed| owed.name != name)) {
            owed = (rebuilder.owed)(&change.as_first(), related);
        }
        // Earlier releases did not list them, and called a change recovered only if all were missed.
        if !change.missed.is_empty() {
            owed.retain(|owed| change.missed.iter().any(|name| name == owed.name));
        }
        let finish = |owed| Self::finish(owed, form, change.changed_at);
        owed.into_iter().filter_map(finish).collect()
    }

    /// `None` if the event cannot be sent without making up a figure or a store.
    fn finish(owed: Owed, form: Form, sent_at: Time) -> Option<Self> {
        let mut body = owed.body;
        if owed.has_envelope {
            body = body.set("location_id", json!(owed.location_id));
            body = body.set_id("account_id", form.account_id);
            body = body.set_if_known("agency_account_id", form.dialect.agency_account_id);
        }
        let mut body = Value::from(body);
        let gaps = Gaps::fill(&mut body, form.omit_unknown);
        if owed.is_unsendable || (gaps.lacks_figure && !form.omit_unknown) {
            return None;
        }
        if form.dialect.rates_out_of_ten
            && let Some(rating) = body.pointer_mut("/data/interaction/rating")
            && let Some(stars) = rating.as_f64()
        {
            *rating = ((stars * 2.0).round() as u64).into();
        }
        Some(Self {
            name: owed.name,
            location_id: owed.location_id,
            body: as_sent_at(body, sent_at),
            assumed: gaps.assumed,
            missing: gaps.missing,
        })
    }
}

/// The body as it reads when sent at this time, which a receiver that drops repeated bodies has not
/// seen before. `listing.submission` has no timestamp, so it ends with the time in spaces and tabs.
fn as_sent_at(mut body: Value, time: Time) -> String {
    if body["event"] != "listing.submission" {
        body["timestamp"] = time.in_whole_seconds().into();
        return body.to_string();
    }
    let digit = |place: u32| match (time.seconds() >> place) & 1 {
        0 => ' ',
        _ => '\t',
    };
    body.to_string() + &String::from_iter((0..12).map(digit))
}

fn rebuilder_of(change: &Change) -> Option<&'static Rebuilder> {
    if change.origin != Origin::Recovered {
        return None;
    }
    change.key.kind.spec().rebuilder
}
