//! `changes --follow`, `--with-cursor` and `--after`, which read the numbered feed.

use std::time::Duration;

use anyhow::{Result, anyhow};
use mirror_deployment::OpenAccount;
use mirror_model::{Change, DAY};
use mirror_pipeline::feed::{Cursor, FeedEntry, FeedError};
use mirror_pipeline::{LogEntry, StoreError, StoreResult};
use mirror_query::{ChangeFilter, Membership, Selector};
use serde::Serialize;

use crate::args::ListingArgs;
use crate::output::{Printer, note};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const RETRY_INTERVAL: Duration = Duration::from_secs(5);
/// A store that REST has not shown by then is in no group.
const LONGEST_HOLD: Duration = DAY;
const ENTRIES_PER_READ: usize = 200;

#[derive(Serialize)]
struct NumberedChange<'a> {
    #[serde(flatten)]
    change: &'a Change,
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<Cursor>,
}

#[derive(Clone)]
pub(super) struct Waiting {
    change: Change,
    own: Cursor,
    /// The cursor from which it would be read again.
    before: Cursor,
}

pub(super) struct Reader<'a> {
    pub account: &'a OpenAccount,
    /// Without the stores, which `selectors` has.
    pub filter: &'a ChangeFilter,
    pub selectors: &'a [Selector],
    pub listing: &'a ListingArgs,
    pub printer: &'a mut Printer,
    pub with_cursor: bool,
    /// The changes of stores whose groups REST has yet to show.
    pub held: Vec<Waiting>,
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
            let chosen = match self.choose(cursor, &batch.entries).await {
                Err(error) if follow => {
                    wait_out(error).await?;
                    continue;
                }
                other => other?,
            };
            for (change, cursor) in &chosen {
                if self.listing.wants_more(self.printer) {
                    let cursor = self.with_cursor.then_some(*cursor);
                    self.printer.item(&NumberedChange { change, cursor })?;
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

    /// The changes to print, among those that were held and those of `entries`, which come after
    /// `reached`. Each is with a cursor from which nothing is missed.
    async fn choose(
        &mut self,
        mut reached: Cursor,
        entries: &[FeedEntry],
    ) -> StoreResult<Vec<(Change, Cursor)>> {
        // The read that shows a store publishes a change.
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let mut waiting = self.held.clone();
        for entry in entries {
            if let LogEntry::Change(change) = &entry.entry
                && self.filter.matches(change)
            {
                let (before, own, change) = (reached, entry.cursor, change.clone());
                waiting.push(Waiting {
                    before,
                    own,
                    change,
                });
            }
            reached = entry.cursor;
        }
        let mirror = self.account.mirror();
        let membership = Membership::new(mirror.store(), self.selectors);
        let (mut chosen, mut held) = (Vec::new(), Vec::<Waiting>::new());
        for one in waiting {
            let location = one.change.location_id;
            if membership.has(location).await? {
                chosen.push((one.change, held.first().map_or(one.own, |it| it.before)));
            } else if location.is_some_and(|id| membership.is_undecided(id))
                && mirror.now() < one.change.changed_at + LONGEST_HOLD
            {
                held.push(one);
            }
        }
        self.held = held;
        Ok(chosen)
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
