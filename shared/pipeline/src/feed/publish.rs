//! Copies new log entries to the bus.

use std::sync::Arc;

use async_trait::async_trait;
use mirror_model::{Account, Change, Delivery, LocationId, Outcome, Time, json};

/// EventBridge takes ten entries a call. The size leaves room under its limit for the envelopes.
const ENTRIES_PER_CALL: usize = 10;
const BYTES_PER_CALL: usize = 240 * 1024;

const ATTEMPTS: usize = 3;

#[derive(Debug, Clone, PartialEq)]
pub enum LogEntry {
    Delivery(Delivery),
    Change(Change),
}

impl LogEntry {
    pub fn account(&self) -> &Account {
        match self {
            Self::Delivery(delivery) => &delivery.account,
            Self::Change(change) => &change.account,
        }
    }

    pub fn location_id(&self) -> Option<LocationId> {
        match self {
            Self::Delivery(delivery) => delivery.location_id,
            Self::Change(change) => change.location_id,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BusEvent {
    pub source: &'static str,
    pub detail_type: String,
    /// A JSON object.
    pub detail: String,
    pub time: Time,
}

#[async_trait]
pub trait Bus: Send + Sync {
    /// Sends at most ten events, and says of each whether it was taken or why not.
    ///
    /// Each envelope names the account, since a vendor's event has no room for that in its detail.
    async fn put(&self, account: &Account, events: &[&BusEvent]) -> Vec<Result<(), String>>;
}

pub struct Publisher {
    pub bus: Arc<dyn Bus>,
}

/// What names an account in an event's envelope.
pub fn resource_of(account: &Account) -> String {
    format!("listings-mirror:account:{account}")
}

impl BusEvent {
    pub const VENDOR_SOURCE: &str = "listings-mirror.vendor";

    pub fn of_change(change: &Change) -> Self {
        Self {
            source: "listings-mirror",
            detail_type: format!("{}.{}", change.key.kind, change.action),
            detail: serde_json::json!(change).to_string(),
            time: change.changed_at,
        }
    }

    /// The vendor's event as it came, unless the bus would refuse that. What could not be read as
    /// an event is not relayed.
    pub fn of_delivery(delivery: &Delivery) -> Option<Self> {
        let name = delivery
            .event
            .clone()
            .filter(|name| !name.is_empty() && delivery.outcome != Outcome::Quarantined)?;
        let detail = if delivery.body.len() <= BYTES_PER_CALL && json::is_storable(&delivery.body) {
            delivery.body.clone()
        } else {
            let payload = json::parse_webhook(&delivery.bytes()).ok()?;
            json::storable(&payload, BYTES_PER_CALL).to_string()
        };
        Some(Self {
            source: Self::VENDOR_SOURCE,
            detail_type: name,
            detail,
            time: delivery.received_at,
        })
    }
}

impl Publisher {
    /// Publishes entries in order. On failure, returns the index of the entry to start again from.
    pub async fn publish(&self, entries: &[LogEntry]) -> Result<(), usize> {
        let mut done = 0;
        for run in entries.chunk_by(|one, next| one.account() == next.account()) {
            let published = self.publish_of(run[0].account(), run).await;
            published.map_err(|index| done + index)?;
            done += run.len();
        }
        Ok(())
    }

    async fn publish_of(&self, account: &Account, entries: &[LogEntry]) -> Result<(), usize> {
        let event_of = |entry: &LogEntry| match entry {
            LogEntry::Change(change) => Some(BusEvent::of_change(change)),
            LogEntry::Delivery(delivery) => BusEvent::of_delivery(delivery),
        };
        let (indexes, events): (Vec<_>, Vec<_>) = entries
            .iter()
            .enumerate()
            .filter_map(|(index, entry)| Some((index, event_of(entry)?)))
            .unzip();
        self.send(account, &events).await.map_err(|(at, cause)| {
            tracing::warn!(
                detail_type = events[at].detail_type,
                cause,
                "the bus did not take an event"
            );
            indexes[at]
        })
    }

    /// Puts events on the bus, retrying those that fail. On failure, returns the index of the
    /// first that was not taken, and why.
    pub async fn send(
        &self,
        account: &Account,
        events: &[BusEvent],
    ) -> Result<(), (usize, String)> {
        let mut start = 0;
        while start < events.len() {
            let mut bytes = 0;
            let fits = |index: &usize| {
                bytes += events[*index].detail.len();
                *index == start || bytes <= BYTES_PER_CALL
            };
            let call: Vec<_> = (start..events.len())
                .take(ENTRIES_PER_CALL)
                .take_while(fits)
                .collect();
            start += call.len();
            let mut unsent: Vec<_> = call
                .into_iter()
                .map(|index| (index, String::new()))
                .collect();
            for _ in 0..ATTEMPTS {
                if unsent.is_empty() {
                    break;
                }
                let batch = Vec::from_iter(unsent.iter().map(|(index, _)| &events[*index]));
                let results = self.bus.put(account, &batch).await;
                let results = results
                    .into_iter()
                    .chain(std::iter::repeat(Err("no result came for it".into())));
                unsent = unsent
                    .iter()
                    .zip(results)
                    .filter_map(|((index, _), result)| Some((*index, result.err()?)))
                    .collect();
            }
            if let Some(first) = unsent.into_iter().next() {
                return Err(first);
            }
        }
        Ok(())
    }
}
