//! What a `vendor` destination has yet to check of the last messages that its receiver took.
//!
//! Webhooks carry no version, so a receiver ends on whichever it takes last. That can be an older
//! one: the vendor reorders them, and so do a retry, a replay and a resend. So a second cursor
//! trails the position. Each message that it passes leaves a *doubt* about its record, which ends
//! when the record has settled. If the last message then disagrees with the record, a correction is
//! sent. `turn/corrections` does this work.

use std::time::Duration;

use mirror_model::{MINUTE, RecordKey, Time, Word};
use mirror_pipeline::feed::Cursor;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Most records have settled by then, so most doubts end without being stored.
pub(crate) const CHECK_AFTER: Duration = MINUTE;

/// With this many the cursor waits, so that the progress stays far below DynamoDB's size limit.
const MOST_DOUBTS: usize = 300;
const MOST_REPEATABLE: usize = 1000;

/// A careful receiver drops a body that it has had within five minutes. This adds a margin.
const REPEAT_WINDOW: Duration = MINUTE.saturating_mul(6);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct LastWords {
    pub(crate) checked: Cursor,
    pub(crate) check_at: Option<Time>,
    /// Messages up to here have been sent before, so the receiver may drop them as repeats.
    pub(crate) repeats_until: Option<Cursor>,
    pub(crate) doubts: Vec<Doubt>,
    /// A digest of each body that was taken lately and may come again, and when. Oldest first.
    #[serde(rename = "untimed")]
    repeatable: Vec<(u32, Time)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Doubt {
    pub(crate) key: RecordKey,
    pub(crate) topic: String,
    /// What the receiver took last. Unset if that cannot be known.
    pub(crate) last: Option<Word>,
    /// When that webhook was received, or that change made.
    pub(crate) last_at: Time,
    /// It was the vendor's own webhook.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_original: bool,
    /// Its place in the feed, or for one that was sent out of turn, the furthest place by then.
    pub(crate) as_of: Cursor,
    pub(crate) is_out_of_turn: bool,
    /// The receiver is taken to have had the record's latest webhook last, in place of `last`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_presumed: bool,
    pub(crate) since: Time,
}

impl LastWords {
    pub(crate) fn checked_up_to(checked: Cursor) -> Self {
        Self {
            checked,
            check_at: None,
            repeats_until: None,
            doubts: Vec::new(),
            repeatable: Vec::new(),
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.doubts.len() >= MOST_DOUBTS
    }

    pub(crate) fn has_one_out_of_turn(&self, key: &RecordKey, topic: &str) -> bool {
        let is_it = |it: &Doubt| it.is_out_of_turn && it.key == *key && it.topic == topic;
        self.doubts.iter().any(is_it)
    }

    /// `may_be_dropped` says that the receiver may have dropped the message as a repeat.
    pub(crate) fn add(&mut self, mut doubt: Doubt, may_be_dropped: bool) {
        let is_alike = |other: &&mut Doubt| other.key == doubt.key && other.topic == doubt.topic;
        let Some(earlier) = self.doubts.iter_mut().find(is_alike) else {
            return self.doubts.push(doubt);
        };
        if doubt.is_presumed {
            return;
        }
        if doubt.as_of < earlier.as_of
            || (doubt.as_of == earlier.as_of && earlier.is_out_of_turn && !doubt.is_out_of_turn)
        {
            // The one that was out of turn may have been kept at an attempt before this message.
            if earlier.is_out_of_turn && doubt.last != earlier.last {
                earlier.last = None;
            }
            return;
        }
        if may_be_dropped && doubt.last != earlier.last {
            doubt.last = None;
        }
        *earlier = doubt;
    }

    /// Whether the receiver may have dropped a body as a repeat. One that `may_come_again` is noted.
    pub(crate) fn repeats(&mut self, body: &[u8], may_come_again: bool, now: Time) -> bool {
        if !may_come_again && self.repeatable.is_empty() {
            return false;
        }
        let hash = Sha256::digest(body);
        let digest = u32::from_le_bytes([hash[0], hash[1], hash[2], hash[3]]);
        self.forget_old_bodies(now);
        let is_repeat = (self.repeatable.iter()).any(|(earlier, _)| *earlier == digest);
        if may_come_again {
            self.repeatable.push((digest, now));
        }
        is_repeat
    }

    pub(crate) fn forget_old_bodies(&mut self, now: Time) {
        // One that is dated ahead of the clock may be as recent as any.
        for (_, at) in &mut self.repeatable {
            *at = at.at_most(now);
        }
        self.repeatable.retain(|(_, at)| now < *at + REPEAT_WINDOW);
        let excess = self.repeatable.len().saturating_sub(MOST_REPEATABLE);
        self.repeatable.drain(..excess);
    }

    /// For when the position goes back from `reached` to `position`.
    pub(crate) fn rewind(&mut self, position: Cursor, reached: Cursor) {
        self.checked = self.checked.min(position);
        self.repeats_until = self.repeats_until.max(Some(reached));
        for doubt in &mut self.doubts {
            doubt.as_of = doubt.as_of.min(position);
        }
    }

    pub(crate) fn move_cursors(&mut self, moved: impl Fn(Cursor) -> Cursor) {
        self.checked = moved(self.checked);
        self.repeats_until = self.repeats_until.map(&moved);
        for doubt in &mut self.doubts {
            doubt.as_of = moved(doubt.as_of);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn doubt(status: &str, as_of: &str, is_out_of_turn: bool) -> Doubt {
        let data = serde_json::json!({ "business_id": 7001, "site": { "id": 3 } });
        let body = format!(r#"{{"event":"listing.submission","status":"{status}","data":{data}}}"#);
        let (key, word) = Word::of_body(body.as_bytes()).unwrap();
        Doubt {
            key,
            topic: String::new(),
            last: Some(word),
            last_at: Time::MIN,
            is_original: true,
            as_of: as_of.parse().unwrap(),
            is_out_of_turn,
            is_presumed: false,
            since: Time::MIN,
        }
    }

    #[test]
    fn a_retry_that_another_message_overtook_is_doubted_whichever_is_noted_first() {
        let place = "0-2a-ff-01a3185c5000";
        let (retry, other) = (
            doubt("canceled", place, true),
            doubt("success", place, false),
        );
        for doubts in [[&retry, &other], [&other, &retry]] {
            let mut last_words = LastWords::checked_up_to(retry.as_of);
            for doubt in doubts {
                last_words.add(doubt.clone(), doubt.is_out_of_turn);
            }
            assert_eq!(last_words.doubts[0].last, None);
        }
    }
}
