//! How far the audit of a full pass has got. It is stored with the pass.

use mirror_model::{Kind, Scope, sweeps};
use serde::{Deserialize, Serialize};

use super::tallies::Tallies;

/// A walk through the stored records of a sweep's kinds. An audit makes two: one to count what no
/// list showed, and one to check it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Audit {
    /// An index into the sweep's kinds, and the last id of that kind that was looked at.
    pub(crate) kind: usize,
    pub(crate) after: Option<String>,
    pub(crate) has_any_to_check: bool,
    pub(crate) doubt: Option<Doubt>,
}

/// What has been counted of the kind that the audit is at.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Count {
    pub(crate) stored: u64,
    /// How many no list showed: those that a working list would have, and all that could be flagged.
    pub(crate) vanished: u64,
    pub(crate) at_risk: u64,
    /// Set if another sweep compares counts of this kind.
    pub(crate) tallies: Option<Tallies>,
}

/// So many records are unlisted that none is flagged until all have been read by id.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Doubt {
    /// Those that a read by id has not found either.
    pub(crate) confirmed: Disappearance,
    /// Whether any record, of whatever kind, would have been flagged.
    pub(crate) has_withheld: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Disappearance {
    pub(crate) kind: Kind,
    pub(crate) stored: u64,
    pub(crate) vanished: u64,
}

impl Disappearance {
    /// At least ten records and over a quarter of their kind, or all of four or more.
    pub(crate) fn is_large(self) -> bool {
        let Self {
            stored, vanished, ..
        } = self;
        (vanished >= 10 && vanished * 4 > stored) || (vanished >= 4 && vanished == stored)
    }

    /// That, or over half of a small kind. One record is enough if others are listed under it.
    pub(crate) fn is_suspicious(self) -> bool {
        let is_owner = sweeps().any(|sweep| sweep.over == Scope::Each(self.kind));
        self.is_large() || (self.vanished * 2 > self.stored && (self.vanished >= 2 || is_owner))
    }
}
