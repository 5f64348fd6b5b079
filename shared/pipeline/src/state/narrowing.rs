//! How far a sweep of counts has got in its search. It is stored with the pass.

use std::ops::Range;

use mirror_model::{Answer, Observation, Page, Position, Selection};
use serde::{Deserialize, Serialize};

use crate::state::tallies::{Day, EVERY_DATE, day_of, start_of};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Narrowing {
    pub(crate) classes_asked: usize,
    /// The spans that differ in the latest class. The last is being worked on.
    pub(crate) suspects: Vec<Suspect>,
    pub(crate) asked: Option<Question>,
    /// The next page of the answer, until all of it has been read.
    pub(crate) position: Option<Position>,
    pub(crate) answer: Option<u64>,
    /// Whether the vendor leaves out the day that is given as the end, once that has been asked.
    pub(crate) end_is_left_out: Option<bool>,
    /// The ids of the stored records that the list of their days, or another shortcut, lacked.
    pub(crate) unlisted: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Suspect {
    pub(crate) days: Range<Day>,
    /// How many more records the vendor has on them than the mirror.
    pub(crate) surplus: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Question {
    /// The count of a whole class.
    Everything,
    /// The count of one day that has records. It is zero if the end date is left out.
    EndDate,
    /// The count of the suspect's days before this one.
    Before(Day),
    /// The suspect's records themselves.
    Records,
}

impl Narrowing {
    pub(crate) fn class(&self) -> usize {
        self.classes_asked.saturating_sub(1)
    }

    /// Whether it has seen that something differs.
    pub(crate) fn has_lead(&self) -> bool {
        !self.suspects.is_empty() || !self.unlisted.is_empty()
    }

    pub(crate) fn suspect(&mut self, days: Range<Day>, surplus: i64) {
        if surplus != 0 {
            self.suspects.push(Suspect { days, surplus });
        }
    }

    pub(crate) fn select(&self, class: Option<usize>, days: Range<Day>) -> Selection {
        let end = match self.end_is_left_out {
            Some(true) => days.end,
            Some(false) | None => days.end - 1,
        };
        Selection {
            class,
            start: (days.start > EVERY_DATE.start).then(|| start_of(days.start)),
            end: (days.end < EVERY_DATE.end).then(|| start_of(end)),
        }
    }

    /// Whether the page has a record of another day than those asked for, as it would if the
    /// vendor's days were not UTC's.
    pub(crate) fn is_contradicted_by_page(&self, page: &Page) -> bool {
        let Some(Suspect { days, .. }) = self.suspects.last() else {
            return false;
        };
        let dated = (page.found.iter()).filter(|seen| seen.key.kind.dated_by().is_some());
        (dated.filter_map(Observation::date)).any(|date| !days.contains(&day_of(date)))
    }

    /// Whether a record that the list of its days lacked is there after all, which shows the same.
    pub(crate) fn is_contradicted_by_answer(&self, answer: &Answer) -> bool {
        (answer.found.iter()).any(|seen| self.unlisted.contains(&seen.key.id))
    }
}
