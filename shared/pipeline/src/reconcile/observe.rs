//! Applies what a call showed to the records.

use std::collections::BTreeSet;

use mirror_model::rules::{self, Cause, Context, Read, Write};
use mirror_model::{
    Absence, ApiError, DAY, Observation, Origin, Reader, Record, RecordKey, Target, Time,
    Unreadable,
};

use super::Run;
use crate::mirror::Records;
use crate::{StoreError, StoreResult};

/// A backfill that one list keeps from completing ends after this many passes all the same.
const MAX_BACKFILL_PASSES: u64 = 8;

/// What came of reading some targets by id.
#[derive(Default)]
pub(super) struct Answered {
    /// The targets that need no further call.
    pub(super) keys: BTreeSet<RecordKey>,
    pub(super) unreadable: Vec<Unreadable>,
    /// The sweep that has the fields which this route lacks.
    pub(super) completed_by: Option<&'static str>,
}

/// The first target, and those after it that the same call can answer.
pub(super) fn sharing_a_call(targets: impl IntoIterator<Item = Target>) -> Vec<Target> {
    let mut batch: Vec<Target> = Vec::new();
    for target in targets {
        if batch
            .first()
            .is_none_or(|first| Reader::shares_call(first, &target))
        {
            batch.push(target);
        }
    }
    batch
}

