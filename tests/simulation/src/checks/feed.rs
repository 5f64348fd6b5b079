//! Promise 8: a reader of the feed misses nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mirror_model::{DAY, Time};
use mirror_pipeline::LogEntry;
use mirror_pipeline::feed::{Cursor, EntryKey, FeedError, LOG_RETENTION, Numbering};
use tokio::time::sleep;

use super::{Promise, Violation};
use crate::downstream::{BARE_STORE, Downstream};

/// More than a run's history can be.
const FIRST_ENTRIES: usize = 1000;

fn broken(key: &EntryKey, what: &str) -> Violation {
    Promise::FeedMissesNothing.broken(&key.id, format!("{key} {what}"))
}

/// The follower has read every entry of the log, and each of its cursors stood for one place.
pub(super) fn followed(side: &Downstream, log: &[LogEntry]) -> Vec<Violation> {
    let (seen, mut violations) = (side.seen(), Vec::new());
    for (cursor, refusal) in &seen.refused_cursors {
        let detail = format!("the feed's own cursor {cursor} was refused: {refusal}");
        violations.push(Promise::FeedMissesNothing.broken(&cursor.to_string(), detail));
    }
    let read: BTreeSet<_> = seen.followed.iter().map(|(_, key)| key).collect();
    for key in log.iter().map(EntryKey::of) {
        if !read.contains(&key) {
            violations.push(broken(
                &key,
                "is in the log, and the feed's reader never got it",
            ));
        }
    }
    for pair in seen.followed.windows(2) {
        let ((earlier, _), (cursor, key)) = (&pair[0], &pair[1]);
        if cursor <= earlier {
            violations.push(broken(key, &format!("came at {cursor}, after {earlier}")));
        }
    }
    violations
}

/// A reader that starts from a time gets every entry of that time or later.
pub(super) async fn joined_late(side: &Downstream) -> Vec<Violation> {
    let last_places: BTreeMap<EntryKey, Cursor> = (side.seen().followed.iter())
        .map(|(cursor, key)| (key.clone(), *cursor))
        .collect();
    let plan = &side.world.plan;
    let since = Time::from_millis(plan.vendor.start) + side.up_to(plan.storm);
    let start = side
        .world
        .feed()
        .cursor_before(since)
        .await
        .expect(BARE_STORE);
    let what = format!("is passed over by the cursor for {since}");
    (last_places.iter())
        .filter(|(key, place)| **place <= start && key.time() >= since)
        .map(|(key, _)| broken(key, &what))
        .collect()
}

/// A cursor that is too old, or from before a restore, is refused. This leaves the log empty.
pub(super) async fn refuses_stale_cursors(side: &Downstream) -> Vec<Violation> {
    let feed = side.world.feed();
    let start = feed.start().await.expect(BARE_STORE);
    let end = feed.end().await.expect(BARE_STORE);
    let all = feed
        .read_surviving(start, FIRST_ENTRIES)
        .await
        .expect(BARE_STORE)
        .entries;
    let history = all.iter().filter(|it| it.numbering == Numbering::History);
    let history = BTreeSet::from_iter(history.map(|it| it.cursor));
    // An entry expires by the date that the mirror's clock gave it.
    let errors = side.world.plan.wrong_clocks.iter().map(|it| it.error_ms);
    let most_ahead = Duration::from_millis(errors.fold(0, i64::max).unsigned_abs());
    sleep(LOG_RETENTION + DAY + most_ahead).await;
    side.world.store.expire();
    let mut too_old = feed.read(start, 1).await;
    // What was numbered as history is owed to nobody, and may expire unnoticed.
    while let Ok(batch) = &too_old
        && batch.entries.is_empty()
        && batch.more
        && history.contains(&batch.next)
    {
        too_old = feed.read(batch.next, 1).await;
    }
    feed.renew_epoch().await.expect(BARE_STORE);
    let before_restore = feed.read(end, 1).await;

    let cases = [
        ("whose entries have expired", too_old, FeedError::Expired),
        ("from before a restore", before_restore, FeedError::Foreign),
    ];
    let mut violations = Vec::new();
    for (which, result, refusal) in cases {
        if result != Err(refusal) {
            let detail = format!("a cursor {which} gave {result:?}");
            violations.push(Promise::FeedMissesNothing.broken("page", detail));
        }
    }
    violations
}
