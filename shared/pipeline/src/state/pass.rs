//! One pass of a sweep, as a state machine. It is stored, so that any run can go on from it.
//!
//! ```text
//! Listing ──▶ Counting ──▶ Checking ◀──▶ Confirming
//!    │           │            │              │
//!    └───────────┴────────────┴──────────────┴──▶ Finishing ◀── Narrowing
//! ```
//!
//! A sweep of counts begins with `Narrowing`, and any other with `Listing`. Only a sweep that finds
//! deletions goes through the three stages of the audit.

use mirror_model::{Position, Sweep, Target, Time};
use serde::{Deserialize, Serialize};

use super::audit::{Audit, Count, Doubt};
use super::narrowing::Narrowing;
use super::pass_report::PassReport;

/// With more unread lists than this, a pass flags nothing at all.
const MAX_UNREAD_OWNERS: usize = 100;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pass {
    pub(crate) started_at: Time,
    pub(crate) stage: Stage,
    /// Records to read by id: those that a list cannot settle, and those that no list showed.
    pub(crate) todo: Vec<Target>,
    pub(crate) coverage: Coverage,
    pub(crate) report: PassReport,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    /// Reads the vendor's lists, one after another.
    Listing(Lists),
    /// Compares counts with the vendor's, and lists the days that differ.
    Narrowing(Narrowing),
    /// Counts the stored records that no list showed.
    Counting(Audit, Count),
    /// Queues those records to be read by id.
    Checking(Audit),
    /// Reads the last of them, to see whether as many are gone as it seemed.
    Confirming(Doubt),
    /// Reads what is still queued.
    Finishing,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lists {
    /// The location or brand being listed, or the last one that was. For a sweep that has no list,
    /// it is the store's cursor among the records to read.
    pub(crate) owner: Option<String>,
    pub(crate) owners_done: u64,
    /// The next page. Unset between two lists.
    pub(crate) position: Option<Position>,
    pub(crate) search: Option<Search>,
}

/// A search down a list that is newest first, for new records that its first page lacks.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Search {
    /// How many are yet to be found.
    pub(crate) missing: u64,
    /// The usual pages have been read, and the list is being read again to an earlier date.
    pub(crate) looks_back: bool,
}

/// What the lists have shown, and so what a record's absence from them proves.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Coverage {
    pub(crate) via: Via,
    /// Owners whose list was not read in full. An account-wide list has the owner `""`.
    unread_owners: Vec<String>,
    /// The records shown: the latest here, and the rest in this many items of their own.
    pub(crate) seen: String,
    pub(crate) seen_items: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Via {
    #[default]
    OwnLists,
    /// The sweep's own list broke off.
    Detour,
}

impl Pass {
    pub(crate) fn begin(sweep: &Sweep, started_at: Time) -> Self {
        let stage = match sweep.classes() {
            Some(_) => Stage::Narrowing(Narrowing::default()),
            None => Stage::Listing(Lists::default()),
        };
        Self {
            started_at,
            stage,
            todo: Vec::new(),
            coverage: Coverage::default(),
            report: PassReport::default(),
        }
    }

    pub(crate) fn is_over(&self) -> bool {
        self.stage == Stage::Finishing && self.todo.is_empty()
    }

    /// Reads by id are gathered while more may come, so that they share calls.
    pub(crate) fn reads_by_id_next(&self) -> bool {
        let Some(first) = self.todo.first() else {
            return false;
        };
        match &self.stage {
            // The next count must include what these reads find.
            Stage::Narrowing(narrowing) if narrowing.position.is_none() => true,
            Stage::Listing(_) | Stage::Narrowing(_) | Stage::Checking(_) => {
                self.todo.len() >= first.key.kind.reader().batch
            }
            Stage::Counting(..) | Stage::Confirming(_) | Stage::Finishing => true,
        }
    }

    /// Whether the records to read by id are those that the audit found in no list.
    pub(crate) fn is_checking_unlisted(&self, sweep: &Sweep) -> bool {
        match self.stage {
            Stage::Listing(_) | Stage::Narrowing(_) | Stage::Counting(..) => false,
            Stage::Checking(_) | Stage::Confirming(_) => true,
            Stage::Finishing => sweep.finds_deletions() && !self.report.not_offered,
        }
    }

    /// Whether a read by id that does not find the record is enough to flag it.
    pub(crate) fn may_flag(&self, sweep: &Sweep, target: &Target) -> bool {
        match &self.stage {
            Stage::Narrowing(narrowing) => {
                let listed_as = target.parent().unwrap_or_else(|| target.key.clone());
                narrowing.unlisted.contains(&listed_as.id)
            }
            Stage::Checking(Audit { doubt: Some(_), .. }) | Stage::Confirming(_) => false,
            // Any other shortcut has no guard against mass disappearance.
            _ => sweep.shortcut.is_none() && self.coverage.has_read_list_of(target),
        }
    }
}

impl Coverage {
    /// Whether every list that could have had the record was read in full.
    pub(crate) fn has_read_list_of(&self, target: &Target) -> bool {
        let location = target.location_id.map(|id| id.to_string());
        let owner = location.or_else(|| Some(target.parent()?.id));
        let may_have_it =
            |unread: &String| unread.is_empty() || owner.as_ref().is_none_or(|it| it == unread);
        self.unread_owners.len() <= MAX_UNREAD_OWNERS && !self.unread_owners.iter().any(may_have_it)
    }

    /// That owner's list then proves nothing about what it did not show.
    pub(crate) fn mark_unread(&mut self, owner: &str) {
        let is_marked = self.unread_owners.iter().any(|unread| unread == owner);
        if !is_marked && self.unread_owners.len() <= MAX_UNREAD_OWNERS {
            self.unread_owners.push(owner.to_owned());
        }
    }
}
