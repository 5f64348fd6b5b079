//! Lets a mirror run with added accounts alone.

use std::sync::Arc;

use async_trait::async_trait;
use mirror_pipeline::{Clock, SystemClock};
use mirror_pipeline::{Intake, IntakeReport, Problem, StoreResult};

use crate::deployment::Deployment;

/// The first account's intake. Without a signing secret, that account is vacant and no problem if it
/// has never logged anything and others are served.
pub(crate) struct FirstIntake {
    pub(crate) deployment: Deployment,
    pub(crate) intake: Arc<dyn Intake>,
}

#[async_trait]
impl Intake for FirstIntake {
    async fn report(&self) -> StoreResult<IntakeReport> {
        let mut report = self.intake.report().await?;
        if report
            .problems(SystemClock.now())
            .contains(&Problem::NoSecret)
        {
            let feed = self.deployment.feed(self.deployment.first());
            // Whoever may not read the list of accounts is told of the missing secret.
            let served = self.deployment.served().await.unwrap_or_default();
            report.is_vacant = served.len() > 1 && feed.end().await? == feed.start().await?;
        }
        Ok(report)
    }
}
