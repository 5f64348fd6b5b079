//! Copies new log entries to the bus, and sends the alerts that they call for.

use std::sync::Arc;

use async_trait::async_trait;
use mirror_model::{Account, Alert, Change, DAY, Delivery, Outcome, Time, json};
use serde_json::Value;

use crate::{Document, Store, StoreResult};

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
    async fn put(&self, events: &[&BusEvent]) -> Vec<Result<(), String>>;

    /// The same, with `resources` in each event's envelope, if the bus has envelopes.
    async fn put_about(
        &self,
        _resources: &[String],
        events: &[&BusEvent],
    ) -> Vec<Result<(), String>> {
        self.put(events).await
    }
}

#[async_trait]
pub trait AlertSink: Send + Sync {
    async fn send(&self, alert: &Alert) -> Result<(), String>;
}

pub struct Alerting {
    pub sink: Arc<dyn AlertSink>,
    /// Remembers which alerts have gone out.
    pub store: Arc<dyn Store>,
    pub max_rating: u8,
}

pub struct Publisher {
    pub bus: Arc<dyn Bus>,
    pub alerting: Option<Alerting>,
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
        let sent = self.send_for(account, &events).await;
        let unpublished = sent.err().map(|(at, cause)| {
            tracing::warn!(
                detail_type = events[at].detail_type,
                cause,
                "the bus did not take an event"
            );
            indexes[at]
        });
        // A bus that is down does not hold back an alert, which is sent once however often it is tried.
        for (index, entry) in entries.iter().enumerate() {
            if let (LogEntry::Change(change), Some(alerting)) = (entry, &self.alerting)
                && let Err(cause) = alerting.send_once(change).await
            {
                tracing::warn!(record = %change.key, cause, "an alert was not sent");
                return Err(unpublished.map_or(index, |other| other.min(index)));
            }
        }
        unpublished.map_or(Ok(()), Err)
    }

    /// Puts events on the bus, retrying those that fail. On failure, returns the index of the
    /// first that was not taken, and why.
    pub async fn send(&self, events: &[BusEvent]) -> Result<(), (usize, String)> {
        self.send_about(&[], events).await
    }

    /// The same, and says whose they are. A vendor's event has no room for that in its detail.
    pub async fn send_for(
        &self,
        account: &Account,
        events: &[BusEvent],
    ) -> Result<(), (usize, String)> {
        let resource = resource_of(account);
        self.send_about(&[resource], events).await
    }

    async fn send_about(
        &self,
        resources: &[String],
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
                let results = self.bus.put_about(resources, &batch).await;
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

impl Alerting {
    /// Whether a publisher has sent this change's alert. The relay asks, so that it repeats none
    /// when it takes the alerts over.
    pub async fn was_sent(store: &dyn Store, change: &Change) -> StoreResult<bool> {
        Ok(store.document(&Self::mark_name(change)).await?.is_some())
    }

    fn mark_name(change: &Change) -> String {
        let key = &change.key;
        format!("alerted#{}#{}#{}", key.kind, key.id, change.version)
    }

    /// Marked after it is sent: a crash between the two repeats an alert rather than loses it.
    async fn send_once(&self, change: &Change) -> Result<(), String> {
        let Some(alert) = Alert::for_change(change, self.max_rating) else {
            return Ok(());
        };
        let mark = Document {
            name: Self::mark_name(change),
            revision: 1,
            body: Value::Null,
            expires_at: Some(change.changed_at + DAY * 30),
        };
        if self
            .store
            .document(&mark.name)
            .await
            .map_err(|error| error.to_string())?
            .is_some()
        {
            return Ok(());
        }
        self.sink.send(&alert).await?;
        self.store
            .put_document(&mark)
            .await
            .map(drop)
            .map_err(|error| error.to_string())
    }
}
