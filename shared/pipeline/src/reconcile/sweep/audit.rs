//! Finds the stored records that a pass's lists did not show, and guards against flagging too many.
//!
//! They are counted first, and then each is read by id. Only that read can flag a record. When much
//! of a kind goes missing at once, the vendor is more likely wrong than the records gone:
//!
//! - If many are missing that the lists should have had, the pass raises the alarm at once.
//! - If the number is large only for a small account, or the records may have gone with their
//!   location or brand, the pass is in doubt. It reads them by id without flagging any, and raises
//!   the alarm if that confirms it. So archiving, which a read by id shows, raises none.
//!
//! "Many" is at least ten records and over a quarter of their kind, or all of four or more. For a
//! small account it is over half of a kind: at least two records, or its only location or brand.

use mirror_model::{Kind, Record, Scope, Target, Unreadable};

use super::runner::PassRunner;
use super::seen::Seen;
use crate::state::audit::{Audit, Count, Disappearance, Doubt};
use crate::state::pass::Stage;
use crate::state::tallies::{Tallies, counting_sweep};
use crate::store::{Listing, StoreResult};

const BATCH: usize = 100;

impl PassRunner<'_, '_, '_> {
    /// Counts the next batch of stored records.
    pub(super) async fn count(&mut self, mut audit: Audit, mut count: Count) -> StoreResult<Stage> {
        self.note_advance();
        let (ledger, kinds) = (self.recorder.ledger, self.listed_sweep().kinds);
        let kind = kinds[audit.kind];
        let is_tallied = counting_sweep(kind).is_some() && !self.pass.report.has_broken_list;
        if is_tallied && audit.after.is_none() {
            // The records already hold this moment's changes, so the log must not add them again.
            count.tallies = Some(Tallies::starting_at(ledger.now().next()));
        }
        let unseen = self
            .unseen_in_batch(kind, &mut audit.after, &mut count)
            .await?;
        audit.has_any_to_check |= !unseen.is_empty();
        if audit.after.is_some() {
            return Ok(Stage::Counting(audit, count));
        }

        if let Some(tallies) = &count.tallies {
            let mut stored = Tallies::load(ledger.store(), kind).await?;
            stored
                .update(ledger.store(), |stored| stored.clone_from(tallies))
                .await?;
        }
        let of = |vanished| Disappearance {
            kind,
            stored: count.stored,
            vanished,
        };
        if !self.accepts_deletions && of(count.vanished).is_large() {
            if self.progress.disappearance.is_none() {
                // The list may have lost them because of how it was asked for.
                self.caller.api.learned.quirks.start_afresh();
                self.caller.save().await?;
            }
            return Ok(self.raise_alarm(of(count.vanished)));
        }
        if !self.accepts_deletions && of(count.at_risk).is_suspicious() {
            audit.doubt.get_or_insert(Doubt {
                confirmed: of(0),
                has_withheld: false,
            });
        }

        audit.kind += 1;
        if audit.kind < kinds.len() {
            Ok(Stage::Counting(audit, Count::default()))
        } else if audit.has_any_to_check {
            Ok(Stage::Checking(Audit { kind: 0, ..audit }))
        } else {
            Ok(Stage::Finishing)
        }
    }

    /// Queues those of the next batch that no list showed.
    pub(super) async fn check(&mut self, mut audit: Audit) -> StoreResult<Stage> {
        self.note_advance();
        let kinds = self.listed_sweep().kinds;
        let unseen = self
            .unseen_in_batch(kinds[audit.kind], &mut audit.after, &mut Count::default())
            .await?;
        self.pass.todo.extend(unseen);
        if audit.after.is_none() {
            audit.kind += 1;
        }
        if audit.kind < kinds.len() {
            return Ok(Stage::Checking(audit));
        }
        Ok(audit.doubt.map_or(Stage::Finishing, Stage::Confirming))
    }

    /// Counts records that a read by id did not find, and that were not flagged.
    pub(super) fn count_withheld(&mut self, records: &[Record]) {
        let (Stage::Checking(Audit {
            doubt: Some(doubt), ..
        })
        | Stage::Confirming(doubt)) = &mut self.pass.stage
        else {
            return;
        };
        for record in records {
            if !record.deleted && self.pass.coverage.has_read_list_of(&Target::of(record)) {
                doubt.has_withheld = true;
                let counts = record.key.kind == doubt.confirmed.kind && counts_toward_alarm(record);
                doubt.confirmed.vanished += u64::from(counts);
            }
        }
    }

    /// Ends a pass's doubt: with the alarm, or by checking the same records again, this time for real.
    pub(super) fn settle(&mut self, doubt: Doubt) -> Stage {
        self.note_advance();
        if doubt.confirmed.is_suspicious() {
            self.raise_alarm(doubt.confirmed)
        } else if doubt.has_withheld {
            Stage::Checking(Audit::default())
        } else {
            Stage::Finishing
        }
    }

    fn raise_alarm(&mut self, missing: Disappearance) -> Stage {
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
        self.pass.report.problems.truncate(5);
        self.pass.report.leave_out(self.sweep, problem, false);
        self.progress.disappearance = Some(missing);
        Stage::Finishing
    }

    /// Adds the batch that follows `after` to `count`, and moves `after` past it. Returns those of
    /// it that need a read by id.
    async fn unseen_in_batch(
        &mut self,
        kind: Kind,
        after: &mut Option<String>,
        count: &mut Count,
    ) -> StoreResult<Vec<Target>> {
        if !self.recorder.readable.reads(kind) {
            *after = None;
            return Ok(Vec::new());
        }
        let ledger = self.recorder.ledger;
        let (store, lag) = (ledger.store(), ledger.settings.lag());
        let batch = store
            .list(Listing::ById(kind), after.as_deref(), BATCH)
            .await?;
        let mut live = batch.items;
        live.retain(|record| !record.deleted);
        count.stored += live.len() as u64;
        *after = batch.next;

        let seen = match self.seen.take() {
            Some(seen) => seen,
            None => Seen::load(store, self.sweep, &self.pass).await?,
        };
        let (unseen, mut counted): (Vec<_>, Vec<_>) = live
            .iter()
            .partition(|record| self.is_unseen(record, &seen));
        *self.seen = Some(seen);
        let owners = ledger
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
            if is_known && owner.is_some_and(|owner| self.progress.has_retired(owner, lag)) {
                continue;
            }
            let target = Target::of(record);
            if self.pass.coverage.has_read_list_of(&target) {
                count.at_risk += u64::from(counts_toward_alarm(record));
                count.vanished += u64::from(self.was_expected(record, owner));
            } else if !self.is_worth_refreshing(kind) {
                continue;
            }
            targets.push(target);
        }
        if let Some(tallies) = &mut count.tallies {
            counted.into_iter().for_each(|record| tallies.count(record));
        }
        Ok(targets)
    }

    fn is_unseen(&self, record: &Record, seen: &Seen) -> bool {
        let is_settling =
            (record.tracking.pending.iter()).any(|it| it.settle > self.recorder.ledger.now());
        // A new reply is read by id, after the page that lists its review.
        let is_read_by_id = record.container().is_some()
            && record.was_read_since(self.pass.started_at, self.recorder.ledger.now());
        !is_settling && !is_read_by_id && !seen.has(&self.pass, &record.key)
    }

    /// Whether a working list would have shown the record.
    fn was_expected(&self, record: &Record, owner: Option<&Record>) -> bool {
        let is_listed = match owner {
            // An archiving that was only scheduled may have taken effect since, with no webhook.
            Some(owner) => !owner.deleted,
            None => self.listed_sweep().over == Scope::Account,
        };
        is_listed
            && counts_toward_alarm(record)
            && !record.was_read_since(self.pass.started_at, self.recorder.ledger.now())
    }

    /// Whether to read by id what a broken list did not reach. That is done where it takes few
    /// calls: in batches, or for the few lists that are known to be at fault.
    fn is_worth_refreshing(&self, kind: Kind) -> bool {
        let reader = kind.reader();
        let is_another_route =
            reader.route != self.listed_sweep().subject("", &Default::default()).route;
        reader.batch > 1
            || (is_another_route && self.pass.report.incomplete && !self.pass.report.has_gap())
    }
}

/// A record that only a webhook has described was never known to exist. A reply goes with its
/// review, which is counted.
fn counts_toward_alarm(record: &Record) -> bool {
    record.tracking.read_at.is_some() && record.container().is_none()
}
