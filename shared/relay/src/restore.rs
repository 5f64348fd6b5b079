//! Carries the destinations over a restore, so that each goes on where it was and no alert repeats.

use std::collections::{BTreeMap, BTreeSet};

use mirror_model::{AlertKind, DAY, RecordKey, Time};
use mirror_pipeline::Doc;
use mirror_pipeline::feed::{Cursor, FeedError};
use mirror_pipeline::removals::Removed;

use crate::compose::{Composer, Content, ENTRIES_PER_READ};
use crate::destination::{Destination, DestinationName};
use crate::error::RelayError;
use crate::progress::{AlreadyTold, Place, Progress, Source};
use crate::relay::Relay;
use crate::roster::{DESTINATION, Tracked};

/// With more, a destination's progress would near DynamoDB's size limit.
const MOST_REMEMBERED: usize = 1000;

impl Relay {
    /// Deletes each restored destination that is on the list of removals, and pauses each that
    /// may have been edited or paused since. `is_listed` says that the list has every removal since
    /// `restored_to`. Returns those that it paused.
    pub async fn settle_restored(
        &self,
        restored_to: Time,
        is_listed: bool,
    ) -> Result<Vec<DestinationName>, RelayError> {
        let (removals, mut paused) = (self.mirror.removals().all().await?, Vec::new());
        for item in self.config.configs(DESTINATION).await? {
            let Ok(value) = Doc::<Destination>::read(item).map(|it| it.value) else {
                continue;
            };
            let removed_at = |removed| {
                removals
                    .iter()
                    .find(|it| it.removed == removed)
                    .map(|it| it.at)
            };
            let edited_at = removed_at(Removed::Edit {
                destination: value.id.clone(),
            });
            if removed_at(Removed::Destination {
                id: value.id.clone(),
            })
            .is_some()
            {
                self.remove(&value.name).await?;
            } else if !value.paused && (!is_listed || edited_at >= Some(restored_to)) {
                self.pause(&value.name).await?;
                paused.push(value.name);
            }
        }
        Ok(paused)
    }

    /// Renews the feed's epoch, and moves each destination into the new one.
    ///
    /// `restored_to` is the time of the backup. `before` is the relay of the mirror as it was, if
    /// its log has survived. On a stack that is this relay, since the log is not restored.
    pub async fn carry_over(
        &self,
        restored_to: Time,
        before: Option<&Relay>,
    ) -> Result<(), RelayError> {
        let mut told = BTreeMap::new();
        if let Some(before) = before {
            for tracked in before.roster().await?.tracked {
                let alerts = before.alerts_sent(&tracked, restored_to).await?;
                told.insert(tracked.destination.id, alerts);
            }
        }
        let old = self.feed.end().await?;
        self.feed.renew_epoch().await?;
        let new = self.feed.end().await?;
        for Tracked { destination, .. } in self.roster().await?.tracked {
            let alerts = told.remove(&destination.id).filter(|told| !told.is_empty());
            // By then every daily sweep has run.
            let until = self.now() + DAY * 2;
            let told = alerts.map(|alerts| AlreadyTold { until, alerts });
            self.change_progress(&destination.name, |progress| {
                progress.move_cursors(|cursor| cursor.carried_over(old, new));
                if told.is_some() {
                    progress.alerts.already_told.clone_from(&told);
                }
            })
            .await?;
        }
        Ok(())
    }

    async fn alerts_sent(
        &self,
        tracked: &Tracked,
        since: Time,
    ) -> Result<BTreeSet<(RecordKey, AlertKind)>, RelayError> {
        let (progress, mut sent) = (&tracked.progress.value, BTreeSet::new());
        if !tracked.destination.gets_alerts() {
            return Ok(sent);
        }
        let composer = Composer::of(self, tracked)?;
        let mut after = self.feed.cursor_before(since).await?;
        while after < progress.position && sent.len() < MOST_REMEMBERED {
            let stretch = match composer.read(after, ENTRIES_PER_READ, progress).await {
                Err(FeedError::Foreign) => break,
                other => other?,
            };
            for item in stretch.items {
                let is_unsent = progress.retries.iter().any(|retry| match &retry.source {
                    Source::SetAside { entry, .. } => *entry == item.entry,
                    Source::Digest { after, .. } => *after < item.place.cursor,
                    Source::Summary { .. }
                    | Source::Correction { .. }
                    | Source::Problem(_)
                    | Source::Report(_) => false,
                });
                if let Content::Alert(notice) = item.content
                    && notice.at > since
                    && item.place.cursor <= progress.position
                    && !is_unsent
                {
                    sent.extend(notice.record.map(|key| (key, notice.kind)));
                }
            }
            after = stretch.end;
            if !stretch.more {
                break;
            }
        }
        Ok(sent)
    }
}

impl Progress {
    fn move_cursors(&mut self, moved: impl Fn(Cursor) -> Cursor) {
        let place = |place: Place| Place {
            cursor: moved(place.cursor),
            ..place
        };
        self.position = moved(self.position);
        self.scope.news_after = moved(self.scope.news_after);
        self.done_ahead = self.done_ahead.iter().copied().map(place).collect();
        self.furthest_taken = self.furthest_taken.map(place);
        for (overtaker, _) in &mut self.overtakers {
            *overtaker = place(*overtaker);
        }
        if let Some(outage) = &mut self.outage {
            outage.message = place(outage.message);
            outage.probe_after = moved(outage.probe_after);
        }
        if let Some(overflow) = &mut self.overflow {
            overflow.after = moved(overflow.after);
        }
        if let Some(last_words) = &mut self.last_words {
            last_words.move_cursors(&moved);
        }
        for retry in &mut self.retries {
            if let Source::Digest { after, until, .. } = &mut retry.source {
                (*after, *until) = (moved(*after), moved(*until));
            }
        }
    }
}
