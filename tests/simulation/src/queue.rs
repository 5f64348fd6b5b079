//! SQS FIFO, as far as the mirror can tell: deduplication, visibility timeouts and dead letters.

use std::collections::BTreeMap;
use std::time::Duration;

use aws_lambda_events::sqs::SqsMessage;
use mirror_model::{MINUTE, Time};
use mirror_queue::Message;

pub(crate) const DEDUPLICATION: Duration = MINUTE.saturating_mul(5);
const VISIBILITY_TIMEOUT: Duration = MINUTE.saturating_mul(3);
const MAX_RECEIVES: u32 = 5;

struct Queued {
    message: SqsMessage,
    visible_at: Time,
    receives: u32,
}

#[derive(Default)]
pub(crate) struct Fifo {
    messages: Vec<Queued>,
    dead_letters: Vec<SqsMessage>,
    accepted_at: BTreeMap<String, Time>,
    sent: i64,
}

impl Fifo {
    pub(crate) fn send(&mut self, sent: &Message, now: Time, is_doomed: bool) {
        if self
            .accepted_at
            .get(&sent.group())
            .is_some_and(|at| now < *at + DEDUPLICATION)
        {
            return;
        }
        self.accepted_at.insert(sent.group(), now);
        self.sent += 1;
        let mut message =
            mirror_local::queue::Queued::new(self.sent, sent.into(), now.millis()).to_sqs();
        // A batch may also have another account's messages.
        message.message_id = Some(format!("{} {}", sent.group(), self.sent));
        let receives = if is_doomed { MAX_RECEIVES } else { 0 };
        self.messages.push(Queued {
            message,
            visible_at: now,
            receives,
        });
    }

    pub(crate) fn receive(&mut self, limit: usize, now: Time) -> Vec<SqsMessage> {
        let spent = self.messages.extract_if(.., |queued| {
            queued.visible_at <= now && queued.receives >= MAX_RECEIVES
        });
        self.dead_letters.extend(spent.map(|queued| queued.message));
        let take = |queued: &mut Queued| {
            (queued.visible_at, queued.receives) = (now + VISIBILITY_TIMEOUT, queued.receives + 1);
            queued.message.clone()
        };
        self.messages
            .iter_mut()
            .filter(|queued| queued.visible_at <= now)
            .take(limit)
            .map(take)
            .collect()
    }

    pub(crate) fn delete(&mut self, id: &Option<String>) {
        self.messages
            .retain(|queued| queued.message.message_id != *id);
    }

    /// Returns how many dead letters went back to the queue.
    pub(crate) fn redrive(&mut self, now: Time) -> u64 {
        let count = self.dead_letters.len() as u64;
        let requeue = |message| Queued {
            message,
            visible_at: now,
            receives: 0,
        };
        self.messages
            .extend(self.dead_letters.drain(..).map(requeue));
        count
    }

    pub(crate) fn next_visible_at(&self) -> Option<Time> {
        self.messages.iter().map(|queued| queued.visible_at).min()
    }
}
