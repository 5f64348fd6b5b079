//! Lists the records of one kind that meet a filter.

use std::collections::BTreeMap;

use mirror_model::{Kind, LocationId, Record, Time};
use mirror_pipeline::{Listing, Store};

use crate::condition::Condition;
use crate::error::QueryError;
use crate::log::accepts;
use crate::period::Period;
use crate::rows::{Columns, Row, Rows};
use crate::vocabulary::Vocabulary;

/// The field that says when a review or reply was written.
const DATE: &str = "date";

#[derive(Debug, Clone)]
pub struct RecordQuery {
    pub kind: Kind,
    /// A condition on `deleted` has the same effect.
    pub include_deleted: bool,
    /// All of them must hold.
    pub conditions: Vec<Condition>,
    /// Applies to the date of a review or reply, and to the last change of any other record.
    pub period: Period,
}

/// What a query makes of one row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Match,
    NoMatch,
    /// It fails only because it has no value for this field.
    LeftOut(&'static str),
    /// It is older than the period, in a listing that is newest first. No later row can match.
    PastTheEnd,
}

impl RecordQuery {
    pub fn columns(&self) -> Columns {
        let mut columns = Columns::of_kinds(&[self.kind]);
        if self.shows_deleted() {
            columns.brief.insert(1, "deleted");
        }
        columns
    }

    /// The matching records at these locations, or at all if there is none: newest first if the kind
    /// is dated, and otherwise in order of id.
    pub fn list<'a>(&'a self, store: &'a dyn Store, locations: &'a [LocationId]) -> Matches<'a> {
        Matches {
            query: self,
            store,
            locations,
            rows: Rows::new(store, self.listing(locations)),
            left_out: BTreeMap::new(),
            vocabularies: self.conditions.iter().filter_map(Vocabulary::of).collect(),
        }
    }

    /// Tests a row of the query's listing against the period, `deleted` and the conditions.
    pub(crate) fn judge(&self, row: &Row) -> Result<Verdict, QueryError> {
        let mut missing = None;
        if self.period != Period::default() {
            match time_of(&row.record) {
                Some(time) if self.period.contains(time) => {}
                Some(time) if self.is_newest_first() && time < self.period.span().from => {
                    return Ok(Verdict::PastTheEnd);
                }
                Some(_) => return Ok(Verdict::NoMatch),
                None => missing = Some(DATE),
            }
        }
        if self.hides(&row.record) {
            return Ok(Verdict::NoMatch);
        }
        for condition in &self.conditions {
            match condition.holds_for(&row.cells)? {
                Some(true) => {}
                Some(false) => return Ok(Verdict::NoMatch),
                None => missing = Some(condition.field),
            }
        }
        Ok(missing.map_or(Verdict::Match, Verdict::LeftOut))
    }

    fn listing(&self, locations: &[LocationId]) -> Listing {
        match locations {
            [location] => Listing::AtLocation(self.kind, *location),
            _ if self.is_newest_first() => Listing::Newest(self.kind),
            _ => Listing::ById(self.kind),
        }
    }

    fn hides(&self, record: &Record) -> bool {
        record.deleted && !self.shows_deleted()
    }

    fn is_newest_first(&self) -> bool {
        self.kind.dated_by().is_some()
    }

    fn shows_deleted(&self) -> bool {
        let mut conditions = self.conditions.iter();
        self.include_deleted || conditions.any(|condition| condition.field == "deleted")
    }
}

/// The rows that match a [`RecordQuery`].
pub struct Matches<'a> {
    query: &'a RecordQuery,
    store: &'a dyn Store,
    locations: &'a [LocationId],
    rows: Rows<'a>,
    /// For each field, how many records so far failed only because they have no value for it.
    /// People tend to expect those in the result, so it is worth telling them.
    pub left_out: BTreeMap<&'static str, u64>,
    /// Emptied at the first match, since they only explain why there is none.
    vocabularies: Vec<Vocabulary<'a>>,
}

impl Matches<'_> {
    pub async fn try_next(&mut self) -> Result<Option<Row>, QueryError> {
        while let Some(row) = self.rows.try_next().await? {
            if !accepts(self.locations, row.record.location_id) {
                continue;
            }
            match self.query.judge(&row)? {
                Verdict::Match => {
                    self.vocabularies.clear();
                    return Ok(Some(row));
                }
                Verdict::NoMatch => {}
                Verdict::LeftOut(field) => *self.left_out.entry(field).or_default() += 1,
                // The records with no date come after all the older ones, and are still counted.
                Verdict::PastTheEnd => {
                    self.rows = Rows::undated(self.store, self.query.listing(self.locations));
                    continue;
                }
            }
            if !self.query.hides(&row.record) {
                self.vocabularies.retain_mut(|words| words.note(&row.cells));
            }
        }
        Ok(None)
    }

    /// If nothing has matched: for each word that was asked for and that no record has, the words
    /// that its field has instead.
    pub fn vocabularies(&self) -> impl Iterator<Item = &Vocabulary<'_>> {
        self.vocabularies.iter().filter(|words| !words.is_empty())
    }
}

/// When a review or reply was written, or when any other record last changed.
fn time_of(record: &Record) -> Option<Time> {
    if record.key.kind.fields().contains(&DATE) {
        return record.text(DATE)?.parse().ok();
    }
    Some(record.updated_at)
}
