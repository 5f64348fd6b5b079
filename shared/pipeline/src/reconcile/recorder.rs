//! Applies what a call showed to the records.
//!
//! The rules in `mirror_model::rules` see one record at a time. This module gives them what lies
//! beyond it: the record's parent, whether an import is under way, and which webhook led here.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;
use mirror_model::rules::{self, Cause, Context, Read, Write};
use mirror_model::{
    Absence, Answer, DAY, Families, Kind, LocationId, Observation, Origin, Pace, Page, Record,
    RecordKey, SweepName, Target, Time, Unreadable,
};

use crate::ledger::{Ledger, Records};
use crate::pages;
use crate::state::progress::Import;
use crate::state::requests::Requests;
use crate::store::doc::Doc;
use crate::store::{Listing, StoreError, StoreResult};

pub(super) struct Recorder<'a> {
    pub(super) ledger: &'a Ledger,
    pub(super) readable: Families,
    pub(super) requests: Doc<Requests>,
    /// When there first was a key. What is older than this belongs to the import.
    pub(super) keyed_since: Option<Time>,
    pub(super) costly_sweeps: Vec<SweepName>,
    pub(super) imports: BTreeMap<Kind, Import>,
    pub(super) written: Written,
    pub(super) changes: u64,
    pub(super) recovered: u64,
}

/// The writes that the worker for pending reads has yet to hear of.
#[derive(Default)]
pub(super) struct Written {
    pub(super) keys: BTreeSet<RecordKey>,
    pub(super) soonest_read: Option<Time>,
    /// Those that a read has left waiting, for another read or for a webhook.
    pub(super) unsettled: Vec<RecordKey>,
}

/// What came of reading some targets by id.
pub(super) struct Answered {
    /// The targets that need no further call.
    pub(super) keys: BTreeSet<RecordKey>,
    pub(super) unreadable: Vec<Unreadable>,
    /// The records that REST does not have, and that the caller did not want flagged.
    pub(super) withheld: Vec<Record>,
    /// The sweep that has the fields which this route lacks.
    pub(super) completed_by: Option<SweepName>,
}

