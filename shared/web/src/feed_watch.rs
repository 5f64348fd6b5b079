//! Waits for the feed to grow, on behalf of every request that waits for a change.

use std::time::Duration;

use mirror_pipeline::StoreResult;
use mirror_pipeline::feed::{Cursor, Feed};
use tokio::time::sleep;

use crate::recent::Recent;

pub(crate) const LONGEST_WAIT_SECONDS: u64 = 60;
const LOOK_EVERY: Duration = Duration::from_millis(200);

pub(crate) struct FeedWatch {
    feed: Feed,
    end: Recent<Cursor>,
}

impl FeedWatch {
    pub(crate) fn new(feed: Feed) -> Self {
        let end = Recent::lasting(LOOK_EVERY);
        Self { feed, end }
    }

    pub(crate) async fn passes(&self, cursor: Cursor) -> StoreResult<()> {
        loop {
            sleep(LOOK_EVERY).await;
            if *self.end.get(self.feed.end()).await? > cursor {
                return Ok(());
            }
        }
    }
}
