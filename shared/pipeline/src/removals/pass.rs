//! Clears all that is on the list from every place that can hold text: the records, the log, and
//! then each [`TextHolder`]. Any step can be repeated, so passes may overlap or be cut short.

use std::time::Duration;

use async_trait::async_trait;
use futures::TryStreamExt;
use mirror_model::{Kind, LocationId, MINUTE, Record, Time, has_passed};
use serde::{Deserialize, Serialize};

use super::list::{Removal, Removed};
use super::redactor::Redactor;
use super::request::{erase_record, purge_record};
use crate::ledger::Ledger;
use crate::state::health;
use crate::store::doc::Doc;
use crate::{Listing, Problem, Span, Store, StoreResult, pages};

/// By then, whatever had read the text before the request has written it.
const SETTLES_AFTER: Duration = MINUTE;
/// Each pass reads the whole log, so one that failed is not soon repeated.
const AFTER_FAILURE: Duration = MINUTE.saturating_mul(15);
const OVERDUE_AFTER: Duration = MINUTE.saturating_mul(15);
const PAGE_SIZE: usize = 200;

/// A place other than the records and the log that can hold a review's text.
#[async_trait]
pub trait TextHolder: Send + Sync {
    /// Clears what an earlier release wrote without saying which record it is about.
    async fn clear_quotes_of(&self, _texts: &[&str]) {}

    /// `tables_changed` is false if an earlier pass has left the tables' files clean. An error says
    /// what is left, and how to put that right.
    async fn clear(&self, redactor: &Redactor, tables_changed: bool) -> Result<(), String>;
}

/// What a pass found of the removals that it was made for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Cleared {
    /// The replies of erased reviews, or the records of purged locations.
    pub records: u64,
    pub deliveries: u64,
    pub changes: u64,
    /// Where text may remain, and why.
    pub left: Vec<String>,
}

/// The `clearing` item of the `control` table. Requests are numbered.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Clearing {
    asked: u64,
    asked_at: Time,
    /// The latest request for which a pass has ended well.
    cleared: u64,
    /// The latest for which the worker's has.
    settled: u64,
    /// The worker's pass, if it ran out of time.
    unfinished: Option<Pass>,
    failure: Option<(Time, String)>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Pass {
    request: u64,
    stage: Stage,
    after: Option<String>,
    tables_changed: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    #[default]
    Replies,
    Deliveries,
    Changes,
    Holders,
}

impl Clearing {
    async fn load(store: &dyn Store) -> StoreResult<Doc<Self>> {
        Doc::load(store, "clearing").await
    }

    fn new_pass(&self) -> Pass {
        Pass {
            request: self.asked,
            tables_changed: self.cleared < self.asked,
            ..Pass::default()
        }
    }

    fn is_due(&self, now: Time) -> bool {
        let has_rested =
            (self.failure.as_ref()).is_none_or(|(at, _)| has_passed(AFTER_FAILURE, *at, now));
        self.settled < self.asked && has_passed(SETTLES_AFTER, self.asked_at, now) && has_rested
    }

    fn note_end(&mut self, pass: &Pass, left: &[String], now: Time) {
        if left.is_empty() {
            (self.cleared, self.failure) = (self.cleared.max(pass.request), None);
        } else {
            self.failure = Some((now, left.join("; ")));
        }
    }
}

pub(super) async fn ask_for_pass(ledger: &Ledger) -> StoreResult<()> {
    let ask = |clearing: &mut Clearing| {
        clearing.asked += 1;
        (clearing.asked_at, clearing.failure) = (ledger.now(), None);
    };
    let store = ledger.store();
    Clearing::load(store).await?.update(store, ask).await
}

