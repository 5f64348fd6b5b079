//! Lists the records of one kind that meet a filter.

use std::collections::BTreeMap;

use mirror_model::{Kind, LocationId, Record, Time};
use mirror_pipeline::{Listing, Store};

use crate::condition::Condition;
use crate::error::QueryError;
use crate::period::Period;
use crate::rows::{Columns, Row, Rows};

#[derive(Debug, Clone)]
pub struct RecordQuery {
    pub kind: Kind,
    pub location: Option<LocationId>,
    /// A condition on `deleted` has the same effect.
    pub include_deleted: bool,
    /// All of them must hold.
    pub conditions: Vec<Condition>,
    /// Applies to the date of a review or reply, and to the last change of any other record.
    pub period: Period,
}

impl RecordQuery {
    pub fn columns(&self) -> Columns {
        let mut columns = Columns::of_kinds(&[self.kind]);
        if self.shows_deleted() {
            columns.brief.insert(1, "deleted");
        }
        columns
    }

    /// The matching records: newest first if the kind is dated, and otherwise in order of id.
    pub fn list<'a>(&'a self, store: &'a dyn Store) -> Matches<'a> {
        let listing = match self.location {
            Some(location) => Listing::AtLocation(self.kind, location),
            None if self.is_newest_first() => Listing::Newest(self.kind),
            None => Listing::ById(self.kind),
        };
        Matches {
            query: self,
            rows: Rows::new(store, listing),
            left_out: BTreeMap::new(),
        }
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
    rows: Rows<'a>,
    /// For each field, how many records so far failed only because they have no value for it.
    /// People tend to expect those in the result, so it is worth telling them.
    pub left_out: BTreeMap<&'static str, u64>,
}

impl Matches<'_> {
    pub async fn try_next(&mut self) -> Result<Option<Row>, QueryError> {
        let (query, period) = (self.query, self.query.period);
        while let Some(row) = self.rows.try_next().await? {
            let in_period = match time_of(&row.record) {
                // Every record after this one is older still.
                Some(time) if query.is_newest_first() && time < period.span().from => break,
                _ if period == Period::default() => true,
                time => time.is_some_and(|time| period.contains(time)),
            };
            let is_shown = !row.record.deleted || query.shows_deleted();
            if in_period && is_shown && self.meets_conditions(&row)? {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    fn meets_conditions(&mut self, row: &Row) -> Result<bool, QueryError> {
        let mut missing = None;
        for condition in &self.query.conditions {
            match condition.holds_for(&row.cells)? {
                Some(true) => {}
                Some(false) => return Ok(false),
                None => missing = Some(condition.field),
            }
        }
        if let Some(field) = missing {
            *self.left_out.entry(field).or_default() += 1;
        }
        Ok(missing.is_none())
    }
}

/// When a review or reply was written, or when any other record last changed.
fn time_of(record: &Record) -> Option<Time> {
    if record.key.kind.fields().contains(&"date") {
        return record.text("date")?.parse().ok();
    }
    Some(record.updated_at)
}
