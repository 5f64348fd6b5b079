//! The mirror's status and problems, with the counts that the summaries keep.

use std::time::Duration;

use mirror_model::MINUTE;
use mirror_pipeline::{IntakeReport, Problem, Status, StoreResult};

use crate::error::QueryError;
use crate::queries::Queries;
use crate::summary::View;

/// Summaries that trail the feed by longer than this are a problem.
const TOLERATED_DELAY: Duration = MINUTE.saturating_mul(15);

impl Queries {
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
        status.add_problems(delay.iter().map(Problem::to_string));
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
        (self.now() > since + TOLERATED_DELAY).then_some(Problem::SummariesBehind { since })
    }
}
