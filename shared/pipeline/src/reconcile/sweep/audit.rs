//! Finds the stored records that a pass's lists did not show, and guards against flagging too many.
//!
//! They are counted first, and then each is read by id. Only that read can flag a record. When much
//! of a kind goes missing at once, the vendor is more likely wrong than the records gone:
//!
//! - If many are missing that the lists should have had, the pass raises the alarm at once.
//! - If the number is large only for a small account, or the records may have gone with their
//!   location or brand, the pass is in doubt. It reads them by id without flagging any, and raises
//!   the alarm if that confirms it. So archiving, which a read by id shows, raises none.

use mirror_model::{Families, Kind, Record, Scope, Sweep, Target, Unreadable, sweeps};

use super::seen::Seen;
use crate::ledger::Ledger;
use crate::state::progress::{Audit, Disappearance, Doubt, Pass, Progress, Stage};
use crate::state::tallies::{Tallies, counting_sweep};
use crate::store::{Listing, StoreResult};

const BATCH: usize = 100;

impl Disappearance {
    /// At least ten records and over a quarter of their kind, or all of four or more.
    fn is_large(self) -> bool {
        let Self {
            stored, vanished, ..
        } = self;
        (vanished >= 10 && vanished * 4 > stored) || (vanished >= 4 && vanished == stored)
    }

    /// That, or over half of a small kind. One record is enough if others are listed under it.
    fn is_suspicious(self) -> bool {
        let is_owner = sweeps().any(|sweep| sweep.over == Scope::Each(self.kind));
        self.is_large() || (self.vanished * 2 > self.stored && (self.vanished >= 2 || is_owner))
    }
}

pub(super) struct Auditor<'a> {
    pub(super) ledger: &'a Ledger,
    pub(super) readable: &'a Families,
    pub(super) sweep: &'a Sweep,
    pub(super) seen: &'a Seen,
    pub(super) accepts_deletions: bool,
}

impl Auditor<'_> {
    /// Looks at the next batch of stored records, and sets the pass's next stage.
    pub(super) async fn next_batch(
        &self,
        progress: &mut Progress,
        pass: &mut Pass,
        mut audit: Audit,
    ) -> StoreResult<()> {
        let (kind, is_counting) = (
            self.sweep.kinds[audit.kind],
            matches!(pass.stage, Stage::Count(_)),
        );
        let is_tallied =
            is_counting && counting_sweep(kind).is_some() && !pass.tally.has_broken_list;
        if is_tallied && audit.after.is_none() {
            // The records already hold this moment's changes, so the log must not add them again.
            pass.tallies = Some(Tallies::starting_at(self.ledger.now().next()));
        }
        if self.readable.reads(kind) {
            let unseen = self
                .unseen_in_batch(kind, progress, pass, &mut audit)
                .await?;
            audit.has_any_to_check |= !unseen.is_empty();
            if !is_counting {
                pass.todo.extend(unseen);
            }
        }
        if audit.after.is_none() {
            if let Some(tallies) = pass.tallies.take() {
                let store = self.ledger.store();
                let mut stored = Tallies::load(store, kind).await?;
                (stored.update(store, |stored| stored.clone_from(&tallies))).await?;
            }
            let of = |vanished| Disappearance {
                kind,
                stored: audit.stored,
                vanished,
            };
            if is_counting && !self.accepts_deletions {
                if of(audit.vanished).is_large() {
                    raise_alarm(self.sweep, progress, pass, of(audit.vanished));
                    return Ok(());
                } else if of(audit.at_risk).is_suspicious() && pass.doubt.is_none() {
                    pass.doubt = Some(Doubt {
                        confirmed: of(0),
                        has_withheld: false,
                    });
                }
            }
            audit = Audit {
                kind: audit.kind + 1,
                has_any_to_check: audit.has_any_to_check,
                ..Audit::default()
            };
        }
        pass.stage = match (audit.kind < self.sweep.kinds.len(), is_counting) {
            (true, true) => Stage::Count(audit),
            (true, false) => Stage::Check(audit),
            (false, true) if audit.has_any_to_check => Stage::Check(Audit::default()),
            (false, _) => Stage::Finish,
        };
        Ok(())
    }

    /// Counts the batch into `audit`, and returns those of it that need a read by id.
    async fn unseen_in_batch(
        &self,
        kind: Kind,
        progress: &Progress,
        pass: &mut Pass,
        audit: &mut Audit,
    ) -> StoreResult<Vec<Target>> {
        let (store, lag) = (self.ledger.store(), self.ledger.settings.lag());
        let batch = store
            .list(Listing::ById(kind), audit.after.as_deref(), BATCH)
            .await?;
        let mut live = batch.items;
        live.retain(|record| !record.deleted);
        (audit.stored, audit.after) = (audit.stored + live.len() as u64, batch.next);
        let (unseen, mut counted): (Vec<_>, Vec<_>) =
            live.iter().partition(|record| self.is_unseen(pass, record));
        let owners = self
            .ledger
            .load(unseen.iter().filter_map(|it| it.owner()).collect())
            .await?;

        let mut targets = Vec::new();
        for record in unseen {
            let owner = record.owner().and_then(|key| owners.get(&key));
            // If the lists hide an archived location's records, the vendor's counts do too.
            if !owner.is_some_and(Record::is_dormant) {
                counted.push(record);
            }
            // One that a late webhook brought is checked even under an owner that is left alone.
            let is_known = record.tracking.read_at.is_some();
            if is_known && owner.is_some_and(|owner| progress.has_retired(owner, lag)) {
                continue;
            }
            let target = Target::of(record);
            if pass.has_read_list_of(&target) {
                audit.at_risk += u64::from(counts_toward_alarm(record));
                audit.vanished += u64::from(self.was_expected(pass, record, owner));
            } else if !self.is_worth_refreshing(pass, kind) {
                continue;
            }
            targets.push(target);
        }
        if let Some(tallies) = &mut pass.tallies {
            counted.into_iter().for_each(|record| tallies.count(record));
        }
        Ok(targets)
    }

    fn is_unseen(&self, pass: &Pass, record: &Record) -> bool {
        let is_settling = (record.tracking.pending.iter()).any(|it| it.settle > self.ledger.now());
        // A new reply is read by id, after the page that lists its review.
        let is_read_by_id = record.container().is_some()
            && record.was_read_since(pass.started_at, self.ledger.now());
        !is_settling && !is_read_by_id && !self.seen.has(pass, &record.key)
    }

    /// Whether a working list would have shown the record.
    fn was_expected(&self, pass: &Pass, record: &Record, owner: Option<&Record>) -> bool {
        let is_listed = match owner {
            // An archiving that was only scheduled may have taken effect since, with no webhook.
            Some(owner) => !owner.deleted,
            None => self.sweep.over == Scope::Account,
        };
        is_listed
            && counts_toward_alarm(record)
            && !record.was_read_since(pass.started_at, self.ledger.now())
    }

    /// Whether to read by id what a broken list did not reach. That is done where it takes few
    /// calls: in batches, or for the few lists that are known to be at fault.
    fn is_worth_refreshing(&self, pass: &Pass, kind: Kind) -> bool {
        let reader = kind.reader();
        let is_another_route = reader.route != self.sweep.subject("", &Default::default()).route;
        reader.batch > 1 || (is_another_route && pass.tally.incomplete && !pass.tally.has_gap())
    }
}

