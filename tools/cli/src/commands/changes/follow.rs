//! `changes --follow`, `--with-cursor` and `--after`, which read the numbered feed.

use std::time::Duration;

use anyhow::{Result, anyhow};
use mirror_deployment::OpenAccount;
use mirror_model::Change;
use mirror_pipeline::feed::{Cursor, FeedError};
use mirror_pipeline::{LogEntry, StoreError};
use mirror_query::ChangeFilter;
use serde::Serialize;

use crate::args::ListingArgs;
use crate::output::{Printer, note};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const RETRY_INTERVAL: Duration = Duration::from_secs(5);
const ENTRIES_PER_READ: usize = 200;

#[derive(Serialize)]
struct NumberedChange<'a> {
    #[serde(flatten)]
    change: &'a Change,
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<Cursor>,
}

pub(super) struct Reader<'a> {
    pub account: &'a OpenAccount,
    pub filter: &'a ChangeFilter,
    pub listing: &'a ListingArgs,
    pub printer: &'a mut Printer,
    pub with_cursor: bool,
}

impl Reader<'_> {
    /// Starts after the cursor, or else at `--since`. Unless it follows, it stops at the feed's end.
    pub(super) async fn read_feed(&mut self, after: Option<Cursor>, follow: bool) -> Result<()> {
        let feed = self.account.feed();
        self.account.number_pending().await?;
        let mut cursor = match after {
            Some(cursor) => cursor,
            None => {
                feed.cursor_before(self.filter.log.period.span().from)
                    .await?
            }
        };
        // Without a cursor, the reader asked only for what the log still has.
        let mut may_skip_expired = after.is_none();
        while self.listing.wants_more(self.printer) {
            let read = match may_skip_expired {
                true => feed.read_surviving(cursor, ENTRIES_PER_READ).await,
                false => feed.read(cursor, ENTRIES_PER_READ).await,
            };
            let batch = match read {
                Ok(batch) => batch,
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
            for entry in &batch.entries {
                if let LogEntry::Change(change) = &entry.entry {
                    let cursor = self.with_cursor.then_some(entry.cursor);
                    self.print(change, &NumberedChange { change, cursor })?;
                }
            }
            cursor = batch.next;
            if batch.more {
                continue;
            }
            if !follow || !self.listing.wants_more(self.printer) {
                break;
            }
            may_skip_expired = false;
            self.printer.flush()?;
            tokio::time::sleep(POLL_INTERVAL).await;
            if let Err(error) = self.account.number_pending().await {
                wait_out(error).await?;
            }
        }
        Ok(())
    }

    fn print(&mut self, change: &Change, row: &impl Serialize) -> Result<()> {
        if self.filter.matches(change) && self.listing.wants_more(self.printer) {
            self.printer.item(row)?;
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
