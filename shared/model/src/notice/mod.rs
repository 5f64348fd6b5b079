//! The one definition of what a person must act on.
//!
//! Each family's `alerts` module says which conditions of its records are trouble, and words a
//! [`Notice`] for each. A change raises a notice when it takes a record into a trouble that it was
//! not in before, so nothing is repeated while the trouble lasts. A record can also be judged as
//! it stands, by the same test. `docs/destinations.md#alerts` lists the alerts.

mod content;
mod explanation;
mod kinds;
mod link;
mod spec;

pub(crate) use content::capitalized;
pub use content::{NamedStore, Notice};

pub use kinds::{AlertKind, AlertRules};
pub use link::Link;
pub(crate) use spec::{AlertSpec, Case, Condition, Explanation};

use crate::{Change, Origin, Record, Related};

impl Notice {
    /// The records that [`for_change`](Self::for_change) should be given. There are none for a
    /// change that raises no notice.
    pub fn related(change: &Change, rules: &AlertRules) -> Related {
        new_trouble(change, rules, &[])
            .map_or(Related::NOTHING, |(spec, case)| (spec.related)(&case))
    }

    /// The notice that a change calls for, if any.
    pub fn for_change(change: &Change, rules: &AlertRules, related: &[Record]) -> Option<Self> {
        let (spec, case) = new_trouble(change, rules, related)?;
        (spec.describe)(&case)
    }

    /// The records that [`for_record`](Self::for_record) should be given.
    pub fn related_to_record(record: &Record, rules: &AlertRules) -> Related {
        standing_trouble(record, None, rules, &[])
            .map_or(Related::NOTHING, |(spec, case)| (spec.related)(&case))
    }

    /// The notice for the trouble that a record is in now, if any.
    pub fn for_record(
        record: &Record,
        location_name: Option<&str>,
        rules: &AlertRules,
        related: &[Record],
    ) -> Option<Self> {
        let (spec, case) = standing_trouble(record, location_name, rules, related)?;
        (spec.describe)(&case)
    }
}

fn new_trouble<'a>(
    change: &'a Change,
    rules: &AlertRules,
    related: &'a [Record],
) -> Option<(&'static AlertSpec, Case<'a>)> {
    let spec = change.key.kind.spec().alerts?;
    let trouble = |state, deleted| {
        (spec.trouble)(Condition {
            state,
            deleted,
            max_rating: rules.max_rating,
        })
    };
    let kind = trouble(&change.after, change.deleted).filter(|kind| rules.wants(*kind))?;
    let is_news = match change.origin {
        Origin::Webhook | Origin::Recovered | Origin::Polled => true,
        Origin::Backfill => kind == AlertKind::ReauthRequired && rules.reports_imported_reauth,
        Origin::Erasure => false,
    };
    // A record that comes back from deletion with the trouble that it had is no news, so the state
    // before is judged as if it were live.
    let was_deleted = change.deleted && !change.touches("deleted");
    let before = change.before.as_ref();
    if !is_news || before.and_then(|before| trouble(before, was_deleted)) == Some(kind) {
        return None;
    }
    let case = Case {
        kind,
        key: &change.key,
        state: &change.after,
        at: change.changed_at,
        store: change.location_id.map(|id| NamedStore {
            id,
            name: change.location_name.clone(),
        }),
        change: Some(change),
        record: None,
        related,
    };
    Some((spec, case))
}

fn standing_trouble<'a>(
    record: &'a Record,
    location_name: Option<&str>,
    rules: &AlertRules,
    related: &'a [Record],
) -> Option<(&'static AlertSpec, Case<'a>)> {
    let spec = record.key.kind.spec().alerts?;
    let condition = Condition {
        state: &record.state,
        deleted: record.deleted,
        max_rating: rules.max_rating,
    };
    let case = Case {
        kind: (spec.trouble)(condition).filter(|kind| rules.wants(*kind))?,
        key: &record.key,
        state: &record.state,
        at: record.updated_at,
        store: record.location_id.map(|id| NamedStore {
            id,
            name: location_name.map(str::to_owned),
        }),
        change: None,
        record: Some(record),
        related,
    };
    Some((spec, case))
}
