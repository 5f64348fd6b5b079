//! Builds the summaries, keeps them up with the feed, and opens them for reading.

use std::collections::BTreeSet;

use mirror_model::{Kind, RecordKey, Time};
use mirror_pipeline::feed::{Cursor, FeedBatch, FeedError, Numbering};
use mirror_pipeline::{Listing, LogEntry, MAX_CONFLICTS, StoreResult, contended};
use serde::de::IgnoredAny;

use super::draft::{Draft, HEAD, Halt, Range};
use super::head::{Stage, SummarySettings};
use super::records::AttentionList;
use crate::error::QueryError;
use crate::queries::Queries;

/// How many feed entries or records the keeper handles between two saves of its position.
const BATCH: usize = 1000;

/// How many entries a reader applies by itself. Past that, its answer trails.
const MOST_APPLIED_BY_A_READER: usize = 300;

/// How often a reader starts again because the keeper committed meanwhile.
const READER_ATTEMPTS: usize = 3;

/// The summaries, for reading.
pub(crate) struct View {
    pub(crate) draft: Draft,
    /// Set if it lacks entries of the feed: when the last that it has was numbered.
    pub(crate) trails_since: Option<Time>,
}

fn entries_of(batch: FeedBatch) -> Vec<(Numbering, LogEntry)> {
    let entries = batch.entries.into_iter();
    entries.map(|it| (it.numbering, it.entry)).collect()
}

impl Queries {
    /// Brings the summaries up to date, and first builds them if need be. Returns whether it got to
    /// the end. It stops at `deadline`, or when another process is doing the same, and the next call
    /// goes on from there. With nothing to do, it writes nothing.
    pub async fn keep_summaries(
        &self,
        settings: &SummarySettings,
        deadline: Time,
    ) -> StoreResult<bool> {
        let mut draft = Draft::for_keeping(&self.summaries).await?;
        draft.head.adopt(settings);
        loop {
            let step = async {
                let is_done = self.step(&mut draft, deadline).await?;
                draft.commit().await.map(|()| is_done)
            };
            match step.await {
                Ok(false) if self.now() < deadline => {}
                Ok(is_done) => return Ok(is_done),
                Err(Halt::Overtaken) => return Ok(false),
                Err(Halt::Store(error)) => return Err(error),
            }
        }
    }

    /// Whether reports can be read.
    pub async fn is_summarized(&self) -> StoreResult<bool> {
        let head = Draft::for_reading(&self.summaries).await?.head;
        Ok(matches!(head.stage, Stage::Following(_)))
    }

    /// Has the next [`Self::keep_summaries`] build them afresh.
    pub async fn discard_summaries(&self) -> StoreResult<()> {
        loop {
            let mut draft = Draft::for_keeping(&self.summaries).await?;
            draft.head.start_again();
            match draft.commit().await {
                Ok(()) => return Ok(()),
                Err(Halt::Overtaken) => {}
                Err(Halt::Store(error)) => return Err(error),
            }
        }
    }

    /// Does one batch of work. Returns whether that was the last.
    async fn step(&self, draft: &mut Draft, deadline: Time) -> Result<bool, Halt> {
        match draft.head.stage.clone() {
            Stage::Clearing => clear(draft).await?,
            Stage::Records { kind, after } => self.count_records(draft, kind, after).await?,
            Stage::History => {
                self.feed.repair(deadline).await?;
                if self.now() < deadline {
                    draft.head.stage = Stage::Replaying(self.feed.start().await?);
                }
            }
            Stage::Replaying(cursor) => return self.follow(draft, cursor, false).await,
            Stage::Following(cursor) => {
                let is_current = self.follow(draft, cursor, true).await?;
                return Ok(is_current && self.drop_old_reviews(draft, deadline).await?);
            }
        }
        Ok(false)
    }

    async fn count_records(
        &self,
        draft: &mut Draft,
        kind: Kind,
        after: Option<String>,
    ) -> Result<(), Halt> {
        let (store, listing) = (self.store(), Listing::ById(kind));
        let batch = store.list(listing, after.as_deref(), BATCH).await?;
        draft.count(store, batch.items, self.now()).await?;
        let next_kind = Kind::ALL.iter().find(|other| **other > kind);
        draft.head.stage = match (batch.next, next_kind) {
            (after @ Some(_), _) => Stage::Records { kind, after },
            (None, Some(&kind)) => Stage::Records { kind, after: None },
            (None, None) => Stage::History,
        };
        Ok(())
    }

    async fn follow(&self, draft: &mut Draft, after: Cursor, is_built: bool) -> Result<bool, Halt> {
        let batch = match self.feed.read_surviving(after, BATCH).await {
            Ok(batch) if !(is_built && batch.skipped_expired) => batch,
            Err(FeedError::Store(error)) => return Err(error.into()),
            // Changes were missed, or the tables were restored.
            _ => {
                draft.head.start_again();
                return Ok(false);
            }
        };
        let (next, more) = (batch.next, batch.more);
        self.apply(draft, entries_of(batch)).await?;
        draft.head.stage = if is_built || !more {
            Stage::Following(next)
        } else {
            Stage::Replaying(next)
        };
        Ok(!more)
    }

