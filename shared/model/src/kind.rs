//! The kinds of record, and the families in which they are read and switched off.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::ids::parse_uuid;
use crate::{Change, InvalidInput, Reader, Record, RecordKey, State, Time, closest};

/// Declares an enum whose variants have one public name each.
macro_rules! named {
    ($(#[$doc:meta])* $type:ident { $($variant:ident = $name:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum $type {
            $(#[serde(rename = $name)] $variant),+
        }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),+
                }
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }

        impl FromStr for $type {
            type Err = InvalidInput;

            fn from_str(text: &str) -> Result<Self, InvalidInput> {
                $crate::kind::by_name(stringify!($type), text, Self::ALL, Self::name)
            }
        }
    };
}
pub(crate) use named;

/// Finds a variant whatever the case, separator or grammatical number of its name.
pub(crate) fn by_name<T: Copy>(
    what: &str,
    text: &str,
    all: &[T],
    name: fn(T) -> &'static str,
) -> Result<T, InvalidInput> {
    let typed = text.trim().to_lowercase().replace(['-', ' '], "_");
    let singular = |word: &str| word.replace("ies", "y").trim_end_matches('s').to_owned();
    if let Some(found) = all.iter().find(|v| singular(name(**v)) == singular(&typed)) {
        return Ok(*found);
    }
    let names: Vec<_> = all.iter().map(|variant| name(*variant)).collect();
    let hint = closest(&typed, names.iter().copied())
        .map(|guess| format!(" did you mean {guess}?"))
        .unwrap_or_default();
    Err(InvalidInput(format!(
        "unknown {} {text:?}:{hint} Choose from {}",
        what.to_lowercase(),
        names.join(", ")
    )))
}

named! {
    Kind {
        Location = "location",
        Listing = "listing",
        Connection = "connection",
        ConnectedAccount = "connected_account",
        Review = "review",
        Reply = "reply",
        LocalPost = "local_post",
        ReviewStats = "review_stats",
        Brand = "brand",
        SocialPost = "social_post",
        SocialChannel = "social_channel",
    }
}

named! {
    Family {
        Locations = "locations",
        Listings = "listings",
        Connections = "connections",
        Reviews = "reviews",
        LocalPosts = "local_posts",
        ReviewStats = "review_stats",
        Social = "social",
    }
}

/// The families that are read over REST. Webhooks of the others are applied as they come.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Families(BTreeSet<Family>);

impl Families {
    pub fn all() -> Self {
        Self(Family::ALL.iter().copied().collect())
    }

    pub fn has(&self, family: Family) -> bool {
        self.0.contains(&family)
    }

    pub fn reads(&self, kind: Kind) -> bool {
        self.has(kind.family())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// A comma-separated list. Every family but `social` needs `locations`, and brings it along.
impl FromStr for Families {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        if ["", "all"].contains(&text.trim().to_lowercase().as_str()) {
            return Ok(Self::all());
        }
        let mut families = text
            .split(',')
            .filter(|name| !name.trim().is_empty())
            .map(str::parse)
            .collect::<Result<BTreeSet<Family>, _>>()?;
        if families.iter().any(|family| *family != Family::Social) {
            families.insert(Family::Locations);
        }
        Ok(Self(families))
    }
}

/// What a family tells the rules and the reconciler about one of its kinds.
pub(crate) struct KindSpec {
    pub(crate) family: Family,
    pub(crate) fields: &'static [&'static str],
    /// The last of `fields`: those that format 1 did not have. A record remembers by position
    /// which of them REST has shown, so this list only grows at its end.
    pub(crate) added_fields: &'static [&'static str],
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
    /// Whether the vendor sends a webhook for a change like this one.
    pub(crate) owes_webhook: fn(&Change) -> bool,
    /// The sweep that a change with no webhook shows to be due.
    pub(crate) wakes: fn(&Change) -> Option<&'static str>,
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
    pub(crate) const fn plain(family: Family, reader: &'static Reader) -> Self {
        Self {
            family,
            fields: &[],
            added_fields: &[],
            id_form: "a UUID",
            parse_id: parse_uuid,
            reader,
            parent: None,
            goes_with_parent: false,
            dated_by: None,
            is_deleted: |_| false,
            in_flight_from: |_| None,
            follows: None,
            owes_webhook: |_| false,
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
