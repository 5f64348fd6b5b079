//! One account's mirror, opened for questions.

use std::sync::Arc;
use std::time::Duration;

use mirror_model::{Account, MINUTE, RecordKey, Time};
use mirror_pipeline::feed::{Feed, FeedStore};
use mirror_pipeline::{
    Clock, IntakeReport, LogEntry, Mirror, Problem, QueryStore, Status, Store, StoreResult,
};

use crate::error::QueryError;
use crate::summary::View;
use crate::timeline::{Step, is_about, steps, timeline};
use crate::viewer::{Scope, Viewer};

/// Summaries that trail the feed by longer than this are a problem.
const TOLERATED_DELAY: Duration = MINUTE.saturating_mul(15);

/// It sees the whole account. Give anyone else a [`Viewer`].
#[derive(Clone)]
pub struct Queries {
    pub(crate) mirror: Arc<Mirror>,
    pub(crate) feed: Feed,
    log: Arc<dyn FeedStore>,
    pub(crate) summaries: Arc<dyn QueryStore>,
}

impl Queries {
    /// Opens the mirror with the settings that its reconciler last ran with.
    pub async fn attach(
        account: Account,
        store: Arc<impl Store + FeedStore + QueryStore + 'static>,
        clock: Arc<dyn Clock>,
    ) -> StoreResult<Self> {
        let mirror = Mirror::attach(store.clone(), clock.clone(), account).await?;
        Ok(Self::new(mirror, store, clock))
    }

    /// `store` is the mirror's own.
    pub fn new(
        mirror: Mirror,
        store: Arc<impl Store + FeedStore + QueryStore + 'static>,
        clock: Arc<dyn Clock>,
    ) -> Self {
        Self {
            mirror: Arc::new(mirror),
            feed: Feed::new(store.clone(), store.clone(), clock),
            log: store.clone(),
            summaries: store,
        }
    }

    pub fn seen_by(&self, scope: Scope) -> Viewer {
        Viewer::new(self.clone(), scope)
    }

    pub fn mirror(&self) -> &Arc<Mirror> {
        &self.mirror
    }

    pub fn feed(&self) -> &Feed {
        &self.feed
    }

    pub fn now(&self) -> Time {
        self.mirror.now()
    }

    pub(crate) fn store(&self) -> &dyn Store {
        self.mirror.store()
    }

    /// The mirror's own status. Until the summaries are built, it reads a week of the log.
    pub async fn status(&self) -> StoreResult<Status> {
        Ok(self.examine(&IntakeReport::default()).await?.0)
    }

    /// The status and its problems, those of the intake included.
    pub async fn examine(&self, intake: &IntakeReport) -> StoreResult<(Status, Vec<Problem>)> {
        let Ok(view) = self.view().await else {
            return self.mirror.examine(None, intake).await;
        };
        let counts = view.draft.delivery_counts(Status::counts_from(self.now()));
        let (mut status, mut problems) = self.mirror.examine(Some(counts.await?), intake).await?;
        let delay = self.delay_problem(&view);
        status.add_problems(delay.clone());
        problems.extend(delay);
        Ok((status, problems))
    }

    /// The problems of [`Self::examine`], without the cost of its figures.
    pub async fn problems(&self, intake: &IntakeReport) -> StoreResult<Vec<Problem>> {
        let mut problems = self.mirror.problems(intake).await?;
        let view = match self.view().await {
            Ok(view) => view,
            Err(QueryError::Store(error)) => return Err(error),
            Err(_) => return Ok(problems),
        };
        let counts = view.draft.delivery_counts(Status::counts_from(self.now()));
        problems.extend(counts.await?.problem(self.now()));
        problems.extend(self.delay_problem(&view));
        Ok(problems)
    }

    fn delay_problem(&self, view: &View) -> Option<Problem> {
        let since = view.trails_since?;
        let text = format!(
            "reports and counts lack what has happened since {since}: they catch up by themselves after a large import, and otherwise start `listings-mirror serve`, or for a stack run `listings-mirror doctor`"
        );
        (self.now() > since + TOLERATED_DELAY).then(|| Problem::new("summaries_behind", text))
    }

    /// Everything that happened to one record. It reads the whole log if the summaries cannot help:
    /// because they are not built, or trail, or may not be read with the caller's permissions.
    pub async fn timeline(&self, key: &RecordKey) -> StoreResult<Vec<Step>> {
        match self.view().await {
            Ok(view) if view.trails_since.is_none() => {
                let entries = self.entries_about(&view, key, usize::MAX).await?;
                steps(&self.mirror, key, entries).await
            }
            _ => timeline(&self.mirror, key).await,
        }
    }

    /// About `limit` of the latest log entries that concern a record.
    pub(crate) async fn entries_about(
        &self,
        view: &View,
        key: &RecordKey,
        limit: usize,
    ) -> StoreResult<Vec<LogEntry>> {
        let trail = view.draft.trail(key, limit).await?;
        let mut entries = self.log.log_entries(&trail).await?;
        entries.retain(|entry| is_about(entry, key));
        Ok(entries)
    }
}