/// Makes a whole pass, and counts what concerns `counted`. With nothing to count, it does so only
/// if no pass has been made since the last request.
pub(crate) async fn clear_now(ledger: &Ledger, counted: Vec<Removed>) -> StoreResult<Cleared> {
    let mut clearing = Clearing::load(ledger.store()).await?;
    if counted.is_empty() && clearing.value.cleared == clearing.value.asked {
        return Ok(Cleared::default());
    }
    let mut run = Run::start(ledger, clearing.value.new_pass(), counted).await?;
    run.go_on(Time::MAX).await?;
    let end =
        |clearing: &mut Clearing| clearing.note_end(&run.pass, &run.cleared.left, ledger.now());
    clearing.update(ledger.store(), end).await?;
    Ok(run.cleared)
}

/// The worker's part. With nothing to do, it reads one item.
pub(crate) async fn clear_when_due(ledger: &Ledger, deadline: Time) -> StoreResult<()> {
    let mut clearing = Clearing::load(ledger.store()).await?;
    if !clearing.value.is_due(ledger.now()) {
        return Ok(());
    }
    let unfinished = clearing.value.unfinished.clone();
    let pass = unfinished.unwrap_or_else(|| clearing.value.new_pass());
    let mut run = Run::start(ledger, pass, Vec::new()).await?;
    let has_ended = run.go_on(deadline).await?;

    let save = |clearing: &mut Clearing| {
        clearing.unfinished = (!has_ended).then(|| run.pass.clone());
        if has_ended {
            clearing.note_end(&run.pass, &run.cleared.left, ledger.now());
        }
        if has_ended && run.cleared.left.is_empty() {
            clearing.settled = clearing.settled.max(run.pass.request);
        }
    };
    clearing.update(ledger.store(), save).await
}

pub(crate) async fn problem(store: &dyn Store, now: Time) -> StoreResult<Option<Problem>> {
    let clearing = Clearing::load(store).await?.value;
    let is_overdue =
        clearing.cleared < clearing.asked && has_passed(OVERDUE_AFTER, clearing.asked_at, now);
    let cause = match clearing.failure {
        Some((_, left)) => left,
        None if is_overdue => "run the command again, start `listings-mirror serve`, or for a stack run `listings-mirror doctor`".into(),
        None => return Ok(None),
    };
    let text =
        format!("an erasure or a purge has not finished, so some of its text remains: {cause}");
    Ok(Some(Problem::new("erasure_unfinished", text)))
}

struct Run<'a> {
    ledger: &'a Ledger,
    pass: Pass,
    redactor: Redactor,
    /// The part of the list that `cleared` is about.
    counted: Redactor,
    cleared: Cleared,
}

impl<'a> Run<'a> {
    async fn start(ledger: &'a Ledger, pass: Pass, counted: Vec<Removed>) -> StoreResult<Self> {
        health::readable(ledger).await?;
        let at = ledger.now();
        let counted = counted.into_iter().map(|removed| Removal { removed, at });
        Ok(Self {
            ledger,
            pass,
            redactor: Redactor::load(ledger.store()).await?,
            counted: Redactor::of(counted.collect()),
            cleared: Cleared::default(),
        })
    }

    /// Returns whether it got to the end. It takes one step at least.
    async fn go_on(&mut self, deadline: Time) -> StoreResult<bool> {
        self.clear_records().await?;
        loop {
            let after = self.pass.after.take();
            let (after, next_stage) = match self.pass.stage {
                Stage::Replies => (self.clear_replies(after).await?, Stage::Deliveries),
                Stage::Deliveries => (self.clear_deliveries(after).await?, Stage::Changes),
                Stage::Changes => (self.clear_changes(after).await?, Stage::Holders),
                Stage::Holders => break,
            };
            if after.is_none() {
                self.pass.stage = next_stage;
            }
            self.pass.after = after;
            if self.ledger.now() >= deadline {
                return Ok(false);
            }
        }
        for holder in &self.ledger.text_holders {
            let cleared = holder.clear(&self.redactor, self.pass.tables_changed).await;
            self.cleared.left.extend(cleared.err());
        }
        Ok(true)
    }

