//! Promise 12: a receiver that is written from the vendor's reference ends right.

use std::collections::BTreeMap;
use std::fmt;

use mirror_model::{Change, Origin};
use vendor_simulator::{Cause, Key, Kind, Mirrored};

use super::{Promise, Violation};
use crate::downstream::Downstream;

/// How many rows the strict receiver and its twin have, and how many differ for each cause.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Endings {
    snapshots: u64,
    other_rows: u64,
    by_cause: BTreeMap<Cause, u64>,
}

pub(crate) fn ends_right(side: &Downstream) -> (Vec<Violation>, Endings) {
    let (world, mut violations, mut endings) = (&side.world, Vec::new(), Endings::default());
    if !world.plan.has_strict_receiver() {
        return (violations, endings);
    }
    let (seen, vendor, journal) = (side.seen(), world.vendor.simulator(), world.journal());
    for refusal in seen
        .strict
        .refusals
        .iter()
        .filter(|it| !it.names_missing_id)
    {
        let detail = format!("it refused {}: {:?}", refusal.body, refusal.faults);
        violations.push(Promise::ReceiverEndsRight.broken(&refusal.body, detail));
    }
    let mirrored = |(kind, id): &Key| {
        let mut own = Vec::from_iter(&journal.changes);
        own.retain(|(it, _)| it.key.kind.name() == kind.to_string() && it.key.id == *id);
        let first_read = own.iter().find(|(_, tracking)| tracking.read_at.is_some());
        // A location that a webhook told of first is imported with the origin `webhook`.
        let is_import = |change: &&Change| match (change.version, kind) {
            (1, _) => change.origin == Origin::Backfill,
            (_, Kind::Location) => Some(journal.made_at(change)) <= journal.locations_imported_at,
            _ => false,
        };
        let made_at = |change: &Change| journal.made_at(change).millis();
        let accounts = own.iter().filter_map(|(it, _)| {
            Some((it.after.get("connected_account_id")?.clone(), made_at(it)))
        });
        Mirrored {
            imported_at: first_read.map(|(it, _)| it).filter(is_import).map(made_at),
            last_changed_at: own.last().map(|(it, _)| made_at(it)),
            linked_accounts: accounts.collect(),
        }
    };
    let verdict = seen.strict.verdict(&vendor, mirrored);
    for (kind, _) in &verdict.rows {
        match kind {
            Kind::ReviewStats => endings.snapshots += 1,
            _ => endings.other_rows += 1,
        }
    }
    for mismatch in verdict.mismatches {
        match mismatch.cause {
            Some(cause) => *endings.by_cause.entry(cause).or_default() += 1,
            None => {
                let (kind, id) = mismatch.record;
                let subject = super::subject(&kind.to_string(), &id);
                violations.push(Promise::ReceiverEndsRight.broken(&subject, mismatch.detail));
            }
        }
    }
    (violations, endings)
}

impl std::ops::AddAssign for Endings {
    fn add_assign(&mut self, other: Self) {
        self.snapshots += other.snapshots;
        self.other_rows += other.other_rows;
        for (cause, count) in other.by_cause {
            *self.by_cause.entry(cause).or_default() += count;
        }
    }
}

impl fmt::Display for Endings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (snapshots, others) = (self.snapshots, self.other_rows);
        write!(
            f,
            "The strict receiver has {snapshots} snapshots and {others} other rows. These differ from its twin's:"
        )?;
        for (cause, count) in &self.by_cause {
            let of = if *cause == Cause::Snapshot {
                snapshots
            } else {
                others
            };
            let share = *count as f64 * 100.0 / of as f64;
            write!(f, "\n{count:>6} {share:>5.1}%  {}", cause.text())?;
        }
        Ok(())
    }
}
