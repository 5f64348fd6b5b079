//! What a family tells the rules and the reconciler, which know no family themselves.

use crate::claim::EventSpec;
use crate::field_type::FieldTypes;
use crate::ids::parse_uuid;
use crate::notice::AlertSpec;
use crate::rebuilt::Rebuilder;
use crate::{Change, Family, Kind, Reader, Record, RecordKey, State, Sweep, SweepName, Time};

/// A family's line in the registry.
pub(crate) struct FamilySpec {
    pub(crate) kinds: &'static [&'static KindSpec],
    pub(crate) events: &'static [EventSpec],
    pub(crate) sweeps: &'static [Sweep],
}

/// How one kind of record behaves.
pub(crate) struct KindSpec {
    pub(crate) kind: Kind,
    pub(crate) family: Family,
    /// The names in its state. Tables show the first four, so the most telling come first.
    pub(crate) fields: &'static [&'static str],
    /// The types of those of `fields` that are not text. SQL tables have these, so none may change.
    pub(crate) types: FieldTypes,
    /// The fields in which the vendor writes 0 when there was nothing to measure.
    pub(crate) zero_means_none: &'static [&'static str],
    /// The last of `fields`: those that format 1 did not have. A record remembers by position
    /// which of them REST has shown, so this list only grows at its end.
    pub(crate) added_fields: &'static [&'static str],
    /// The fields that a read by id may lack.
    pub(crate) list_only_fields: &'static [&'static str],
    /// The status words of events that REST never uses, each with the finer words that it stands for.
    pub(crate) broad_words: &'static [(&'static str, &'static [&'static str])],
    /// How an id looks, for the message when one is mistyped.
    pub(crate) id_form: &'static str,
    pub(crate) parse_id: fn(&str) -> Option<String>,
    pub(crate) reader: &'static Reader,
    /// The state field that names the record this one is read through, and that record's kind.
    pub(crate) parent: Option<(&'static str, Kind)>,
    /// It is deleted along with its parent, and no webhook says so.
    pub(crate) goes_with_parent: bool,
    /// The state field by which records of the kind are listed newest first.
    pub(crate) dated_by: Option<&'static str>,
    pub(crate) is_deleted: fn(&State) -> bool,
    /// From when the vendor is working on it, if it is. It is then read more often.
    pub(crate) in_flight_from: fn(&State) -> Option<Time>,
    pub(crate) follows: Option<Follows>,
    /// Which webhooks the vendor owes for a change, and how a lost one is rebuilt.
    pub(crate) rebuilder: Option<&'static Rebuilder>,
    pub(crate) alerts: Option<&'static AlertSpec>,
    /// The sweep that a change with no webhook shows to be due.
    pub(crate) wakes: fn(&Change) -> Option<SweepName>,
    /// What to store when there is no record and REST cannot supply one.
    pub(crate) placeholder: Option<fn(&RecordKey) -> State>,
}

/// Part of a record's state that REST shows only on another record, its source.
#[derive(Clone, Copy)]
pub(crate) struct Follows {
    /// The state field that names the source, and the source's kind.
    pub(crate) source: (&'static str, Kind),
    /// The fields that follow, given the record as it is stored and its source.
    pub(crate) fields: fn(Option<&Record>, &Record) -> State,
}

impl KindSpec {
    /// A kind with a UUID and none of the optional behaviours.
    pub(crate) const fn plain(kind: Kind, family: Family, reader: &'static Reader) -> Self {
        Self {
            kind,
            family,
            fields: &[],
            types: &[],
            zero_means_none: &[],
            added_fields: &[],
            list_only_fields: &[],
            broad_words: &[],
            id_form: "a UUID",
            parse_id: parse_uuid,
            reader,
            parent: None,
            goes_with_parent: false,
            dated_by: None,
            is_deleted: |_| false,
            in_flight_from: |_| None,
            follows: None,
            rebuilder: None,
            alerts: None,
            wakes: |_| None,
            placeholder: None,
        }
    }
}

impl Kind {
    pub fn family(self) -> Family {
        self.spec().family
    }

    /// The names that its `state` can hold.
    pub fn fields(self) -> &'static [&'static str] {
        self.spec().fields
    }

    /// The state field by which the kind is listed newest first, if it has one.
    pub fn dated_by(self) -> Option<&'static str> {
        self.spec().dated_by
    }

    /// The kind whose records take part of their state from records of this kind.
    pub fn follower(self) -> Option<Self> {
        let source = |kind: &Self| Some(kind.spec().follows?.source.1);
        (Self::ALL.iter().copied()).find(|kind| source(kind) == Some(self))
    }

    /// A bit for each of the kind's added fields that `state` has.
    pub(crate) fn added_fields_in(self, state: &State) -> u64 {
        let added = self.spec().added_fields.iter().enumerate();
        let present = added.filter(|(_, name)| state.contains_key(**name));
        present.map(|(position, _)| 1 << position).sum()
    }

    pub fn reader(self) -> &'static Reader {
        self.spec().reader
    }
}