impl Run<'_> {
    /// A read that has just ended.
    pub(super) fn read_since(&self, started_at: Time) -> Read {
        Read {
            started_at,
            ended_at: self.mirror.now(),
            cause: Cause::default(),
        }
    }

    /// Reads targets that share a call, and applies all that it shows.
    pub(super) async fn read_by_id(
        &mut self,
        targets: &[Target],
    ) -> StoreResult<Result<Answered, ApiError>> {
        let started_at = self.mirror.now();
        let result = targets[0]
            .key
            .kind
            .reader()
            .read(&mut self.api, targets)
            .await;
        self.api.end_step()?;
        let read = self.read_since(started_at);
        let answer = match result {
            Ok(answer) => answer,
            Err(error) => return Ok(Err(error)),
        };
        let keys: BTreeSet<_> = (targets.iter().map(|target| target.key.clone()))
            .filter(|key| answer.has(key))
            .collect();
        if keys.is_empty() {
            return Ok(Err(ApiError::Failed(
                "the response is about other records".into(),
            )));
        }
        let stored = self
            .load_for(
                &answer.found,
                keys.iter()
                    .cloned()
                    .chain(targets.iter().filter_map(Target::parent))
                    .collect(),
            )
            .await?;
        let unreadable = self.apply_found(&answer.found, &stored, read).await?;
        for target in targets {
            let is_refused = unreadable
                .iter()
                .any(|item| item.what == target.key.to_string());
            let absence = answer
                .missing
                .iter()
                .find(|(key, _)| *key == target.key)
                .map(|missing| missing.1);
            if let Some(absence) = absence.or(is_refused.then_some(Absence::Unanswerable)) {
                let parent = target.parent();
                let cause = Cause {
                    is_silent: answer
                        .found
                        .iter()
                        .any(|seen| Some(&seen.key) == parent.as_ref() && seen.sends_no_webhook),
                    parent_is_dormant: parent
                        .and_then(|key| stored.get(&key))
                        .is_some_and(Record::is_dormant),
                    ..Cause::default()
                };
                self.apply_missing(
                    target,
                    stored.get(&target.key),
                    absence,
                    Read { cause, ..read },
                )
                .await?;
            }
        }
        let completed_by = answer.found.iter().find_map(|seen| seen.completed_by);
        Ok(Ok(Answered {
            keys,
            unreadable,
            completed_by,
        }))
    }

    /// The stored records that applying `found` needs, and those of `keys`.
    pub(super) async fn load_for(
        &self,
        found: &[Observation],
        mut keys: BTreeSet<RecordKey>,
    ) -> StoreResult<Records> {
        keys.extend(
            found
                .iter()
                .flat_map(|seen| seen.parent().into_iter().chain([seen.key.clone()])),
        );
        self.mirror.load(keys).await
    }

    /// Returns the items that could not be stored. They cost the others nothing.
    pub(super) async fn apply_found(
        &mut self,
        found: &[Observation],
        stored: &Records,
        read: Read,
    ) -> StoreResult<Vec<Unreadable>> {
        let is_announced = |record: &&Record| {
            record
                .tracking
                .pending
                .as_ref()
                .is_some_and(|p| !p.events.is_empty())
        };
        let announced_parents: BTreeSet<_> = stored
            .values()
            .filter(is_announced)
            .filter_map(Record::container)
            .collect();
        let mut unreadable = Vec::new();
        for seen in found {
            if !self.readable.reads(seen.key.kind) {
                continue;
            }
            if let Err(too_large) = seen.check_size() {
                unreadable.push(too_large);
                continue;
            }
            let (record, parent) = (
                stored.get(&seen.key),
                seen.parent().and_then(|key| stored.get(&key)),
            );
            self.check_lost_children(record, seen).await?;
            let erased = parent.is_some_and(|parent| parent.tracking.erased);
            let seen = &Observation {
                location_id: seen
                    .location_id
                    .or(parent.and_then(|parent| parent.location_id)),
                ..seen.clone()
            };
            let mut cause = self.cause_of(seen, parent);
            cause.follows_webhook = announced_parents.contains(&seen.key);
            cause.is_backfill = cause.is_backfill
                || (record.is_none() && self.is_history_of_new_location(seen).await?);
            let read = Read { cause, ..read };
            let rule = |record: Option<&Record>, context: &Context| {
                rules::apply_read(record, seen, read, erased, context)
            };
            match self.revise(&seen.key, record, rule).await {
                Ok(Some(written))
                    if written
                        .tracking
                        .pending
                        .as_ref()
                        .is_some_and(|p| p.deferred) =>
                {
                    self.wake(seen.completed_by).await?;
                }
                Ok(_) => {}
                Err(refusal @ StoreError::Refused(_)) => unreadable.push(Unreadable {
                    what: seen.key.to_string(),
                    cause: refusal.to_string(),
                }),
                Err(error) => return Err(error),
            }
        }
        Ok(unreadable)
    }

    fn cause_of(&self, seen: &Observation, parent: Option<&Record>) -> Cause {
        let import = self.schedule.full_sweep_of(seen.key.kind);
        let is_backfill = import.last_complete.is_none()
            && match seen.date() {
                Some(date) => Some(date) <= self.health.value.keyed_since,
                None => import.passes < MAX_BACKFILL_PASSES,
            };
        Cause {
            is_backfill,
            is_silent: seen.sends_no_webhook,
            parent_is_dormant: parent.is_some_and(Record::is_dormant),
            follows_webhook: false,
        }
    }

    /// A location that is added or restored brings its old reviews along. That is an import too.
    async fn is_history_of_new_location(&self, seen: &Observation) -> StoreResult<bool> {
        let (Some(date), Some(location)) = (seen.date(), seen.location_id) else {
            return Ok(false);
        };
        let imported_at = self
            .schedule
            .full_sweep_of(seen.key.kind)
            .last_complete
            .map(|(started_at, _)| started_at);
        let location = self.mirror.record(&location.key()).await?;
        // Restoring sends no webhook, so the reviews may be the first sign of it.
        let active_since = location.and_then(|location| match location.is_dormant() {
            true => Some(self.mirror.now()),
            false => location.tracking.active_since,
        });
        let is_old =
            active_since > Some(date + DAY * 7) || Some(date) <= self.health.value.keyed_since;
        Ok(active_since > imported_at && is_old)
    }

    /// Asks for a read of each reply that its review no longer lists. This comes before the review
    /// is written, which forgets them.
    async fn check_lost_children(
        &mut self,
        stored: Option<&Record>,
        seen: &Observation,
    ) -> StoreResult<()> {
        let lost = stored
            .map(|stored| seen.lost_children(stored))
            .unwrap_or_default();
        for child in self.mirror.load(lost).await?.values() {
            self.revise(&child.key, Some(child), |child, context| {
                rules::request_read(
                    child.filter(|c| !c.deleted && c.tracking.pending.is_none())?,
                    context,
                )
            })
            .await?;
        }
        Ok(())
    }

    pub(super) async fn apply_missing(
        &mut self,
        target: &Target,
        stored: Option<&Record>,
        absence: Absence,
        read: Read,
    ) -> StoreResult<()> {
        let placeholder = target.placeholder();
        let cause = placeholder
            .as_ref()
            .map_or(read.cause, |seen| self.cause_of(seen, None));
        let read = Read { cause, ..read };
        let rule = |record: Option<&Record>, context: &Context| match record {
            Some(record) => rules::apply_absence(record, absence, read, context),
            None => rules::apply_read(None, placeholder.as_ref()?, read, false, context),
        };
        self.revise(&target.key, stored, rule).await.map(drop)
    }

    /// Writes a record, and accounts for what that means to this run.
    pub(super) async fn revise(
        &mut self,
        key: &RecordKey,
        stored: Option<&Record>,
        rule: impl Fn(Option<&Record>, &Context) -> Option<Write>,
    ) -> StoreResult<Option<Record>> {
        let Some(Write { record, change }) = self
            .mirror
            .revise(key, stored, &self.readable, rule)
            .await?
        else {
            return Ok(None);
        };
        self.due.retain(|due| due.key != *key);
        if let Some(pending) = &record.tracking.pending {
            self.look_again_at = self.look_again_at.min(pending.due);
        }
        if let Some(change) = change {
            self.report.changes += 1;
            if change.origin == Origin::Recovered {
                self.report.recovered += 1;
                tracing::info!(record = %key, version = change.version, "recovered a change whose webhook never came");
            }
            self.wake(change.wakes()).await?;
        }
        Ok(Some(record))
    }

    pub(super) async fn wake(&mut self, sweep: Option<&'static str>) -> StoreResult<()> {
        let Some(sweep) = sweep else { return Ok(()) };
        let at = self.mirror.now().next();
        self.requests
            .update(self.mirror.store(), |requests| requests.wake(sweep, at))
            .await
    }
}