/// A record that only a webhook has described was never known to exist. A reply goes with its
/// review, which is counted.
fn counts_toward_alarm(record: &Record) -> bool {
    record.tracking.read_at.is_some() && record.container().is_none()
}

/// Counts records that a read by id did not find, and that were not flagged.
pub(super) fn count_withheld(pass: &mut Pass, records: &[Record]) {
    for record in records {
        if !record.deleted
            && pass.has_read_list_of(&Target::of(record))
            && let Some(doubt) = &mut pass.doubt
        {
            doubt.has_withheld = true;
            let counts = record.key.kind == doubt.confirmed.kind && counts_toward_alarm(record);
            doubt.confirmed.vanished += u64::from(counts);
        }
    }
}

/// Ends a pass's doubt: with the alarm, or by checking the same records again, this time for real.
pub(super) fn settle_doubt(sweep: &Sweep, progress: &mut Progress, pass: &mut Pass) {
    match pass.doubt.take() {
        Some(doubt) if doubt.confirmed.is_suspicious() => {
            raise_alarm(sweep, progress, pass, doubt.confirmed)
        }
        Some(doubt) if doubt.has_withheld => pass.stage = Stage::Check(Audit::default()),
        _ => {}
    }
}

fn raise_alarm(sweep: &Sweep, progress: &mut Progress, pass: &mut Pass, missing: Disappearance) {
    let Disappearance {
        kind,
        stored,
        vanished,
    } = missing;
    let problem = Unreadable {
        what: format!("{vanished} of {stored} {kind} records"),
        cause: format!(
            "they are missing from the vendor's list, and none was flagged. If they are really gone, run `listings-mirror sync {kind} --accept-deletions`"
        ),
    };
    // Makes room, since only the first few problems are kept.
    pass.tally.problems.truncate(5);
    pass.tally.leave_out(sweep, problem, false);
    (pass.stage, pass.doubt) = (Stage::Finish, None);
    progress.disappearance = Some(missing);
}
