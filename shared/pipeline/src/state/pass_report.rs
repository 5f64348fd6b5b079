//! What a pass has read, and what it had to leave out. `status` and the schedule go by this.

use mirror_model::{Record, RecordKey, Sweep, Unreadable};
use serde::{Deserialize, Serialize};

const MAX_PROBLEMS: usize = 20;
const MAX_NOT_FOUND: usize = 200;
const MAX_UNSETTLED: usize = 10;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PassReport {
    pub(crate) items: u64,
    pub(crate) calls: u32,
    pub(crate) incomplete: bool,
    /// All that it left out is known to fail for good, so a new pass would get no further.
    pub(crate) is_all_isolated: bool,
    pub(crate) has_broken_list: bool,
    pub(crate) has_any_answer: bool,
    pub(crate) not_offered: bool,
    /// Why a shortcut left its work to the full sweep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) fell_back: Option<String>,
    /// The first few things that could not be read or stored.
    pub(crate) problems: Vec<Unreadable>,
    /// The ids of the records that a shortcut did not find, and left for the counts to confirm.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) not_found: Vec<String>,
    /// The last few records that it left waiting. The index may not list them yet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) unsettled: Vec<RecordKey>,
}

impl PassReport {
    /// Whether the pass missed something that another might get.
    pub(crate) fn has_gap(&self) -> bool {
        self.incomplete && !self.is_all_isolated
    }

    /// Names something that could not be read, which makes the pass incomplete.
    pub(crate) fn leave_out(&mut self, sweep: &Sweep, problem: Unreadable, is_isolated: bool) {
        self.is_all_isolated = is_isolated && !self.has_gap();
        self.incomplete = true;
        self.note_problem(sweep, problem);
    }

    pub(crate) fn note_not_found(&mut self, records: &[Record]) {
        (self.not_found).extend(records.iter().map(|record| record.key.id.clone()));
        self.not_found.truncate(MAX_NOT_FOUND);
    }

    pub(crate) fn note_unsettled(&mut self, keys: &mut Vec<RecordKey>) {
        self.unsettled.append(keys);
        let too_many = self.unsettled.len().saturating_sub(MAX_UNSETTLED);
        self.unsettled.drain(..too_many);
    }

    /// Names an item that was read and cannot be stored.
    pub(crate) fn note_problem(&mut self, sweep: &Sweep, problem: Unreadable) {
        if self.problems.iter().any(|known| known.what == problem.what) {
            return;
        }
        tracing::warn!(
            sweep = sweep.name,
            item = problem.what,
            cause = problem.cause,
            "a sweep left something out"
        );
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(problem);
        }
    }
}
