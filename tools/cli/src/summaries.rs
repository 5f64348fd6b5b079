//! Opens the summaries, which reports and groups are read from.

use std::time::Duration;

use anyhow::{Result, ensure};
use mirror_deployment::OpenAccount;
use mirror_query::{QueryError, Scope, Viewer};

use crate::output::note;

/// The whole account, once its summaries are built. A directory's are waited for.
pub(crate) async fn summarized(account: &OpenAccount) -> Result<Viewer> {
    let mut has_said_so = false;
    loop {
        account.catch_up().await?;
        if account.queries.is_summarized().await? {
            return Ok(account.queries.seen_by(Scope::Account));
        }
        ensure!(
            !account.deployment.host().runs_elsewhere(),
            "{}: the relay builds them in the minutes after `make deploy`, and `listings-mirror report rebuild` does it from here",
            QueryError::NotSummarized
        );
        if !std::mem::replace(&mut has_said_so, true) {
            note("Waiting for `serve` to build the summaries that reports are read from…");
        }
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
}
