//! Where a local publisher sends things: events to a file, and alerts to a mailer.

use anyhow::Result;
use async_trait::async_trait;
use mirror_local::bus::{self, Entry};
use mirror_local::mail::Mailer;
use mirror_model::Alert;
use mirror_pipeline::{AlertSink, Bus, BusEvent};

pub(crate) struct LocalBus(pub bus::Bus);

impl LocalBus {
    fn append(&self, events: &[&BusEvent]) -> Result<()> {
        let entry = |event: &&BusEvent| {
            Ok(Entry {
                source: event.source.to_owned(),
                detail_type: event.detail_type.clone(),
                detail: serde_json::from_str(&event.detail)?,
            })
        };
        let entries: Result<Vec<_>> = events.iter().map(entry).collect();
        self.0.put(&entries?).map(drop)
    }
}

#[async_trait]
impl Bus for LocalBus {
    async fn put(&self, events: &[&BusEvent]) -> Vec<Result<(), String>> {
        vec![self.append(events).map_err(|error| format!("{error:#}")); events.len()]
    }
}

pub(crate) struct Mail(pub Mailer);

#[async_trait]
impl AlertSink for Mail {
    async fn send(&self, alert: &Alert) -> Result<(), String> {
        let sent = self.0.send(&alert.subject, &alert.body).await;
        sent.map(drop).map_err(|error| format!("{error:#}"))
    }
}
