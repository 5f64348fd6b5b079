//! `changes --follow`, `--with-cursor` and `--after`, which read the numbered feed.

use std::time::Duration;

use anyhow::{Result, anyhow};
use mirror_deployment::OpenAccount;
use mirror_model::Change;
use mirror_pipeline::StoreError;
use mirror_pipeline::feed::FeedError;
use mirror_query::{ChangeFilter, ChangeQuery, Position, Selector};
use serde::Serialize;

use crate::args::ListingArgs;
use crate::output::{Printer, note};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const RETRY_INTERVAL: Duration = Duration::from_secs(5);
const CHANGES_PER_PAGE: usize = 100;

#[derive(Serialize)]
struct NumberedChange<'a> {
    #[serde(flatten)]
    change: &'a Change,
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<&'a Position>,
}

pub(super) struct Reader<'a> {
    pub account: &'a OpenAccount,
    /// Without the stores, which `selectors` has.
    pub filter: ChangeFilter,
    pub selectors: Vec<Selector>,
    pub listing: &'a ListingArgs,
    pub printer: &'a mut Printer,
    pub with_cursor: bool,
}

impl Reader<'_> {
    /// Starts after the position, or else at `--since`. Unless it follows, it stops at the feed's end.
    pub(super) async fn read_feed(self, after: Option<Position>, follow: bool) -> Result<()> {
        self.account.number_pending().await?;
        let since = self.filter.log.period.span().from;
        let mut query = ChangeQuery {
            filter: self.filter,
            stores: vec![self.selectors],
            // Without a position, the reader asked only for what the log still has.
            skips_expired: after.is_none(),
        };
        let mut position = match after {
            Some(position) => position,
            None => self.account.feed().cursor_before(since).await?.into(),
        };
        let queries = &self.account.queries;
        while self.listing.wants_more(self.printer) {
            let page = queries.change_page(&query, position.clone(), CHANGES_PER_PAGE);
            let page = match page.await {
                Ok(page) => page,
                Err(FeedError::Store(error)) if follow => {
                    wait_out(error).await?;
                    continue;
                }
                Err(FeedError::Store(error)) => return Err(error.into()),
                Err(refusal) => {
                    return Err(anyhow!(
                        "{refusal}: catch up from `export`, then go on with --since"
                    ));
                }
            };
            for (change, position) in &page.changes {
                if self.listing.wants_more(self.printer) {
                    let cursor = self.with_cursor.then_some(position);
                    self.printer.item(&NumberedChange { change, cursor })?;
                }
            }
            position = page.next;
            if page.more {
                continue;
            }
            if !follow || !self.listing.wants_more(self.printer) {
                break;
            }
            query.skips_expired = false;
            self.printer.flush()?;
            tokio::time::sleep(POLL_INTERVAL).await;
            if let Err(error) = self.account.number_pending().await {
                wait_out(error).await?;
            }
        }
        Ok(())
    }
}

/// Returns the error unless another attempt could succeed.
async fn wait_out(error: StoreError) -> Result<()> {
    if !matches!(error, StoreError::Unavailable(_)) {
        return Err(error.into());
    }
    note(format!("warning: {error}; trying again"));
    tokio::time::sleep(RETRY_INTERVAL).await;
    Ok(())
}