impl Recorder<'_> {
    /// Applies a page. Returns the items that could not be stored, and the records as they were.
    pub(super) async fn record_page(
        &mut self,
        page: &Page,
        read: Read,
    ) -> StoreResult<(Vec<Unreadable>, Records)> {
        let looked_up = page.lookups.iter().map(|lookup| lookup.target.key.clone());
        let stored = self.load(&page.found, looked_up).await?;
        let unstorable = self.record_found(&page.found, &stored, &[], read).await?;
        Ok((unstorable.into_values().collect(), stored))
    }

    /// Applies a read by id. A missing target is flagged only if `may_flag` says so.
    pub(super) async fn record_answer(
        &mut self,
        targets: &[Target],
        answer: &Answer,
        read: Read,
        may_flag: impl Fn(&Target) -> bool,
    ) -> StoreResult<Answered> {
        let asked = targets.iter().map(|target| target.key.clone());
        let keys: BTreeSet<_> = asked.filter(|key| answer.has(key)).collect();
        let is_missing = |target: &&Target| answer.missing.iter().any(|it| it.0 == target.key);
        let missing = targets
            .iter()
            .filter(is_missing)
            .map(|target| target.key.clone());
        let parents = targets.iter().filter_map(Target::parent);
        let stored = self.load(&answer.found, missing.chain(parents)).await?;
        let unreadable = (self.record_found(&answer.found, &stored, targets, read)).await?;

        let mut withheld = Vec::new();
        for target in targets {
            let record = stored.get(&target.key);
            let is_unstorable = unreadable.contains_key(&target.key);
            let absence = match answer.missing.iter().find(|(key, _)| *key == target.key) {
                Some((_, absence)) => *absence,
                None if is_unstorable => Absence::Unanswerable,
                None => continue,
            };
            if absence == Absence::NotFound && !may_flag(target) {
                withheld.extend(record.cloned());
                continue;
            }
            let parent = target.parent();
            let is_parent = |seen: &&Observation| Some(&seen.key) == parent.as_ref();
            let cause = Cause {
                is_silent: (answer.found.iter().find(is_parent))
                    .is_some_and(|it| it.sends_no_webhook),
                parent_is_dormant: (parent.and_then(|key| stored.get(&key)))
                    .is_some_and(Record::is_dormant),
                ..read.cause
            };
            self.record_missing(target, record, absence, Read { cause, ..read })
                .await?;
        }
        if let Some(target) = targets.first() {
            self.update_followers(target.key.kind).await?;
        }
        Ok(Answered {
            keys,
            unreadable: unreadable.into_values().collect(),
            withheld,
            completed_by: answer.found.iter().find_map(Observation::completing_sweep),
        })
    }

    /// Records that REST has no way to say anything of a target.
    pub(super) async fn record_unanswerable(
        &mut self,
        target: &Target,
        stored: Option<&Record>,
    ) -> StoreResult<()> {
        let read = Read {
            started_at: self.ledger.now(),
            ended_at: self.ledger.now(),
            cause: Cause::default(),
        };
        self.record_missing(target, stored, Absence::Unanswerable, read)
            .await
    }

    /// The stored records that `found` is compared with or draws on, and `others`.
    async fn load(
        &self,
        found: &[Observation],
        others: impl Iterator<Item = RecordKey>,
    ) -> StoreResult<Records> {
        let mut keys = BTreeSet::from_iter(others);
        for seen in found {
            keys.insert(seen.key.clone());
            keys.extend(seen.parent());
            keys.extend(seen.source());
        }
        self.ledger.load(keys).await
    }

    /// Returns the items that could not be stored. They cost the others nothing.
    async fn record_found(
        &mut self,
        found: &[Observation],
        stored: &Records,
        asked: &[Target],
        read: Read,
    ) -> StoreResult<BTreeMap<RecordKey, Unreadable>> {
        let awaits_read =
            |record: &&Record| (record.tracking.pending.iter()).any(|it| !it.events.is_empty());
        let announced = stored.values().filter(awaits_read);
        let announced_containers: BTreeSet<_> = announced.filter_map(Record::container).collect();
        let mut unreadable = BTreeMap::new();
        for seen in found {
            if !self.readable.reads(seen.key.kind) {
                continue;
            }
            if let Err(too_large) = seen.check_size() {
                unreadable.insert(seen.key.clone(), too_large);
                continue;
            }
            let mut seen = seen.clone();
            seen.location_id = location_of(&seen, stored, asked);
            if let Some(source) = seen.source().and_then(|key| stored.get(&key)) {
                seen.follow(stored.get(&seen.key), source);
            }
            // A reply's webhook explains a change to its review, but not a review that is new to us.
            let is_published = stored.get(&seen.key).is_some_and(|it| it.version > 0);
            let follows_webhook = is_published && announced_containers.contains(&seen.key);
            match self.record_one(&seen, stored, follows_webhook, read).await {
                Ok(written) => {
                    if let Some(record) = written.as_ref().or(stored.get(&seen.key)) {
                        self.list_again_if_too_soon(record, &seen).await?;
                    }
                }
                Err(refusal @ StoreError::Refused(_)) => {
                    let (what, cause) = (seen.key.to_string(), refusal.to_string());
                    unreadable.insert(seen.key, Unreadable { what, cause });
                }
                Err(error) => return Err(error),
            }
        }
        Ok(unreadable)
    }

    /// Returns the record, if it was written.
    async fn record_one(
        &mut self,
        seen: &Observation,
        stored: &Records,
        follows_webhook: bool,
        read: Read,
    ) -> StoreResult<Option<Record>> {
        let record = stored.get(&seen.key);
        let parent = seen.parent().and_then(|key| stored.get(&key));
        if let Some(record) = record {
            self.check_lost_children(record, seen).await?;
        }
        let is_unread = record.is_none_or(|it| it.tracking.read_at.is_none());
        let cause = Cause {
            follows_webhook,
            is_backfill: self.is_being_imported(seen)
                || (is_unread && self.is_history_of_new_location(seen).await?),
            is_silent: seen.sends_no_webhook || self.was_announced_before_the_mirror(seen),
            parent_is_dormant: parent.is_some_and(Record::is_dormant),
            is_unlisted: false,
        };
        let erased = parent.is_some_and(|parent| parent.tracking.erased);
        let rule = |record: Option<&Record>, context: &Context| {
            rules::apply_read(record, seen, Read { cause, ..read }, erased, context)
        };
        let written = self.revise(&seen.key, record, rule).await?;
        self.check_parent(written.as_ref()).await?;
        let pending = written
            .as_ref()
            .and_then(|record| record.tracking.pending.as_ref());
        if pending.is_some_and(|pending| pending.deferred) {
            self.wake(seen.completing_sweep()).await?;
        }
        Ok(written)
    }

    /// A read that comes too soon to be believed is made again by id. That cannot bring back what
    /// only a list shows, so in that case the sweep is woken for when the lag has passed.
    async fn list_again_if_too_soon(
        &mut self,
        record: &Record,
        seen: &Observation,
    ) -> StoreResult<()> {
        if record.tracking.pending.is_none() || !seen.has_news_that_only_a_list_shows(record) {
            return Ok(());
        }
        let at = self.ledger.now() + self.ledger.settings.lag();
        let sweep = seen.key.kind.full_sweep().id;
        self.requests
            .update(self.ledger.store(), |requests| requests.wake(sweep, at))
            .await
    }

    /// A snapshot that was due before the import began is not one that the mirror lost, even if its
    /// period is read only after the import has ended.
    fn was_announced_before_the_mirror(&self, seen: &Observation) -> bool {
        (seen.webhook_due_at).is_some_and(|due_at| Some(due_at) < self.keyed_since)
    }

    fn is_being_imported(&self, seen: &Observation) -> bool {
        let import = &self.imports[&seen.key.kind];
        match seen.date() {
            Some(date) => !import.is_complete && Some(date) <= self.keyed_since,
            None => !import.is_complete && !import.is_given_up,
        }
    }

    /// A location that is added or restored brings its old reviews along. That is an import too.
    async fn is_history_of_new_location(&self, seen: &Observation) -> StoreResult<bool> {
        match (seen.key.kind, seen.location_id) {
            (Kind::Location, _) => Ok(false),
            (_, Some(id)) => {
                let location = self.ledger.record(&id.key()).await?;
                Ok(location.is_some_and(|location| self.is_history_of(&location, seen)))
            }
            // Neither a read by id nor a reply's webhook need say where a review is.
            (Kind::Review | Kind::Reply, None) => {
                let listing = Listing::ById(Kind::Location);
                let mut locations = pages::records(self.ledger.store(), listing);
                while let Some(location) = locations.try_next().await? {
                    if self.is_history_of(&location, seen) {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            (_, None) => Ok(false),
        }
    }

    fn is_history_of(&self, location: &Record, seen: &Observation) -> bool {
        // No import has seen what a location holds if the mirror has only known it as archived.
        if seen.date().is_none()
            && location.is_dormant()
            && location.tracking.active_since.is_none()
        {
            return true;
        }
        let Some(date) = seen.existed_by() else {
            return false;
        };
        let now = self.ledger.now();
        let active_since = if location.is_dormant() {
            // Restoring sends no webhook, so the reviews may be the first sign of it.
            Some(now)
        } else {
            location.tracking.active_since.map(|at| at.at_most(now))
        };
        let is_old = active_since > Some(date + DAY * 7) || Some(date) <= self.keyed_since;
        is_old && active_since > self.imports[&seen.key.kind].last_pass_started_at
    }

    /// Asks for a read of each reply that its review no longer lists. This comes before the review
    /// is written, which forgets them.
    async fn check_lost_children(
        &mut self,
        stored: &Record,
        seen: &Observation,
    ) -> StoreResult<()> {
        for child in self.ledger.load(seen.lost_children(stored)).await?.values() {
            self.revise(&child.key, Some(child), |child, context| {
                let unchecked = child.filter(|it| !it.deleted && it.tracking.pending.is_none());
                rules::request_read(unchecked?, context)
            })
            .await?;
        }
        Ok(())
    }

    /// Asks for a read of the brand of a channel that has gone with no webhook. If the brand was
    /// archived, no webhook is lost, and nobody must be told to reconnect the channel.
    async fn check_parent(&mut self, written: Option<&Record>) -> StoreResult<()> {
        let Some(key) = written.and_then(rules::parent_to_check) else {
            return Ok(());
        };
        let parent = self.ledger.record(&key).await?;
        let rule = |parent: Option<&Record>, context: &Context| {
            rules::request_read(parent.filter(|it| it.tracking.pending.is_none())?, context)
        };
        self.revise(&key, parent.as_ref(), rule).await.map(drop)
    }

    /// Passes the state of connected accounts, deleted ones included, on to their connections. It
    /// does so for all of them after every read by id and every pass, whatever those found, so that
    /// the next one finishes what a crash has cut short.
    pub(super) async fn update_followers(&mut self, source_kind: Kind) -> StoreResult<()> {
        let Some(kind) = source_kind.follower() else {
            return Ok(());
        };
        let ledger = self.ledger;
        let mut pages = pages::record_pages(ledger.store(), Listing::ById(kind));
        let mut sources = Records::new();
        while let Some(followers) = pages.try_next().await? {
            let keys = followers.iter().filter_map(Record::source);
            let keys = keys.filter(|key| !sources.contains_key(key)).collect();
            sources.extend(ledger.load(keys).await?);
            sources.retain(|_, source| source.tracking.read_at.is_some());
            for follower in &followers {
                if let Some(source) = follower.source().and_then(|key| sources.get(&key)) {
                    let context = ledger.context(&self.readable);
                    if rules::follow(follower, source, Cause::default(), &context).is_none() {
                        continue;
                    }
                    let cause = self.cause_of_following(follower, source).await?;
                    self.revise(&follower.key, Some(follower), |follower, context| {
                        rules::follow(follower?, source, cause, context)
                    })
                    .await?;
                }
            }
        }
        Ok(())
    }

    /// No webhook is owed to an archived location, nor for trouble that its account has had for as
    /// long as the mirror has known the two.
    async fn cause_of_following(&self, follower: &Record, source: &Record) -> StoreResult<Cause> {
        let is_as_first_seen = |record: &Record| record.version <= 1 && record.notes.is_empty();
        let is_importing = |record: &Record| !self.imports[&record.key.kind].is_complete;
        let is_first_sight = is_as_first_seen(source) && is_as_first_seen(follower);
        let is_silent = match follower.location_id.filter(|_| !is_first_sight) {
            Some(id) => (self.ledger.record(&id.key()).await?).is_some_and(|it| it.is_dormant()),
            None => true,
        };
        Ok(Cause {
            is_backfill: is_first_sight && (is_importing(source) || is_importing(follower)),
            is_silent,
            ..Cause::default()
        })
    }

    async fn record_missing(
        &mut self,
        target: &Target,
        stored: Option<&Record>,
        absence: Absence,
        mut read: Read,
    ) -> StoreResult<()> {
        let placeholder = target.placeholder();
        read.cause.is_backfill = placeholder
            .as_ref()
            .is_some_and(|it| self.is_being_imported(it));
        let rule = |record: Option<&Record>, context: &Context| match record {
            Some(record) => rules::apply_absence(record, absence, read, context),
            None => rules::apply_read(None, placeholder.as_ref()?, read, false, context),
        };
        let written = self.revise(&target.key, stored, rule).await?;
        self.check_parent(written.as_ref()).await
    }

    /// Writes a record, and accounts for what that means to this run.
    pub(super) async fn revise(
        &mut self,
        key: &RecordKey,
        stored: Option<&Record>,
        rule: impl Fn(Option<&Record>, &Context) -> Option<Write>,
    ) -> StoreResult<Option<Record>> {
        let rule = |record: Option<&Record>, context: &Context| {
            rules::await_webhook(record, rule(record, context)?, context)
        };
        let written = self
            .ledger
            .revise(key, stored, &self.readable, rule)
            .await?;
        let Some(Write { record, change }) = written else {
            return Ok(None);
        };
        self.written.keys.insert(key.clone());
        if let Some(pending) = &record.tracking.pending {
            let soonest = self.written.soonest_read.get_or_insert(Time::MAX);
            *soonest = pending.next_at().min(*soonest);
        }
        let is_read_again = (record.tracking.pending.iter()).any(|it| it.events.is_empty());
        if is_read_again || record.tracking.unannounced.is_some() {
            self.written.unsettled.push(key.clone());
        }
        if let Some(change) = change {
            self.changes += 1;
            if change.origin == Origin::Recovered {
                self.recovered += 1;
                tracing::info!(record = %key, version = change.version, "recovered a change whose webhook never came");
                self.hurry(key.kind.full_sweep().id).await?;
            }
            match change.sweep_due() {
                Some(sweep) if self.costly_sweeps.contains(&sweep) => self.hurry(sweep).await?,
                sweep => self.wake(sweep).await?,
            }
        }
        Ok(Some(record))
    }

    /// Brings a sweep forward, if the pace has calls to spare.
    async fn hurry(&mut self, sweep: SweepName) -> StoreResult<()> {
        if self.ledger.settings.pace == Pace::Thrifty {
            return Ok(());
        }
        let (store, at) = (self.ledger.store(), self.ledger.now().next());
        (self
            .requests
            .update(store, |requests| requests.hurry(sweep, at)))
        .await
    }

    /// Makes a sweep due now.
    pub(super) async fn wake(&mut self, sweep: Option<SweepName>) -> StoreResult<()> {
        let Some(sweep) = sweep else { return Ok(()) };
        let (store, at) = (self.ledger.store(), self.ledger.now().next());
        self.requests
            .update(store, |requests| requests.wake(sweep, at))
            .await
    }
}

/// Where a record is, if its route does not say: where its review or it is known to be. What a
/// target was asked with may be out of date, so that only fills a gap.
fn location_of(seen: &Observation, stored: &Records, asked: &[Target]) -> Option<LocationId> {
    let keys = [seen.parent(), Some(seen.key.clone())];
    let mut known = keys.iter().flatten().filter_map(|key| stored.get(key));
    let is_related = |target: &&Target| {
        let (key, parent) = (Some(target.key.clone()), target.parent());
        keys.contains(&key) || (parent.is_some() && keys.contains(&parent))
    };
    (seen.location_id)
        .or_else(|| known.find_map(|record| record.location_id))
        .or_else(|| {
            asked
                .iter()
                .filter(is_related)
                .find_map(|target| target.location_id)
        })
}
