//! How current the pages are, for someone who may not see the mirror's health.

use askama::Template;
use askama::filters::HtmlSafe;
use mirror_pipeline::{DeliveryCounts, IntakeReport, Problem, StoreResult};
use mirror_query::Queries;

use super::parts::Moment;

/// It tells of the mirror's reading alone, and so nothing of any store.
#[derive(Template, Clone, Copy)]
#[template(path = "parts/freshness.html")]
pub(crate) struct Freshness {
    /// When a sweep last ended. Unset without an API key, and until the first has.
    updated: Option<Moment>,
    has_stopped: bool,
}

impl HtmlSafe for Freshness {}

pub(super) fn stops_reading(problem: &Problem) -> bool {
    matches!(
        problem,
        Problem::KeyRejected | Problem::NoShare | Problem::ReconcilerStopped { .. }
    )
}

impl Freshness {
    pub(crate) async fn read(account: &Queries) -> StoreResult<Self> {
        // Given counts, it need not read the log for them.
        let (counts, intake) = (Some(DeliveryCounts::default()), IntakeReport::default());
        let (status, problems) = account.mirror().examine(counts, &intake).await?;
        let sweeps = status.families.iter().flat_map(|family| &family.sweeps);
        let updated = sweeps.filter_map(|sweep| sweep.last_complete_at).max();
        Ok(Self {
            updated: updated.map(Moment::at),
            has_stopped: status.api_key == "wrong_account"
                || status.families.iter().any(|family| family.behind)
                || problems.iter().any(stops_reading),
        })
    }
}