    /// Takes the poor reviews that have become too old off the lists. Returns whether that was all.
    async fn drop_old_reviews(&self, draft: &mut Draft, deadline: Time) -> Result<bool, Halt> {
        for list in [AttentionList::Account, AttentionList::Dismissed] {
            let mut rest = list.outdated(self.now());
            loop {
                let page = draft.page::<RecordKey>(&rest, BATCH).await?;
                let keys = Vec::from_iter(page.items.into_iter().map(|(_, key)| key));
                if !keys.is_empty() {
                    self.count_again(draft, &keys).await?;
                }
                match page.next {
                    None => break,
                    Some(_) if self.now() >= deadline => return Ok(false),
                    Some(name) => rest = rest.after(&name),
                }
            }
        }
        Ok(true)
    }

    async fn count_again(&self, draft: &mut Draft, keys: &[RecordKey]) -> Result<(), Halt> {
        let records = self.store().records(keys).await?;
        draft.count(self.store(), records, self.now()).await
    }

    /// Counts records again at once, for a change to them that the feed does not carry.
    pub(crate) async fn recount(&self, keys: &[RecordKey]) -> Result<(), QueryError> {
        for _ in 0..MAX_CONFLICTS {
            let mut draft = Draft::for_keeping(&self.summaries).await?;
            if !matches!(draft.head.stage, Stage::Following(_)) {
                return Err(QueryError::NotSummarized);
            }
            let counted = async {
                self.count_again(&mut draft, keys).await?;
                draft.commit().await
            };
            match counted.await {
                Ok(()) => return Ok(()),
                Err(Halt::Overtaken) => {}
                Err(Halt::Store(error)) => return Err(error.into()),
            }
        }
        Err(contended(&"the summaries").into())
    }

    async fn apply(
        &self,
        draft: &mut Draft,
        entries: Vec<(Numbering, LogEntry)>,
    ) -> Result<(), Halt> {
        draft.index(&entries).await?;
        let (mut keys, mut changes) = (BTreeSet::new(), Vec::new());
        for (_, entry) in entries {
            match entry {
                LogEntry::Change(change) => {
                    keys.insert(change.key.clone());
                    changes.push(change);
                }
                // A webhook may leave only a note, and some troubles are told by their notes.
                LogEntry::Delivery(delivery) => keys.extend(delivery.records),
            }
        }
        let (store, now) = (self.store(), self.now());
        let records = store.records(&Vec::from_iter(keys)).await?;
        draft.end_dismissals(store, &changes, &records, now).await?;
        draft.count(store, records, now).await
    }

    /// The summaries with the latest log entries applied.
    pub(crate) async fn view(&self) -> Result<View, QueryError> {
        let mut attempt = 0;
        loop {
            attempt += 1;
            let mut draft = Draft::for_reading(&self.summaries).await?;
            let Stage::Following(cursor) = draft.head.stage else {
                return Err(QueryError::NotSummarized);
            };
            // In this order, so that an entry that is numbered between the two reads is in one.
            let unnumbered = self.feed.unnumbered(MOST_APPLIED_BY_A_READER / 3).await?;
            let batch = match self.feed.read(cursor, MOST_APPLIED_BY_A_READER).await {
                Ok(batch) => batch,
                Err(FeedError::Store(error)) => return Err(error.into()),
                Err(_) => return Err(QueryError::NotSummarized),
            };
            let trails_since = batch.more.then(|| batch.next.numbered_at());
            let mut entries = entries_of(batch);
            entries.extend(unnumbered.into_iter().map(|entry| (Numbering::New, entry)));
            // A keeper that keeps committing leaves little to apply anyway.
            if entries.is_empty() || attempt > READER_ATTEMPTS {
                return Ok(View {
                    draft,
                    trails_since,
                });
            }
            if let Err(Halt::Store(error)) = self.apply(&mut draft, entries).await {
                return Err(error.into());
            }
            // Items from before and after a commit, mixed, could count a review twice.
            if !draft.is_outdated().await? {
                return Ok(View {
                    draft,
                    trails_since,
                });
            }
        }
    }
}

async fn clear(draft: &mut Draft) -> Result<(), Halt> {
    let page = draft
        .page::<IgnoredAny>(&Range::between("!", ""), BATCH)
        .await?;
    for (name, _) in page.items {
        if name != HEAD {
            draft.delete(name);
            draft.commit_if_full().await?;
        }
    }
    if page.next.is_none() {
        let (kind, after) = (Kind::ALL[0], None);
        draft.head.stage = Stage::Records { kind, after };
    }
    Ok(())
}
