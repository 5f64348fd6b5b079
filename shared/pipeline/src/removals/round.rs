//! Clears all that is on the list from every place that can hold text: the records, the log, and
//! then each [`TextHolder`](super::TextHolder). Any step can be repeated, so rounds may overlap or be cut short.

use futures::TryStreamExt;
use mirror_model::{Kind, LocationId, Record, Time};
use serde::{Deserialize, Serialize};

use super::list::{Removal, Removed};
use super::records::{erase_record, purge_record};
use super::redactor::Redactor;
use crate::ledger::Ledger;
use crate::state::health;
use crate::{Listing, Span, StoreResult, pages};

const PAGE_SIZE: usize = 200;

/// What a round found of the removals that it was made for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Cleared {
    /// The replies of erased reviews, or the records of purged locations.
    pub records: u64,
    pub deliveries: u64,
    pub changes: u64,
    /// Where text may remain, and why.
    pub left: Vec<String>,
}

/// How far a round has got. It is stored if the round runs out of time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Round {
    pub(super) request: u64,
    stage: Stage,
    after: Option<String>,
    tables_changed: bool,
}

impl Round {
    pub(super) fn new(request: u64, tables_changed: bool) -> Self {
        Self {
            request,
            tables_changed,
            ..Self::default()
        }
    }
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

pub(super) struct Run<'a> {
    ledger: &'a Ledger,
    pub(super) round: Round,
    redactor: Redactor,
    /// The part of the list that `cleared` is about.
    counted: Redactor,
    pub(super) cleared: Cleared,
}

impl<'a> Run<'a> {
    pub(super) async fn start(
        ledger: &'a Ledger,
        round: Round,
        counted: Vec<Removed>,
    ) -> StoreResult<Self> {
        health::readable(ledger).await?;
        let at = ledger.now();
        let counted = counted.into_iter().map(|removed| Removal { removed, at });
        Ok(Self {
            ledger,
            round,
            redactor: Redactor::load(ledger.store()).await?,
            counted: Redactor::of(counted.collect()),
            cleared: Cleared::default(),
        })
    }

    /// Returns whether it got to the end. It takes one step at least.
    pub(super) async fn go_on(&mut self, deadline: Time) -> StoreResult<bool> {
        self.clear_records().await?;
        loop {
            let after = self.round.after.take();
            let (after, next_stage) = match self.round.stage {
                Stage::Replies => (self.clear_replies(after).await?, Stage::Deliveries),
                Stage::Deliveries => (self.clear_deliveries(after).await?, Stage::Changes),
                Stage::Changes => (self.clear_changes(after).await?, Stage::Holders),
                Stage::Holders => break,
            };
            if after.is_none() {
                self.round.stage = next_stage;
            }
            self.round.after = after;
            if self.ledger.now() >= deadline {
                return Ok(false);
            }
        }
        for holder in &self.ledger.text_holders {
            let cleared = holder
                .clear(&self.redactor, self.round.tables_changed)
                .await;
            self.cleared.left.extend(cleared.err());
        }
        Ok(true)
    }

    async fn clear_records(&mut self) -> StoreResult<()> {
        let erased = Vec::from_iter(self.redactor.erased.iter().cloned());
        for keys in erased.chunks(PAGE_SIZE) {
            for record in self.ledger.store().records(keys).await? {
                self.round.tables_changed |= erase_record(self.ledger, &record).await?;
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
        self.round.tables_changed |= was_emptied;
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
            self.round.tables_changed |= erase_record(self.ledger, &reply).await?;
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
                self.round.tables_changed = true;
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
                self.round.tables_changed = true;
            }
            // A purge does not count the deletions that it has just logged.
            if has_text || self.counted.has_erased(&stored.key) {
                self.cleared.changes += u64::from(self.counted.redact_change(&mut stored));
            }
        }
        Ok(page.next)
    }
}