    async fn clear_records(&mut self) -> StoreResult<()> {
        let erased = Vec::from_iter(self.redactor.erased.iter().cloned());
        for keys in erased.chunks(PAGE_SIZE) {
            for record in self.ledger.store().records(keys).await? {
                self.pass.tables_changed |= erase_record(self.ledger, &record).await?;
            }
        }
        for location in Vec::from_iter(self.redactor.locations.keys().copied()) {
            // Otherwise REST has shown the location again, and what it has now stays.
            let own = self.ledger.record(&location.key()).await?;
            if own.is_some_and(|record| record.is_purged()) {
                self.redactor.locations.insert(location, Time::MAX);
                self.clear_location(location).await?;
            }
        }
        Ok(())
    }

    async fn clear_location(&mut self, location: LocationId) -> StoreResult<()> {
        let ledger = self.ledger;
        for kind in Kind::ALL {
            let mut records = pages::records(ledger.store(), Listing::AtLocation(*kind, location));
            while let Some(record) = records.try_next().await? {
                // A reply whose webhook named no location is found through its review.
                let replies = ledger.load(record.children().collect()).await?;
                for record in replies.values().chain([&record]) {
                    self.purge(record, location).await?;
                }
            }
        }
        Ok(())
    }

    async fn purge(&mut self, record: &Record, location: LocationId) -> StoreResult<()> {
        let key = &record.key;
        let was_emptied = purge_record(self.ledger, key, Some(record), location).await?;
        self.pass.tables_changed |= was_emptied;
        self.redactor.purged.insert(key.clone());
        if self.counted.locations.contains_key(&location) {
            self.counted.purged.insert(key.clone());
            self.cleared.records += u64::from(was_emptied);
        }
        Ok(())
    }

    /// Every reply is looked at, since a deleted one is no longer among its review's children.
    async fn clear_replies(&mut self, after: Option<String>) -> StoreResult<Option<String>> {
        if self.redactor.erased.is_empty() {
            return Ok(None);
        }
        let (store, replies) = (self.ledger.store(), Listing::ById(Kind::Reply));
        let page = store.list(replies, after.as_deref(), PAGE_SIZE).await?;
        for reply in page.items {
            let Some(review) = reply.parent().filter(|it| self.redactor.has_erased(it)) else {
                continue;
            };
            if self.redactor.erased.insert(reply.key.clone()) {
                let record = reply.key.clone();
                self.ledger.removals().add(Removed::Text { record }).await?;
            }
            self.pass.tables_changed |= erase_record(self.ledger, &reply).await?;
            if self.counted.has_erased(&review) {
                self.counted.erased.insert(reply.key);
                self.cleared.records += 1;
            }
        }
        Ok(page.next)
    }

    async fn clear_deliveries(&mut self, after: Option<String>) -> StoreResult<Option<String>> {
        let store = self.ledger.store();
        let page = store
            .deliveries(Span::ALL, after.as_deref(), PAGE_SIZE)
            .await?;
        for mut stored in page.items {
            let mut redacted = stored.clone();
            if self.redactor.redact_delivery(&mut redacted) && redacted != stored {
                store.log_delivery(&redacted).await?;
                self.pass.tables_changed = true;
            }
            self.cleared.deliveries += u64::from(self.counted.redact_delivery(&mut stored));
        }
        Ok(page.next)
    }

    async fn clear_changes(&mut self, after: Option<String>) -> StoreResult<Option<String>> {
        let store = self.ledger.store();
        let page = store
            .changes(Span::ALL, after.as_deref(), PAGE_SIZE)
            .await?;
        for mut stored in page.items {
            let mut redacted = stored.clone();
            let has_text = self.redactor.redact_change(&mut redacted) && redacted != stored;
            if has_text {
                store.rewrite_change(&redacted).await?;
                self.pass.tables_changed = true;
            }
            // A purge does not count the deletions that it has just logged.
            if has_text || self.counted.has_erased(&stored.key) {
                self.cleared.changes += u64::from(self.counted.redact_change(&mut stored));
            }
        }
        Ok(page.next)
    }
}
