//! The function that announces what the mirror has logged.
//!
//! DynamoDB's stream passes it each new entry of the log table. It numbers the entries in the feed,
//! starts the relay, and hands them to [`Publisher`], which puts them on the bus. Working from the
//! stream means that a change which was stored is always published, even if its writer crashed
//! straight after. What the stream gives up on is published later, by [`Feed::publish_missed`].

use std::collections::{BTreeMap, BTreeSet};

use aws_lambda_events::dynamodb::Event;
use aws_lambda_events::streams::{DynamoDbBatchItemFailure, DynamoDbEventResponse};
use mirror_model::{Account, Delivery};
use mirror_pipeline::feed::Feed;
use mirror_pipeline::{LogEntry, Publisher};

/// Numbers the entries, calls `numbered`, and then publishes them. A failure of the feed does not
/// keep entries from the bus, nor the other way round. Either has the stream deliver them again.
///
/// Several accounts share the stream, and each entry goes to its own account's feed. The response
/// names the first record that failed, and Lambda delivers again from that one on.
pub async fn number_and_publish(
    publisher: &Publisher,
    feed_of: impl Fn(&Account) -> Feed,
    numbered: impl AsyncFnOnce(&[LogEntry]),
    event: Event,
) -> DynamoDbEventResponse {
    let mut batch = StreamBatch::decode(event);
    // Each account's entries, and the index of its first.
    let mut by_account = BTreeMap::<_, (usize, Vec<_>)>::new();
    for (index, entry) in batch.entries.iter().enumerate() {
        let (_, entries) = by_account
            .entry(entry.account().clone())
            .or_insert((index, Vec::new()));
        entries.push(entry.clone());
    }
    let (mut in_feeds, mut unchecked_from) = (Vec::new(), usize::MAX);
    for (account, (first_index, entries)) in by_account {
        // The stream has each entry as it was first written.
        let own = batch
            .entries
            .iter_mut()
            .filter(|entry| *entry.account() == account);
        if let Err(error) = feed_of(&account).redact(own).await {
            tracing::warn!(%account, %error, "the list of removals could not be read");
            batch.fail_from(first_index);
            unchecked_from = unchecked_from.min(first_index);
        }
        match feed_of(&account).append(&entries).await {
            Ok(()) => in_feeds.extend(entries),
            Err(error) => {
                tracing::warn!(%account, %error, "log entries were not numbered");
                batch.fail_from(first_index);
            }
        }
    }
    for probe in std::mem::take(&mut batch.probes) {
        feed_of(&probe.account).note_probe(&probe).await;
        in_feeds.push(LogEntry::Delivery(probe));
    }
    if !in_feeds.is_empty() {
        numbered(&in_feeds).await;
    }
    batch.entries.truncate(unchecked_from);
    let taken = batch.publish(publisher).await;
    note_published(feed_of, &batch.entries[..taken]).await;
    batch.into_response()
}

/// A failure only has the entries published once more, so it does not fail the batch.
async fn note_published(feed_of: impl Fn(&Account) -> Feed, entries: &[LogEntry]) {
    for account in BTreeSet::from_iter(entries.iter().map(LogEntry::account)) {
        let its_own = Vec::from_iter(entries.iter().filter(|entry| entry.account() == account));
        if let Err(error) = feed_of(account).note_published(&its_own).await {
            tracing::warn!(%account, %error, "published entries were not noted, and may be repeated");
        }
    }
}

struct StreamBatch {
    entries: Vec<LogEntry>,
    probes: Vec<Delivery>,
    /// Those of the entries, and then that of the record that could not be decoded, if any.
    sequence_numbers: Vec<Option<String>>,
    first_failed: Option<usize>,
}

impl StreamBatch {
    fn decode(event: Event) -> Self {
        let mut batch = Self {
            entries: Vec::new(),
            probes: Vec::new(),
            sequence_numbers: Vec::new(),
            first_failed: None,
        };
        // Only inserts are new. A replay or an erasure modifies an entry that was already published.
        let inserts = event.records.into_iter();
        for record in inserts.filter(|record| record.event_name == "INSERT") {
            let Some(decoded) = mirror_store::log_entry(record.change.new_image).transpose() else {
                continue;
            };
            if let Ok(LogEntry::Delivery(probe)) = &decoded
                && probe.is_probe()
            {
                batch.probes.push(probe.clone());
                continue;
            }
            batch.sequence_numbers.push(record.change.sequence_number);
            match decoded {
                Ok(entry) => batch.entries.push(entry),
                Err(error) => {
                    tracing::error!(%error, "a log entry cannot be published");
                    batch.fail_from(batch.entries.len());
                    break;
                }
            }
        }
        batch
    }

    fn fail_from(&mut self, index: usize) {
        self.first_failed = Some(index.min(self.first_failed.unwrap_or(index)));
    }

    /// Returns how many of the entries, from the first on, the bus has taken.
    async fn publish(&mut self, publisher: &Publisher) -> usize {
        let Err(index) = publisher.publish(&self.entries).await else {
            return self.entries.len();
        };
        self.fail_from(index);
        index
    }

    fn into_response(mut self) -> DynamoDbEventResponse {
        let mut response = DynamoDbEventResponse::default();
        if let Some(index) = self.first_failed {
            let mut failure = DynamoDbBatchItemFailure::default();
            failure.item_identifier = self.sequence_numbers.swap_remove(index);
            response.batch_item_failures.push(failure);
        }
        response
    }
}
