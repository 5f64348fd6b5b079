//! Checks the last message that a `vendor` destination took about each record, and queues a
//! correction where that is not the record's latest state. See `last_words` for the terms.

use std::collections::BTreeSet;
use std::time::Duration;

use mirror_model::{
    Correction, DAY, Families, Record, RecordKey, Repeat, SECOND, Time, Timer, Unsent, Word,
    has_passed, may_be_late_repeat,
};
use mirror_pipeline::feed::{EntryKey, FeedEntry, FeedError, Numbering};
use mirror_pipeline::{LogEntry, StoreResult};

use super::Turn;
use crate::compose::{Content, ENTRIES_PER_READ};
use crate::last_words::{CHECK_AFTER, Doubt, LastWords};
use crate::progress::{Retry, Source};

/// What has just happened to a record may not be in the feed yet.
const NUMBERING: Duration = SECOND.saturating_mul(15);

/// A record that REST has not answered for by then is judged by its webhooks, and again once it has.
const LONGEST_WAIT: Duration = DAY;
const LONGEST_DOUBT: Duration = DAY.saturating_mul(30);

impl Turn<'_> {
    /// Notes a message that was taken. One that is `out_of_turn` may have followed later ones.
    pub(super) fn note_last_word(&mut self, content: &Content, last_at: Time, out_of_turn: bool) {
        let (now, progress) = (self.relay.now(), &mut *self.progress);
        let furthest = progress.furthest_taken.map(|place| place.cursor);
        let as_of = furthest.map_or(progress.position, |it| it.max(progress.position));
        let (
            Some(last_words),
            Content::Webhook {
                event,
                body,
                remarks,
            },
        ) = (&mut progress.last_words, content)
        else {
            return;
        };
        // The feed may have the vendor's late repeat of a webhook before the webhook itself. And
        // once a clock has been ahead, a record's changes share one second, and so may their events.
        // An original that is sent in the second of its rebuilt event may have the same bytes.
        let may_come_again = event == "listing.submission"
            || remarks.is_some()
            || last_at.is_ahead_of(now)
            || may_be_late_repeat(body, last_at);
        let may_be_dropped = last_words.repeats(body, may_come_again, now);
        let is_doubtful = out_of_turn || may_be_dropped;
        if !is_doubtful && !last_words.doubts.iter().any(|it| it.is_out_of_turn) {
            return;
        }
        // What follows one that was out of turn may have been taken before, and is then dropped.
        if let Some((key, word)) = Word::of_body(body)
            && (is_doubtful || last_words.has_one_out_of_turn(&key, word.topic()))
        {
            let doubt = Doubt {
                key,
                topic: word.topic().to_owned(),
                last: Some(word).filter(|_| out_of_turn && !may_be_dropped),
                last_at: date_of(last_at, remarks.is_none(), now),
                is_original: remarks.is_none(),
                as_of,
                is_out_of_turn: true,
                is_presumed: false,
                since: now,
            };
            // An earlier attempt may have been kept, though its answer was lost.
            last_words.add(doubt, true);
            last_words.check_at = Some(now);
        }
    }

    /// While a record awaits REST, its correction goes by webhooks alone, if it `has_webhook` on the
    /// topic. So it is judged again once the record has settled.
    pub(super) async fn doubt_if_awaited(
        &mut self,
        key: &RecordKey,
        topic: &str,
        has_webhook: bool,
    ) -> StoreResult<()> {
        let (mirror, now) = (&self.relay.mirror, self.relay.now());
        let (record, readable) = (mirror.record(key).await?, mirror.readable().await?);
        if let Some(last_words) = &mut self.progress.last_words
            && record.is_some_and(|record| awaits_rest(&record, &readable))
        {
            let doubt = Doubt {
                key: key.clone(),
                topic: topic.to_owned(),
                last: None,
                last_at: now,
                is_original: false,
                as_of: self.progress.position,
                is_out_of_turn: false,
                is_presumed: has_webhook,
                since: now,
            };
            last_words.add(doubt, false);
        }
        Ok(())
    }

    pub(super) async fn check_last_words(&mut self) -> Result<(), FeedError> {
        let Some(mut last_words) = self.progress.last_words.clone() else {
            return Ok(());
        };
        if last_words.check_at.is_some_and(|at| at <= self.now()) {
            last_words.check_at = None;
            last_words.forget_old_bodies(self.now());
            loop {
                self.gather_doubts(&mut last_words).await?;
                self.settle_doubts(&mut last_words).await?;
                if last_words.is_full() || last_words.checked >= self.progress.position {
                    break;
                }
                if !self.has_time() {
                    last_words.check_at = Some(self.now());
                    break;
                }
            }
        }
        if last_words.checked < self.progress.position || !last_words.doubts.is_empty() {
            last_words.check_at.get_or_insert(self.now() + CHECK_AFTER);
        }
        self.progress.last_words = Some(last_words);
        Ok(())
    }

    /// Moves the second cursor on by one read of the feed.
    async fn gather_doubts(&self, last_words: &mut LastWords) -> Result<(), FeedError> {
        let position = self.progress.position;
        if last_words.is_full() || last_words.checked >= position {
            return Ok(());
        }
        let feed = &self.relay.feed;
        let batch = (feed.read_surviving(last_words.checked, ENTRIES_PER_READ)).await?;
        for entry in &batch.entries {
            if entry.cursor <= position && self.progress.scope.includes(entry) {
                let may_be_dropped = entry.numbering == Numbering::Replay
                    || Some(entry.cursor) <= last_words.repeats_until
                    || matches!(&entry.entry, LogEntry::Delivery(it) if may_be_late_repeat(&it.bytes(), it.received_at));
                for doubt in self.doubts_of(entry).await? {
                    last_words.add(doubt, may_be_dropped);
                }
            }
        }
        last_words.checked = match batch.more {
            true => batch.next.min(position),
            false => position,
        };
        Ok(())
    }

    async fn doubts_of(&self, entry: &FeedEntry) -> Result<Vec<Doubt>, FeedError> {
        let is_original = matches!(entry.entry, LogEntry::Delivery(_));
        let doubt = |key, topic: &str, last| Doubt {
            key,
            topic: topic.to_owned(),
            last,
            last_at: date_of(EntryKey::of(&entry.entry).time(), is_original, self.now()),
            is_original,
            as_of: entry.cursor,
            is_out_of_turn: false,
            is_presumed: false,
            since: self.now(),
        };
        let mut doubts = Vec::new();
        for (_, content) in self.composer.messages(&entry.entry).await? {
            if let Content::Webhook { body, .. } = content
                && let Some((key, word)) = Word::of_body(&body)
            {
                doubts.push(doubt(key, word.topic(), Some(word.clone())));
            }
        }
        // These send nothing, and yet the receiver may now be behind.
        match &entry.entry {
            LogEntry::Delivery(delivery) if delivery.repeats == Some(Repeat::Earlier) => {
                let key = delivery.records.first().cloned();
                doubts.extend(key.map(|key| doubt(key, "", None)));
            }
            LogEntry::Delivery(_) => {}
            LogEntry::Change(change) => {
                for (topic, reason) in change.unsent_topics() {
                    doubts.push(Doubt {
                        is_presumed: reason == Unsent::MayDifferFromWebhooks,
                        ..doubt(change.key.clone(), &topic, None)
                    });
                }
            }
        }
        Ok(doubts)
    }

    async fn settle_doubts(&mut self, last_words: &mut LastWords) -> Result<(), FeedError> {
        let keys = BTreeSet::from_iter(last_words.doubts.iter().map(|it| it.key.clone()));
        if keys.is_empty() {
            return Ok(());
        }
        let records = self.relay.store().records(&Vec::from_iter(keys)).await?;
        let (form, readable) = (
            self.composer.form().await?,
            self.relay.mirror.readable().await?,
        );
        // Until then, a message that is yet to be sent or checked may put the receiver right.
        let may_correct = last_words.checked >= self.end || last_words.is_full();
        let (now, progress) = (self.relay.now(), &mut *self.progress);
        let has_room = !last_words.is_full();
        last_words.doubts.retain_mut(|doubt| {
            let Some(record) = records.iter().find(|record| record.key == doubt.key) else {
                return false;
            };
            let is_awaited = awaits_rest(record, &readable);
            if is_awaited && !has_passed(LONGEST_WAIT, doubt.since, now) {
                return true;
            }
            let stays = is_awaited && has_room && !has_passed(LONGEST_DOUBT, doubt.since, now);
            if is_awaited && doubt.is_presumed {
                return stays;
            }
            let mut correction = Correction {
                record,
                topic: &doubt.topic,
                last: doubt.last.as_ref(),
                last_at: doubt.last_at,
                is_last_original: doubt.is_original,
                readable: &readable,
                now,
            };
            let presumed = doubt.is_presumed.then(|| correction.latest_note());
            match &presumed {
                Some(Some((word, at))) => (correction.last, correction.last_at) = (Some(word), *at),
                Some(None) => return false,
                None => {}
            }
            if correction.is_needed(form) {
                let (key, topic) = (doubt.key.clone(), doubt.topic.clone());
                // Its timestamp is in whole seconds, and must differ from that of the last correction.
                let retry = Retry {
                    retry_at: now + SECOND,
                    ..Retry::untried(Source::Correction { key, topic }, now)
                };
                if !may_correct || has_just_changed(record, now) || !progress.queue(retry) {
                    return true;
                }
            }
            (doubt.is_presumed, doubt.is_out_of_turn) = (true, false);
            stays
        });
        Ok(())
    }
}

/// A webhook that a wrong clock has dated in the future may be older than any other.
fn date_of(logged_at: Time, is_original: bool, now: Time) -> Time {
    match is_original && logged_at.is_ahead_of(now) {
        true => Time::MIN,
        false => logged_at,
    }
}

fn awaits_rest(record: &Record, readable: &Families) -> bool {
    let tracking = &record.tracking;
    readable.reads(record.key.kind)
        && (tracking.pending.is_some() || tracking.unannounced.is_some())
}

fn has_just_changed(record: &Record, now: Time) -> bool {
    let mut times = record
        .tracking
        .noted_at
        .values()
        .chain([&record.updated_at]);
    times.any(|at| Timer::new(*at, NUMBERING).is_running(now))
}
