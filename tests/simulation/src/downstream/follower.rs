//! A user's program that follows the feed, and saves its cursor as text after each read.

use std::sync::Arc;

use mirror_model::HOUR;
use mirror_pipeline::feed::{EntryKey, FeedError};
use tokio::time::sleep;

use super::worker::{Role, Worker};
use super::{BARE_STORE, Downstream};

/// Reads just when the publishers write.
pub(super) async fn follow(side: Arc<Downstream>) {
    loop {
        sleep(side.up_to(HOUR)).await;
        side.world.logged.notified().await;
        side.next_window().await;
        read_to_the_end(&side).await;
    }
}

/// Stops early if the store fails, or the program crashes.
pub(super) async fn read_to_the_end(side: &Arc<Downstream>) {
    let worker = Worker::new(side, Role::Follower);
    worker
        .life
        .invoke(async { while read(&worker).await {} })
        .await;
}

/// Returns whether to read again.
async fn read(worker: &Worker) -> bool {
    let side = &worker.side;
    let saved = side.state().saved_cursor;
    let after = match saved {
        Some(cursor) => cursor,
        None => side.world.feed().start().await.expect(BARE_STORE),
    };
    let limit = side.state().rng.usize(1..=60);
    let batch = match worker.feed().read(after, limit).await {
        Ok(batch) => batch,
        Err(FeedError::Store(_)) => return false,
        Err(refusal) => {
            side.seen().refused_cursors.push((after, refusal));
            return false;
        }
    };
    for entry in &batch.entries {
        let key = EntryKey::of(&entry.entry);
        worker.trace(|| format!("reads {key}, up to {}", entry.cursor));
        side.seen().followed.push((entry.cursor, key));
    }
    let text = batch.next.to_string();
    side.state().saved_cursor = Some(text.parse().expect("a cursor's own text parses"));
    batch.more
}
