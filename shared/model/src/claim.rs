//! What a webhook says about a record. It is only a claim, since it may be late or out of order.

use std::time::Duration;

use serde_json::Value;

use crate::{LocationId, RecordKey, SECOND, State, SweepName};

/// The path of an identifier that a payload needs and does not have.
pub(crate) struct MissingId(pub(crate) &'static str);

/// How long after the API's lag a read settles an event. It outlasts the 60 s in which the vendor
/// suppresses further `profile.updated` events.
pub(crate) const SETTLE_MARGIN: Duration = SECOND.saturating_mul(65);

/// The topic of an event that says only that the record was edited.
pub(crate) const EDIT: &str = "edit";

/// One of the events that the vendor documents.
pub(crate) struct EventSpec {
    pub(crate) name: &'static str,
    /// The claims of a payload, its main record first.
    pub(crate) claims: fn(&Value) -> Result<Vec<Claim>, MissingId>,
}

/// A list field of a claim that is merged with the stored list, and does not replace it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ListMerge {
    pub(crate) field: &'static str,
    /// The member by which entries are matched. Several may have the same value for it.
    pub(crate) matched_by: &'static str,
    /// The member that identifies an entry, and that the event leaves out. It is kept from the
    /// stored entry, unless there is doubt about which one is meant.
    pub(crate) id: &'static str,
}

/// What an event says about one record.
#[derive(Debug, Clone)]
pub(crate) struct Claim {
    pub(crate) key: RecordKey,
    pub(crate) location_id: Option<LocationId>,
    /// Only fields that REST has too. Whatever else the payload says stays in its note.
    pub(crate) fields: State,
    /// Sets it apart from the record's other events, if they say nothing of each other.
    pub(crate) topic: &'static str,
    /// Without one, the same bytes may be a repeat or a new event.
    pub(crate) has_timestamp: bool,
    pub(crate) weight: Weight,
    pub(crate) merges: Option<ListMerge>,
    /// Later changes may go unannounced until the settle time, so no earlier read is final.
    pub(crate) hides_later_changes: bool,
    /// The vendor sends many at a time, so its read waits for those of single events.
    pub(crate) comes_in_bulk: bool,
    /// REST shows it on another record or in a list, so no early read could confirm it.
    pub(crate) is_shown_elsewhere: bool,
    /// The record's step before this one can look the same, so an early read is not its last.
    pub(crate) is_ambiguous: bool,
    /// The record is touched only if it exists.
    pub(crate) only_if_known: bool,
    /// A sweep that has something to find because of this event.
    pub(crate) wakes: Option<SweepName>,
}

/// Of two claims about a record, the heavier wins. If they weigh the same, the later does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Weight {
    /// `*.created`, which never replaces a later stage.
    FirstStage,
    Ordinary,
    /// A snapshot, which no read can improve on.
    Reference,
}

impl Claim {
    pub(crate) fn new(key: RecordKey, location_id: Option<LocationId>, fields: State) -> Self {
        Self {
            key,
            location_id,
            fields,
            topic: "",
            has_timestamp: true,
            weight: Weight::Ordinary,
            merges: None,
            hides_later_changes: false,
            comes_in_bulk: false,
            is_shown_elsewhere: false,
            is_ambiguous: false,
            only_if_known: false,
            wakes: None,
        }
    }
}

/// The location in an event's envelope, for events that mean nothing without one.
pub(crate) fn required_location(payload: &Value) -> Result<LocationId, MissingId> {
    LocationId::from_json(&payload["location_id"]).ok_or(MissingId("location_id"))
}
