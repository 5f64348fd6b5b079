//! Reads the changes as they are logged, each once.
//!
//! A change is keyed by a time taken before its write, so it can appear behind ones already read.
//! Each poll therefore reads back over that gap, and remembers what it has given out.

use std::collections::BTreeSet;
use std::time::Duration;

use mirror_model::{Change, Time};

use crate::{Mirror, Span, StoreResult};

/// Longer than the store lets a write take, with room for clocks that differ.
const LATE_BY_AT_MOST: Duration = Duration::from_secs(60);

pub struct Follower {
    /// Every change before this has been given out.
    from: Time,
    given: BTreeSet<(Time, String)>,
    /// The scan under way: when it began, and where it has got to.
    scan: Option<(Time, String)>,
}

impl Follower {
    pub fn since(from: Time) -> Self {
        Self {
            from,
            given: BTreeSet::new(),
            scan: None,
        }
    }

    /// The next changes. None means that it has caught up for now. A failed poll can be repeated.
    pub async fn poll(&mut self, mirror: &Mirror) -> StoreResult<Vec<Change>> {
        loop {
            let began_at = self.scan.as_ref().map_or(mirror.now(), |scan| scan.0);
            let after = self.scan.as_ref().map(|scan| scan.1.as_str());
            let mut batch = mirror
                .store()
                .changes(Span::since(self.from), after, 500)
                .await?;
            let settled_before = began_at - LATE_BY_AT_MOST;
            batch.items.retain(|change| {
                let entry = (change.changed_at, change.log_id());
                match change.changed_at < settled_before {
                    true => !self.given.contains(&entry),
                    false => self.given.insert(entry),
                }
            });
            self.scan = batch.next.map(|after| (began_at, after));
            if self.scan.is_none() {
                self.from = self.from.max(settled_before);
                self.given
                    .retain(|(changed_at, _)| *changed_at >= self.from);
            }
            if self.scan.is_none() || !batch.items.is_empty() {
                return Ok(batch.items);
            }
        }
    }
}
